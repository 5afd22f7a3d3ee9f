//! A cache line drawn as its bytes: the fields above, then a row for each thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use hwtally_analysis::sharing::{Access, Line};
use maud::{Markup, html};

use super::text::{name, pruned};

const MOST_THREADS: usize = 16;
const MOST_FIELDS: usize = 24;
/// As many as `page.css` has.
const COLOURS: usize = 8;
/// About how many letters fit over a whole line.
const LETTERS_PER_LINE: usize = 120;

/// The threads that use a line, busiest first, each by one of its accesses.
pub(super) struct Threads<'a>(Vec<&'a Access>);

impl<'a> Threads<'a> {
    pub(super) fn of(line: &'a Line) -> Self {
        let mut samples: BTreeMap<u32, (u64, &Access)> = BTreeMap::new();
        for access in &line.accesses {
            samples.entry(access.tid).or_insert((0, access)).0 += access.counts.samples;
        }
        let mut threads = Vec::from_iter(samples.into_values());
        threads.sort_by_key(|(samples, _)| Reverse(*samples));
        Self(threads.into_iter().map(|(_, access)| access).collect())
    }

    fn colour(&self, access: &Access) -> String {
        let rank = self.0.iter().position(|other| other.tid == access.tid).unwrap_or(0);
        format!("--colour:var(--series-{})", rank % COLOURS)
    }

    /// The thread of `access`, with its colour.
    pub(super) fn label(&self, access: &Access) -> Markup {
        html! {
            i.swatch style=(self.colour(access)) {}
            (name(&access.comm)) " " span.dim { (access.tid.cast_signed()) }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    None,
    Read,
    Written,
}

/// Where the size is unknown, only the first byte is certain.
fn extent(access: &Access, line_size: usize) -> Range<usize> {
    let start = usize::from(access.offset).min(line_size - 1);
    start..(start + usize::from(access.size.unwrap_or(1).max(1))).min(line_size)
}

/// The grid's first column holds the threads' names, and grid lines count from 1.
fn columns(bytes: &Range<usize>) -> String {
    format!("grid-column:{}/{}", bytes.start + 2, bytes.end + 2)
}

pub(super) fn picture(line: &Line, line_size: u64, threads: &Threads) -> Markup {
    let size = line_size as usize;
    let mut drawn: Vec<&Access> = threads.0.iter().copied().take(MOST_THREADS).collect();
    drawn.sort_by_key(|first| (first.offset, first.tid));
    html! {
        div.scroll { div.bytes style={ "--bytes:" (size) } {
            @for row in field_rows(line, size) {
                div.fields { @for (bytes, field) in row { span style=(columns(&bytes)) { (field) } } }
            }
            @for thread in &drawn {
                div.thread style=(threads.colour(thread)) {
                    span.who { (threads.label(thread)) }
                    span.track {}
                    @for (bytes, how) in runs(line, thread.tid, size) {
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
            @if line.accesses.iter().any(|access| access.size.is_none()) {
                span { "An access of unknown size is drawn as its first byte." }
            }
        }
        (pruned(drawn.len(), threads.0.len(), "threads"))
    }
}

/// The stretches of bytes that a thread uses in one way.
fn runs(line: &Line, tid: u32, size: usize) -> Vec<(Range<usize>, Use)> {
    let mut uses = vec![Use::None; size];
    for access in line.accesses.iter().filter(|access| access.tid == tid) {
        let how = if access.writes { Use::Written } else { Use::Read };
        uses[extent(access, size)].iter_mut().for_each(|byte| *byte = how.max(*byte));
    }
    let mut end = 0;
    let runs = uses.chunk_by(PartialEq::eq).map(|run| {
        end += run.len();
        (end - run.len()..end, run[0])
    });
    runs.filter(|(_, how)| *how != Use::None).collect()
}

/// The names of the fields, in as many rows as it takes for none to run into the next.
fn field_rows(line: &Line, size: usize) -> Vec<Vec<(Range<usize>, String)>> {
    let mut fields = BTreeMap::new();
    for access in &line.accesses {
        if let Some(data) = &access.data {
            fields.entry(access.offset).or_insert_with(|| (extent(access, size), name(data)));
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
