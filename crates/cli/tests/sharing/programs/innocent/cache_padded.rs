//! Per-thread counters in one vector, each aligned to a line.

#[path = "../harness.rs"]
mod harness;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
#[repr(align(64))]
struct Padded(AtomicU64);

fn main() {
    let counters: Vec<Padded> = (0..2).map(|_| Padded::default()).collect();
    std::thread::scope(|scope| {
        for (cpu, counter) in (0..).zip(&counters) {
            scope.spawn(move || {
                harness::take_cpu(cpu);
                while harness::until_overlapped(150) {
                    (0..500).for_each(|_| _ = counter.0.fetch_add(1, Relaxed));
                }
            });
        }
    });
}
