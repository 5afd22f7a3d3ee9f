//! The call graph under a row, as `perf report --stdio` draws it.

use std::cmp::Reverse;
use std::fmt::Write;

use hwtally_analysis::profile::{Branch, Direction, ProfileRow, ProfileTable, Totals};

use super::graph_style::{GraphStyle, Shape};
use hwtally_view::profile::Settings;
use hwtally_view::text::printable;

const MARGIN: &str = "            ";
const PIPE: &str = "|          ";
const BLANK: &str = "           ";

pub(super) fn write_graph(
    text: &mut String,
    table: &ProfileTable,
    row: &ProfileRow,
    style: GraphStyle,
    settings: &Settings,
) {
    let threshold = settings.least_branch();
    if style.shape == Shape::None || table.rank(row).percent_of(table.total) < threshold {
        return;
    }
    let is_tree = matches!(style.shape, Shape::Graph | Shape::Fractal);
    // A stack's own share is what its longer ones leave, so lists need even the small branches.
    let graph =
        branches(table, row, settings.direction_in(table), if is_tree { threshold } else { 0.0 });
    let graph = place(&graph, table.rank(row));
    let label = |placed: &Placed| {
        let frame = placed.branch.frame;
        let line = table.profile.frame(frame).line.as_ref().map(|line| format!(" {line}"));
        printable(&(table.profile.label(frame) + &line.unwrap_or_default())).into_owned()
    };
    if is_tree {
        let measure = |placed: &Placed| {
            let whole = if style.shape == Shape::Fractal { placed.parent } else { table.total };
            style.measure.of(placed.branch.totals, whole)
        };
        return write_tree(text, &graph, label, measure);
    }
    for (totals, stack) in stacks(&graph, label) {
        let measure = style.measure.of(totals, table.total);
        if totals.percent_of(table.total) < threshold {
            break;
        } else if style.shape == Shape::Folded {
            let stack: Vec<_> = stack.iter().map(|frame| frame.replace(';', ":")).collect();
            let _ = writeln!(text, "{measure} {}", stack.join(";"));
        } else {
            let _ = writeln!(text, "{BLANK}{measure}");
            stack.iter().for_each(|frame| _ = writeln!(text, "{MARGIN}    {frame}"));
            text.push('\n');
        }
    }
}

fn branches(
    table: &ProfileTable,
    row: &ProfileRow,
    direction: Direction,
    threshold: f64,
) -> Vec<Branch> {
    match direction {
        _ if !table.options.children => table.own_stacks(row, direction, threshold),
        Direction::Callers => table.graph(row, direction, threshold),
        Direction::Callees => table.own_stacks_and_callees(row, threshold),
    }
}

fn write_tree(
    text: &mut String,
    graph: &[Placed],
    label: impl Fn(&Placed) -> String,
    measure: impl Fn(&Placed) -> String,
) {
    let mut prefix = MARGIN.to_owned();
    // For each depth, how much of `prefix` its children are drawn behind.
    let mut lengths = vec![prefix.len()];
    for placed in graph {
        let depth = placed.branch.depth as usize;
        lengths.truncate(depth + 1);
        prefix.truncate(lengths[depth]);
        let label = label(placed);
        let _ = if !placed.continues {
            let corner = if placed.is_last { ' ' } else { '|' };
            let drawn =
                writeln!(text, "{prefix}{PIPE}\n{prefix}{corner}--{}--{label}", measure(placed));
            prefix.push_str(if placed.is_last { BLANK } else { PIPE });
            drawn
        } else if depth == 0 {
            prefix.push_str("   ");
            writeln!(text, "{MARGIN}|\n{MARGIN}---{label}")
        } else {
            writeln!(text, "{prefix}{label}")
        };
        lengths.push(prefix.len());
    }
    if !graph.is_empty() {
        text.push('\n');
    }
}

/// Each distinct stack with its samples, costliest first.
fn stacks(graph: &[Placed], label: impl Fn(&Placed) -> String) -> Vec<(Totals, Vec<String>)> {
    let (mut stacks, mut path) = (Vec::new(), Vec::new());
    for placed in graph {
        path.truncate(placed.branch.depth as usize);
        path.push(label(placed));
        if placed.ends_here.samples > 0 {
            stacks.push((placed.ends_here, path.clone()));
        }
    }
    stacks.sort_by_key(|(totals, _)| Reverse(totals.cost));
    stacks
}

/// A branch, with what drawing it needs to know of its parent and siblings.
#[derive(Clone, Copy)]
struct Placed {
    branch: Branch,
    /// What its parent adds up to.
    parent: Totals,
    /// No sibling follows it.
    is_last: bool,
    /// It has all of its parent's samples, so the stack simply goes on.
    continues: bool,
    /// The part of it that none of its children have.
    ends_here: Totals,
}

/// `whole` stands in as the parent of the graph's first level.
fn place(graph: &[Branch], whole: Totals) -> Vec<Placed> {
    let mut placed: Vec<Placed> = Vec::with_capacity(graph.len());
    let mut ancestors: Vec<usize> = Vec::new();
    for &branch in graph {
        if let Some(sibling) = ancestors.drain(branch.depth as usize..).next() {
            placed[sibling].is_last = false;
        }
        let mut parent = whole;
        if let Some(&index) = ancestors.last() {
            parent = placed[index].branch.totals;
            placed[index].ends_here -= branch.totals;
        }
        ancestors.push(placed.len());
        let continues = branch.totals.samples == parent.samples;
        placed.push(Placed { branch, parent, is_last: true, continues, ends_here: branch.totals });
    }
    placed
}
