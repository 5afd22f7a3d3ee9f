//! Activity over time, the flame graph and the table of functions, for each event.

use std::cmp::Reverse;

use hwtally_analysis::profile::{Flame, FunctionCost, Lane, Part};
use hwtally_view::FlameGraph;
use indexmap::IndexSet;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::cells::Thinning;
use super::scripts::embedded;
use super::text::name;

/// The JSON is cut down until it fits. That leaves room for the rest of a 5 MB page.
const MOST_BYTES: usize = 3_500_000;
/// For all events together, to begin with.
const MOST_BOXES: usize = 120_000;
const BOXES_PER_FUNCTION: usize = 8;
/// Long names leave room for few boxes, but that is no reason to blur the timeline.
const FEWEST_CELLS: usize = 80_000;
pub(super) const SCRIPTS: [&str; 6] = [
    include_str!("assets/samples.js"),
    include_str!("assets/selection.js"),
    include_str!("assets/activity.js"),
    include_str!("assets/flame.js"),
    include_str!("assets/functions.js"),
    include_str!("assets/profile.js"),
];

/// What the scripts draw, with as many boxes as fit.
pub(super) fn data(graphs: &[FlameGraph]) -> Value {
    let mut most = MOST_BOXES / graphs.len();
    loop {
        let data = document(graphs, most);
        let bytes = embedded(&data).len();
        if most <= 1 || bytes <= MOST_BYTES {
            return data;
        }
        let largest = graphs.iter().map(|graph| graph.flame.size()).max().unwrap_or(0);
        let fitting = most.min(largest) as f64 * MOST_BYTES as f64 / bytes as f64;
        most = ((0.9 * fitting) as usize).max(1);
    }
}

/// The bar that says which samples the sections under it are of.
pub(super) fn selection() -> Markup {
    html! {
        div #selection role="group" aria-label="Selection" {
            span #selected role="status" {}
            span #chips {}
            button #reset type="button" { "Reset" }
        }
    }
}

pub(super) fn activity() -> Markup {
    html! {
        div #lanes {}
        p #lane-keys .note {
            button #every-thread type="button" hidden {}
            "Click a thread to select it, with " kbd { "Shift" } " to add it. "
            span #drag { "Drag to select a time, or move with " kbd { "←" } kbd { "→" } " and hold " kbd { "Shift" } "." }
        }
    }
}

pub(super) fn controls(graphs: &[FlameGraph]) -> Markup {
    let has_stacks = graphs.iter().any(|graph| graph.flame.has_callers());
    let is_comparison = graphs[0].comparison.is_some();
    html! {
        div.toolbar {
            input #search type="search" placeholder="Search functions  ( / )"
                aria-label="Search functions" spellcheck="false";
            div.choices role="group" aria-label="Direction" {
                button #callees type="button" { "Callees" }
                button #callers type="button" { "Callers" }
            }
            @if is_comparison {
                div.choices role="group" aria-label="Widths" {
                    button #before type="button" { "Before" }
                    button #after type="button" { "After" }
                }
            }
            span #matched role="status" {}
            span.legend {
                @if is_comparison {
                    span { i.swatch.compared.higher {} "own cost higher" }
                    span { i.swatch.compared.lower {} "lower" }
                    span { i.swatch.compared {} "within noise" }
                } @else {
                    span { i.swatch.user {} "user" }
                    span { i.swatch.kernel {} "kernel" }
                    span { i.swatch.unnamed {} "no symbol" }
                }
                em { "inlined" }
            }
        }
        div #graph tabindex="0" role="application" aria-label="Flame graph" aria-describedby="keys" {}
        p #keys .note {
            "Click a box to zoom. " kbd { "←" } kbd { "↑" } kbd { "↓" } kbd { "→" } " move, "
            kbd { "Enter" } " zooms, " kbd { "Esc" } " zooms out."
        }
        @if !has_stacks {
            p.note { "The samples have no callers; record with " code { "-g" } " or " code { "--call-graph dwarf" } "." }
        }
        p #flame-pruned .note.pruned {}
    }
}

fn document(graphs: &[FlameGraph], most: usize) -> Value {
    let mut parts = IndexSet::new();
    let most_cells = most.max(FEWEST_CELLS / graphs.len());
    let events = graphs.iter().map(|graph| event(graph, (most, most_cells), &mut parts));
    let events = Vec::from_iter(events);
    json!({ "parts": parts.into_iter().map(part).collect::<Vec<_>>(), "events": events })
}

fn event<'g>(
    graph: &'g FlameGraph,
    (most, most_cells): (usize, usize),
    parts: &mut IndexSet<&'g Part>,
) -> Value {
    let FlameGraph { name: event, unit, flame, comparison } = graph;
    let mut number = |part| parts.insert_full(part).0 as u64;
    let slices = flame.slices.as_ref().map_or(1, |slices| u64::from(slices.count));
    let kept = Vec::from_iter(flame.boxes(most).into_iter().map(|at| (at, at.cells())));
    // A comparison's cells are its two sides, which must stay apart.
    let is_thinned = comparison.is_none()
        && kept.iter().map(|(_, cells)| cells.len()).sum::<usize>() > kept.len() + most_cells;
    let mut thinning =
        Thinning::new(if is_thinned { flame.total.cost / most_cells.max(1) as u64 + 1 } else { 0 });
    // Each box is its depth, its part and the number of its cells; each cell its place, samples and cost.
    let (mut boxes, mut verdicts) = (Vec::new(), serde_json::Map::new());
    for (at, cells) in kept {
        let (id, cells) = (number(at.part), thinning.thin(cells));
        boxes.extend([at.depth.into(), id, cells.len() as u64]);
        for (cell, totals) in cells {
            boxes.extend([
                u64::from(cell.lane) * slices + u64::from(cell.slice),
                totals.samples,
                totals.cost,
            ]);
        }
        if let (Some(comparison), Part::Code { label, object, .. }) = (comparison, at.part) {
            let verdict = comparison.verdicts.get(&(label.clone(), object.clone()));
            verdicts.extend(verdict.map(|verdict| (id.to_string(), json!(verdict.key()))));
        }
    }
    let costliest =
        costliest(flame, if comparison.is_some() { 0 } else { most.div_ceil(BOXES_PER_FUNCTION) });
    let functions =
        costliest.iter().map(|at| [number(at.part), at.own.samples, at.own.cost, at.total.cost]);
    let time = flame.slices.as_ref().map(|slices| {
        let (start, end) = (*slices.span.start(), *slices.span.end());
        json!({ "start": start as f64 / 1e9, "seconds": (end - start) as f64 / 1e9 })
    });
    json!({
        "name": name(event), "unit": unit,
        "samples": flame.total.samples, "cost": flame.total.cost,
        "boxes": boxes, "allBoxes": flame.size(), "isThinned": is_thinned,
        "functions": Vec::from_iter(functions), "allFunctions": flame.functions().count(),
        "time": time, "slices": slices, "lanes": Vec::from_iter(flame.lanes.iter().map(lane)),
        "runs": comparison.as_ref().map(|comparison| comparison.runs), "verdicts": verdicts,
    })
}

/// The `most` with the highest own cost, then the `most` of the others with the highest total.
fn costliest(flame: &Flame, most: usize) -> Vec<FunctionCost<'_>> {
    let mut functions: Vec<_> = flame.functions().collect();
    functions.sort_unstable_by_key(|at| (Reverse((at.own.cost, at.total.cost)), at.part));
    if let Some(others) = functions.get_mut(most..) {
        others.sort_by_key(|at| Reverse(at.total.cost));
    }
    functions.truncate(2 * most);
    functions
}

/// `[kind, label, binary]`.
fn part(part: &Part) -> Value {
    match part {
        Part::Thread(comm) => json!(["thread", name(comm)]),
        Part::Pruned => json!(["pruned", "(pruned)"]),
        Part::Code { label, object, kernel, inlined, named } => {
            let place = if *kernel { "kernel" } else { "user" };
            let manner = match () {
                () if *inlined => " inlined",
                () if !named => " unnamed",
                () => "",
            };
            json!([format!("{place}{manner}"), name(label), object.as_deref().map(name)])
        }
    }
}

fn lane(lane: &Lane) -> Value {
    let tid = lane.tids.first().filter(|_| lane.tids.len() == 1).map(|tid| tid.cast_signed());
    json!({ "comm": lane.comm.as_deref().map(name), "tid": tid, "threads": lane.tids.len(), "costs": lane.costs })
}
