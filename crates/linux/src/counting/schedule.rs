//! Which counters to open, in which groups, and which of them answers each requested event.

use std::collections::BTreeMap;
use std::ffi::CString;

use hwtally_events::{Event, Group};

use super::{Counts, Reason};

/// One counter to open, or one time to take.
#[derive(Clone, Debug, PartialEq)]
pub struct Seat {
    /// The event, in the encoding that is to be opened.
    pub event: Event,
    /// A tracepoint filter.
    pub filter: Option<CString>,
}

/// Seats that go on the counters together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lineup {
    /// Indices into [`Schedule::seats`], in the order to open them.
    pub seats: Vec<usize>,
    /// Members that do not fit may form a group of their own.
    pub may_split: bool,
    /// The one subject of the target that it is for, if not for all.
    pub subject: Option<usize>,
    /// The run that it belongs to, if the program is run once for each set that fits.
    pub run: usize,
    /// The kernel would miscount it beside the other runs' lineups, instead of multiplexing.
    pub needs_own_run: bool,
}

/// A request, arranged for opening.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    /// What to open. A seat that is in no lineup stays closed.
    pub seats: Vec<Seat>,
    /// The groups.
    pub lineups: Vec<Lineup>,
    /// For each requested event its seat, which it may share, or why it has none.
    pub answers: Vec<Result<usize, Reason>>,
    /// What the user should know about the arrangement.
    pub notes: Vec<String>,
}

impl Schedule {
    /// The groups just as they are, with a seat for each event.
    pub fn as_written(groups: &[Group]) -> Self {
        let mut schedule = Self::default();
        for group in groups {
            let seats: Vec<_> = group.events.iter().map(|event| schedule.seat(event)).collect();
            schedule.answers.extend(seats.iter().copied().map(Ok));
            schedule.lineups.push(Lineup { seats, may_split: group.weak, ..Lineup::default() });
        }
        schedule
    }

    pub(super) fn seat(&mut self, event: &Event) -> usize {
        self.seats.push(Seat { event: event.clone(), filter: None });
        self.seats.len() - 1
    }

    /// The same request in parts that need no multiplexing, as far as that can be foreseen. Each
    /// leaves the others' events [to another run](Reason::OtherRun).
    pub fn runs(&self) -> Vec<Self> {
        let mut runs = BTreeMap::from([(0, Vec::new())]);
        for lineup in &self.lineups {
            runs.entry(lineup.run)
                .or_default()
                .push(Lineup { needs_own_run: false, ..lineup.clone() });
        }
        runs.into_values().map(|lineups| self.with_lineups(lineups)).collect()
    }

    /// Further runs for the events that `counts` shows to have been short of counters after all.
    /// Each has fewer seats than this one, so there is an end to them.
    pub fn further_runs(&self, counts: &Counts) -> Vec<Self> {
        let is_short = |seat: &usize| {
            let event = self.answers.iter().position(|answer| *answer == Ok(*seat));
            event.is_some_and(|event| counts.reading(event).was_short_of_counters())
        };
        let mut short = Vec::new();
        for lineup in self.lineups.iter().filter(|lineup| lineup.seats.iter().any(is_short)) {
            let mut lineup = lineup.clone();
            lineup.seats.retain(|seat| !lineup.may_split || is_short(seat));
            short.push(lineup);
        }
        let seats = |lineups: &[Lineup]| lineups.iter().map(|one| one.seats.len()).sum::<usize>();
        let parts = match &short[..] {
            [] => vec![],
            _ if seats(&short) < seats(&self.lineups) => vec![short],
            [only] if only.may_split && only.seats.len() > 1 => {
                let half = |seats: &[usize]| vec![Lineup { seats: seats.to_vec(), ..only.clone() }];
                only.seats.chunks(only.seats.len().div_ceil(2)).map(half).collect()
            }
            [_] => vec![],
            _ => short.chunks(short.len().div_ceil(2)).map(<[Lineup]>::to_vec).collect(),
        };
        parts.into_iter().map(|lineups| self.with_lineups(lineups)).collect()
    }

    fn with_lineups(&self, lineups: Vec<Lineup>) -> Self {
        Self { lineups, ..self.clone() }
    }
}
