//! Each event's stacks as a flame graph, under its threads' activity over time.

use hwtally_analysis::profile::{Activity, Flame, Profile, Weight};
use hwtally_analysis::samples::Samples;

use crate::block::FlameGraph;
use crate::number::grouped;
use crate::view::View;

const MOST_LANES: usize = 8;
/// For all events together, though each gets at least one.
const MOST_LANES_IN_ALL: usize = 400;

/// The view of `profile`, which is that of `samples`.
pub fn view<'a>(samples: &Samples, profile: &'a Profile) -> View<'a> {
    let (recording, activity) =
        (profile.symbols().recording(), Activity::collect(samples.symbols, &samples.query));
    let lanes = (MOST_LANES_IN_ALL / profile.events().count().max(1)).clamp(1, MOST_LANES);
    let flames = profile.events().map(|event| {
        let flame = Flame::new(profile, event);
        let unit = match samples.query.weight {
            Weight::Latency if flame.total.cost == flame.total.samples => "samples",
            Weight::Latency => "cycles",
            Weight::Period if recording.events()[event].attr.is_clock() => "ns",
            Weight::Period => "events",
        };
        let activity = (activity.as_ref())
            .map(|all| (all.span.clone(), all.lanes(recording.timeline(), event, lanes)));
        FlameGraph { name: &recording.events()[event].name, unit, flame, activity }
    });
    let (visited, all) = (grouped(samples.visited), grouped(samples.visited + samples.hidden));
    let count =
        if samples.hidden == 0 { all } else { format!("{visited} of {all}, by the filters") };
    View { facts: vec![("Samples", count)], flames: flames.collect(), ..View::default() }
}
