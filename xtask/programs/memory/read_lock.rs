//! One thread takes a read lock again and again, beside a table that the other only reads.

use std::hint::black_box;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[cfg_attr(padded, repr(align(128)))]
struct Weights([u8; 16]);

#[repr(C, align(128))]
struct Router {
    routes: RwLock<u32>,
    weights: Weights,
}

#[repr(align(128))]
struct Done(AtomicBool);

fn main() {
    let router = Box::new(Router { routes: RwLock::new(1), weights: Weights([3; 16]) });
    let (router, done) = (&*router, &Done(AtomicBool::new(false)));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while !done.0.load(Relaxed) {
                black_box(*router.routes.read().unwrap());
            }
        });
        let weights = &black_box(router).weights.0;
        let next = |sum: usize, step: usize| sum + step + usize::from(weights[sum % 16]);
        black_box((0..80_000_000).fold(0, next));
        done.0.store(true, Relaxed);
    });
}
