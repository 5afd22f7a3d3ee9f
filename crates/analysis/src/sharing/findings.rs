//! Gathers the lines that have one cause into one finding.

use std::cmp::Reverse;

use hashbrown::HashMap;
use hwtally_recording::timeline::Location;

use super::line::Contended;
use super::{Access, Finding, Line, Source, Verdict};
use crate::IndexMap;

/// This many of the costliest lines are told apart by their names and callers. The rest go by their
/// instructions, which in a lock or an atomic type are the same for all its users.
const TOLD_APART: usize = 32;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Pool(usize),
    Line(usize),
    Code([Location; 2]),
}

/// Lines that are alike, before they have names.
pub(super) struct Group {
    /// Their numbers, the costliest first.
    pub(super) numbers: Vec<usize>,
    pub(super) finding: Finding,
}

/// The groups of `lines`, the costliest first. Costs are parts of `whole`.
pub(super) fn group(lines: &[Contended], whole: u64) -> Vec<Group> {
    let mut groups: IndexMap<_, Group> = IndexMap::default();
    let share = |part: u64| part as f64 / whole.max(1) as f64;
    for (rank, line) in lines.iter().enumerate() {
        let Some(rivals) = line.rival_rows() else { continue };
        let mut code = rivals.map(|row| line.rows[row].0.code);
        code.sort_unstable();
        let key = match line.pool {
            Some(pool) => Key::Pool(pool),
            None if rank < TOLD_APART => Key::Line(line.number),
            None => Key::Code(code),
        };
        let new = || Group {
            numbers: Vec::new(),
            finding: Finding { verdict: line.verdict, ..Finding::default() },
        };
        let group = groups.entry((line.verdict.blames_layout(), key)).or_insert_with(new);
        group.numbers.push(line.number);
        group.finding.absorb(Finding {
            lines: 1,
            share: share(line.cost.saturating_add(line.unseen)),
            waits: line.counts().waits.samples,
            polling: share(line.polling),
            is_confirmed: line.is_confirmed,
            has_unseen_lines: line.unseen > 0,
            ..Finding::default()
        });
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by(|one, other| other.finding.share.total_cmp(&one.finding.share));
    groups
}

impl Finding {
    fn absorb(&mut self, other: Self) {
        self.listed.extend(other.listed);
        self.lines += other.lines;
        self.share += other.share;
        self.waits += other.waits;
        self.polling += other.polling;
        self.is_confirmed |= other.is_confirmed;
        self.has_unseen_lines |= other.has_unseen_lines;
    }
}

/// The variable or type that an access is to and its function or, without a name, its place.
fn cause(access: &Access) -> (Option<&str>, Option<&str>, Option<(&str, u64)>) {
    let (code, frame) = access.origin();
    let whole = access.data.as_deref().and_then(|name| name.split(['.', '[', '+']).next());
    let place = match &frame.source {
        Some((file, line)) => Some((file.as_str(), u64::from(*line))),
        None => frame.function.is_none().then_some((code.object.as_str(), code.offset)),
    };
    (whole, frame.function.as_deref(), place.filter(|_| whole.is_none()))
}

/// Merges the groups that are of the same data and code. `listed` gives the index in `lines` of
/// each number; a group whose first line is not listed is left out.
pub(super) fn merge(
    groups: Vec<Group>,
    lines: &[Line],
    listed: &HashMap<usize, usize>,
    source: Source,
) -> Vec<Finding> {
    let mut findings: IndexMap<_, Finding> = IndexMap::default();
    for Group { numbers, mut finding } in groups {
        let Some(line) = listed.get(&numbers[0]).map(|first| &lines[*first]) else { continue };
        let Some(rivals) = line.rivals.map(|it| it.map(|at| &line.accesses[at])) else { continue };
        finding.listed = numbers.iter().filter_map(|it| listed.get(it).copied()).collect();
        let stores = line.accesses.iter().filter(|access| access.writes);
        let busiest = stores.max_by_key(|it| (it.counts.stores, Reverse(it.offset)));
        finding.has_plain_stores =
            source == Source::Inferred && busiest.is_some_and(|it| it.counts.atomics == 0);
        let mut causes = rivals.map(cause);
        causes.sort_unstable();
        let key = (line.verdict == Verdict::TrueSharing, line.in_libc, causes);
        match findings.get_mut(&key) {
            Some(known) => known.absorb(finding),
            None => _ = findings.insert(key, finding),
        }
    }
    let mut findings: Vec<Finding> = findings.into_values().collect();
    findings.sort_by(|one, other| other.share.total_cmp(&one.share));
    findings
}
