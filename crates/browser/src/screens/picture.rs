//! A cache line's verdict, and its bytes with a row for each thread that uses them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use hwtally_analysis::sharing::{self, Access, Sharing, Verdict};
use hwtally_analysis::wording::counted;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::text::{self, BOLD, DIM, HOT, NAME, NOTABLE, PLAIN, span};

const MOST_THREADS: usize = 6;
/// The room left of the bytes, for a thread's id.
const LABEL: usize = 9;

pub(super) fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::FalseSharing | Verdict::Mixed => HOT,
        Verdict::TrueSharing => NOTABLE,
        Verdict::Unknown => PLAIN,
    }
}

pub(super) fn verdict(sharing: &Sharing, line: &sharing::Line, width: usize) -> Vec<Line<'static>> {
    let title = format!("{}:", line.verdict.title());
    let lines = text::wrap(&format!("{title} {}", sharing.explain(line)), width);
    let lines = lines.iter().map(|words| match words.strip_prefix(&title) {
        Some(rest) => Line::from(vec![span(&title, style(line.verdict).bold()), span(rest, PLAIN)]),
        None => Line::from(span(words, PLAIN)),
    });
    lines.collect()
}

/// Each thread's accesses, busiest thread first.
pub(super) fn threads(line: &sharing::Line) -> Vec<Vec<&Access>> {
    let mut threads: BTreeMap<u32, Vec<&Access>> = BTreeMap::new();
    line.accesses.iter().for_each(|access| threads.entry(access.tid).or_default().push(access));
    let mut threads: Vec<_> = threads.into_values().collect();
    threads
        .sort_by_cached_key(|all| Reverse(all.iter().map(|one| one.counts.samples).sum::<u64>()));
    threads
}

/// The names of the data that `accesses` touch, each once.
pub(super) fn names<'a>(accesses: impl IntoIterator<Item = &'a Access>) -> String {
    let mut names = Vec::new();
    for name in accesses.into_iter().filter_map(|access| access.data.as_deref()) {
        names.extend((!names.contains(&name)).then_some(name));
    }
    names.join(", ")
}

/// The cells that an access covers. One of unknown size marks only its first byte.
fn cells(access: &Access, grain: usize) -> Range<usize> {
    let (start, size) = (usize::from(access.offset), usize::from(access.size.unwrap_or(1)));
    start / grain..(start + size).div_ceil(grain)
}

/// A narrow screen gets several bytes to a cell. The `selected` access stands out.
pub(super) fn bytes(
    sharing: &Sharing,
    line: &sharing::Line,
    selected: Option<&Access>,
    width: usize,
) -> Vec<Line<'static>> {
    let size = sharing.line_size as usize;
    let grain = size.div_ceil(width.saturating_sub(LABEL).max(8)).next_power_of_two();
    let mut threads = threads(line);
    let hidden = threads.len().saturating_sub(MOST_THREADS);
    let of_selected = |thread: &[&Access]| selected.filter(|access| access.tid == thread[0].tid);
    threads.sort_by_key(|thread| of_selected(thread).is_none());
    threads.truncate(MOST_THREADS);
    threads.sort_by_key(|thread| (thread[0].offset, thread[0].tid));

    let ruler: String = (0..size).step_by(8 * grain).map(|offset| format!("{offset:<8}")).collect();
    let mut lines = vec![Line::styled(format!("{:>7}  {ruler}", "Thread"), DIM)];
    for thread in &threads {
        let marked = of_selected(thread).map(|access| cells(access, grain));
        let label = format!("{:>7}  ", thread[0].tid as i32);
        let mut row = Line::from(Span::styled(label, if marked.is_some() { BOLD } else { PLAIN }));
        row.extend((0..size / grain).map(|cell| {
            let users = thread.iter().filter(|access| cells(access, grain).contains(&cell));
            let (mark, style) = match users.map(|access| access.writes).max() {
                Some(true) => ("W", HOT),
                Some(false) => ("r", NAME),
                None => ("·", DIM),
            };
            let is_marked = marked.as_ref().is_some_and(|cells| cells.contains(&cell));
            Span::styled(mark, if is_marked { style.reversed() } else { style })
        }));
        let room = width.saturating_sub(row.width() + 2);
        row.push_span(format!("  {}", text::fit(&names(thread.iter().copied()), room)));
        lines.push(row);
    }
    let more = (hidden > 0).then(|| format!("; {} not drawn", counted(hidden as u64, "thread")));
    let legend = format!("{:LABEL$}r read, W written{}", "", more.unwrap_or_default());
    lines.push(Line::styled(legend, DIM));
    lines
}
