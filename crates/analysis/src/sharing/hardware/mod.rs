//! Finds contended lines in samples that say where each access was served from.
//!
//! The first pass looks only at accesses that another core's cache served, and the second only at
//! their lines, so memory follows the contention and not the size of the recording.

mod blind_spots;

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use hwtally_format::data_source::{
    C2cCounters, DataSource, Level, LevelFlags, Lock, Operation, Snoop,
};
use hwtally_recording::{Recording, Sample};

use super::footprint::{Footprint, LineEvidence, PairEvidence};
use super::line::{Contended, LineId, Row, RowKey, SampleInfo};
use super::{BlindSpot, Counts, Timed, Verdict};
use crate::decoded::FunctionCache;
use crate::symbols::Symbols;

/// Fewer transfers than this may be a thread's move to another CPU, or a line's first use.
const FEWEST_TRANSFERS: u64 = 3;
/// Only a line's busiest threads are compared, as the pairs grow with the square.
const MOST_THREADS: usize = 64;

/// The result of the first pass.
pub(super) struct Transfers<'a> {
    recording: &'a Recording,
    line_size: u64,
    pub(super) totals: Counts,
    /// The summed latency of loads and stores.
    pub(super) cycles: u64,
    pub(super) counters: C2cCounters,
    pub(super) unaddressed: Counts,
    sources: HashMap<DataSource, Timed>,
    fastest_load: Option<u64>,
    /// The transfers that have no address, and so no line.
    unplaced: u64,
    lines: Lines,
}

/// Numbers the contended lines.
#[derive(Default)]
struct Lines {
    count: usize,
    by_id: HashMap<LineId, usize>,
    by_physical: HashMap<u64, usize>,
    /// Avoids a search for the mapping in most samples. `None` if some line is in a shared file.
    virtual_starts: Option<HashSet<u64>>,
}

#[derive(Default)]
struct FirstPass {
    /// By data source, and by whether the sample has an address.
    sources: HashMap<(DataSource, bool), Timed>,
    fastest_load: Option<u64>,
    /// A line's identity, physical address and virtual address.
    transferred: HashSet<(LineId, Option<u64>, u64)>,
}

#[derive(Default)]
struct SecondPass {
    rows: HashMap<(usize, RowKey), Row>,
    sources: HashMap<(usize, DataSource), u64>,
    physical: HashSet<(usize, u64)>,
}

fn latency(sample: &Sample) -> Timed {
    Timed { samples: 1, cycles: sample.weight().map_or(0, |weight| weight.access) }
}

fn is_transfer(source: DataSource) -> bool {
    source.snoop().intersects(Snoop::HIT_MODIFIED | Snoop::PEER)
        && source.operation().intersects(Operation::LOAD | Operation::STORE)
}

/// Unlike perf's counters, this puts a transfer in exactly one class, whatever its level.
fn count(source: DataSource, timed: Timed) -> Counts {
    let mut counts = Counts { samples: timed.samples, ..Counts::default() };
    let if_set = |set: bool| if set { timed.samples } else { 0 };
    counts.atomics = if_set(source.lock().contains(Lock::LOCKED));
    if is_transfer(source) {
        counts.waits = timed;
    }
    if source.operation().contains(Operation::LOAD) {
        counts.loads = timed;
        let remote = matches!(
            source.level(),
            Level::RemoteCache | Level::RemoteRam | Level::RemotePmem | Level::RemoteCxl
        );
        let class = match (source.snoop().contains(Snoop::HIT_MODIFIED), remote) {
            (true, false) => &mut counts.local_hitm,
            (true, true) => &mut counts.remote_hitm,
            (false, false) => &mut counts.local_peer,
            (false, true) => &mut counts.remote_peer,
        };
        *class = counts.waits;
    } else if source.operation().contains(Operation::STORE) {
        let in_l1 = |outcome| if_set(source.level_flags().contains(LevelFlags::L1 | outcome));
        counts.stores = timed.samples;
        (counts.store_hits, counts.store_misses) =
            (in_l1(LevelFlags::HIT), in_l1(LevelFlags::MISS));
    }
    counts
}

impl<'a> Transfers<'a> {
    pub(super) fn new(recording: &'a Recording, line_size: u64) -> Self {
        let (totals, counters, unaddressed, sources, fastest_load, lines) = Default::default();
        let mut found = Self {
            recording,
            line_size,
            totals,
            cycles: 0,
            counters,
            unaddressed,
            sources,
            fastest_load,
            unplaced: 0,
            lines,
        };
        let workers = recording.fold(FirstPass::default, |pass, sample| {
            let Some(source) = sample.data_source() else { return };
            let address = sample.address().filter(|address| *address != 0);
            let timed = latency(sample);
            pass.sources.entry((source, address.is_some())).or_default().add(timed);
            if source.operation().contains(Operation::LOAD) {
                pass.fastest_load = Some(timed.cycles.min(pass.fastest_load.unwrap_or(u64::MAX)));
            }
            if let Some(address) = address.filter(|_| is_transfer(source)) {
                let (id, physical) = (found.id(sample, address), found.physical(sample));
                pass.transferred.insert((id, physical, found.start(address)));
            }
        });
        for (&(source, addressed), &timed) in workers.iter().flat_map(|pass| &pass.sources) {
            found.add_to_totals(source, addressed, timed);
        }
        found.fastest_load = workers.iter().filter_map(|pass| pass.fastest_load).min();
        found.lines = Lines::new(workers.into_iter().flat_map(|pass| pass.transferred).collect());
        found
    }

    fn add_to_totals(&mut self, source: DataSource, addressed: bool, timed: Timed) {
        if !source.operation().intersects(Operation::LOAD | Operation::STORE) {
            self.counters.add(&source.c2c_counters(), timed.samples);
            return;
        }
        self.sources.entry(source).or_default().add(timed);
        self.cycles = self.cycles.saturating_add(timed.cycles);
        let counts = count(source, timed);
        if addressed {
            self.totals.add(&counts);
            self.counters.add(&source.c2c_counters(), timed.samples);
        } else {
            self.unplaced += counts.waits.samples;
            let Counts { samples, loads, stores, .. } = counts;
            let kept = Counts { samples, loads, stores, ..Counts::default() };
            self.totals.add(&kept);
            self.unaddressed.add(&kept);
            let C2cCounters { nr_entries, locks, load, store, .. } = source.c2c_counters();
            let kept = C2cCounters { nr_entries, locks, load, store, ..C2cCounters::default() };
            self.counters.add(&kept, timed.samples);
        }
    }

    /// Whether the program has one thread, and else why it may contend for more than `lines`.
    pub(super) fn blind_spots(&self, lines: &[Contended]) -> (bool, Vec<BlindSpot>) {
        let mut overlap = None;
        // A verdict proves that threads ran at once, which saves a pass.
        if lines.iter().all(|line| line.verdict == Verdict::Unknown) {
            let (threads, spot) = blind_spots::overlap(self.recording);
            if threads.are_alone(self.recording) {
                return (true, Vec::new());
            }
            overlap = spot;
        }
        let source = blind_spots::of_source(self.recording, &self.sources, self.fastest_load);
        let unplaced = (self.unplaced >= FEWEST_TRANSFERS
            && self.unplaced >= self.totals.waits.samples)
            .then_some(BlindSpot::TransfersWithoutAddress { transfers: self.unplaced });
        (false, [source, overlap, unplaced].into_iter().flatten().collect())
    }

    fn start(&self, address: u64) -> u64 {
        address & !(self.line_size - 1)
    }

    fn id(&self, sample: &Sample, address: u64) -> LineId {
        let mapping = self.recording.timeline().mapping(sample.space, sample.moment, address);
        LineId::of(sample, mapping, address, self.line_size)
    }

    fn physical(&self, sample: &Sample) -> Option<u64> {
        sample.physical_address().filter(|address| *address != 0).map(|at| self.start(at))
    }

    /// The number of the contended line that the sample is of, and its row there.
    #[inline]
    pub(super) fn row_of(&self, sample: &Sample) -> Option<(usize, RowKey)> {
        let address = sample.address().filter(|address| *address != 0)?;
        let start = self.start(address);
        let possible = self.lines.virtual_starts.as_ref().is_none_or(|all| all.contains(&start));
        let by_id = possible.then(|| self.lines.by_id.get(&self.id(sample, address))).flatten();
        let line = by_id.or_else(|| self.lines.by_physical.get(&self.physical(sample)?))?;
        sample
            .data_source()?
            .operation()
            .intersects(Operation::LOAD | Operation::STORE)
            .then_some(())?;
        let code = self.recording.locate(sample);
        Some((*line, RowKey { offset: (address - start) as u16, tid: sample.task.tid, code }))
    }

    /// The second pass: every sample of every contended line, and the verdicts.
    pub(super) fn contended(&self, symbols: &Symbols) -> Vec<Contended> {
        if self.lines.count == 0 {
            return Vec::new();
        }
        let workers =
            self.recording.fold(SecondPass::default, |pass, sample| self.gather(pass, sample));
        let mut lines: Vec<Contended> = (0..self.lines.count)
            .map(|number| Contended { number, ..Contended::default() })
            .collect();
        let mut lengths = vec![0; lines.len()];
        workers.iter().flat_map(|pass| pass.rows.keys()).for_each(|(line, _)| lengths[*line] += 1);
        lines.iter_mut().zip(lengths).for_each(|(line, length)| line.rows.reserve_exact(length));
        for pass in workers {
            pass.rows.into_iter().for_each(|((line, key), row)| lines[line].rows.push((key, row)));
            pass.physical.into_iter().for_each(|(line, at)| lines[line].physical.push(at));
            for ((line, source), samples) in pass.sources {
                lines[line].counters.get_or_insert_default().add(&source.c2c_counters(), samples);
            }
        }
        lines.retain(|line| !line.rows.is_empty());
        let mut functions = FunctionCache::new(symbols);
        for line in &mut lines {
            line.merge_rows();
            line.physical.sort_unstable();
            line.physical.dedup();
            if line.counts().waits.samples >= FEWEST_TRANSFERS {
                add_sizes(&mut line.rows, &mut functions);
                (line.verdict, line.rivals) = judge(&line.rows, self.line_size).verdict();
            }
        }
        lines
    }

    #[inline]
    fn gather(&self, pass: &mut SecondPass, sample: &Sample) {
        let Some((key, source)) = self.row_of(sample).zip(sample.data_source()) else { return };
        let latest = SampleInfo {
            moment: sample.moment,
            task: sample.task,
            space: sample.space,
            address: sample.address().unwrap_or(0),
            ip: sample.ip().unwrap_or(0),
            exact: sample.is_exact(),
        };
        let mut row = Row::new(latest, count(source, latency(sample)), sample.cpu());
        row.writes |= row.counts.atomics > 0;
        pass.rows.entry(key).and_modify(|own| own.absorb(&row)).or_insert(row);
        *pass.sources.entry((key.0, source)).or_default() += 1;
        pass.physical.extend(self.physical(sample).map(|physical| (key.0, physical)));
    }
}

impl Lines {
    /// Samples are of one line if they agree on either address: a page may be moved, or mapped twice.
    fn new(mut transferred: Vec<(LineId, Option<u64>, u64)>) -> Self {
        transferred.sort_unstable_by_key(|(id, physical, _)| (*id, Reverse(*physical)));
        let mut lines = Self::default();
        for &(id, physical, _) in &transferred {
            let known = lines.by_id.get(&id).or_else(|| lines.by_physical.get(&physical?));
            let number = known.copied().unwrap_or(lines.count);
            lines.count = lines.count.max(number + 1);
            lines.by_id.insert(id, number);
            if let Some(physical) = physical {
                lines.by_physical.entry(physical).or_insert(number);
            }
        }
        if !transferred.iter().any(|(id, ..)| id.is_in_file()) {
            lines.virtual_starts = Some(transferred.iter().map(|(.., start)| *start).collect());
        }
        lines
    }
}

/// Adds what the instructions tell and the samples do not: sizes, and which loads also write.
fn add_sizes(rows: &mut [(RowKey, Row)], functions: &mut FunctionCache) {
    let mut decoded = HashMap::new();
    for (key, row) in rows.iter() {
        let found = decoded.entry(key.code).or_insert_with(|| {
            let (function, _, pc) = functions.at(key.code)?;
            function.access_at(pc)
        });
        // If the instruction contradicts its samples, their address is skidded or the code differs.
        *found = found.filter(|(size, direction)| {
            row.latest.exact
                && key.offset.is_multiple_of(*size)
                && (row.counts.loads.samples == 0 || direction.reads())
                && (row.counts.stores == 0 || direction.writes())
        });
    }
    for (key, row) in rows {
        if let Some(Some((size, direction))) = decoded.get(&key.code) {
            row.size = Some(*size);
            row.writes |= direction.writes();
        }
    }
}

/// The transfers prove that the line is contended. This finds over which bytes.
fn judge(rows: &[(RowKey, Row)], line_size: u64) -> LineEvidence {
    let mut threads: HashMap<u32, (u64, Footprint)> = HashMap::new();
    for (key, row) in rows {
        let (samples, footprint) = threads.entry(key.tid).or_default();
        *samples += row.counts.samples;
        footprint.add(
            line_size,
            (key.offset, row.size.unwrap_or(1)),
            row.counts.samples,
            row.writes,
        );
    }
    let mut threads: Vec<_> = threads.into_iter().collect();
    threads.sort_unstable_by_key(|(tid, (samples, _))| (Reverse(*samples), *tid));
    threads.truncate(MOST_THREADS);
    let mut evidence = LineEvidence::default();
    for (index, (tid, (_, footprint))) in threads.iter().enumerate() {
        for (other_tid, (_, other)) in &threads[index + 1..] {
            let pair_evidence = PairEvidence::between([footprint, other], threads.len() - 1);
            evidence.add([*tid, *other_tid], pair_evidence);
        }
    }
    evidence
}
