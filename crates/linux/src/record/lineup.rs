//! Arranges the requested events in the groups that will be opened.

use hwtally_events::{Event, Group};

use super::RecordError;
use super::sampling::Role;

/// PMUs whose AUX data is a trace of instructions or of a bus.
const TRACERS: [&str; 4] = ["intel_pt", "intel_bts", "cs_etm", "hisi_ptt"];

/// Events to open together, leader first.
pub(super) struct Lineup {
    pub(super) name: Option<String>,
    /// Whether to open the members apart if they do not fit together.
    pub(super) weak: bool,
    pub(super) members: Vec<(Event, Role)>,
}

pub(super) fn arrange(groups: &[Group]) -> Result<Vec<Lineup>, RecordError> {
    groups.iter().flat_map(|group| &group.events).try_for_each(check)?;
    let lineup = |group: &Group| Lineup {
        name: group.name.clone(),
        weak: group.weak,
        members: with_roles(group.events.iter().map(|event| (event, false))),
    };
    Ok(groups.iter().map(lineup).collect())
}

/// Each event comes with whether the user never asked for it.
fn with_roles<'a>(events: impl ExactSizeIterator<Item = (&'a Event, bool)>) -> Vec<(Event, Role)> {
    let group = events.len() > 1;
    let mut has_reader = false;
    let role = |(event, added): (&Event, bool)| {
        // Intel wants this one ahead of its loads, and it has nothing to say of its own.
        let role = if added || (group && event.name.contains("mem-loads-aux")) {
            Role::Silent
        } else if has_reader {
            Role::IsRead
        } else if event.modifiers.sample_read {
            has_reader = true;
            Role::SamplesAndReads { group }
        } else {
            Role::Samples
        };
        (event.clone(), role)
    };
    events.map(role).collect()
}

/// Refuses what would otherwise be ignored.
fn check(event: &Event) -> Result<(), RecordError> {
    let refuse = |reason| Err(RecordError::Unsuitable { event: event.name.clone(), reason });
    let terms = &event.terms;
    let unsupported = [
        ("overwrite", terms.overwrite == Some(true)),
        ("nr", terms.max_events.is_some()),
        ("percore", terms.percore),
        ("aux-output", terms.aux_output),
        ("aux-sample-size", terms.aux_sample_size.is_some()),
    ];
    if let Some((term, _)) = unsupported.iter().find(|(_, given)| *given) {
        return refuse(format!("recording does not support the term '{term}'"));
    }
    if terms.period == Some(0) || terms.freq == Some(0) {
        return refuse("a period or a frequency of 0 would take no samples".to_owned());
    }
    match event.encoding().and_then(|encoding| encoding.pmu.as_deref()) {
        Some(pmu) if TRACERS.iter().any(|tracer| pmu.starts_with(tracer)) => {
            refuse("hardware traces are not supported; perf records them".to_owned())
        }
        _ => Ok(()),
    }
}
