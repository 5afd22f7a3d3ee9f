//! Plots over time.

use hwtally_view::plots::{Plot, Point, Series};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::scripts;
use super::text::{name, pruned};

pub(super) const SCRIPT: &str = include_str!("assets/plots.js");
/// For the whole page. A point takes up to about 40 bytes.
const MOST_POINTS: usize = 100_000;
const MOST_POINTS_IN_SERIES: usize = 2000;
const MOST_PLOTS: usize = 64;
const MOST_SERIES: usize = 256;

/// A chart for each plot.
pub(super) fn charts(all: &[Plot]) -> Markup {
    let plots = &all[..all.len().min(MOST_PLOTS)];
    let series = || plots.iter().flat_map(|plot| plot.series.iter().take(MOST_SERIES));
    let longest = series().map(|series| series.points.len()).max().unwrap_or(0);
    let most = (MOST_POINTS / series().count().max(1)).min(MOST_POINTS_IN_SERIES);
    let merged = longest.div_ceil(most).max(1);
    let data = plots.iter().map(|plot| {
        let series = plot.series.iter().take(MOST_SERIES).map(|series| steps(series, merged));
        json!({ "unit": name(&plot.unit), "series": series.collect::<Vec<_>>() })
    });
    html! {
        @if plots.is_empty() { p { "Nothing was counted, so there is nothing to plot." } }
        @if merged > 1 {
            p.note.pruned { "Pruned: each step is the mean of " (merged) " intervals." }
        }
        @for plot in plots {
            figure.plot {
                figcaption { (name(&plot.title)) }
                (pruned(MOST_SERIES, plot.series.len(), "series"))
            }
        }
        (pruned(MOST_PLOTS, all.len(), "plots"))
        (scripts::data("plots", &data.collect()))
    }
}

/// Its points are `[start, end, value]`, each the mean of `merged` intervals.
fn steps(series: &Series, merged: usize) -> Value {
    let time = |seconds: f64| (seconds * 1e4).round() / 1e4;
    let five_digits = |value: f64| format!("{value:.4e}").parse::<f64>().ok();
    let points = series.points.chunks(merged).filter_map(Point::mean).map(|point| {
        json!([time(point.start), time(point.end), point.value.and_then(five_digits)])
    });
    json!({
        "name": name(&series.name),
        "mean": Point::mean(&series.points).and_then(|point| point.value),
        "points": points.collect::<Vec<_>>(),
    })
}
