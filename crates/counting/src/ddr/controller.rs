//! What to count on a memory controller's PMU.

use std::time::Duration;

use hwtally_events::Pmu;
use hwtally_imx9_ddr::{Direction, MemoryBus};

/// Switching the counters takes a few system calls, which must stay small beside a turn.
const SHORTEST_TURN: Duration = Duration::from_millis(2);

/// Whose traffic to show beside the total.
#[derive(Clone, Copy, Default)]
pub enum Masters<'a> {
    /// Nobody's.
    #[default]
    None,
    /// That of each master that is not part of another.
    All,
    /// That of these masters.
    Named(&'a [String]),
}

/// One term of the sum that gives a number of bytes.
#[derive(Clone, Copy)]
pub(super) struct Term {
    /// An index into [`Controller::masters`]; `None` for all the traffic.
    pub(super) master: Option<usize>,
    pub(super) direction: Direction,
    /// What each count adds. It may be negative.
    pub(super) bytes: f64,
}

/// Events that are counted at the same time.
#[derive(Default)]
pub(super) struct Turn {
    /// In perf's syntax, each with its index in [`Controller::terms`]. The controller's clock has none.
    pub(super) events: Vec<(String, Option<usize>)>,
    /// Whether the events must be one group.
    pub(super) grouped: bool,
}

/// How to measure one machine's memory traffic.
#[derive(Default)]
pub(super) struct Controller {
    pub(super) name: String,
    pub(super) pmus: Vec<String>,
    pub(super) masters: Vec<&'static str>,
    pub(super) terms: Vec<Term>,
    /// Only one may be enabled at a time.
    pub(super) turns: Vec<Turn>,
    /// The address of the register whose bit 21 enables the bandwidth events, if there is one.
    pub(super) debug19: Option<usize>,
    pub(super) evaluation_board: Option<MemoryBus>,
}

impl Controller {
    /// The least time in which every turn can be taken.
    pub(super) fn shortest_interval(&self) -> Duration {
        SHORTEST_TURN * self.turns.len() as u32
    }

    /// A controller whose events can all be counted all the time, and need no group.
    pub(super) fn plain(name: &str, pmus: &[&Pmu], events: Vec<(String, Direction, f64)>) -> Self {
        let (mut terms, mut turn) = (Vec::new(), Turn::default());
        for (event, direction, bytes) in events {
            turn.events.push((event, Some(terms.len())));
            terms.push(Term { master: None, direction, bytes });
        }
        let pmus = pmus.iter().map(|pmu| pmu.name.clone()).collect();
        Self { name: name.to_owned(), pmus, terms, turns: vec![turn], ..Self::default() }
    }
}
