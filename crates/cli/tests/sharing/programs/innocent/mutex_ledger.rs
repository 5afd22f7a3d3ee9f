//! A mutex and the totals that it guards, which both threads update.

#[path = "../harness.rs"]
mod harness;

use std::sync::Mutex;

#[derive(Default)]
struct Ledger {
    entries: u64,
    balance: i64,
}

fn main() {
    let ledger = &Mutex::new(Ledger::default());
    std::thread::scope(|scope| {
        for (cpu, amount) in [(0, 1), (1, -1)] {
            scope.spawn(move || {
                harness::take_cpu(cpu);
                while harness::until_overlapped(200) && harness::until_run(600) {
                    for _ in 0..500 {
                        let mut ledger = ledger.lock().unwrap();
                        ledger.entries += 1;
                        ledger.balance += amount;
                    }
                }
            });
        }
    });
}
