//! Counts a workload on the calling thread: as `stat` does, and by reading the register.

use std::os::fd::OwnedFd;
use std::time::Duration;

use hwtally_events::{Machine, Pmu};
use hwtally_format::attr::AttrFlags;
use hwtally_linux::counting::{Reason, Status};
use hwtally_linux::user_read::UserPage;
use hwtally_linux::{AttachPoint, AttachPoints, Fallbacks, Kernel, attr_of, open};

use super::report::{Count, Skip};
use super::workloads::{Kind, LOOP_INSTRUCTIONS, Workload};
use crate::stat::{Attached, Options, Report, Stats};

/// Interrupts add a few events to an exact count, and some PMUs have errata of this size.
const EXACT: [f64; 2] = [0.98, 1.02];
/// An estimate also depends on the loop's speed while the event was off the counters.
const SCALED: [f64; 2] = [0.75, 1.25];
/// Thirty rotations at the slowest timer tick.
const MULTIPLEXING_TIME: Duration = Duration::from_millis(300);

/// An event whose count in a workload is known.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) event: &'static str,
    pub(super) workload: Kind,
    pub(super) iterations: u64,
    expected: u64,
    bounds: [f64; 2],
}

const MILLION: u64 = 1_000_000;
pub(super) const INSTRUCTIONS: Known = Known {
    event: "instructions",
    workload: Kind::Loop,
    iterations: 10 * MILLION,
    expected: 10 * MILLION * LOOP_INSTRUCTIONS,
    bounds: EXACT,
};
pub(super) const BRANCHES: Known =
    Known { event: "branches", expected: 10 * MILLION, ..INSTRUCTIONS };
/// Some cores also count mispredictions on a path that was itself mispredicted.
pub(super) const BRANCH_MISSES: Known = Known {
    event: "branch-misses",
    workload: Kind::RandomBranches,
    iterations: 2 * MILLION,
    expected: MILLION,
    bounds: [0.75, 2.5],
};
/// Some cores also count the lines that prefetches and page walks bring in.
pub(super) const CACHE_MISSES: Known = Known {
    event: "L1-dcache-load-misses",
    workload: Kind::RandomLoads,
    iterations: MILLION,
    expected: MILLION,
    bounds: [0.6, 8.0],
};
pub(super) const FAULTS: Known = Known {
    event: "page-faults",
    workload: Kind::PageTouches,
    iterations: 500,
    expected: 500,
    bounds: EXACT,
};

/// Opens `list` in user space only, which needs no privilege.
pub(super) fn attach<'a, K: Kernel>(
    kernel: &K,
    machine: &'a Machine,
    list: &str,
    places: &AttachPoints,
) -> Result<Attached<'a, K>, Skip> {
    let events = vec![(list.to_owned(), None)];
    let options = Options { events, all_user: true, hybrid_merge: true, ..Options::default() };
    Ok(Attached::open(kernel.clone(), machine, &options, places)?)
}

fn count(
    kernel: &impl Kernel,
    machine: &Machine,
    list: &str,
    workload: &mut Workload,
) -> Result<Report, Skip> {
    let subjects = vec![AttachPoint::THIS_THREAD.subject];
    let counters =
        attach(kernel, machine, list, &AttachPoints { subjects, cpus: None, awaits_exec: false })?;
    workload.run();
    Ok(counters.finish(None))
}

pub(super) fn value(stats: &Stats) -> Result<u64, Skip> {
    let count = stats.count.map(|count| count as u64);
    count.ok_or_else(|| stats.reason.as_ref().unwrap_or(&Reason::NeverScheduled).into())
}

/// Counts the event, alone or as the last member of a group. What starting and stopping cost is
/// measured on one iteration, and subtracted.
pub(super) fn stat(
    kernel: &impl Kernel,
    machine: &Machine,
    known: Known,
    leader: Option<&str>,
) -> Result<Count, Skip> {
    let list =
        leader.map_or(known.event.to_owned(), |leader| format!("{{{leader},{}}}", known.event));
    let measure = |iterations| -> Result<u64, Skip> {
        let report =
            count(kernel, machine, &list, &mut Workload::new(known.workload, iterations)?)?;
        if report.rows.iter().any(|row| row.stats.status == Status::Scaled) {
            return Err("another program had the counters for part of the time".into());
        }
        report.rows.iter().try_fold(0, |_, row| value(&row.stats))
    };
    // The first run also faults in our own code.
    let overhead = measure(1)?.min(measure(1)?);
    Ok(Count::new(
        known.expected,
        known.bounds,
        measure(1 + known.iterations)?.saturating_sub(overhead),
    ))
}

/// Counts instructions on twice as many counters as there are, and takes the estimates' mean.
pub(super) fn multiplexed(
    kernel: &impl Kernel,
    machine: &Machine,
    pmu: Option<&Pmu>,
) -> Result<Count, Skip> {
    /// More than any core has.
    const UNKNOWN: usize = 32;
    let counters = pmu.and_then(|pmu| pmu.core?.counters);
    let list =
        vec![INSTRUCTIONS.event; 2 * counters.map_or(UNKNOWN, |all| usize::from(all.general) + 1)];
    // This finds a missing PMU before the long run.
    stat(kernel, machine, Known { iterations: 0, ..INSTRUCTIONS }, None)?;
    let mut workload = Workload::lasting(Kind::Loop, MULTIPLEXING_TIME)?;
    let rows = count(kernel, machine, &list.join(","), &mut workload)?.rows;
    let sum = rows.iter().map(|row| value(&row.stats)).sum::<Result<u64, _>>()?;
    if rows.iter().all(|row| row.stats.status == Status::Counted) {
        return Err("the kernel reported no multiplexing".into());
    }
    Ok(Count::new(workload.iterations * LOOP_INSTRUCTIONS, SCALED, sum / rows.len() as u64))
}

/// Counts instructions with `rdpmc` or `mrs`, as `hwtally-measure` does.
pub(super) fn user_read(
    kernel: &impl Kernel<Event = OwnedFd>,
    machine: &Machine,
    pmu: Option<&Pmu>,
) -> Result<Count, Skip> {
    let groups = machine.resolve(&["instructions:u"])?;
    let mut events = groups.iter().flat_map(|group| &group.events);
    let event = events.find(|event| {
        let own = event.encoding().and_then(|encoding| encoding.pmu.as_ref());
        !machine.is_hybrid() || own == pmu.map(|pmu| &pmu.name)
    });
    let event = event.ok_or("this core type has no such event")?;
    let mut attr = attr_of(event)?;
    attr.flags |= AttrFlags::DISABLED;
    // arm64 must be asked for user access.
    attr.config1 |= pmu.and_then(|pmu| pmu.format("rdpmc")).map_or(0, |request| request.mask);
    let opened = open(kernel, &attr, Fallbacks::of(event), &AttachPoint::THIS_THREAD, None)?;
    let page = UserPage::map(&opened.event).ok_or(
        "the kernel does not let programs read the counters: that takes `rdpmc` in sysfs on \
         x86-64, or `sysctl kernel.perf_user_access=1` on arm64",
    )?;
    kernel.enable(&opened.event)?;
    let measure = |iterations| -> Result<u64, Skip> {
        let mut workload = Workload::new(Kind::Loop, iterations)?;
        let before = page.read();
        workload.run();
        let change = page.read().zip(before).map(|(after, before)| after.raw.since(&before.raw));
        let whole = change.filter(|change| change.running_ns >= change.enabled_ns);
        Ok(whole.ok_or("another program had the counters for part of the time")?.value)
    };
    let overhead = measure(1)?;
    Ok(Count::new(
        INSTRUCTIONS.expected,
        EXACT,
        measure(1 + INSTRUCTIONS.iterations)?.saturating_sub(overhead),
    ))
}
