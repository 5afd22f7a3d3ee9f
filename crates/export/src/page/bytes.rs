//! A byte map: the fields above, then a row for each thread.

use std::collections::BTreeMap;
use std::ops::Range;

use hwtally_view::bytes::{ByteMap, Lane, Use};
use maud::{Markup, html};

use super::text::{name, pruned};

const MOST_THREADS: usize = 16;
const MOST_FIELDS: usize = 24;
/// As many as `page.css` has.
const COLOURS: usize = 8;
/// About how many letters fit over a whole line.
const LETTERS_PER_LINE: usize = 120;

/// The grid's first column holds the threads' names, and grid lines count from 1.
fn columns(bytes: &Range<usize>) -> String {
    format!("grid-column:{}/{}", bytes.start + 2, bytes.end + 2)
}

pub(super) fn picture(map: &ByteMap) -> Markup {
    let (size, drawn) = (map.size, map.drawn(MOST_THREADS, None));
    let extents = || map.lanes.iter().flat_map(|lane| &lane.extents);
    html! {
        div.scroll { div.bytes style={ "--bytes:" (size) } {
            @for row in field_rows(map) {
                div.fields { @for (bytes, field) in row { span style=(columns(&bytes)) { (field) } } }
            }
            @for (nth, lane) in drawn.iter().enumerate() {
                div.thread style=(format!("--colour:var(--series-{})", nth % COLOURS)) {
                    span.who { i.swatch {} (name(&lane.comm)) " " span.dim { (lane.tid) } }
                    span.track {}
                    @for (bytes, how) in runs(map, lane) {
                        @let how = if how == Use::Written { "written" } else { "read" };
                        span class=(how) style=(columns(&bytes))
                            data-tip=(format!("bytes {} to {}: {how}", bytes.start, bytes.end - 1)) {}
                    }
                }
            }
            div.offsets { @for start in (0..size).step_by(size / 8) {
                span style=(columns(&(start..start + 1))) { (start) }
            } }
        } }
        p.note.legend {
            span { i.swatch.written {} "written" }
            span { i.swatch.read {} "only read" }
            @if extents().any(|extent| extent.size.is_none()) {
                span { "An access of unknown size is drawn as its first byte." }
            }
        }
        (pruned(drawn.len(), map.lanes.len(), "threads"))
    }
}

/// The stretches of bytes that a thread uses in one way.
fn runs(map: &ByteMap, lane: &Lane) -> Vec<(Range<usize>, Use)> {
    let uses = map.uses(lane, 1);
    let mut end = 0;
    let runs = uses.chunk_by(PartialEq::eq).map(|run| {
        end += run.len();
        (end - run.len()..end, run[0])
    });
    runs.filter(|(_, how)| *how != Use::Unused).collect()
}

/// The names of the fields, in as many rows as it takes for none to run into the next.
fn field_rows(map: &ByteMap) -> Vec<Vec<(Range<usize>, String)>> {
    let (size, mut fields) = (map.size, BTreeMap::new());
    for extent in map.lanes.iter().flat_map(|lane| &lane.extents) {
        if let Some(field) = &extent.name {
            let bytes = extent.offset..extent.bytes().end.min(size);
            fields.entry(extent.offset).or_insert_with(|| (bytes, name(field)));
        }
    }
    let mut rows: Vec<(usize, Vec<_>)> = Vec::new();
    for (bytes, field) in fields.into_values().take(MOST_FIELDS) {
        let length = ((field.chars().count() + 1) * size).div_ceil(LETTERS_PER_LINE);
        let end = bytes.end.max(bytes.start + length);
        match rows.iter_mut().find(|(used, _)| *used <= bytes.start) {
            Some((used, row)) => {
                *used = end;
                row.push((bytes, field));
            }
            None => rows.push((end, vec![(bytes, field)])),
        }
    }
    rows.into_iter().rev().map(|(_, row)| row).collect()
}
