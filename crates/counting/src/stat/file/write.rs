//! Writes each interval's counts, or the whole run's, as they come.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hwtally_events::Machine;
use hwtally_format::attr::{Attr, SampleType, kind};
use hwtally_format::stat::{Config, Count, MOST_THREADS, StatRecord};
use hwtally_format::write::{Description, Event, Records, Writer};
use hwtally_linux::counting::{Counts, EventCounts, Part, Raw, Reason, Session};
use hwtally_linux::record::{Destination, host};
use hwtally_linux::target::thread_name;
use hwtally_linux::{AttachPoint, AttachPoints, Kernel, Subject};

use super::modes::with_mode;
use crate::Error;
use crate::stat::Options;
use crate::stat::report::marked_user_only;
use crate::stat::request::Request;

/// `PERF_COUNT_SW_DUMMY`, which stands for an event that was never opened.
const DUMMY: u64 = 9;

pub(in crate::stat) struct CountsWriter {
    path: PathBuf,
    destination: Destination,
    /// `None` until the counters are open.
    writer: Option<Writer<File>>,
    threads: Vec<u32>,
    /// Empty where counters follow threads.
    cpus: Vec<u32>,
    /// By event id, CPU and thread.
    totals: BTreeMap<(u64, Option<u32>, u32), Raw>,
}

/// Ids are from 1, as readers take 0 for any event.
fn id_of(event: usize) -> u64 {
    event as u64 + 1
}

impl CountsWriter {
    pub(in crate::stat) fn create(path: &Path) -> Result<Self, Error> {
        let path = path.to_owned();
        match Destination::create(&path) {
            Ok(destination) => {
                let (writer, threads, cpus, totals) = Default::default();
                Ok(Self { path, destination, writer, threads, cpus, totals })
            }
            Err(source) => Err(Error::CountsFile { path, source }),
        }
    }

    fn failed(&self, source: io::Error) -> Error {
        Error::CountsFile { path: self.path.clone(), source }
    }

    /// Writes what is known once the counters are open.
    pub(in crate::stat) fn begin(
        &mut self,
        machine: &Machine,
        (request, options): (&Request, &Options),
        session: &Session<impl Kernel>,
        places: &AttachPoints,
    ) -> Result<(), Error> {
        self.threads = places.subjects.iter().filter_map(thread_of).collect();
        if self.threads.len() > MOST_THREADS {
            let advice = format!("it can name at most {MOST_THREADS} threads; count fewer");
            return Err(self.failed(io::Error::other(advice)));
        }
        self.cpus = places.cpus.clone().unwrap_or_default();
        let mut features = host::features(machine);
        features.counts();
        let description =
            Description { events: events(request, session), features, ..<_>::default() };
        let mut writer =
            self.destination.writer(&description).map_err(|error| self.failed(error))?;
        writer.records(encoded(self.preamble(request, options)).as_bytes());
        self.writer = Some(writer);
        Ok(())
    }

    fn preamble(&self, request: &Request, options: &Options) -> Vec<StatRecord> {
        let mut records = Vec::new();
        for (index, event) in request.events().into_iter().enumerate() {
            let (id, unit, scale) = (id_of(index), event.unit.clone(), event.scale);
            records.extend((!unit.is_empty()).then_some(StatRecord::Unit { id, unit }));
            records.extend((scale != 1.0).then_some(StatRecord::Scale { id, scale }));
        }
        let named =
            self.threads.iter().map(|&tid| (Some(tid), thread_name(tid).unwrap_or_default()));
        let threads = named.chain(self.threads.is_empty().then(Default::default)).collect();
        let interval_ms = options.interval.map_or(0, |length| length.as_millis() as u64);
        let config = Config { interval_ms, scale: !options.no_scale, ..Config::default() };
        records.extend([
            StatRecord::Threads(threads),
            StatRecord::Cpus(self.cpus.clone()),
            StatRecord::Config(with_mode(config, options.aggregation)),
        ]);
        records
    }

    /// Adds what was counted since the last round, which ended `time` after the start.
    pub(in crate::stat) fn round(
        &mut self,
        counts: &Counts,
        time: Duration,
        is_final: bool,
    ) -> Result<(), Error> {
        for (event, of_event) in counts.events.iter().enumerate() {
            self.add(id_of(event), of_event, counts.elapsed);
        }
        let count = |(&(id, cpu, thread), raw): (_, &Raw)| {
            let Raw { value, enabled_ns, running_ns } = *raw;
            StatRecord::Count(Count { id, cpu, thread, value, enabled_ns, running_ns })
        };
        let end = StatRecord::Round { is_final, time: time.as_nanos() as u64 };
        let records = encoded(self.totals.iter().map(count).chain([end]));
        let Some(writer) = &mut self.writer else { return Ok(()) };
        writer.records(records.as_bytes());
        writer.flush().map_err(|error| self.failed(error))?;
        self.destination.commit();
        Ok(())
    }

    /// As in perf's files, an event that the machine lacks has no counts, and one that was not
    /// counted was enabled but never ran.
    fn add(&mut self, id: u64, counts: &EventCounts, elapsed: Duration) {
        let enabled_ns = (elapsed.as_nanos() as u64).max(1);
        let is_uncounted = counts.parts.is_empty()
            && !counts.reason.as_ref().is_some_and(Reason::is_lack_of_support);
        let uncounted = is_uncounted.then(|| Part {
            place: AttachPoint { subject: Subject::Everything, cpu: None },
            raw: Raw { enabled_ns, ..Raw::default() },
        });
        let (cpus, threads) = (BTreeSet::from_iter(&self.cpus), &self.threads);
        for Part { place, raw } in counts.parts.iter().chain(&uncounted) {
            // Times and uncore events have no place among the target's. perf puts them at its first.
            let cpu = place.cpu.filter(|cpu| cpus.contains(cpu)).or(self.cpus.first().copied());
            let thread =
                thread_of(&place.subject).and_then(|tid| threads.iter().position(|it| *it == tid));
            let total = self.totals.entry((id, cpu, thread.unwrap_or(0) as u32)).or_default();
            total.value = total.value.wrapping_add(raw.value);
            total.enabled_ns += raw.enabled_ns;
            total.running_ns += raw.running_ns;
        }
    }

    pub(in crate::stat) fn finish(&mut self) -> Result<(), Error> {
        let finished = self.writer.as_mut().map(Writer::finish).transpose();
        finished.map(drop).map_err(|error| self.failed(error))
    }
}

fn thread_of(subject: &Subject) -> Option<u32> {
    match subject {
        Subject::Thread { tid, .. } => Some(*tid),
        _ => None,
    }
}

fn events(request: &Request, session: &Session<impl Kernel>) -> Vec<Event> {
    let event = |(index, event): (usize, &hwtally_events::Event)| {
        let unopened = Attr { kind: kind::SOFTWARE, config: DUMMY, ..Attr::default() };
        let attr = session.attr(index).copied().unwrap_or(unopened);
        let name = match session.caveat(index) {
            Some(Reason::UserOnly(_)) => marked_user_only(&event.name),
            _ => event.name.clone(),
        };
        // A tracepoint would need its format in the file, which only samples have a use for.
        let attr = if attr.kind == kind::TRACEPOINT { unopened } else { attr };
        Event::new(&name, Attr { sample_type: SampleType::IDENTIFIER, ..attr }, id_of(index))
    };
    request.events().into_iter().enumerate().map(event).collect()
}

fn encoded(all: impl IntoIterator<Item = StatRecord>) -> Records {
    let mut records = Records::new(&Attr::default(), 0);
    all.into_iter().for_each(|record| record.write(&mut records));
    records
}
