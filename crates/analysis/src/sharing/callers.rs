//! Gathers the call stacks of the accesses that will be shown.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use hwtally_format::attr::SampleType;

use super::line::RowKey;
use crate::recording::Sample;
use crate::stack::{StackEntry, StackWalker, Step};
use crate::symbols::Symbols;
use crate::timeline::{Location, ObjectId};

const MOST_STACKS: usize = 3;
const DEEPEST: usize = 16;

/// A line's number and one of its rows.
pub(super) type RowId = (usize, RowKey);

/// Each row's commonest lists of callers, with their samples.
pub(super) type Callers = HashMap<RowId, Vec<(Vec<Location>, u64)>>;

/// `rows_of` adds the rows that a sample counts in to a list.
pub(super) fn gather(
    symbols: &Symbols,
    lines: &HashSet<usize>,
    rows_of: impl Fn(&Sample, &mut Vec<RowId>) + Sync,
) -> Callers {
    let recording = symbols.recording();
    let has_stacks =
        [SampleType::CALLCHAIN, SampleType::STACK_USER].map(|f| recording.has_fields(f));
    if lines.is_empty() || has_stacks == [false; 2] {
        return Callers::new();
    }
    let start = || (StackWalker::new(symbols), Vec::new(), Vec::new(), HashMap::new());
    let workers = recording.fold(start, |(walker, rows, calls, counts), sample| {
        rows.clear();
        rows_of(sample, rows);
        rows.retain(|(line, _)| lines.contains(line));
        if rows.is_empty() {
            return;
        }
        let known = walker.walk(sample).iter().skip(1).map(within_call);
        calls.clear();
        calls.extend(known.take_while(|call| call.object != ObjectId::UNKNOWN).take(DEEPEST));
        let by_row: &mut HashMap<RowId, u64> = counts.entry_ref(&calls[..]).or_default();
        rows.iter().for_each(|row| *by_row.entry(*row).or_default() += 1);
    });
    let mut merged: HashMap<(RowId, Vec<Location>), u64> = HashMap::new();
    for (calls, by_row) in workers.into_iter().flat_map(|(.., counts)| counts) {
        let calls: Vec<Location> = calls;
        for (row, samples) in by_row.into_iter().filter(|_| !calls.is_empty()) {
            *merged.entry((row, calls.clone())).or_default() += samples;
        }
    }
    let mut callers = Callers::new();
    for ((row, calls), samples) in merged {
        callers.entry(row).or_default().push((calls, samples));
    }
    for stacks in callers.values_mut() {
        stacks.sort_unstable_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
        stacks.truncate(MOST_STACKS);
    }
    callers
}

fn within_call(entry: &StackEntry) -> Location {
    let back = u64::from(entry.step == Step::Return);
    Location { offset: entry.location.offset.saturating_sub(back), ..entry.location }
}
