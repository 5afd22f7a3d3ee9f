//! What the counts are of, and how they are divided: all that a layout must know beforehand.

use hwtally_counting::stat::AggregationMode;
use hwtally_linux::Target;
use hwtally_linux::target::Scope;
use hwtally_recording::Recording;
use hwtally_view::number::ranges;
use itertools::Itertools;

use super::flags::Counting;

pub(super) struct Subject {
    /// What was measured, in our words.
    pub(super) name: String,
    /// The same in perf's.
    pub(super) perf_name: String,
    pub(super) mode: AggregationMode,
    pub(super) has_runs: bool,
    pub(super) has_cgroups: bool,
    pub(super) has_intervals: bool,
    /// There are no intervals, or `--summary` was given.
    pub(super) has_totals: bool,
}

impl Subject {
    pub(super) fn of_target(flags: &Counting, target: &Target) -> Self {
        let (name, perf_name) = names(target);
        Self {
            name,
            perf_name,
            mode: flags.rows.places.mode().unwrap_or_default(),
            has_runs: flags.when.repeat.is_some_and(|runs| runs != 1),
            has_cgroups: flags.has_cgroups(),
            has_intervals: flags.when.interval.is_some(),
            has_totals: flags.when.interval.is_none() || flags.when.summary,
        }
    }

    pub(super) fn of_recording(
        recording: &Recording,
        mode: AggregationMode,
        has_intervals: bool,
        summary: bool,
    ) -> Self {
        let name = recording.header().features.command_line.join(" ");
        let (perf_name, has_totals) = (format!("'{name}'"), !has_intervals || summary);
        Self {
            name,
            perf_name,
            mode,
            has_runs: false,
            has_cgroups: false,
            has_intervals,
            has_totals,
        }
    }
}

fn names(target: &Target) -> (String, String) {
    let by_id = |kind, ids: &[u32]| {
        let ids = ids.iter().join(",");
        (format!("{kind} {ids}"), format!("{kind} id '{ids}'"))
    };
    match &target.scope {
        Scope::Command => {
            let words: Vec<_> = target.command.iter().map(|word| word.to_string_lossy()).collect();
            let (quoted, plain) =
                (shlex::try_join(words.iter().map(AsRef::as_ref)), words.join(" "));
            (quoted.unwrap_or_else(|_| plain.clone()), format!("'{plain}'"))
        }
        Scope::Processes(pids) => by_id("process", pids),
        Scope::Threads(tids) => by_id("thread", tids),
        Scope::Cpus { cpus, cgroups } => {
            let (name, perf_name) = match cpus.as_deref().map(ranges) {
                Some(cpus) => (format!("CPU {cpus}"), format!("'CPU(s) {cpus}'")),
                None => ("the whole system".to_owned(), "'system wide'".to_owned()),
            };
            (
                if cgroups.is_empty() { name } else { format!("cgroup {}", cgroups.join(",")) },
                perf_name,
            )
        }
    }
}
