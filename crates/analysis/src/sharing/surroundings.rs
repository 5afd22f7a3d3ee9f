//! Looks again at the samples of the lines that will be shown, for their stacks and registers.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use hwtally_format::attr::SampleType;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, ObjectId};
use hwtally_symbols::instruction::Snapshot;

use super::line::RowKey;
use crate::stack::{StackEntry, StackWalker, Step};
use crate::symbols::Symbols;

const MOST_STACKS: usize = 3;
const DEEPEST: usize = 16;
/// The innermost frame is all that a name can need.
const STACK_BYTES: usize = 512;

/// A line's number and one of its rows.
pub(super) type RowId = (usize, RowKey);

/// The registers and the top of the stack in one sample.
pub(super) struct Captured {
    moment: u64,
    pub(super) code: Location,
    registers: Vec<Option<u64>>,
    stack: Vec<u8>,
}

impl Snapshot for Captured {
    fn register(&self, number: u8) -> Option<u64> {
        *self.registers.get(usize::from(number))?
    }

    fn stack(&self) -> &[u8] {
        &self.stack
    }
}

impl Captured {
    /// A precise sample's registers are those after its instruction, and so are of no use.
    fn of(sample: &Sample, code: Location) -> Option<Self> {
        let registers = sample.user_registers().filter(|_| !sample.is_exact())?;
        let numbers = 0..u64::BITS - registers.mask.leading_zeros();
        let stack = sample.user_stack().unwrap_or_default().iter().copied().take(STACK_BYTES);
        let registers = numbers.map(|number| registers.get(number)).collect();
        Some(Self { moment: sample.moment, code, registers, stack: stack.collect() })
    }
}

/// What the samples of one row have besides an address.
#[derive(Default)]
pub(super) struct Surroundings {
    /// Lists of callers, with their samples.
    callers: HashMap<Vec<Location>, u64>,
    /// Of its first sample.
    pub(super) captured: Option<Captured>,
}

impl Surroundings {
    pub(super) fn commonest_callers(&self) -> Vec<(&[Location], u64)> {
        let mut all: Vec<_> =
            self.callers.iter().map(|(calls, samples)| (&calls[..], *samples)).collect();
        all.sort_unstable_by_key(|(calls, samples)| (Reverse(*samples), *calls));
        all.truncate(MOST_STACKS);
        all
    }

    fn lacks_capture_before(&self, moment: u64) -> bool {
        self.captured.as_ref().is_none_or(|own| own.moment > moment)
    }

    fn absorb(&mut self, other: Self) {
        for (calls, samples) in other.callers {
            *self.callers.entry(calls).or_default() += samples;
        }
        if other.captured.as_ref().is_some_and(|new| self.lacks_capture_before(new.moment)) {
            self.captured = other.captured;
        }
    }
}

/// `rows_of` adds the rows that a sample counts in to a list.
pub(super) fn gather(
    symbols: &Symbols,
    lines: &HashSet<usize>,
    rows_of: impl Fn(&Sample, &mut Vec<RowId>) + Sync,
) -> HashMap<RowId, Surroundings> {
    let recording = symbols.recording();
    let mut merged: HashMap<RowId, Surroundings> = HashMap::new();
    let useful = [SampleType::CALLCHAIN, SampleType::REGS_USER];
    if lines.is_empty() || !useful.into_iter().any(|field| recording.has_fields(field)) {
        return merged;
    }
    let start = || (StackWalker::new(symbols), Vec::new(), Vec::new(), HashMap::new());
    let workers = recording.fold(start, |(walker, rows, calls, found), sample| {
        rows.clear();
        rows_of(sample, rows);
        rows.retain(|(line, _)| lines.contains(line));
        if rows.is_empty() {
            return;
        }
        let known = walker.walk(sample).iter().skip(1).map(within_call);
        calls.clear();
        calls.extend(known.take_while(|call| call.object != ObjectId::UNKNOWN).take(DEEPEST));
        for row in rows {
            let own: &mut Surroundings = found.entry(*row).or_default();
            if !calls.is_empty() {
                *own.callers.entry_ref(&calls[..]).or_default() += 1;
            }
            if own.lacks_capture_before(sample.moment) {
                own.captured = Captured::of(sample, recording.locate(sample));
            }
        }
    });
    for (row, own) in workers.into_iter().flat_map(|(.., found)| found) {
        merged.entry(row).or_default().absorb(own);
    }
    merged
}

fn within_call(entry: &StackEntry) -> Location {
    let back = u64::from(entry.step == Step::Return);
    Location { offset: entry.location.offset.saturating_sub(back), ..entry.location }
}
