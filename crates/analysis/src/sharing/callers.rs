//! A last pass that collects call stacks and registers, only for the lines that will be shown.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use hwtally_format::attr::SampleType;
use hwtally_recording::Sample;
use hwtally_recording::timeline::Location;

use super::line::RowKey;
use crate::frames::Detail;
use crate::inference::SavedRegisters;
use crate::resolve::Resolver;
use crate::summed;
use crate::symbols::Symbols;

const MOST_STACKS: usize = 3;
const DEEPEST: usize = 16;

/// A line's number and one of its rows.
pub(super) type RowId = (usize, RowKey);

/// The call stacks and registers of one row.
#[derive(Default)]
pub(super) struct RowContext {
    /// Lists of callers, with their samples.
    callers: HashMap<Vec<Location>, u64>,
    /// Of its first sample.
    pub(super) registers: Option<SavedRegisters>,
}

impl RowContext {
    pub(super) fn commonest_callers(&self) -> Vec<(&[Location], u64)> {
        let mut all: Vec<_> =
            self.callers.iter().map(|(calls, samples)| (&calls[..], *samples)).collect();
        all.sort_unstable_by_key(|(calls, samples)| (Reverse(*samples), *calls));
        all.truncate(MOST_STACKS);
        all
    }

    fn lacks_registers_before(&self, moment: u64) -> bool {
        self.registers.as_ref().is_none_or(|own| own.moment > moment)
    }

    fn absorb(&mut self, other: Self) {
        self.callers = summed(self.callers.drain().chain(other.callers));
        if other.registers.as_ref().is_some_and(|new| self.lacks_registers_before(new.moment)) {
            self.registers = other.registers;
        }
    }
}

/// `rows_of` adds the rows that a sample counts in to a list.
pub(super) fn gather(
    symbols: &Symbols,
    lines: &HashSet<usize>,
    rows_of: impl Fn(&Sample, &mut Vec<RowId>) + Sync,
) -> HashMap<RowId, RowContext> {
    let recording = symbols.recording();
    let mut merged: HashMap<RowId, RowContext> = HashMap::new();
    let useful = [SampleType::CALLCHAIN, SampleType::REGS_USER];
    if lines.is_empty() || !useful.into_iter().any(|field| recording.has_fields(field)) {
        return merged;
    }
    let start = || {
        (Resolver::new(symbols, Detail::default(), None), Vec::new(), Vec::new(), HashMap::new())
    };
    let workers = recording.fold(start, |(resolver, rows, calls, found), sample| {
        rows.clear();
        rows_of(sample, rows);
        rows.retain(|(line, _)| lines.contains(line));
        if rows.is_empty() {
            return;
        }
        calls.clear();
        calls.extend(resolver.calls(sample).take(DEEPEST));
        for row in rows {
            let own: &mut RowContext = found.entry(*row).or_default();
            if !calls.is_empty() {
                *own.callers.entry_ref(&calls[..]).or_default() += 1;
            }
            if own.lacks_registers_before(sample.moment)
                && let Some(registers) = SavedRegisters::of(sample, recording.locate(sample))
            {
                own.registers = Some(registers);
            }
        }
    });
    for (row, own) in workers.into_iter().flat_map(|(.., found)| found) {
        merged.entry(row).or_default().absorb(own);
    }
    merged
}
