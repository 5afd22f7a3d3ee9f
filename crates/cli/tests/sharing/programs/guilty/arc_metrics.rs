//! Two threads count different events in one shared struct.

#[path = "../harness.rs"]
mod harness;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
#[repr(align(64))]
struct Metrics {
    hits: AtomicU64,
    misses: AtomicU64,
}

#[inline(never)]
fn count_hits(metrics: &Metrics) {
    for _ in 0..500 {
        metrics.hits.fetch_add(1, Relaxed);
    }
}

#[inline(never)]
fn count_misses(metrics: &Metrics) {
    for _ in 0..500 {
        metrics.misses.fetch_add(1, Relaxed);
    }
}

fn main() {
    let metrics = Arc::new(Metrics::default());
    let threads = [(0, count_hits as fn(&Metrics)), (1, count_misses)].map(|(cpu, count)| {
        let metrics = Arc::clone(&metrics);
        std::thread::spawn(move || {
            harness::take_cpu(cpu);
            while harness::until_overlapped(150) {
                count(&metrics);
            }
        })
    });
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}
