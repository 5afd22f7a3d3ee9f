//! The hot accesses: the finding, and the table of them.

use hwtally_analysis::memory::{Caches, HotAccess, Summary};

use super::wording::{self, describe, place, remedy, subject};
use crate::block::{Block, Text};
use crate::number::{rounded_percent, size};
use crate::style;
use crate::table::Cell;
use crate::table::Column::{self, Number, Subject};
use crate::view::{Rows, Section};

/// An access with a smaller percentage than this is not the finding.
const LEAST_LEADING: f64 = 5.0;

/// The access that stalls most, with its remedy; or that none does, where that can be told.
pub(super) fn finding(summary: &Summary) -> Vec<Block> {
    let mut notable =
        summary.accesses.iter().filter(|it| it.percent >= LEAST_LEADING && it.function.is_some());
    let Some(top) = notable.clone().find(|it| it.stall.is_some()).or_else(|| notable.next()) else {
        return Vec::new();
    };
    let of = if summary.has_latencies() { "latency" } else { "samples" };
    let verb = if top.stall.is_some() { "wait for" } else { "are on" };
    let verb = if summary.has_latencies() { "is in" } else { verb };
    let (share, data) = (rounded_percent(top.percent), subject(top));
    let heading = format!("{share} of the {of} {verb} {data}, in {}", place(top));
    let mut blocks = vec![Text::styled(heading, style::HEADING).into()];
    blocks.extend(explanation(top, &summary.caches));
    let is_field = top.data.as_ref().is_some_and(|it| it.contains('.') && !it.starts_with("std::"));
    if is_field && top.stall.is_some() {
        let next = "`hwtally mem layout` says whether another order of the fields would help.";
        blocks.push(Text::new(next).into());
    }
    blocks
}

fn explanation(access: &HotAccess, caches: &Caches) -> Vec<Block> {
    let mut words = format!("It is {}.", describe(access, caches));
    if !access.beside.is_empty() {
        let others = access.beside.join(" and ");
        words += &format!(
            " Samples also land after {others} in the same node, but the walk would wait as long for this load alone."
        );
    }
    let verdict = match access.footprint {
        _ if access.is_shared => {
            "Threads share these lines; `hwtally c2c` says whether they contend for them."
        }
        Some(_) => "It probably does not wait for memory: it is part of a loop that computes.",
        None => "Whether it waits for memory is not known; a longer run gives more addresses.",
    };
    vec![Text::new(words).into(), Text::new(remedy(access).unwrap_or(verdict)).into()]
}

pub(super) fn rows<'r>(accesses: &'r [HotAccess], caches: &'r Caches) -> Rows<'r, &'r HotAccess> {
    Rows::of(accesses)
        .column(Number("Share"), |it| Cell::Share(it.percent, |percent| format!("{percent:.1}%")))
        .column(Column::Text("Stalls"), |it| match (it.stall, it.footprint) {
            (Some(stall), _) => Cell::styled(stall.key(), style::BAD),
            (None, _) if it.is_shared => "see c2c".into(),
            (None, Some(_)) => "no".into(),
            (None, None) => Cell::Count(None),
        })
        .column(Subject("Access"), |it| {
            let name = it.data.clone().unwrap_or_else(|| unnamed(it.address));
            Cell::styled(format!("{name}{}", if it.writes { " (store)" } else { "" }), style::NAME)
        })
        .column(Column::Text("Pattern"), |it| wording::pattern(it.pattern).into())
        .column(Number("Footprint"), |it| {
            it.footprint
                .map_or(Cell::Count(None), |bytes| Cell::Numbered(bytes, size(bytes), style::PLAIN))
        })
        .column(Column::Text("Fits"), |it| {
            wording::level(it, caches).map_or(Cell::Count(None), Cell::from)
        })
        .column(Column::Text("Line"), |it| {
            it.line.as_ref().map_or(Cell::Blank, |line| line.to_string().into())
        })
        .column(Column::Text("Function"), |it| it.function.as_ref().map_or(Cell::Blank, Cell::from))
        .without_empty_columns()
        .preview(|it, _| explanation(it, caches))
}

/// Adds the caches' sizes, and the remedies that the finding did not give.
pub(super) fn section<'r>(rows: Rows<'r, &'r HotAccess>, summary: &Summary) -> Section<'r> {
    let levels =
        summary.caches.levels.iter().map(|(level, bytes)| format!("L{level} {}", size(*bytes)));
    let caches = match levels.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => format!(
            "The recording does not give its caches' sizes; {} and {} are assumed.",
            size(summary.caches.private()),
            size(summary.caches.last())
        ),
        sizes => format!("Footprints are estimates. The recorded machine's caches: {sizes}."),
    };
    let mut below: Vec<Block> = vec![Text::styled(caches, style::DIM).indented().into()];
    let mut given = Vec::new();
    for access in summary.accesses.iter().filter(|it| it.percent >= LEAST_LEADING) {
        let Some(remedy) = remedy(access).filter(|it| !given.contains(it)) else { continue };
        if !given.is_empty() {
            below.push(
                Text::labelled(format!("{}:", subject(access)), style::NAME, remedy)
                    .indented()
                    .into(),
            );
        }
        given.push(remedy);
    }
    Section { heading: Some("Hot accesses"), sorted_by: Some(0), below, ..rows.finish() }
}

/// What to call data that has no name.
pub(super) fn unnamed(address: Option<u64>) -> String {
    address.map_or("(unnamed)".to_owned(), |at| format!("(near {at:#x})"))
}
