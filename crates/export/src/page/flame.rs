//! Activity over time, the flame graph and the table of functions, for each event.

use std::cmp::Reverse;

use hwtally_analysis::profile::{Flame, FunctionCost, Lane, Part};
use hwtally_view::FlameGraph;
use hwtally_view::number::grouped;
use indexmap::IndexSet;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::scripts::embedded;
use super::text::name;

/// The JSON is cut down until it fits. That leaves room for the rest of a 5 MB page.
const MOST_BYTES: usize = 3_500_000;
/// For all events together, to begin with.
const MOST_BOXES: usize = 120_000;
const BOXES_PER_FUNCTION: usize = 8;
pub(super) const SCRIPTS: [&str; 4] = [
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

pub(super) fn controls(graphs: &[FlameGraph]) -> Markup {
    let has_stacks = graphs.iter().any(|graph| graph.flame.has_callers());
    html! {
        div.toolbar {
            input #search type="search" placeholder="Search functions  ( / )"
                aria-label="Search functions" spellcheck="false";
            div.choices role="group" aria-label="Direction" {
                button #callees type="button" { "Callees" }
                button #callers type="button" { "Callers" }
            }
            button #reset type="button" { "Reset" }
            span #matched role="status" {}
            span.legend {
                span { i.swatch.user {} "user" }
                span { i.swatch.kernel {} "kernel" }
                span { i.swatch.unnamed {} "no symbol" }
                em { "inlined" }
            }
        }
        div #graph tabindex="0" role="application" aria-label="Flame graph" aria-describedby="keys" {}
        p #keys .note {
            "Click a box to zoom. " kbd { "←" } kbd { "↑" } kbd { "↓" } kbd { "→" } " move, "
            kbd { "Enter" } " zooms, " kbd { "Esc" } " resets."
        }
        @if !has_stacks {
            p.note { "The samples have no callers; record with " code { "-g" } " or " code { "--call-graph dwarf" } "." }
        }
        p #flame-pruned .note.pruned {}
    }
}

fn document(graphs: &[FlameGraph], most: usize) -> Value {
    let (mut parts, mut events) = (IndexSet::new(), Vec::new());
    for FlameGraph { name: event, unit, flame, activity } in graphs {
        let mut number = |part| parts.insert_full(part).0 as u64;
        let boxes: Vec<u64> = (flame.boxes(most).iter())
            .flat_map(|at| [at.depth.into(), number(at.part), at.totals.samples, at.totals.cost])
            .collect();
        let functions: Vec<_> = (costliest(flame, most.div_ceil(BOXES_PER_FUNCTION)).iter())
            .map(|at| [number(at.part), at.own.samples, at.own.cost, at.total.cost])
            .collect();
        let activity = activity.as_ref().map(|(span, lanes)| {
            let (start, end) = (*span.start(), *span.end());
            let lanes: Vec<_> = lanes.iter().map(lane).collect();
            json!({ "start": start as f64 / 1e9, "seconds": (end - start) as f64 / 1e9, "lanes": lanes })
        });
        events.push(json!({
            "name": name(event), "unit": unit,
            "samples": flame.total.samples, "cost": flame.total.cost,
            "boxes": boxes, "allBoxes": flame.size(),
            "functions": functions, "allFunctions": flame.functions().count(),
            "activity": activity,
        }));
    }
    json!({ "parts": parts.into_iter().map(part).collect::<Vec<_>>(), "events": events })
}

/// The `most` with the highest own cost, then the `most` of the others with the highest total.
fn costliest<'f>(flame: &'f Flame, most: usize) -> Vec<FunctionCost<'f>> {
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
            json!([format!("{place}{manner}"), name(label), object.map(name)])
        }
    }
}

fn lane(lane: &Lane) -> Value {
    let threads = match lane.tids[..] {
        [only] => only.cast_signed().to_string(),
        ref several => format!("{} threads", grouped(several.len() as u64)),
    };
    json!({ "comm": lane.comm.as_deref().map(name), "threads": threads, "costs": lane.costs })
}
