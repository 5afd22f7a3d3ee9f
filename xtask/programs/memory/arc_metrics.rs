//! Two threads count different events in one shared struct.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
#[cfg_attr(padded, repr(align(128)))]
struct Counter(AtomicU64);

#[derive(Default)]
#[repr(align(128))]
struct Metrics {
    hits: Counter,
    misses: Counter,
}

fn main() {
    let metrics = Arc::new(Metrics::default());
    let threads = [true, false].map(|hits| {
        let metrics = Arc::clone(&metrics);
        std::thread::spawn(move || {
            for _ in 0..30_000_000 {
                if hits { &metrics.hits } else { &metrics.misses }.0.fetch_add(1, Relaxed);
            }
        })
    });
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}
