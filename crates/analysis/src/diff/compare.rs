//! What changed between earlier and later recordings.

use std::collections::BTreeMap;

use super::builds::Builds;
use super::costs::{Costs, Measure, RowCost, by_event};
use super::join::{DiffRow, EventDiff, Join, by_size, hides_kernel};
use super::key::is_address;
use crate::profile::SortKey;

/// The chance of any false claim, over all rows and events together.
pub const RISK: f64 = 0.05;

/// What changed between earlier and later recordings.
#[derive(Clone, Debug)]
pub struct Diff {
    /// What tells rows apart.
    pub keys: Vec<SortKey>,
    /// The names of the earlier recordings, and of the later.
    pub recordings: [Vec<String>; 2],
    /// Each side's mean length in nanoseconds, if its samples have times.
    pub lengths: [Option<u64>; 2],
    /// The events that every recording has.
    pub events: Vec<EventDiff>,
    /// Whether every recording has waits. If they are all idle, no event is of them.
    pub has_waits: bool,
    /// The later name of each binary that was renamed.
    pub renamed: BTreeMap<String, String>,
    /// What could not be compared.
    pub warnings: Vec<String>,
}

/// There is nothing to compare.
#[derive(Debug, thiserror::Error)]
#[error("the recordings have no event in common ({0}); record both sides with the same -e")]
pub struct NoCommonEvent(String);

impl Diff {
    /// `keys` are those that the costs were read with. Each side needs a recording.
    pub fn new(before: &[Costs], after: &[Costs], keys: &[SortKey]) -> Result<Self, NoCommonEvent> {
        let (builds, recordings) =
            (Builds::of(before, after), Vec::from_iter(before.iter().chain(after)));
        let join = Join {
            moved: builds.moved_lines(&recordings),
            builds: &builds,
            earlier: before.len(),
            columns: keys.len(),
        };
        let (mut common, mut warnings) = (Vec::new(), Vec::new());
        for found in by_event(&recordings) {
            let lacking = found.iter().position(Option::is_none).map(|nth| &recordings[nth].name);
            let event = Vec::from_iter(found.into_iter().flatten());
            match lacking {
                Some(name) => warnings.push(format!(
                    "{name} has no {}",
                    match event[0].measure {
                        Measure::BlockedTime => "record of waits".to_owned(),
                        _ => format!("samples of {}", event[0].name),
                    }
                )),
                None => common.push(event),
            }
        }
        if common.is_empty() {
            return Err(NoCommonEvent(warnings.join("; ")));
        }
        warnings.iter_mut().for_each(|warning| *warning += ", so that is not compared");
        if common.iter().any(|event| hides_kernel(event)) {
            warnings.push(
                "only some of the recordings have the kernel's samples, so those are left out"
                    .into(),
            );
        }
        warnings.extend(keys.iter().filter(|key| is_address(**key)).map(|key| {
            format!("addresses differ from run to run, so `{}` tells no rows apart; sort by symbol_daddr", key.name())
        }));
        let has_waits = common.iter().any(|event| event[0].measure == Measure::BlockedTime);
        // A program that never waits needs no word of that, and no share of the risk.
        let is_busy = |cost: &RowCost| cost.wait.is_none_or(|wait| !wait.is_idle);
        common.retain(|event| {
            event[0].measure != Measure::BlockedTime
                || event.iter().any(|it| it.rows.values().any(is_busy))
        });
        let risk = RISK / common.len() as f64;
        let length =
            |side: &[Costs]| side.iter().map(|costs| Some(costs.length? / side.len() as u64)).sum();
        Ok(Self {
            keys: keys.to_vec(),
            recordings: [before, after].map(|side| side.iter().map(|it| it.name.clone()).collect()),
            lengths: [before, after].map(length),
            events: common.iter().map(|event| join.event(event, risk)).collect(),
            has_waits,
            renamed: builds.renamed.clone(),
            warnings,
        })
    }

    /// Whether the noise between runs has been measured.
    pub fn has_repeats(&self) -> bool {
        self.recordings.iter().any(|side| side.len() > 1)
    }

    /// Whether anything changed beyond the noise.
    pub fn is_different(&self) -> bool {
        let changes = |event: &EventDiff| event.rows.iter().any(|row| row.change.is_real());
        self.events.iter().any(|event| event.total.is_real() || changes(event))
    }

    /// Every row with its event, the largest change first among those of one unit.
    pub fn rows(&self) -> Vec<(&EventDiff, &DiffRow)> {
        let rank = |nth: usize| {
            let is_time = |event: &EventDiff| event.measure.unit() == "ns";
            let first_time = self.events.iter().position(is_time);
            first_time.filter(|_| is_time(&self.events[nth])).unwrap_or(nth)
        };
        let events = self.events.iter().enumerate();
        let rows = events.flat_map(|(nth, it)| it.rows.iter().map(move |row| (rank(nth), it, row)));
        let mut rows = Vec::from_iter(rows);
        rows.sort_by(|one, other| one.0.cmp(&other.0).then(by_size(one.2, other.2)));
        rows.into_iter().map(|(_, event, row)| (event, row)).collect()
    }
}
