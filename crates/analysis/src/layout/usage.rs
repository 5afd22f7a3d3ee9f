//! Which fields of which types the sampled code uses together.
//!
//! Samples land on the first field that misses, and say nothing of the others. Those are the
//! accesses that the same code makes through the same pointer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hashbrown::HashMap;
use hwtally_recording::timeline::{Location, ObjectId};
use hwtally_symbols::instruction::{Direction, Motion, Sibling};
use hwtally_symbols::{InRecord, Record, RecordId, Role};

use super::FieldUse;
use crate::decoded::FunctionCache;
use crate::inference::DataNames;
use crate::memory::hot::{Charged, Finder, moved};
use crate::memory::observed::{Observed, Touch};
use crate::symbols::Symbols;

/// An instruction with less than this share of a visit's samples is on a rare path.
const RARE: f64 = 0.03;

/// Some bytes of a field: its index, their offset in it, and their number.
pub(super) type Part = (usize, u64, u64);

/// What one piece of code does with one object.
#[derive(Clone, Debug, Default)]
pub(super) struct Visit {
    /// The percentage of the samples that wait for it.
    pub(super) percent: f64,
    /// What it touches, with the percentage of the costliest instruction that shows so.
    parts: BTreeMap<Part, f64>,
    /// The fields that it touches on some paths.
    pub(super) possible: BTreeSet<usize>,
    /// It goes through an array of them in order.
    pub(super) is_scan: bool,
}

impl Visit {
    pub(super) fn parts(&self) -> impl Iterator<Item = Part> {
        let usual = self.parts.iter().filter(|(_, percent)| **percent >= RARE * self.percent);
        usual.map(|(part, _)| *part)
    }
}

pub(super) struct Usage {
    pub(super) record: Record,
    pub(super) object: ObjectId,
    /// It was seen as an object of its own, and not only as a part of another.
    pub(super) is_whole: bool,
    pub(super) uses: Vec<FieldUse>,
    /// By their first instruction. Code outside loops counts as one, as accessors are called together.
    pub(super) visits: BTreeMap<Option<Location>, Visit>,
    /// The sampled objects' addresses.
    pub(super) objects: Vec<u64>,
    /// The percentage of the samples that stall on it.
    pub(super) stalled: f64,
    /// A hot access to it is on lines that threads share.
    pub(super) is_shared: bool,
}

/// An instruction that samples waited for, and what is around it.
struct Waited<'c> {
    instruction: Location,
    samples: u64,
    percent: f64,
    stalls: bool,
    is_shared: bool,
    threads: BTreeSet<u32>,
    touches: &'c [Touch],
    stride: Option<u64>,
    visit: Option<Location>,
    /// Each with the addresses that it was seen to use.
    siblings: Vec<(Sibling, &'c [Touch])>,
}

struct Collector<'a, 'o> {
    symbols: &'a Symbols<'a>,
    observed: &'o Observed,
    functions: FunctionCache<'a>,
    names: DataNames<'a>,
    /// Each compilation unit describes a type anew.
    numbers: HashMap<(ObjectId, RecordId), Option<usize>>,
    all: Vec<Usage>,
}

pub(super) fn collect<'a>(
    symbols: &'a Symbols<'a>,
    observed: &Observed,
    is_inferred: bool,
) -> Vec<Usage> {
    let mut finder = Finder::new(symbols, observed, is_inferred);
    let accesses = finder.accesses();
    let (functions, names) = (FunctionCache::new(symbols), DataNames::new(symbols));
    let mut collector =
        Collector { symbols, observed, functions, names, numbers: HashMap::new(), all: Vec::new() };
    for (instruction, charged) in finder.charge() {
        let Some((object, records)) = collector.records(instruction) else { continue };
        let hot =
            accesses.iter().find(|it| it.sampled.iter().any(|at| charged.sampled.contains(at)));
        let (stalls, is_shared) =
            hot.map_or((false, false), |it| (it.stall.is_some(), it.is_shared));
        let waited = Waited { stalls, is_shared, ..collector.waited(instruction, &charged) };
        for within in records {
            if let Some(number) = collector.number(object, within.record) {
                collector.all[number].add(within, &waited);
            }
        }
    }
    collector.all
}

/// The type called `name` in the sampled binaries, which may be known to samples by another name.
pub(super) fn by_search<'a>(
    symbols: &'a Symbols<'a>,
    observed: &Observed,
    is_inferred: bool,
    name: &str,
) -> Vec<Usage> {
    let samples =
        crate::summed(observed.landings.iter().map(|((at, _), it)| (at.object, it.samples)));
    let mut objects = Vec::from_iter(samples);
    objects.sort_unstable_by_key(|(object, samples)| (std::cmp::Reverse(*samples), *object));
    let found = objects.into_iter().find_map(|(object, _)| {
        let elf = symbols.elf(object)?;
        Some(Usage::new(elf.record(elf.record_named(name)?)?, object))
    });
    let Some(found) = found else { return Vec::new() };
    let sampled = collect(symbols, observed, is_inferred)
        .into_iter()
        .find(|it| it.is(&found.record, found.object));
    vec![sampled.unwrap_or(found)]
}

impl<'o> Collector<'_, 'o> {
    /// By the code or, where that cannot be decoded, by the address of a global.
    fn records(&mut self, instruction: Location) -> Option<(ObjectId, Vec<InRecord>)> {
        let by_code = self.names.places(instruction).and_then(|(elf, places)| {
            places.iter().map(|place| elf.records_at(place)).find(|records| !records.is_empty())
        });
        by_code.map(|records| (instruction.object, records)).or_else(|| {
            let touch = self.observed.touches_of(instruction).first()?;
            let (object, address) =
                self.symbols.data_at(touch.space, touch.moment, touch.address).image?;
            let elf = self.symbols.elf(object)?;
            let records = elf.records_at(&elf.place_of_global(address)?);
            // An instruction that is given one field and then another says nothing of either.
            let size = elf.record(records.first()?.record)?.size.max(1);
            let is_same =
                |other: &Touch| other.address.abs_diff(touch.address).is_multiple_of(size);
            self.observed.touches_of(instruction).iter().all(is_same).then_some((object, records))
        })
    }

    fn waited(&mut self, instruction: Location, charged: &Charged) -> Waited<'o> {
        let (observed, line) = (self.observed, self.symbols.recording().cache_line_size());
        let threads = charged.sampled.iter().filter_map(|at| observed.threads.get(at));
        let mut waited = Waited {
            instruction,
            samples: charged.charge.samples,
            percent: observed.percent(&charged.charge),
            stalls: false,
            is_shared: false,
            threads: threads.flatten().copied().collect(),
            touches: observed.touches_of(instruction),
            stride: None,
            visit: None,
            siblings: Vec::new(),
        };
        let Some((function, _, pc)) = self.functions.at(instruction) else { return waited };
        for mut sibling in function.siblings(pc) {
            let at = moved(instruction, pc, sibling.instruction);
            sibling.is_certain |= charged.beside.contains(&at);
            waited.visit = waited.visit.or(Some(at));
            waited.siblings.push((sibling, observed.touches_of(at)));
        }
        waited.visit = waited.visit.filter(|_| function.loop_at(pc).is_some());
        if let Some(Motion::Steps { stride, .. }) = function.movement(pc, line).map(|it| it.motion)
        {
            waited.stride = Some(stride);
        }
        waited
    }

    fn number(&mut self, object: ObjectId, id: RecordId) -> Option<usize> {
        *self.numbers.entry((object, id)).or_insert_with(|| {
            let record = self.symbols.elf(object)?.record(id).filter(|record| record.size > 0)?;
            Some(self.all.iter().position(|it| it.is(&record, object)).unwrap_or_else(|| {
                self.all.push(Usage::new(record, object));
                self.all.len() - 1
            }))
        })
    }
}

impl Usage {
    fn new(record: Record, object: ObjectId) -> Self {
        let (uses, visits) = (vec![FieldUse::default(); record.fields.len()], BTreeMap::new());
        Self {
            record,
            object,
            is_whole: false,
            uses,
            visits,
            objects: Vec::new(),
            stalled: 0.0,
            is_shared: false,
        }
    }

    fn is(&self, record: &Record, object: ObjectId) -> bool {
        let mut fields = self.record.fields.iter().zip(&record.fields);
        (self.object, &self.record.full_name, self.record.size)
            == (object, &record.full_name, record.size)
            && fields.all(|(own, other)| own.name == other.name)
    }

    fn add(&mut self, within: InRecord, waited: &Waited) {
        let Some(field) = self.record.field_at(within.offset) else { return };
        self.is_whole |= within.is_whole;
        self.is_shared |= waited.is_shared;
        self.uses[field].samples += waited.samples;
        self.uses[field].percent += waited.percent;
        self.stalled += if waited.stalls { waited.percent } else { 0.0 };
        let is_scan = waited.stride == Some(self.record.size);
        let visit = self.visits.entry(waited.visit).or_default();
        (visit.percent, visit.is_scan) = (visit.percent + waited.percent, is_scan);
        // Code that cannot be decoded has only its own access, of unknown size.
        let writes = waited.touches.iter().any(|touch| touch.writes);
        let alone = Sibling {
            instruction: hwtally_symbols::ElfAddress(waited.instruction.offset),
            distance: 0,
            size: 1,
            direction: if writes { Direction::Write } else { Direction::Read },
            is_certain: true,
        };
        let alone = waited.siblings.is_empty().then_some((alone, waited.touches));
        for (sibling, touches) in waited.siblings.iter().copied().chain(alone) {
            let offset = (within.offset as i64).wrapping_add(sibling.distance);
            // An unrolled scan has copies for the elements that follow.
            let offset = if is_scan { offset.rem_euclid(self.record.size as i64) } else { offset };
            let Ok(offset) = u64::try_from(offset) else { continue };
            let parts = parts(&self.record, offset..offset.saturating_add(sibling.size.into()));
            if !parts.is_empty() {
                self.objects.extend(touches.iter().map(|touch| touch.address.wrapping_sub(offset)));
            }
            for part in parts {
                visit.possible.insert(part.0);
                let certain = waited.threads.iter().copied().filter(|_| sibling.is_certain);
                let threads = certain.chain(touches.iter().map(|touch| touch.tid));
                let FieldUse { readers, writers, .. } = &mut self.uses[part.0];
                readers.extend(threads.clone().filter(|_| sibling.direction.reads()));
                writers.extend(threads.filter(|_| sibling.direction.writes()));
                if sibling.is_certain {
                    let shown_by = visit.parts.entry(part).or_default();
                    *shown_by = shown_by.max(waited.percent);
                }
            }
        }
    }
}

/// The fields that some of `bytes` are in.
fn parts(record: &Record, bytes: Range<u64>) -> Vec<Part> {
    let overlaps = record.fields.iter().enumerate().filter_map(|(index, field)| {
        let end = match field.role {
            Role::Flexible => u64::MAX,
            _ => field.offset.saturating_add(field.size?),
        };
        let (start, end) = (bytes.start.max(field.offset), bytes.end.min(end));
        (start < end).then(|| (index, start - field.offset, end - start))
    });
    overlaps.collect()
}
