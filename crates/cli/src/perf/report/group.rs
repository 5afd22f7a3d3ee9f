//! The events that share one table. Without `--group`, each has its own.

use std::borrow::Cow;
use std::cmp::Reverse;

use hashbrown::HashMap;
use hwtally_analysis::profile::{ByMode, ProfileRow, ProfileTable, RowId, Totals};
use hwtally_recording::Recording;
use itertools::Itertools;

use super::fields::Figure;
use super::layout::Layout;

pub(super) struct Group<'a> {
    /// The leader comes first. Its table names the rows of all.
    pub(super) members: Vec<Member<'a>>,
    /// It was opened as a group, rather than put together for the report.
    was_recorded: bool,
}

pub(super) struct Member<'a> {
    pub(super) table: &'a ProfileTable<'a>,
    /// `None` for the leader, whose rows are those that are printed.
    rows: Option<HashMap<RowId, &'a ProfileRow>>,
    by_mode: HashMap<RowId, ByMode>,
}

impl<'a> Group<'a> {
    pub(super) fn all(tables: &'a [ProfileTable<'a>], layout: &Layout) -> Vec<Self> {
        let leader = |table: &ProfileTable| match layout.groups {
            true => leader_of(table.profile.symbols().recording(), table.event),
            false => table.event,
        };
        let splits_modes = layout.splits_modes();
        let member = |(index, table): (usize, &'a ProfileTable<'a>)| Member {
            table,
            rows: (index > 0).then(|| table.rows.iter().map(|row| (row.id(), row)).collect()),
            by_mode: if splits_modes { table.by_mode() } else { HashMap::new() },
        };
        let group = |tables: &'a [ProfileTable<'a>]| Self {
            members: tables.iter().enumerate().map(member).collect(),
            was_recorded: !tables[0]
                .profile
                .symbols()
                .recording()
                .header()
                .features
                .groups
                .is_empty(),
        };
        tables.chunk_by(|a, b| leader(a) == leader(b)).map(group).collect()
    }

    pub(super) fn leader(&self) -> &'a ProfileTable<'a> {
        self.members[0].table
    }

    /// What follows the number of samples in the heading.
    pub(super) fn title(&self) -> String {
        let names = self.members.iter().map(|member| member.table.event_name()).join(", ");
        match self.members.len() {
            1 => format!("event '{names}'"),
            _ if self.was_recorded => format!("events 'anon group {{ {names} }}'"),
            _ => format!("events '{names}'"),
        }
    }

    pub(super) fn total(&self) -> Totals {
        self.members.iter().map(|member| member.table.total).sum()
    }

    /// The rows in which some event has at least `percent`, with the leader's figures.
    pub(super) fn rows(&self, percent: f64) -> Cow<'a, [ProfileRow]> {
        let leader = self.leader();
        if self.members.len() == 1 {
            return Cow::Borrowed(leader.rows_above(percent));
        }
        let own: HashMap<_, _> = leader.rows.iter().map(|row| (row.id(), *row)).collect();
        let shown = self.members.iter().flat_map(|member| member.table.rows_above(percent));
        let as_leaders = |row: &ProfileRow| own.get(&row.id()).copied().unwrap_or(row.emptied());
        let mut rows: Vec<_> = shown.unique_by(|row| row.id()).map(as_leaders).collect();
        rows.sort_by_cached_key(|row| Reverse(self.amounts(row, Figure::Children)));
        Cow::Owned(rows)
    }

    /// Each event's [`Member::amount`].
    pub(super) fn amounts(&self, row: &ProfileRow, figure: Figure) -> Vec<u64> {
        self.members.iter().map(|member| member.amount(row, figure)).collect()
    }
}

impl Member<'_> {
    /// This event's figure in one of the group's rows. For a share, it is the cost.
    #[inline]
    pub(super) fn amount(&self, row: &ProfileRow, figure: Figure) -> u64 {
        let found = self.rows.as_ref().map_or(Some(row), |rows| rows.get(&row.id()).copied());
        let Some(row) = found else { return 0 };
        let by_mode = || self.by_mode.get(&row.id()).copied().unwrap_or_default();
        match figure {
            Figure::Children => self.table.rank(row).cost,
            Figure::Own => row.own.cost,
            Figure::Kernel => by_mode().kernel.cost,
            Figure::User => by_mode().user.cost,
            Figure::Samples => row.own.samples,
            Figure::Period => row.own.period,
        }
    }
}

/// As in perf, the events of a recording that has no groups are all put into one.
fn leader_of(recording: &Recording, event: usize) -> usize {
    let groups = &recording.header().features.groups;
    let mut members = groups.iter().map(|group| {
        group.leader as usize..(group.leader as usize).saturating_add(group.members as usize)
    });
    let alone = if groups.is_empty() { 0 } else { event };
    members.find(|members| members.contains(&event)).map_or(alone, |members| members.start)
}
