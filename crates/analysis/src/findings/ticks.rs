//! Charges each thread's running time to its samples.
//!
//! An ordinary user's timer gives no sample while a thread is in the kernel. So running time that
//! has no samples is the kernel's, and goes to the thread's next page fault or system call that a
//! sample shows.

use hwtally_format::attr::AttrFlags;
use hwtally_format::off_cpu::WaitEvent;

use super::Counted;
use super::elapsed::{Charge, Shares};
use super::ledger::{Entry, Ledger};
use super::sites::{Site, Sites, Work};
use crate::symbols::Symbols;
use crate::waits::{State, Thread, Waits};

/// A thread has a timer on each CPU, so this many periods may pass with no sample.
const SLACK_PERIODS: f64 = 2.0;
/// About what a page fault takes, with the clearing of its page, in a virtual machine.
const FAULT_NS: f64 = 1500.0;
/// One sample says nothing about the kernel's time long before it.
const MOST_EXPLAINED_NS: f64 = 200e6;
/// The scheduler's count of kernel time comes from its ticks, and may be this many times too low.
const COUNTING_ERROR: f64 = 1.5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Tick {
    tid: u32,
    time: u64,
    is_fault: bool,
    period: u64,
    site: usize,
}

pub(super) fn charge<'a>(
    symbols: &'a Symbols<'a>,
    waits: &Waits,
    shares: &Shares,
    counted: &Counted,
) -> Ledger {
    let (sites, ticks) = read(symbols);
    let entries = sites.into_iter().map(|site| Entry { site, ..Entry::default() }).collect();
    let ledger = Ledger { entries, ..Ledger::default() };
    let inferred = vec![Charge::default(); ledger.entries.len()];
    let periods = || ticks.iter().filter(|tick| !tick.is_fault).map(|tick| tick.period as f64);
    let mean_period = periods().sum::<f64>() / periods().count().max(1) as f64;
    let mut books = Books { ledger, inferred, unexplained: Charge::default(), mean_period };
    for thread in &waits.threads {
        let from = |time| ticks.partition_point(|it| (it.tid, it.time) < (thread.task.tid, time));
        books.add_thread(thread, &ticks[from(thread.start)..from(thread.end)], shares);
    }
    let recording = symbols.recording();
    let is_user_only = recording.events()[0].attr.flags.contains(AttrFlags::EXCLUDE_KERNEL);
    // Lost samples leave the same gaps as the kernel does.
    let is_whole = recording.statistics().lost_records * 20 <= ticks.len() as u64;
    books.close(match counted.kernel_ns {
        _ if !is_user_only => Some(0),
        None if !is_whole => Some(0),
        counted => counted,
    })
}

/// Whether it is a thread, and not a process, that ran for one small job.
pub(super) fn is_short(thread: &Thread) -> bool {
    const LONGEST_NS: u64 = 5_000_000;
    thread.has_exited && thread.task.tid != thread.task.pid && thread.running_ns < LONGEST_NS
}

/// Whether it is a process that did little more than start and end.
pub(super) fn is_short_process(thread: &Thread) -> bool {
    const LONGEST_NS: u64 = 10_000_000;
    thread.has_exited && thread.task.tid == thread.task.pid && thread.running_ns < LONGEST_NS
}

/// The sites in order, and the samples by thread and time.
fn read<'a>(symbols: &'a Symbols<'a>) -> (Vec<Site>, Vec<Tick>) {
    let start = || (Sites::new(symbols), Vec::new());
    let workers = symbols.recording().fold_with_waits(start, |(sites, ticks), sample| {
        let is_fault = WaitEvent::of(sample.attr()) == Some(WaitEvent::Faults);
        if sample.event == 0 || is_fault {
            let (tid, time, period) = (sample.task.tid, sample.moment, sample.period);
            ticks.push(Tick { tid, time, is_fault, period, site: sites.of(sample) });
        }
    });
    let of_tick = |site: &Site, is_fault| match is_fault {
        true => Site { work: Work::PageFault, ..site.clone() },
        false => site.clone(),
    };
    let mut used = Vec::new();
    for (index, (_, ticks)) in workers.iter().enumerate() {
        used.extend(ticks.iter().map(|tick| (index, tick.site, tick.is_fault)));
    }
    used.sort_unstable();
    used.dedup();
    let sites = used
        .iter()
        .map(|(worker, site, is_fault)| of_tick(&workers[*worker].0.all[*site], *is_fault));
    let sites: Vec<Site> = sites.collect();
    let mut all = sites.clone();
    all.sort_unstable();
    all.dedup();
    let numbers: Vec<usize> =
        sites.iter().map(|site| all.partition_point(|it| it < site)).collect();
    let mut merged = Vec::new();
    for (index, (_, ticks)) in workers.into_iter().enumerate() {
        merged.extend(ticks.into_iter().map(|tick| {
            let at = used.partition_point(|it| *it < (index, tick.site, tick.is_fault));
            Tick { site: numbers[at], ..tick }
        }));
    }
    merged.sort_unstable();
    (all, merged)
}

struct Books {
    ledger: Ledger,
    /// By site: time without samples that is put down to its fault or its call.
    inferred: Vec<Charge>,
    /// The rest of the time that lacks its samples.
    unexplained: Charge,
    /// The timer's, which stands in for that of a thread with no samples.
    mean_period: f64,
}

impl Books {
    fn add_thread(&mut self, thread: &Thread, mut ticks: &[Tick], shares: &Shares) {
        // The running time since the last sample, and what is left of that before.
        let (mut recent, mut missing) = (Charge::default(), Charge::default());
        let first = ticks.iter().find(|tick| !tick.is_fault).map(|tick| tick.period as f64);
        let (mut last_entry, mut slack) = (None, SLACK_PERIODS * first.unwrap_or(self.mean_period));
        for interval in thread.intervals.iter().filter(|it| it.state == State::Running) {
            ticks = &ticks[ticks.partition_point(|tick| tick.time < interval.start)..];
            let mut now = interval.start;
            for tick in ticks.iter().take_while(|tick| tick.time < interval.end) {
                recent += shares.running(std::mem::replace(&mut now, tick.time), tick.time);
                let (entry, period) = (&mut self.ledger.entries[tick.site], tick.period as f64);
                entry.ticks += 1;
                entry.in_short_processes += u64::from(is_short_process(thread));
                if tick.is_fault {
                    missing += recent.take(recent.cpu - slack);
                    self.inferred[tick.site] += missing.take(period * FAULT_NS);
                    last_entry = Some(tick.site);
                    continue;
                }
                entry.charge += recent.take(period);
                entry.samples += 1;
                entry.in_short_threads += u64::from(is_short(thread));
                slack = SLACK_PERIODS * period;
                missing += recent.take(recent.cpu - slack);
                if entry.site.work == Work::SystemCall {
                    self.inferred[tick.site] += missing.take(MOST_EXPLAINED_NS);
                    last_entry = Some(tick.site);
                }
            }
            recent += shares.running(now, interval.end);
        }
        missing += recent.take(recent.cpu - slack);
        last_entry
            .into_iter()
            .for_each(|site| self.inferred[site] += missing.take(MOST_EXPLAINED_NS));
        if is_short_process(thread) {
            self.ledger.unplaced_in_processes += missing.cpu + recent.cpu;
        }
        self.unexplained += missing;
        self.ledger.unsampled += recent;
    }

    /// Gives the kernel what it can have had of the time without samples: at most `counted`.
    fn close(self, counted: Option<u64>) -> Ledger {
        let Self { mut ledger, inferred, mut unexplained, .. } = self;
        let placed: f64 = inferred.iter().map(|charge| charge.cpu).sum();
        let allowed = counted.map_or(placed, |ns| placed.min(ns as f64 * COUNTING_ERROR));
        for (entry, mut charge) in ledger.entries.iter_mut().zip(inferred) {
            entry.charge += charge.take(charge.cpu * allowed / placed.max(1.0));
            unexplained += charge;
        }
        let mut charge = unexplained.take(counted.map_or(0.0, |ns| ns as f64 - allowed));
        charge += ledger.unsampled.take(counted.map_or(0.0, |ns| ns as f64 - allowed - charge.cpu));
        ledger.entries.push(Entry { charge, ..Entry::default() });
        ledger.unsampled += unexplained;
        ledger
    }
}
