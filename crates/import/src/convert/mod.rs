//! From a run's records to a recording's.

mod events;

use std::collections::BTreeMap;
use std::io;

use hwtally_buffer::record::{Callers, Counts, MOST_CALLERS, Record};
use hwtally_buffer::{Event, Level, Sample};
use hwtally_format::attr::Attr;
use hwtally_format::build_id::BuildId;
use hwtally_format::data_source::DataSource;
use hwtally_format::record::misc;
use hwtally_format::write::{Description, Records, SampleFields, Sink, Writer};

use self::events::{Events, Key, Role};
use crate::image::Loaded;
use crate::run::{Run, Stream};
use crate::{Error, Images, Interval, Readings, Region, Sampled, Summary, Warning};

const MOST_THREADS: usize = 65_536;
/// perf refuses a CPU number from here up.
const MOST_CORES: usize = 4096;
/// `PERF_CONTEXT_USER`.
const USER_CONTEXT: u64 = -512i64 as u64;

/// A recording, ready to be written.
#[derive(Debug)]
pub struct Imported {
    /// What the buffers held.
    pub summary: Summary,
    /// What is missing or doubtful.
    pub warnings: Vec<Warning>,
    /// What a [`Writer`] is made from.
    pub description: Description,
    records: Records,
    /// Each image's path, build id and CPU mode.
    identities: Vec<(Vec<u8>, BuildId, u16)>,
}

impl Imported {
    /// Writes the records and finishes the recording.
    pub fn write(&self, writer: &mut Writer<impl Sink>) -> io::Result<()> {
        self.identities.iter().for_each(|(path, id, mode)| writer.build_id(path, *id, *mode));
        writer.records(self.records.as_bytes());
        writer.finish().map(drop)
    }
}

pub(crate) fn convert(run: Run, images: &Images) -> Result<Imported, Error> {
    if run.streams.iter().any(|stream| stream.header.core as usize >= MOST_CORES) {
        return Err(Error::CoreNumber(MOST_CORES));
    }
    let timed = run.streams.iter().all(|stream| stream.header.clock_hz != 0);
    let events = Events::of(&run.streams, timed)?;
    let mut converter = Converter {
        images,
        events: &events,
        timed,
        records: Records::new(&Attr::default(), 0),
        tasks: Tasks::default(),
        chain: Vec::new(),
        totals: Totals::default(),
    };
    for stream in &run.streams {
        let mut last_readings = BTreeMap::new();
        for record in stream.records() {
            match record {
                Record::Sample(sample, callers) => converter.sample(stream, &sample, callers),
                Record::Region { time, name, counts } => {
                    converter.region(stream, time, name, counts)
                }
                Record::Readings { time, totals } => {
                    converter.readings(stream, time, totals, &mut last_readings);
                }
            }
            if converter.tasks.threads.len() > MOST_THREADS {
                return Err(Error::TooMany { what: "regions on its cores", limit: MOST_THREADS });
            }
        }
    }

    let mut warnings = run.warnings;
    warnings.extend((!timed).then_some(Warning::NoClock));
    let summary = converter.totals.finish(&run.streams, &mut warnings);
    let notes = warnings.iter().map(Warning::to_string).collect();
    let description = Description::new(images.firmware.machine(), events.described());
    let identities = images.all().filter_map(|image| {
        // perf skips an entry with no CPU mode, and would refuse the file over a hash of ours.
        let mode = if image.identity.is_content_hash() { 0 } else { misc::USER };
        let path = image.path.as_os_str().as_encoded_bytes().to_vec();
        Some((path, BuildId::new(&image.identity)?, mode))
    });
    Ok(Imported {
        summary,
        warnings,
        description: Description { notes, ..description },
        records: converter.records,
        identities: identities.collect(),
    })
}

struct Converter<'a> {
    images: &'a Images,
    events: &'a Events,
    timed: bool,
    records: Records,
    tasks: Tasks<'a>,
    chain: Vec<u64>,
    totals: Totals<'a>,
}

/// What a thread stands for, on one core.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity<'a> {
    Running(Level),
    Region(&'a [u8]),
    Readings,
}

#[derive(Default)]
struct Tasks<'a> {
    /// By level and load bias. Regions and readings have no addresses, and share a process.
    processes: BTreeMap<Option<(Level, u64)>, u32>,
    /// By process, core and activity.
    threads: BTreeMap<(u32, u32, Activity<'a>), u32>,
}

impl<'a> Converter<'a> {
    fn nanoseconds(&self, stream: &Stream, ticks: u64) -> Option<u64> {
        let scaled = u128::from(ticks) * 1_000_000_000;
        let time = scaled.checked_div(stream.header.clock_hz.into()).filter(|_| self.timed)?;
        Some(time.min(i64::MAX as u128) as u64)
    }

    /// Stamps the next sample, first naming its thread and mapping its image if they are new.
    fn begin(
        &mut self,
        stream: &Stream,
        key: Key,
        activity: Activity<'a>,
        image: Option<Loaded>,
        ticks: u64,
    ) {
        let (attr, id) = self.events.get(key);
        let core = stream.header.core;
        let space = match activity {
            Activity::Running(level) => Some((level, image.map_or(0, |image| image.bias))),
            _ => None,
        };
        let next = self.tasks.threads.len() as u32 + 1;
        let pid = *self.tasks.processes.entry(space).or_insert(next);
        let tid = *self.tasks.threads.entry((pid, core, activity)).or_insert(next);
        let time = self.nanoseconds(stream, ticks).unwrap_or(0);
        let records = self.records.event(attr, *id).task(pid, tid).cpu(core).time(0);
        if tid == next {
            match activity {
                Activity::Running(level) => records.comm(level.to_string()),
                Activity::Region(name) => records.comm(name),
                Activity::Readings => records.comm("readings"),
            };
        }
        if let Some(image) = image.filter(|_| pid == next) {
            image.map(records);
        }
        records.time(time);
    }

    fn sample(&mut self, stream: &Stream, sample: &Sample, callers: Callers) {
        let Sample { time, event, period, level, pc, exact, access, link } = *sample;
        let image = self.images.at(level, stream.header.level, stream.bias);
        self.begin(stream, Key::sampled(event), Activity::Running(level), image, time);

        let first_saved = callers.clone().next();
        let link =
            link.filter(|link| image.is_some_and(|it| it.lists_link(pc, *link, first_saved)));
        self.chain.clear();
        self.chain.extend([USER_CONTEXT, pc].into_iter().chain(link).chain(callers.clone()));
        self.records.sample(&SampleFields {
            misc: misc::USER | if exact { misc::EXACT_IP } else { 0 },
            ip: pc,
            period,
            callchain: &self.chain,
            address: access.map_or(0, |access| access.address),
            data_source: access.map_or(DataSource::NOT_AVAILABLE, |it| DataSource(it.source)),
            weight: access.map_or(0, |access| access.weight),
            ..SampleFields::default()
        });

        let sampled = self.totals.samples.entry(event).or_default();
        sampled.samples += 1;
        sampled.period = sampled.period.saturating_add(period);
        self.totals.deep_stacks += u64::from(callers.count() == MOST_CALLERS);
        if !image.is_some_and(|image| image.holds(pc)) {
            *self.totals.unnamed.entry((level, image.is_some())).or_default() += 1;
        }
    }

    fn region(&mut self, stream: &Stream, time: u64, name: &'a [u8], counts: Counts) {
        for (key, count) in Key::each(Role::Region, counts) {
            self.totals.regions.entry((name, key)).or_default().add(count);
            if let Some(period) = count {
                self.begin(stream, key, Activity::Region(name), None, time);
                self.records.sample(&SampleFields { period, ..SampleFields::default() });
            }
        }
    }

    /// `last` has each counter's previous time and total.
    fn readings(
        &mut self,
        stream: &Stream,
        time: u64,
        totals: Counts,
        last: &mut BTreeMap<Key, (u64, u64)>,
    ) {
        for (key, total) in Key::each(Role::Reading, totals) {
            let Some(total) = total else { continue };
            let previous = last.insert(key, (time, total));
            let interval = previous.and_then(|(start, before)| {
                let (start_ns, end_ns) =
                    (self.nanoseconds(stream, start), self.nanoseconds(stream, time));
                Some(Interval { start_ns, end_ns, count: total.checked_sub(before)? })
            });
            self.totals.resets += u64::from(previous.is_some() && interval.is_none());
            self.totals.readings.entry((stream.header.core, key)).or_default().extend(interval);
            if let Some(Interval { count: period, .. }) = interval {
                self.begin(stream, key, Activity::Readings, None, time);
                self.records.sample(&SampleFields { period, ..SampleFields::default() });
            }
        }
    }
}

/// What the summary and the warnings are made from.
#[derive(Default)]
struct Totals<'a> {
    samples: BTreeMap<Event, Sampled>,
    regions: BTreeMap<(&'a [u8], Key), Region>,
    readings: BTreeMap<(u32, Key), Vec<Interval>>,
    /// Samples that no image holds, by level and by whether the level has an image.
    unnamed: BTreeMap<(Level, bool), u64>,
    deep_stacks: u64,
    resets: u64,
}

impl Totals<'_> {
    fn finish(self, streams: &[Stream], warnings: &mut Vec<Warning>) -> Summary {
        warnings.extend(self.unnamed.iter().map(
            |(&(level, has_image), &samples)| match has_image {
                true => Warning::OutsideImage { level, samples },
                false => Warning::NoImage { level, samples },
            },
        ));
        let unknown = self.regions.values().map(|region| region.unknown_runs).sum();
        let counted = [
            (self.deep_stacks > 0).then_some(Warning::DeepStacks(self.deep_stacks)),
            (unknown > 0).then_some(Warning::UnknownCounts(unknown)),
            (self.resets > 0).then_some(Warning::Resets(self.resets)),
            self.suspect_debug19().map(Warning::NoTraffic),
        ];
        warnings.extend(counted.into_iter().flatten());

        let samples = self.samples.into_iter();
        let regions = self.regions.into_iter().map(|((name, key), region)| Region {
            name: String::from_utf8_lossy(name).into_owned(),
            event: key.name(),
            ..region
        });
        let readings = self.readings.into_iter();
        let readings = readings.map(|((core, key), all)| Readings::new(core, key.name(), all));
        let headers = streams.iter().map(|stream| stream.header);
        let mut cores: Vec<u32> = headers.clone().map(|header| header.core).collect();
        cores.dedup();
        Summary {
            cores,
            dropped: headers
                .map(|it| u64::from(it.dropped_full) + u64::from(it.dropped_busy))
                .sum(),
            samples: samples
                .map(|(event, it)| Sampled { event: event.to_string(), ..it })
                .collect(),
            regions: regions.collect(),
            readings: readings.collect(),
        }
    }

    /// The address of DEBUG19, if the DDR monitor ran and saw no traffic on a SoC that has one.
    fn suspect_debug19(&self) -> Option<usize> {
        let moved = self.readings.iter().filter(|(_, all)| all.iter().any(|it| it.count > 0));
        let mut moved = moved.map(|((_, key), _)| key.event);
        let bytes = [Event::DDR_READ_BYTES, Event::DDR_WRITTEN_BYTES];
        let was_watched = self.readings.keys().any(|(_, key)| bytes.contains(&key.event));
        let is_idle = was_watched && !moved.clone().any(|event| bytes.contains(&event));
        moved.find_map(|event| event.soc()?.debug19_address()).filter(|_| is_idle)
    }
}
