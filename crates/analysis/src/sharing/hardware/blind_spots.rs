//! The blind spots of hardware samples.

use hashbrown::HashMap;
use hwtally_format::attr::SampleType;
use hwtally_format::data_source::{DataSource, Level, Operation, Snoop, ibs_reports_hitm};
use hwtally_recording::Recording;
use hwtally_symbols::Architecture;

use super::{FEWEST_TRANSFERS, is_transfer};
use crate::sharing::coverage::{Group, Threads};
use crate::sharing::{BlindSpot, Timed};

/// With fewer samples of threads that ran at once, a line with 3% of them has too few transfers.
const ENOUGH_CONCURRENT: u64 = 100;
/// Samples of two CPUs within one slot of this many nanoseconds count as concurrent.
const SLOT: u64 = 1_000_000;
/// In a long recording only evenly spaced slots are kept, to bound memory.
const MOST_SLOTS: u64 = 50_000;
/// A transfer between cores can take this few cycles.
const FASTEST_TRANSFER: u64 = 100;
/// The source is too often unknown if it is in one in this many of the loads that missed L1.
const OFTEN_UNKNOWN: u64 = 10;

/// Why the hardware may not have reported a transfer as one. `sources` are all the samples.
pub(super) fn of_source(
    recording: &Recording,
    sources: &HashMap<DataSource, Timed>,
    fastest_load: Option<u64>,
) -> Option<BlindSpot> {
    let count = |wanted: &dyn Fn(DataSource) -> bool| -> u64 {
        sources.iter().filter(|(source, _)| wanted(**source)).map(|(_, timed)| timed.samples).sum()
    };
    let is_load = |source: DataSource| source.operation().contains(Operation::LOAD);
    let missed = |source: DataSource| is_load(source) && source.level() != Level::L1;
    // IBS and POWER name a level and give a snoop result only for a transfer. SPE gives one for
    // every source that can be decoded, and otherwise a level that includes other cores' caches.
    let is_spe = recording.architecture() == Some(Architecture::Aarch64);
    let unknown = count(&|source| {
        missed(source)
            && (source.snoop() - Snoop::NA).is_empty()
            && (is_spe || source.level() >= Level::MissedL1)
    });
    if unknown >= FEWEST_TRANSFERS && unknown * OFTEN_UNKNOWN >= count(&missed) {
        return Some(BlindSpot::UnknownDataSources);
    }
    match fastest_load {
        _ if count(&is_transfer) > 0 => None,
        _ if is_ibs_without_hitm(recording) => Some(BlindSpot::IbsWithoutHitm),
        _ if count(&is_load) == 0 => Some(BlindSpot::NoLoads),
        Some(cycles) if cycles > FASTEST_TRANSFER => Some(BlindSpot::LatencyFilter { cycles }),
        _ => None,
    }
}

/// An IBS recording that does not name its CPU may be of one without HITM.
fn is_ibs_without_hitm(recording: &Recording) -> bool {
    let features = &recording.header().features;
    let amd = features.cpu_id.as_deref().and_then(|id| id.strip_prefix("AuthenticAMD"));
    let mut numbers = amd.into_iter().flat_map(|id| id.split([',', '-']).flat_map(str::parse));
    match numbers.next().zip(numbers.next()) {
        Some((family, model)) => !ibs_reports_hitm(family, model),
        None => recording.events().iter().any(|event| event.name.starts_with("ibs_op")),
    }
}

/// The samples in one slot of time.
#[derive(Clone, Copy)]
struct Slot {
    samples: u64,
    /// The lowest and the highest.
    tids: (u32, u32),
    cpus: (u32, u32),
}

impl Slot {
    fn absorb(&mut self, other: &Self) {
        let span = |one: (u32, u32), other: (u32, u32)| (one.0.min(other.0), one.1.max(other.1));
        self.samples += other.samples;
        (self.tids, self.cpus) = (span(self.tids, other.tids), span(self.cpus, other.cpus));
    }
}

/// Reads the samples once more: the threads, and a blind spot if they hardly ran at once.
pub(super) fn overlap(recording: &Recording) -> (Threads, Option<BlindSpot>) {
    let span = recording.time_span().filter(|_| recording.has_fields(SampleType::CPU));
    let stride =
        span.as_ref().map(|span| span.end().saturating_sub(*span.start()) / SLOT / MOST_SLOTS + 1);
    let start = <(Threads, HashMap<(u64, u32), Slot>)>::default;
    let workers = recording.fold(start, |(threads, slots), sample| {
        // Every CPU's idle task has the id 0.
        let (task, slot) = (sample.task, sample.moment / SLOT);
        if task.tid == 0 || sample.data_source().is_none() {
            return;
        }
        threads.add_sample(task);
        let mapping = |address| recording.timeline().mapping(sample.space, sample.moment, address);
        if sample.address().and_then(mapping).is_some_and(|mapping| mapping.shared == Some(true)) {
            threads.add_shared_access(task);
        }
        if let Some(cpu) = sample.cpu().filter(|_| stride.is_some_and(|n| slot.is_multiple_of(n))) {
            let new = Slot { samples: 1, tids: (task.tid, task.tid), cpus: (cpu, cpu) };
            slots.entry((slot, task.pid)).and_modify(|own| own.absorb(&new)).or_insert(new);
        }
    });
    let (all_threads, all_slots): (Vec<Threads>, Vec<_>) = workers.into_iter().unzip();
    let mut threads = Threads::default();
    all_threads.into_iter().for_each(|other| threads.absorb(other));
    let Some(stride) = stride else { return (threads, Some(BlindSpot::NoTimes)) };
    let mut slots: HashMap<(u64, Group), Slot> = HashMap::new();
    for ((slot, pid), new) in all_slots.into_iter().flatten() {
        slots.entry((slot, threads.group(pid))).and_modify(|own| own.absorb(&new)).or_insert(new);
    }
    let concurrent = slots.values().filter(|at| at.tids.0 < at.tids.1 && at.cpus.0 < at.cpus.1);
    let samples = concurrent.map(|slot| slot.samples).sum::<u64>().saturating_mul(stride);
    (threads, (samples < ENOUGH_CONCURRENT).then_some(BlindSpot::LittleOverlap { samples }))
}
