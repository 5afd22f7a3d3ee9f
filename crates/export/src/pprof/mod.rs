//! pprof's `profile.proto`, gzipped, as `pprof`, Pyroscope and Parca read it.

mod wire;

use std::hash::Hash;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use hwtally_analysis::frames::{FrameId, Function, NamedFrame};
use hwtally_analysis::profile::{Stack, Weight};
use hwtally_analysis::samples::{Lookup, Samples};
use hwtally_recording::timeline::{ObjectId, ObjectKind, Task, Timeline};
use indexmap::IndexSet;
use prost::Message;

/// Writes the samples, summed by thread and stack.
pub fn write(samples: &mut Samples, out: impl Write) -> io::Result<()> {
    let summed = samples.profile(Lookup::Lines);
    let (events, frames) = (Vec::from_iter(summed.events()), summed.named_frames());
    let stacks: Vec<_> = events.iter().map(|event| summed.stacks(*event)).collect();
    let mut totals = events.iter().map(|event| summed.total(*event));
    let has_latencies =
        samples.query.weight == Weight::Latency && totals.any(|total| total.cost > total.samples);
    let timeline = samples.symbols.recording().timeline();
    let mut tables = Tables { strings: IndexSet::from([String::new()]), ..Tables::default() };
    let mut profile = wire::Profile::default();
    let width = if has_latencies { 3 } else { 2 };
    tables.describe_values(&mut profile, samples, &events, width);
    if let Some(span) = samples.query.window.span(samples.symbols.recording()) {
        profile.time_nanos = Samples::wall_time(samples.symbols, *span.start()).unwrap_or(0);
        profile.duration_nanos = signed(span.end() - span.start());
    }

    // Messages merge when they are put end to end, so the samples need not be held.
    let mut out = io::BufWriter::new(GzEncoder::new(out, Compression::fast()));
    for (column, stack) in stacks
        .iter()
        .enumerate()
        .flat_map(|(index, all)| all.iter().map(move |stack| (width * index, stack)))
    {
        let mut sample = tables.sample(timeline, frames, stack);
        let values = [stack.totals.samples, stack.totals.period, stack.totals.cost].map(signed);
        sample.value = vec![0; profile.sample_type.len()];
        sample.value[column..column + width].copy_from_slice(&values[..width]);
        out.write_all(
            &wire::Profile { sample: vec![sample], ..Default::default() }.encode_to_vec(),
        )?;
    }
    tables.finish(&mut profile, timeline, frames);
    out.write_all(&profile.encode_to_vec())?;
    out.into_inner()?.finish()?.flush()
}

/// Of the binaries that are not libraries, the one that was seen in the most places.
fn main_program(timeline: &Timeline, frames: &[NamedFrame]) -> Option<ObjectId> {
    let mut places = vec![0usize; timeline.objects().len()];
    frames.iter().for_each(|named| places[named.frame.object.0 as usize] += 1);
    let objects = (0..).map(ObjectId).zip(timeline.objects()).zip(places);
    let programs = objects.filter(|((_, object), places)| {
        *places > 0 && object.kind == ObjectKind::File && !object.name().contains(".so")
    });
    programs.max_by_key(|(_, places)| *places).map(|((id, _), _)| id)
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

/// The id of `value`. pprof keeps 0 for "none".
fn id<T: Hash + Eq>(table: &mut IndexSet<T>, value: T) -> u64 {
    table.insert_full(value).0 as u64 + 1
}

#[derive(Default)]
struct Tables<'a> {
    strings: IndexSet<String>,
    /// Each is a symbol, after the functions that were inlined into it there.
    locations: IndexSet<&'a [FrameId]>,
    /// The strings of the name and the file.
    functions: IndexSet<(i64, i64)>,
    mappings: IndexSet<ObjectId>,
}

impl<'a> Tables<'a> {
    fn string(&mut self, text: &str) -> i64 {
        let known = self.strings.get_index_of(text);
        known.unwrap_or_else(|| self.strings.insert_full(text.to_owned()).0) as i64
    }

    /// Each event has the first `width` of three values: its samples, its period and its latency.
    fn describe_values(
        &mut self,
        profile: &mut wire::Profile,
        samples: &Samples,
        events: &[usize],
        width: usize,
    ) {
        let recording = samples.symbols.recording();
        let mut taken = IndexSet::new();
        // pprof refuses a profile with no types, even if it has no samples.
        for &event in if events.is_empty() { &[0] } else { events } {
            // Servers build identifiers from these, with punctuation of their own.
            let name = &recording.events()[event].name;
            let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            name = name.trim_end_matches('_').to_owned();
            while !taken.insert(name.clone()) {
                name = format!("{name}_{event}");
            }
            let (name, unit) = match recording.events()[event].attr.is_clock() {
                true if events.len() == 1 && !recording.is_reweighed() => {
                    ("cpu".to_owned(), "nanoseconds")
                }
                true => (name, "nanoseconds"),
                false => (name, "count"),
            };
            let prefix = if events.len() > 1 { format!("{name}_") } else { String::new() };
            let types = [
                (format!("{prefix}samples"), "count"),
                (name, unit),
                (format!("{prefix}latency"), "cycles"),
            ];
            for (kind, unit) in &types[..width] {
                let (kind, unit) = (self.string(kind), self.string(unit));
                profile.sample_type.push(wire::ValueType { kind, unit });
            }
        }
        profile.period_type = Some(profile.sample_type[1]);
        profile.default_sample_type = profile.sample_type[width - 1].kind;
    }

    fn sample(
        &mut self,
        timeline: &Timeline,
        frames: &[NamedFrame],
        stack: &'a Stack,
    ) -> wire::Sample {
        let chains = stack.frames.split_inclusive(|id| !frames[id.0 as usize].frame.is_inlined());
        let location_id = chains.map(|chain| id(&mut self.locations, chain)).collect();
        let (key, text) = (self.string("comm"), self.string(&timeline.comm(stack.task)));
        let mut label = vec![wire::Label { key, text, number: 0 }];
        for (key, number) in [("pid", stack.task.pid), ("tid", stack.task.tid)] {
            if number != Task::UNKNOWN {
                label.push(wire::Label { key: self.string(key), text: 0, number: number.into() });
            }
        }
        wire::Sample { location_id, value: Vec::new(), label }
    }

    fn line(&mut self, named: &NamedFrame) -> wire::Line {
        let line = named.frame.line.as_ref();
        let function = (self.string(&named.label), self.string(line.map_or("", |line| &line.path)));
        let number = line.map_or(0, |line| line.number.into());
        wire::Line { function_id: id(&mut self.functions, function), line: number }
    }

    fn finish(mut self, profile: &mut wire::Profile, timeline: &Timeline, frames: &[NamedFrame]) {
        // pprof names a profile after its first mapping.
        self.mappings.extend(main_program(timeline, frames));
        for (number, chain) in (1..).zip(std::mem::take(&mut self.locations)) {
            let frame = &frames[chain[0].0 as usize].frame;
            profile.location.push(wire::Location {
                id: number,
                mapping_id: id(&mut self.mappings, frame.object),
                address: if let Function::Unnamed(offset) = frame.function { offset } else { 0 },
                line: chain.iter().map(|id| self.line(&frames[id.0 as usize])).collect(),
            });
        }
        for (id, object) in (1..).zip(std::mem::take(&mut self.mappings)) {
            let object = timeline.object(object);
            let build_id = object.build_id.map(|id| id.to_string()).unwrap_or_default();
            profile.mapping.push(wire::Mapping {
                id,
                memory_limit: u64::MAX,
                filename: self.string(&object.path),
                build_id: self.string(&build_id),
                has_functions: true,
            });
        }
        let functions = (1..).zip(self.functions);
        profile.function =
            functions.map(|(id, (name, filename))| wire::Function { id, name, filename }).collect();
        profile.string_table = self.strings.into_iter().collect();
    }
}
