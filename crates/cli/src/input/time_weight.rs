//! The flags that make samples stand for blocked, wall-clock or elapsed time.

use anyhow::anyhow;
use hwtally_analysis::waits::{self, Reweighing};
use hwtally_view::number::si;

use super::Opened;

/// A smaller part of the time is not worth a warning: one in this many.
const NOTABLE: u64 = 50;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Weight {
    /// The time that threads were blocked
    Blocked,
    /// All of each thread's time: running, runnable and blocked
    Wall,
}

#[derive(clap::Args, Default)]
#[group(skip)]
pub(crate) struct TimeWeight {
    /// Charge stacks this time, in place of CPU time; `run`, `waits` and `record --off-cpu` record it
    #[arg(long, value_name = "TIME", conflicts_with = "mem_mode")]
    weight: Option<Weight>,

    /// Divide each sample by the number of threads that ran at once, so that serial code stands out
    #[arg(long, conflicts_with_all = ["weight", "mem_mode"])]
    latency: bool,
}

impl TimeWeight {
    pub(crate) fn apply(&self, mut opened: Opened) -> anyhow::Result<Opened> {
        let (weight, flag) = match (self.weight, self.latency) {
            (Some(Weight::Blocked), _) => (waits::TimeWeight::Blocked, "--weight blocked"),
            (Some(Weight::Wall), _) => (waits::TimeWeight::Wall, "--weight wall"),
            (None, true) => (waits::TimeWeight::Latency, "--latency"),
            (None, false) => return Ok(opened),
        };
        let sums = waits::reweigh(&mut opened.recording, weight)
            .map_err(|why| anyhow!("{} cannot be shown with {flag}: {why}", opened.name))?;
        notes(sums).for_each(|note| opened.recording.add_note(note));
        Ok(opened)
    }
}

fn notes(sums: Reweighing) -> impl Iterator<Item = String> {
    let parts = [
        (sums.unplaced_ns, "of blocked time could not be placed, and is left out"),
        (sums.unsampled_ns, "of running or runnable time has no samples, and is left out"),
        (
            sums.estimated_ns,
            "is in waits that no read saw, and is charged to the same thread's waits of like length",
        ),
    ];
    let notable = parts.into_iter().filter(move |(ns, _)| *ns > sums.shown_ns / NOTABLE);
    notable.map(|(ns, what)| format!("{} {what}", si(ns as f64 / 1e9, "s")))
}
