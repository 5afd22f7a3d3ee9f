//! Each event's stacks as a flame graph, under its threads' activity over time.

use std::borrow::Cow;
use std::cmp::Reverse;

use hwtally_analysis::profile::{Flame, FunctionCost, Part, Profile, Weight};
use hwtally_analysis::samples::Samples;
use hwtally_format::attr::SampleType;

use crate::block::{Block, FlameGraph, Text};
use crate::number::{grouped, percent};
use crate::style;
use crate::text::shorten;
use crate::view::View;

const MOST_LANES: usize = 64;
/// For all events together, though each gets at least two.
const MOST_LANES_IN_ALL: usize = 400;
/// The finding names this many functions, each in at most so many letters.
const NAMED: usize = 4;
const LONGEST_NAME: usize = 100;

/// The view of `profile`, which is that of `samples`. It has a timeline if the profile is
/// [over time](Samples::profile_over_time).
pub fn view<'a>(samples: &Samples, profile: &'a Profile) -> View<'a> {
    let recording = profile.symbols().recording();
    let lanes = (MOST_LANES_IN_ALL / profile.events().count().max(1)).clamp(2, MOST_LANES);
    let flames = profile.events().map(|event| {
        let flame = Flame::new(profile, event, lanes);
        let unit = match samples.query.weight {
            Weight::Latency if flame.total.cost == flame.total.samples => "samples",
            Weight::Latency => "cycles",
            Weight::Period if recording.events()[event].attr.is_clock() => "ns",
            Weight::Period => "events",
        };
        let (name, flame) = (&recording.events()[event].name, Cow::Owned(flame));
        FlameGraph { name, unit, flame, comparison: None }
    });
    let mut flames = Vec::from_iter(flames);
    // Loads are what a program waits for, though stores often have more samples.
    let is_of_memory = recording.has_fields(SampleType::DATA_SRC);
    flames.sort_by_key(|it| {
        let is_load = it.unit == "cycles" || (is_of_memory && it.name.contains("load"));
        Reverse((is_load, it.flame.total.samples))
    });
    let (visited, all) = (grouped(samples.visited), grouped(samples.visited + samples.hidden));
    let count =
        if samples.hidden == 0 { all } else { format!("{visited} of {all}, by the filters") };
    let lead = flames.first().map(finding).unwrap_or_default();
    View { facts: vec![("Samples", count)], lead, flames, ..View::new("profile") }
}

/// The hottest functions, in two sentences.
pub(crate) fn finding(graph: &FlameGraph) -> Vec<Block> {
    let mut functions = Vec::from_iter(graph.flame.functions().filter(|it| it.own.cost > 0));
    functions.sort_unstable_by_key(|it| (Reverse(it.own.cost), it.part));
    let words = |function: &FunctionCost| {
        let Part::Code { label, named, .. } = function.part else { return None };
        let share = percent(function.own.percent_of(graph.flame.total) / 100.0);
        let remark = if *named { "" } else { ", which has no symbols" };
        Some((share, format!("`{}`{remark}", shorten(label, LONGEST_NAME))))
    };
    let mut hottest = functions.iter().filter_map(words).take(NAMED);
    let Some((share, name)) = hottest.next() else { return Vec::new() };
    let whole = if graph.unit == "cycles" { "the latency of " } else { "" };
    let first = format!("{share} of {whole}{} is in {name}", graph.name);
    let others = Vec::from_iter(hottest.map(|(share, name)| format!("{share} in {name}")));
    let then = (!others.is_empty()).then(|| format!("Then {}.", others.join("; ")));
    let then = then.map(|words| Text::styled(words, style::DIM).into());
    std::iter::once(Text::styled(first, style::HEADING).into()).chain(then).collect()
}
