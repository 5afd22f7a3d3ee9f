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
/// For each class of screen in `page.css`, about how many letters fit over a whole line.
const LETTERS_PER_LINE: [(&str, usize); 3] = [("narrow", 44), ("medium", 66), ("broad", 110)];

/// The grid's first column holds the threads' names, and grid lines count from 1.
fn columns(bytes: &Range<usize>) -> String {
    format!("grid-column:{}/{}", bytes.start + 2, bytes.end + 2)
}

pub(super) fn picture(map: &ByteMap) -> Markup {
    let (size, drawn) = (map.size, map.drawn(MOST_THREADS, None));
    let extents = || map.lanes.iter().flat_map(|lane| &lane.extents);
    html! {
        div.bytes.steps style={ "--bytes:" (size) } tabindex="0" role="application"
            aria-label="Bytes; the arrow keys read out who uses which" {
            @for (screen, letters) in LETTERS_PER_LINE { @for row in field_rows(map, letters) {
                div class={ "fields " (screen) } { @for (bytes, room, field) in row {
                    span.ends[room.start < bytes.start] style=(columns(&room)) { (field) }
                    i style=(columns(&bytes)) {}
                } }
            } }
            @for (nth, lane) in drawn.iter().enumerate() {
                div.thread style=(format!("--colour:var(--series-{})", nth % COLOURS)) {
                    span.who { i.swatch {} (name(&lane.comm)) " " span.dim { (lane.tid) } }
                    span.track {}
                    @for (bytes, how) in runs(map, lane) {
                        @let how = if how == Use::Written { "written" } else { "read" };
                        span class=(how) style=(columns(&bytes))
                            data-tip=(format!("bytes {} to {}: {how} by {}", bytes.start, bytes.end - 1, lane.tid)) {}
                    }
                }
            }
            div.offsets { @for start in (0..size).step_by(size.div_ceil(8).max(1)) {
                span style=(columns(&(start..start + 1))) { (start) }
            } }
        }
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

/// A field's bytes, the bytes that its name takes the room of, and the name.
type Label = (Range<usize>, Range<usize>, String);

/// The names of the fields, in as many rows as it takes for none to run into the next or off the
/// end, where `letters` fit over the whole line.
fn field_rows(map: &ByteMap, letters: usize) -> Vec<Vec<Label>> {
    let (size, mut fields) = (map.size, BTreeMap::new());
    for extent in map.lanes.iter().flat_map(|lane| &lane.extents).filter(|it| it.offset < size) {
        if let Some(field) = &extent.name {
            let bytes = extent.offset..extent.bytes().end.min(size);
            fields.entry(extent.offset).or_insert_with(|| (bytes, name(field)));
        }
    }
    let mut rows: Vec<(usize, Vec<Label>)> = Vec::new();
    for (bytes, field) in fields.into_values().take(MOST_FIELDS) {
        let length =
            ((field.chars().count() + 1) * size).div_ceil(letters).clamp(bytes.len(), size);
        let room = match bytes.start + length <= size {
            true => bytes.start..bytes.start + length,
            false => bytes.end.max(length) - length..bytes.end.max(length),
        };
        match rows.iter_mut().find(|(used, _)| *used <= room.start) {
            Some((used, row)) => {
                *used = room.end;
                row.push((bytes, room, field));
            }
            None => rows.push((room.end, vec![(bytes, room, field)])),
        }
    }
    rows.into_iter().rev().map(|(_, row)| row).collect()
}
