//! Chooses an order for a type's fields, and counts the cache lines that it would save.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hwtally_symbols::{Language, Record, Role};

use super::contention::Contention;
use super::packing::{self, Packed, Packer, Unit};
use super::usage::{Usage, Visit};
use super::{Goal, NoProposal, Proposal};

/// A type that stalls a smaller percentage of the samples than this is not worth changing.
const LEAST_STALLED: f64 = 2.0;
/// A new order must save this share of the lines.
const LEAST_SAVING: f64 = 0.24;
/// Aligning a type asks more of its allocations, so it must save this many more lines.
const PRICE_OF_ALIGNING: f64 = 0.25;
/// In an array whose elements are a multiple of four lines long, the hot lines use only a quarter of
/// the cache's sets. A proposal that gives a type such a size is charged one more line.
const CONFLICTING_LINES: u64 = 4;
/// An array's elements start at every offset in a line that they ever do within this many.
const SCANNED: u64 = 64;
const FEWEST_OBJECTS: usize = 4;

pub(super) fn propose(
    usage: &Usage,
    contention: Option<Contention>,
    line: u64,
) -> Result<Proposal, NoProposal> {
    let (record, planner) = (&usage.record, Planner::new(usage, line));
    match contention {
        Some(Contention::Elements(field)) => return Err(NoProposal::SharedElements(field)),
        Some(_) => {}
        None if usage.visits.is_empty() => return Err(NoProposal::Unsampled),
        None if usage.stalled >= LEAST_STALLED => {}
        None if usage.is_shared => return Err(NoProposal::Shared),
        None if usage.objects.len() < FEWEST_OBJECTS => return Err(NoProposal::FewAddresses),
        None => return Err(NoProposal::NoStall),
    }
    let is_written =
        record.fields.iter().all(|it| it.declaration.is_some() || it.role == Role::Base);
    if record.has_fixed_order {
        return Err(NoProposal::FixedOrder);
    } else if record.language.is_none() || !is_written || !packing::is_understood(record) {
        return Err(NoProposal::Unwritable);
    }
    let present = Vec::from_iter(record.fields.iter().map(|field| field.offset));
    let lines_before = planner.lines(&present, record.size, record.alignment);
    let (goal, packed) = match contention {
        Some(Contention::Fields(sets)) => {
            let packed = planner.separated(&sets).ok_or(NoProposal::FixedOrder)?;
            (Goal::Separation(sets), packed)
        }
        Some(_) => (Goal::Isolation, planner.isolated()),
        None => (Goal::Locality, planner.tightest()),
    };
    let lines_after = planner.lines_of(&packed);
    if goal == Goal::Locality && lines_after >= (1.0 - LEAST_SAVING) * lines_before {
        return Err(planner.sparse_use().map_or(NoProposal::Compact, NoProposal::Sparse));
    }
    let Packed { slots, size, alignment } = packed;
    Ok(Proposal { goal, slots, size, alignment, lines_before, lines_after })
}

struct Planner<'u> {
    record: &'u Record,
    line: u64,
    /// Costliest first.
    visits: Vec<&'u Visit>,
    /// How many sampled objects start at each offset in a line.
    starts: Vec<u64>,
}

impl<'u> Planner<'u> {
    fn new(usage: &'u Usage, line: u64) -> Self {
        let mut visits = Vec::from_iter(usage.visits.values());
        visits.sort_by(|a, b| b.percent.total_cmp(&a.percent));
        let mut starts = vec![0; line as usize];
        usage.objects.iter().for_each(|address| starts[(address % line) as usize] += 1);
        Self { record: &usage.record, line, visits, starts }
    }

    fn is(&self, language: Language) -> bool {
        self.record.language == Some(language)
    }

    /// Where in a line objects of this size and alignment would start, with how often.
    fn starts(&self, size: u64, alignment: u64) -> Vec<(u64, u64)> {
        let seen = (0..).zip(&self.starts).filter(|(_, count)| **count > 0);
        let mut seen =
            Vec::from_iter(seen.map(|(start, count)| (start - start % alignment, *count)));
        if size == self.record.size && !seen.is_empty() {
            return seen;
        }
        seen.extend(seen.is_empty().then_some((0, 1)));
        let step = 1 << size.trailing_zeros().min(self.line.ilog2());
        let spread = seen.into_iter().flat_map(|(start, count)| {
            (0..self.line / step).map(move |nth| ((start + nth * step) % self.line, count))
        });
        crate::summed(spread).into_iter().collect()
    }

    fn lines_of(&self, packed: &Packed) -> f64 {
        self.lines(&packed.offsets(), packed.size, packed.alignment)
    }

    /// The mean over all visits, each by its cost.
    fn lines(&self, offsets: &[u64], size: u64, alignment: u64) -> f64 {
        let starts = self.starts(size, alignment);
        let of_visit = |visit: &Visit| {
            let objects = if visit.is_scan { SCANNED } else { 1 };
            let from = |start: u64| {
                let bytes = (0..objects).flat_map(|nth| {
                    visit.parts().map(move |(field, at, bytes)| {
                        (start + nth * size + offsets[field] + at, bytes)
                    })
                });
                let lines =
                    bytes.flat_map(|(at, bytes)| at / self.line..=(at + bytes - 1) / self.line);
                BTreeSet::from_iter(lines).len() as u64
            };
            let (lines, all) = starts.iter().fold((0u64, 0u64), |(lines, all), (start, count)| {
                (lines + count * from(*start), all + count)
            });
            lines as f64 / (all * objects) as f64
        };
        let whole: f64 = self.visits.iter().map(|visit| visit.percent).sum();
        self.visits.iter().map(|visit| of_visit(visit) * visit.percent / whole).sum()
    }

    /// The bytes that the costliest visit uses, if it is a scan that needs under half of each element.
    fn sparse_use(&self) -> Option<u64> {
        let parts = self.visits.first().filter(|visit| visit.is_scan)?.parts();
        let bytes =
            parts.flat_map(|(field, at, bytes)| (at..at + bytes).map(move |byte| (field, byte)));
        Some(BTreeSet::from_iter(bytes).len() as u64).filter(|used| 2 * used < self.record.size)
    }

    fn widest_first(&self, units: &mut [Unit]) {
        let field = |unit: &Unit| &self.record.fields[unit[0]];
        units.sort_by_key(|unit| Reverse(field(unit).alignment));
    }

    /// The units in the order of the visits that use them, and the units that none does.
    fn by_heat(&self) -> (Vec<Vec<Unit>>, Vec<Unit>) {
        let used =
            self.visits.iter().map(|visit| BTreeSet::from_iter(visit.parts().map(|part| part.0)));
        let (mut hot, mut cold) = (Vec::new(), packing::units(self.record));
        for fields in used.chain(self.visits.iter().map(|visit| visit.possible.clone())) {
            let mut together = Vec::from_iter(
                cold.extract_if(.., |unit| unit.iter().any(|it| fields.contains(it))),
            );
            self.widest_first(&mut together);
            // A long array is mostly used at its start, which the others then lie just before.
            together.sort_by_key(|unit| self.record.fields[unit[0]].size > Some(self.line / 2));
            hot.push(together);
        }
        (hot, cold)
    }

    /// Places `units`, and fills the holes before them from `spare`.
    fn place(&self, packer: &mut Packer, units: &[Unit], spare: &mut Vec<Unit>) {
        for unit in units {
            loop {
                let fits = |other: &Unit| {
                    let size = self.record.fields[other[0]].size.filter(|_| other.len() == 1);
                    size.is_some_and(|size| {
                        size > 0 && packer.hole_before(other) + size <= packer.hole_before(unit)
                    })
                };
                let Some(at) = spare.iter().position(fits) else { break };
                packer.place(&spare.remove(at), None);
            }
            packer.place(unit, None);
        }
    }

    /// The hot fields first or, to be near an array at the end, last; the cold as they were, or packed.
    fn orders(&self) -> [Packer<'u>; 3] {
        let (hot, cold) = self.by_heat();
        let mut packed_cold = cold.clone();
        self.widest_first(&mut packed_cold);
        let hot_first = |mut cold: Vec<Unit>| {
            let mut packer = Packer::new(self.record);
            self.place(&mut packer, &hot.concat(), &mut cold);
            while !cold.is_empty() {
                let next = cold.remove(0);
                self.place(&mut packer, &[next], &mut cold);
            }
            packer
        };
        let mut hot_last = Packer::new(self.record);
        packed_cold
            .iter()
            .chain(hot.iter().rev().flatten())
            .for_each(|it| hot_last.place(it, None));
        [hot_first(cold), hot_first(packed_cold), hot_last]
    }

    fn tightest(&self) -> Packed {
        let has_tail = self.record.fields.iter().any(|field| field.role == Role::Flexible);
        let mut candidates = Vec::new();
        for packer in self.orders() {
            // With its old size, an array's elements start where they did. Rust would have to initialise padding.
            let mut padded = packer.clone();
            padded.pad(self.record.size.saturating_sub(packer.end()));
            // `malloc` and Go's allocator take no notice of a type's alignment.
            let mut aligned = packer.clone();
            aligned.align_whole(self.line);
            let aligned = Some(aligned.finish()).filter(|it| it.size <= self.record.size);
            candidates.push((packer.finish(), 0.0));
            candidates
                .extend((!self.is(Language::Rust) && !has_tail).then(|| (padded.finish(), 0.0)));
            let may_align = self.is(Language::Rust) || self.is(Language::Cpp);
            candidates.extend(
                aligned
                    .filter(|_| may_align && !self.record.is_packed)
                    .map(|it| (it, PRICE_OF_ALIGNING)),
            );
        }
        let conflicts = |size: u64| size.is_multiple_of(CONFLICTING_LINES * self.line);
        candidates.sort_by_cached_key(|(packed, price)| {
            let price = price + f64::from(conflicts(packed.size) && !conflicts(self.record.size));
            (((self.lines_of(packed) + price) * 20.0).round() as u64, packed.size)
        });
        candidates.swap_remove(0).0
    }

    fn isolated(&self) -> Packed {
        let mut packer = Packer::new(self.record);
        packing::units(self.record).iter().for_each(|unit| packer.place(unit, None));
        self.close(packer)
    }

    /// Keeps the end of one object off the line where the next starts.
    fn close(&self, mut packer: Packer) -> Packed {
        if self.is(Language::Go) {
            packer.pad(self.line)
        } else {
            packer.align_whole(self.line)
        }
        packer.finish()
    }

    /// Nothing if the sets are in bases, or in one run of bit-fields, and so cannot be parted.
    fn separated(&self, sets: &[Vec<usize>]) -> Option<Packed> {
        let (mut packer, mut rest) = (Packer::new(self.record), packing::units(self.record));
        let is_pinned = |set: &Vec<usize>| {
            set.iter().any(|at| matches!(self.record.fields[*at].role, Role::Base | Role::Header))
        };
        let mut sets = Vec::from_iter(sets);
        sets.sort_by_key(|set| !is_pinned(set));
        let take = |set: &&Vec<usize>| {
            Vec::from_iter(rest.extract_if(.., |unit| unit.iter().any(|it| set.contains(it))))
        };
        let mut groups: Vec<Vec<Unit>> = sets.iter().map(take).collect();
        (!sets.iter().skip(1).any(|set| is_pinned(set))).then_some(())?;
        groups.first_mut()?.append(&mut rest);
        groups[0].sort_unstable();
        groups[0].iter().for_each(|unit| packer.place(unit, None));
        for group in &groups[1..] {
            let (first, others) = group.split_first()?;
            let can_align = (self.is(Language::C) || self.is(Language::Cpp))
                && self.record.fields[first[0]].bits.is_none();
            match can_align {
                true => {}
                false if self.is(Language::Go) => packer.pad(self.line),
                false => packer.pad(packer.end().next_multiple_of(self.line) - packer.end()),
            }
            packer.place(first, can_align.then_some(self.line));
            others.iter().for_each(|unit| packer.place(unit, None));
        }
        Some(self.close(packer))
    }
}
