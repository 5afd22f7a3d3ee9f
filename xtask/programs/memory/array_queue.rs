//! A bounded queue with a stamp in each slot, as crossbeam's is, whose two ends share a line.

use std::hint::spin_loop;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

const SLOTS: usize = 4096;
const ITEMS: usize = 15_000_000;

#[derive(Default)]
#[cfg_attr(padded, repr(align(128)))]
struct End(AtomicUsize);

#[repr(C, align(128))]
struct Queue {
    head: End,
    tail: End,
}

/// Claims the next slot once its stamp is `ready` ahead of the end, and moves the stamp on.
fn step(end: &End, slots: &[(AtomicUsize, AtomicUsize)], ready: usize, next: usize) {
    loop {
        let at = end.0.load(Relaxed);
        let (stamp, value) = &slots[at % SLOTS];
        if stamp.load(Acquire) != at + ready {
            (0..64).for_each(|_| spin_loop());
        } else if end.0.compare_exchange(at, at + 1, SeqCst, Relaxed).is_ok() {
            value.store(value.load(Relaxed) + 1, Relaxed);
            return stamp.store(at + next, Release);
        }
    }
}

fn main() {
    let queue = Box::new(Queue { head: End::default(), tail: End::default() });
    let slots = Vec::from_iter((0..SLOTS).map(|at| (AtomicUsize::new(at), AtomicUsize::new(0))));
    let (queue, slots) = (&*queue, &slots[..]);
    std::thread::scope(|scope| {
        scope.spawn(move || (0..ITEMS).for_each(|_| step(&queue.tail, slots, 0, 1)));
        scope.spawn(move || (0..ITEMS).for_each(|_| step(&queue.head, slots, 1, SLOTS)));
    });
}
