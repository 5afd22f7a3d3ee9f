//! What to try for a finding, and which report shows more.

use hwtally_analysis::findings::{Cause, Finding, Holding};
use hwtally_analysis::waits::Reason;

use crate::memory;

/// Parts of the names of libraries' functions, and the usual remedy for time in them.
const CALLEES: [(&[&str], &str); 9] = [
    (&["cxa_throw", "cxa_rethrow"], "Exceptions are slow: return a value in the common case."),
    (&["strlen", "strcat", "wcslen"], "It scans the whole string each time: keep the length."),
    (
        &["regex", "regcomp", "regexp"],
        "Compile the expression once, outside the loop, or match without one.",
    ),
    (
        &[
            "malloc",
            "calloc",
            "realloc",
            "free",
            "operator new",
            "operator delete",
            "makeslice",
            "growslice",
        ],
        "Allocate less often: reserve room, or reuse the objects.",
    ),
    (
        &["memcpy", "memmove", "concatstring", "clone", "::vector", "::basic_string"],
        "Copy less: pass a reference, or append in place.",
    ),
    (&["memset", "memclr", "bzero"], "Clear only the part that is used, or reuse it uncleared."),
    (
        &["printf", "scanf", "strtod", "fmt::", "fmt."],
        "Format less, or with a routine for that one type.",
    ),
    (&["sort"], "Sort once, or keep the data in order as it changes."),
    (
        &["memcmp", "strcmp", "bcmp", "find", "contains"],
        "If this is a linear search, use a hash table or an index.",
    ),
];

const THREAD_CALLS: [&str; 3] = ["pthread_create", "pthread_join", "pthread_clockjoin"];
const FOR_SPINNING: &str = "Speed up the thread that it waits for, and block rather than spin.";

/// What to try first.
pub fn advice(finding: &Finding) -> &'static str {
    match &finding.cause {
        Cause::Lock { .. } if finding.data.as_deref() == Some("GIL") => {
            "Use processes rather than threads, or move the work into code that releases the GIL."
        }
        Cause::Lock { .. } if finding.data.as_deref() == Some("row lock") => {
            "Transactions update the same row: commit sooner, or spread the updates over more rows."
        }
        Cause::Lock { inside: Some(_), .. } => {
            "The threads share the library's state: give each its own, or call it less often."
        }
        Cause::Lock { holding, .. } => match holding {
            Some(Holding::Running(Some(_))) => "Move that call out of the lock.",
            Some(Holding::Running(None)) => "Move that work out of the lock, or split the lock.",
            Some(Holding::Blocked(_)) => "Release the lock before that wait.",
            Some(Holding::Preempted) => "Run no more threads than there are CPUs.",
            None => "Hold it for less time, take it less often, or split it by key or by thread.",
        },
        Cause::Wait { reason, .. } => for_waiting(*reason),
        Cause::Kernel { faults: true, .. } => {
            "Reuse the memory rather than map it afresh; for one large area, ask for huge pages."
        }
        Cause::Kernel { .. } if finding.place.is_none() => {
            "To see where, run as root or set kernel.perf_event_paranoid to 1."
        }
        Cause::Kernel { call: Some(call), .. } if call.contains("yield") => FOR_SPINNING,
        Cause::Spinning { .. } => FOR_SPINNING,
        Cause::Kernel { call: Some(call), .. }
            if THREAD_CALLS.iter().any(|it| call.contains(it)) =>
        {
            "Give the jobs to a pool of threads."
        }
        Cause::Processes { .. } => {
            "Start fewer: do the work in this process, or give each one more of it."
        }
        Cause::Kernel { .. } => "Make fewer calls: buffer or batch the work, or keep the result.",
        Cause::CpuStarved { is_oversubscribed: true, .. } => {
            "More threads than CPUs gain nothing: give it more CPUs, or less to compute."
        }
        Cause::CpuStarved { .. } => {
            "Check its CPU affinity, its cgroup's quota, and what else is running."
        }
        Cause::Sharing { is_false: true, .. } => "Put them on separate lines.",
        Cause::Sharing { line, .. } if line.in_libc => {
            "Reuse the blocks, or free them in the thread that made them."
        }
        Cause::Sharing { .. } => {
            "Padding will not help: give each thread its own copy, or touch it less often."
        }
        Cause::Memory { access, .. } => {
            let remedy = access.as_ref().and_then(|found| memory::remedy(&found.0));
            remedy.unwrap_or("Make its data smaller, or go through it in order.")
        }
        Cause::Compute { threads: Some(_), .. } => {
            "Give the jobs to a pool of threads, or make them cheaper."
        }
        Cause::Compute { callee: Some((callee, _)), .. } => {
            let known =
                CALLEES.iter().find(|(parts, _)| parts.iter().any(|it| callee.contains(it)));
            known.map_or("Call it less often, or on less data.", |(_, advice)| advice)
        }
        Cause::Compute { is_serial: true, .. } => {
            "Share this phase among the threads, or make it cheaper."
        }
        Cause::Compute { .. } => "Run it less often, or make its costliest instructions cheaper.",
    }
}

fn for_waiting(reason: Reason) -> &'static str {
    match reason {
        Reason::Sleep => "Wait for the event itself rather than for a fixed time, or sleep less.",
        Reason::Disk => "Batch the writes and flush less often, or read ahead.",
        Reason::Pipe => "The other end is slow: measure that too, or overlap it with other work.",
        Reason::Network => {
            "Make fewer round trips: batch or pipeline the requests, or measure the server."
        }
        Reason::Poll | Reason::Condition => {
            "Check whether it ends by its timeout; if so, shorten that or wake it."
        }
        Reason::Child | Reason::Lock | Reason::Unknown => "Overlap the wait with other work.",
    }
}

/// The words after `hwtally` that show more of a finding.
pub fn reader(finding: &Finding) -> String {
    let annotate = |symbol: &str| Some(format!("annotate {}", shlex::try_quote(symbol).ok()?));
    let fixed = match &finding.cause {
        Cause::Lock { .. }
        | Cause::Wait { .. }
        | Cause::Spinning { .. }
        | Cause::CpuStarved { .. } => "waits",
        Cause::Processes { .. } => "report --sort comm,dso",
        Cause::Sharing { .. } => "c2c report",
        Cause::Memory { .. } => "mem report",
        Cause::Compute { symbol: Some(symbol), callee: None, .. }
            if let Some(words) = annotate(symbol) =>
        {
            return words;
        }
        Cause::Compute { .. } | Cause::Kernel { .. } => "report --children",
    };
    fixed.to_owned()
}
