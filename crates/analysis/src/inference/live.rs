//! Turns samples' registers into the accesses that are stored in their place.

use hashbrown::HashMap;
use hwtally_recording::timeline::{Location, ObjectKind, Timeline};
use hwtally_recording::{Recording, Sample};
use hwtally_symbols::instruction::Address;

use super::accesses::{NoAddress, SampleAccesses, UserState};
use super::generated::CodeBlock;
use super::sites::SiteCache;
use super::stored::{self, MOST_OPERANDS, Operand};
use crate::symbols::Symbols;

/// `mremap` writes no record, and puts its memory below the libraries, at most this far.
const REMAP_REACH: u64 = 256 << 30;
/// An index is smaller than this.
const LARGEST_INDEX: u64 = 1 << 32;
/// Arm ignores an address's top byte, which allocators use for a tag.
const UNTAGGED: u64 = u64::MAX >> 8;

/// Decodes the samples of one batch after another.
#[derive(Default)]
pub(crate) struct LiveInference {
    sites: SiteCache,
    operands: Vec<Operand>,
}

impl LiveInference {
    pub(crate) fn add_code(&mut self, block: CodeBlock) {
        self.sites.generated.add(block);
    }

    /// Decodes the code of the current batch's samples, for those of which `is_wanted` holds.
    pub(crate) fn prepare(&mut self, symbols: &Symbols, is_wanted: impl Fn(&Sample) -> bool) {
        let (recording, mut sampled) = (symbols.recording(), HashMap::<Location, u64>::new());
        recording.for_each_in_order(|sample| {
            if is_wanted(sample)
                && UserState::of(sample).is_some()
                && let Some(location) = code_of(recording, sample)
            {
                *sampled.entry(location).or_default() += 1;
            }
        });
        self.sites.extend(symbols, &sampled);
    }

    /// Appends the stored form of a sample's accesses.
    pub(crate) fn write(&mut self, recording: &Recording, sample: &Sample, out: &mut Vec<u8>) {
        let Some(state) = UserState::of(sample) else {
            return stored::write(&SampleAccesses::none(NoAddress::NoRegisters), &[], out);
        };
        let Some(decoded) = code_of(recording, sample).and_then(|it| self.sites.get(it)) else {
            return stored::write(&SampleAccesses::none(NoAddress::NoCode), &[], out);
        };
        let is_address = |value| is_address(recording.timeline(), sample, value);
        let accesses = SampleAccesses::evaluate(decoded, &state, is_address);
        self.operands.clear();
        if accesses.all.len() == decoded.site.accesses.len() {
            add_operands(&decoded.subscripts, &state, is_address, &mut self.operands);
        }
        stored::write(&accesses, &self.operands, out);
    }
}

/// Where a sample's code can be read. Generated code is read from the process that mapped it, and
/// a child of that may since have changed its own copy.
fn code_of(recording: &Recording, sample: &Sample) -> Option<Location> {
    let location = recording.locate(sample);
    match recording.timeline().object(location.object).kind {
        ObjectKind::Jit(pid) if pid != sample.task.pid => None,
        _ => Some(location),
    }
}

/// Adds what subscripts are made from, as far as that is indices and pointers.
fn add_operands(
    subscripts: &[Address],
    state: &UserState,
    is_address: impl Fn(u64) -> bool,
    operands: &mut Vec<Operand>,
) {
    let is_index = |value: u64| (value as i64).unsigned_abs() < LARGEST_INDEX;
    let subscripts = subscripts.iter().filter(|it| it.evaluate(state).is_some_and(is_index));
    for operand in subscripts.flat_map(|subscript| subscript.operands(state)) {
        if (is_index(operand.1) || is_address(operand.1))
            && operands.len() < MOST_OPERANDS
            && !operands.contains(&operand)
        {
            operands.push(operand);
        }
    }
}

/// Whether the process can have had memory at `value`. Anything else is data, and is not stored.
fn is_address(timeline: &Timeline, sample: &Sample, value: u64) -> bool {
    let is_mapped = |address| timeline.mapping(sample.space, sample.moment, address).is_some();
    let may_be_remapped = || {
        let above = timeline.code_below(sample.space, sample.moment, value + REMAP_REACH);
        above.is_some_and(|code| code.addresses.start > value)
    };
    is_mapped(value & UNTAGGED) || ((LARGEST_INDEX..UNTAGGED).contains(&value) && may_be_remapped())
}
