//! The threads that read a recording.
//!
//! They are not rayon's: a worker that waits for a symbol table which is being built with rayon
//! must not be handed part of that very job.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Runs `work` on `count` threads, this one among them.
pub(crate) fn on_threads<T: Send>(count: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        // If no thread can be spawned, this one does all the work.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, &work).ok();
        let others: Vec<_> = (1..count).filter_map(spawn).collect();
        let mut results = vec![work()];
        for other in others {
            results.push(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

/// Runs two jobs at once or, if no thread can be spawned, in turn.
pub fn side_by_side<A, B: Send>(one: impl FnOnce() -> A, other: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| {
        let spawned = thread::Builder::new().spawn_scoped(scope, &other);
        let first = one();
        let second = spawned.map_or_else(|_| Ok(other()), |thread| thread.join());
        (first, second.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Gives each job to whichever thread is free, and returns the threads' states.
pub(crate) fn distribute<Job: Sync, State: Send>(
    threads: NonZeroUsize,
    jobs: &[Job],
    start: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, &Job) + Sync,
) -> Vec<State> {
    let next = AtomicUsize::new(0);
    on_threads(threads.get().min(jobs.len()), || {
        let mut state = start();
        while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
            work(&mut state, job);
        }
        state
    })
}
