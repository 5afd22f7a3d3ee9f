//! Why a program is slow: a few causes, ranked by their share of the elapsed time.
//!
//! Each moment of the run is divided among the threads that hold the program up at that moment. A
//! running thread's part goes to the code that its samples show. Rules then claim those parts in
//! turn, each what it can explain, so that no time is in two findings.

mod elapsed;
mod ledger;
mod names;
mod result;
mod rules;
mod sites;
mod ticks;

use std::cmp::Reverse;

use elapsed::Shares;
pub use result::{
    Bottleneck, Cause, Counted, Division, Finding, Findings, Holding, Place, ShortThreads, Time,
};

use crate::sharing::Sharing;
use crate::symbols::Symbols;
use crate::waits::Waits;

const MOST_FINDINGS: usize = 4;

/// The findings of the recording of `symbols`, whose `waits` these are. `None` unless its first
/// event is a timer. Without `sharing`, that is looked for only if it could matter.
pub fn analyse<'a>(
    symbols: &'a Symbols<'a>,
    waits: &Waits,
    sharing: Option<&Sharing>,
    counted: &Counted,
) -> Option<Findings> {
    let recording = symbols.recording();
    let timer = &recording.events().first()?.attr;
    let elapsed_ns = waits.coverage.elapsed_ns();
    (timer.is_clock() && elapsed_ns > 0).then_some(())?;
    let cpus = recording.header().features.cpus_online.unwrap_or(1).max(1);
    let shares = Shares::of(waits, cpus);
    let ledger = ticks::charge(symbols, waits, &shares, counted);
    let time = Time {
        elapsed_ns,
        user_ns: ledger.cpu_ns(|site| !site.is_in_kernel()),
        kernel_ns: ledger.cpu_ns(|site| site.is_in_kernel()),
        unsampled_ns: ledger.unsampled.cpu as u64,
        blocked_ns: waits.total(|thread| thread.blocked_ns),
        runnable_ns: waits.total(|thread| thread.runnable_ns),
        division: Division {
            user: ledger.elapsed(|site| !site.is_in_kernel()) as u64,
            kernel: ledger.elapsed(|site| site.is_in_kernel()) as u64,
            unsampled: ledger.unsampled.elapsed as u64,
            blocked: (shares.waits.iter().sum::<f64>() + shares.unplaced) as u64,
            runnable: shares.runnable as u64,
            idle: shares.idle as u64,
        },
    };
    let sampled_ns = time.user_ns as f64;
    let mut evidence = rules::Evidence {
        symbols,
        waits,
        sharing,
        counted,
        cpus,
        sampled_ns,
        busiest: None,
        short_threads: None,
        shares,
        ledger,
    };
    let mut findings = rules::apply(&mut evidence);
    let least_ns = |finding: &Finding| finding.cause.least_percent() * elapsed_ns / 100;
    findings.retain(|finding| finding.ns >= least_ns(finding).max(1));
    findings.sort_by_key(|finding| Reverse(finding.ns));
    findings.truncate(MOST_FINDINGS);
    Some(Findings { time, findings })
}
