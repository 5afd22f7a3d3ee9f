//! Scoped threads each borrow one element of an array on the main thread's stack.

#[path = "../harness.rs"]
mod harness;

use std::hint::black_box;

#[derive(Default)]
struct Tally {
    words: u64,
}

#[derive(Default)]
#[repr(align(64))]
struct Tallies([Tally; 2]);

#[inline(never)]
fn scan(tally: &mut Tally) {
    for _ in 0..500 {
        tally.words += 1;
        black_box(&mut *tally);
    }
}

fn main() {
    let mut tallies = Tallies::default();
    std::thread::scope(|scope| {
        for (cpu, tally) in (0..).zip(&mut tallies.0) {
            scope.spawn(move || {
                harness::take_cpu(cpu);
                while harness::until_overlapped(200) {
                    scan(tally);
                }
            });
        }
    });
}
