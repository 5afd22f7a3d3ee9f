//! Turns stored counts into the reports that counting them gave.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use hwtally_format::record::RecordKind;
use hwtally_format::stat::{Config, Count, StatRecord};
use hwtally_linux::counting::{EventCounts, Part, Raw, Reading, Reason};
use hwtally_linux::{AttachPoint, Subject};
use hwtally_recording::Recording;

use super::modes::mode_of;
use crate::stat::report::sort_by_place;
use crate::stat::topology::Topology;
use crate::stat::{
    AggregationId, AggregationMode, Location, Observer, Outcome, Report, Role, Row, Stats, ratios,
};
use crate::{Error, UsageError};

/// Each counter's total, by event, CPU and thread.
type Totals = BTreeMap<(usize, Option<u32>, u32), Raw>;

/// The counts in a file of `stat record`.
pub struct StoredCounts<'a> {
    recording: &'a Recording,
    config: Config,
    threads: Vec<(Option<u32>, String)>,
    /// By event: its unit, and what a count is in that unit.
    units: Vec<(String, f64)>,
    counts_cpus: bool,
}

impl<'a> StoredCounts<'a> {
    /// `None` if `recording` has no counts.
    pub fn of(recording: &'a Recording) -> Option<Self> {
        recording.statistics().records.get(&RecordKind::STAT_ROUND)?;
        let units = vec![(String::new(), 1.0); recording.events().len()];
        let (config, threads, counts_cpus) = Default::default();
        let mut stored = Self { recording, config, threads, units, counts_cpus };
        for record in stored.records() {
            let event = |id| recording.events().with_id(id);
            match record {
                StatRecord::Config(config) => stored.config = config,
                StatRecord::Threads(threads) => stored.threads = threads,
                StatRecord::Unit { id, unit } if let Some(at) = event(id) => {
                    stored.units[at].0 = unit
                }
                StatRecord::Scale { id, scale } if let Some(at) = event(id) => {
                    stored.units[at].1 = scale
                }
                StatRecord::Count(count) => stored.counts_cpus |= count.cpu.is_some(),
                StatRecord::Round { .. } => break,
                _ => {}
            }
        }
        Some(stored)
    }

    fn records(&self) -> impl Iterator<Item = StatRecord> + use<'a> {
        let records = self.recording.records_of(&StatRecord::KINDS);
        records.filter_map(|(_, record)| StatRecord::parse(&record))
    }

    /// Whether they were recorded with `-I`.
    pub fn has_intervals(&self) -> bool {
        self.config.interval_ms > 0
    }

    /// The rows that were shown when they were recorded.
    pub fn mode(&self) -> AggregationMode {
        let version = self.recording.header().features.version.as_deref();
        mode_of(&self.config, version.unwrap_or_default())
    }

    /// Gives each interval to `observer`, and returns the totals.
    pub fn replay(
        &self,
        mode: AggregationMode,
        observer: &mut dyn Observer,
    ) -> Result<Outcome, Error> {
        let is_by_cpu = !matches!(mode, AggregationMode::None | AggregationMode::Thread);
        let locations =
            Topology::of_recording(&self.recording.header().features).locations(mode)?;
        let has_threads = self.threads.iter().any(|(id, _)| id.is_some());
        if (is_by_cpu && !self.counts_cpus) || (mode == AggregationMode::Thread && !has_threads) {
            Err(UsageError::NotRecordedThatWay)?;
        }
        let rows = RowMaker { stored: self, mode, locations };
        let (mut reading, mut last, mut last_time) = (Totals::new(), Totals::new(), 0);
        for record in self.records() {
            match record {
                StatRecord::Count(Count { id, cpu, thread, value, enabled_ns, running_ns }) => {
                    let event = self.recording.events().with_id(id);
                    let raw = Raw { value, enabled_ns, running_ns };
                    reading.extend(event.map(|event| ((event, cpu, thread), raw)));
                }
                StatRecord::Round { is_final, time } => {
                    if !is_final && self.has_intervals() {
                        let report = rows.report(&last, &reading, time.saturating_sub(last_time));
                        observer
                            .interval(Duration::from_nanos(time), report)
                            .map_err(Error::Output)?;
                    }
                    (last, last_time) = (reading.clone(), time);
                }
                _ => {}
            }
        }
        Ok(Outcome::of_stored(rows.report(&Totals::new(), &last, last_time)))
    }
}

struct RowMaker<'a> {
    stored: &'a StoredCounts<'a>,
    mode: AggregationMode,
    locations: HashMap<u32, Location>,
}

impl RowMaker<'_> {
    fn report(&self, earlier: &Totals, later: &Totals, nanoseconds: u64) -> Report {
        let events = self.stored.recording.events();
        // The instances of an uncore event follow each other, with one name and different PMUs.
        let indices = Vec::from_iter(0..events.len());
        let instances = indices.chunk_by(|&a, &b| {
            events[a].name == events[b].name && events[a].attr.kind != events[b].attr.kind
        });
        let mut rows: Vec<_> =
            instances.flat_map(|all| self.rows(all, [earlier, later], nanoseconds)).collect();
        let elapsed = nanoseconds as f64 / 1e9;
        sort_by_place(&mut rows, self.mode);
        ratios::fill_in(&mut rows, elapsed);
        Report { runs: 1, elapsed, rows, ..Report::default() }
    }

    fn rows(&self, instances: &[usize], [earlier, later]: [&Totals; 2], elapsed: u64) -> Vec<Row> {
        let (first, last) = (instances[0], instances[instances.len() - 1]);
        let mut parts = BTreeMap::<_, Vec<Part>>::new();
        for (key @ &(_, cpu, thread), total) in later.range((first, None, 0)..(last + 1, None, 0)) {
            let raw = total.since(earlier.get(key).unwrap_or(&Raw::default()));
            let place = AttachPoint { subject: Subject::Everything, cpu };
            parts.entry(self.location(cpu, thread)).or_default().push(Part { place, raw });
        }
        if parts.is_empty() && self.stored.recording.events()[first].name == "duration_time" {
            // Recent perf stores no count for it, but the round has the time.
            let raw = Raw { value: elapsed, enabled_ns: elapsed, running_ns: elapsed };
            let place = AttachPoint { subject: Subject::Everything, cpu: None };
            parts.insert(None, vec![Part { place, raw }]);
        } else if parts.is_empty() {
            // It still has a row wherever the others have one.
            parts.extend(
                later.keys().map(|&(_, cpu, thread)| (self.location(cpu, thread), Vec::new())),
            );
            parts.extend(parts.is_empty().then(Default::default));
        }
        parts.into_iter().map(|(location, parts)| self.row(first, location, parts)).collect()
    }

    fn location(&self, cpu: Option<u32>, thread: u32) -> Option<Location> {
        match self.mode {
            AggregationMode::Thread => {
                let (tid, comm) = self.stored.threads.get(thread as usize)?.clone();
                Some(Location::Thread { tid: tid?, comm })
            }
            AggregationMode::Cpu => Some(Location::Cpu { cpu: cpu? }),
            _ => self.locations.get(&cpu?).cloned(),
        }
    }

    fn row(&self, event: usize, location: Option<Location>, parts: Vec<Part>) -> Row {
        let StoredCounts { recording, config, units, .. } = self.stored;
        let (name, (unit, scale)) = (&recording.events()[event].name, units[event].clone());
        let cpus = BTreeSet::from_iter(parts.iter().filter_map(|part| part.place.cpu)).len();
        let counts = EventCounts { parts, reason: None };
        let reading = match counts.reading_of(&counts.parts) {
            _ if counts.parts.is_empty() => Reading::absent(Reason::NotRecorded),
            Reading { value: None, .. } => Reading::absent(Reason::RecordedUncounted),
            reading => reading,
        };
        Row {
            name: name.clone(),
            plain_name: name.clone(),
            pmu: None,
            role: Role::Whole,
            id: AggregationId { location, cgroup: None },
            cpus,
            unit,
            is_fractional: scale.fract() != 0.0,
            is_level: false,
            stats: Stats::of(&[reading], scale, config.scale),
            ratio: None,
            for_metric: false,
        }
    }
}
