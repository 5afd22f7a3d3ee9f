//! Latency by level, and the data that costs most.

use hwtally_analysis::memory::{Addresses, Cost, Kind, LevelCost, Named, Summary};
use hwtally_analysis::wording::grouped;
use maud::{Markup, html};

use super::Page;
use super::text::{name, number_cell, pruned, share};

const MOST_ROWS: usize = 200;
const PERCENTILES: [u64; 3] = [50, 90, 99];
const BINS_PER_DOUBLING: u32 = 4;

impl Page {
    /// Adds the sections of a memory recording.
    pub fn memory(&mut self, summary: &Summary) {
        if !summary.levels.is_empty() {
            self.section("levels", "Memory levels", levels(summary));
        }
        if !summary.data.is_empty() {
            let content = html! {
                (costliest(summary, &summary.data))
                @if summary.addresses == Addresses::Inferred {
                    p.note {
                        "Inferred, not measured: an address was recovered for "
                        (grouped(summary.total.samples)) " of " (grouped(summary.samples))
                        " timer samples. A timer shows where time goes, not which cache served it."
                    }
                }
            };
            self.section("data", "Costliest data", content);
        }
    }
}

fn share_cell(summary: &Summary, cost: &Cost) -> Markup {
    let is_known = cost.timed > 0 || !summary.has_latencies();
    html! { td.number { @if is_known { (share(summary.percent(cost))) } @else { "–" } } }
}

fn share_heading(summary: &Summary) -> &'static str {
    if summary.has_latencies() { "Of latency" } else { "Of samples" }
}

fn levels(summary: &Summary) -> Markup {
    let axis = Axis::over(&summary.levels);
    html! {
        div.scroll { table {
            thead { tr {
                th { "Level" }
                th.number { (share_heading(summary)) }
                th.number { "Samples" }
                th.number { "HITM" }
                @if let Some(axis) = axis {
                    @for percent in PERCENTILES { th.number { "p" (percent) } }
                    th.wide { (axis.labels()) }
                }
            } }
            tbody { @for level in &summary.levels { tr {
                td.whole { b { (level.level.name()) } " " span.dim { (kind(level.kind)) } }
                (share_cell(summary, &level.cost))
                (number_cell(Some(level.cost.samples)))
                (number_cell(Some(level.hitm).filter(|hitm| *hitm > 0)))
                @if let Some(axis) = axis {
                    @for percent in PERCENTILES { (number_cell(level.latencies.percentile(percent))) }
                    td { @if level.cost.timed > 0 { (axis.histogram(level)) } }
                }
            } } }
        } }
        @if axis.is_some() {
            p.note {
                "Latencies are in cycles, on one logarithmic axis. Each histogram has its own \
                 height. HITM counts loads of a line that another core had modified."
            }
        }
    }
}

fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::Load => "loads",
        Kind::Store => "stores",
        Kind::Other => "accesses",
    }
}

/// The doublings that hold every latency: from `2^first` to just under `2^end`.
#[derive(Clone, Copy)]
struct Axis {
    first: u32,
    end: u32,
}

impl Axis {
    fn over(levels: &[LevelCost]) -> Option<Self> {
        let all = levels.iter().flat_map(|level| &level.latencies.0);
        let doublings = all.filter_map(|(latency, _)| latency.checked_ilog2());
        Some(Self { first: doublings.clone().min()?, end: doublings.max()? + 1 })
    }

    fn labels(self) -> Markup {
        let every = (self.end - self.first).div_ceil(12) as usize;
        html! { div.ticks { @for doubling in (self.first..self.end).step_by(every) {
            @let place = 100 * (doubling - self.first) / (self.end - self.first);
            span style={ "left:" (place) "%" } { (grouped(1 << doubling)) }
        } } }
    }

    fn histogram(self, level: &LevelCost) -> Markup {
        let bins = level.latencies.0.chunk_by(|(one, _), (other, _)| bin(*one) == bin(*other));
        let count = |bin: &[(u64, u64)]| bin.iter().map(|(_, count)| count).sum::<u64>();
        let tallest = bins.clone().map(count).max().unwrap_or(1);
        let columns = (self.end - self.first) * BINS_PER_DOUBLING;
        html! {
            div.histogram style={ "--columns:" (columns) ";--doublings:" (self.end - self.first) } {
                @for found in bins {
                    @let (least, most) = (found[0].0, found[found.len() - 1].0);
                    @let column = bin(least).saturating_sub(self.first * BINS_PER_DOUBLING) + 1;
                    @let height = 100.0 * count(found) as f64 / tallest as f64;
                    i style=(format!("grid-column:{column};--height:{height:.0}%"))
                        data-tip=(format!("{} at {least} to {most} cycles", grouped(count(found)))) {}
                }
            }
        }
    }
}

fn bin(latency: u64) -> u32 {
    ((latency as f64).log2() * f64::from(BINS_PER_DOUBLING)) as u32
}

fn costliest(summary: &Summary, all: &[Named]) -> Markup {
    let has_kinds = summary.total.loads + summary.total.stores > 0;
    html! {
        div.scroll.tall tabindex="0" { table {
            thead { tr {
                th.number { (share_heading(summary)) }
                th.number { "Samples" }
                @if has_kinds { th.number { "Loads" } th.number { "Stores" } }
                @if summary.has_latencies() { th.number { "Mean cycles" } }
                th.wide { "Data" }
                th { "In" }
            } }
            tbody { @for Named { name: variable, object, cost, .. } in all.iter().take(MOST_ROWS) { tr {
                (share_cell(summary, cost))
                (number_cell(Some(cost.samples)))
                @if has_kinds { (number_cell(Some(cost.loads))) (number_cell(Some(cost.stores))) }
                @if summary.has_latencies() {
                    (number_cell(cost.mean_latency().map(|mean| mean.round() as u64)))
                }
                @match variable {
                    Some(variable) => td.name { (name(variable)) },
                    None => td.dim { "no name" },
                }
                td.dim.whole { (name(object.as_deref().unwrap_or("unknown"))) }
            } } }
        } }
        (pruned(MOST_ROWS, all.len(), "rows"))
    }
}
