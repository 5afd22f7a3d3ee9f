//! A thread for each small job.
//!
//! The kernel copies every event for each new thread, so measuring can double what a thread costs.
//! That time is therefore no finding of its own unless the job is next to nothing beside it.

use super::super::ShortThreads;
use super::super::ledger::{Entry, heaviest, total};
use super::super::sites::{Site, Work};
use super::super::ticks::is_short;
use super::Evidence;

const FEWEST_THREADS: usize = 50;
/// A job that takes less than this part of what its threads cost is not the cause.
const LEAST_JOB: f64 = 0.2;
/// Parts of the names of the functions that start and join threads.
const THREAD_CALLS: [&str; 7] = [
    "pthread_create",
    "pthread_join",
    "thrd_create",
    "thrd_join",
    "thread::",
    "Thread.start",
    "Thread.join",
];

/// Moves the time for starting and ending short threads to the function that they run.
/// Returns that function.
pub(super) fn charge_to_job(evidence: &mut Evidence) -> Option<(String, ShortThreads)> {
    let count = evidence.waits.threads.iter().filter(|thread| is_short(thread)).count();
    let entries = &evidence.ledger.entries;
    let jobs = entries.iter().filter(|it| count >= FEWEST_THREADS && it.site.work == Work::User);
    let jobs = || jobs.clone().filter(|entry| 2 * entry.in_short_threads > entry.samples);
    let (function, ns) =
        heaviest(jobs().filter_map(|it| Some((it.site.function()?, it.charge.elapsed))))?;
    let of_job = jobs().filter(|entry| entry.site.function() == Some(function));
    let (site, _) = heaviest(of_job.map(|entry| (&entry.site, entry.charge.elapsed)))?;
    let (function, site) = (function.to_owned(), site.clone());
    (ns >= LEAST_JOB * evidence.ledger.elapsed(manages_threads)).then_some(())?;
    let charge = total(&evidence.ledger.claim(f64::MAX, manages_threads));
    // No instruction waited for this time, so no later rule may take it for a stall.
    let site = Site { landed: Default::default(), callee: None, ..site };
    evidence.ledger.entries.push(Entry { site, charge, ..Entry::default() });
    Some((function, ShortThreads { count, ns: charge.elapsed as u64 }))
}

/// A new thread has none of the program's frames before its job, nor after it.
fn manages_threads(site: &Site) -> bool {
    let is_thread_call = |callee: &String| THREAD_CALLS.iter().any(|part| callee.contains(part));
    site.is_in_kernel() && (!site.is_own || site.callee.as_ref().is_some_and(is_thread_call))
}
