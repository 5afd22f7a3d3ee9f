//! Draws a cache line, with a row for each thread that shows where it reads and writes.

use std::cmp::Reverse;
use std::io::{self, Write};

use hwtally_analysis::sharing::Line;

use super::rows::{self, Row};
use crate::output::{Output, style};

const COLUMNS: usize = 64;
const MOST_THREADS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Unused,
    Read,
    Written,
}

pub(super) fn write(out: &mut Output, line: &Line, line_size: u64, all: bool) -> io::Result<()> {
    let line_size = line_size as usize;
    let grain = line_size.div_ceil(COLUMNS);
    let mut threads = rows::merge(&line.accesses, |access| access.tid);
    let total = threads.len();
    threads.sort_by_key(|thread| Reverse(thread.counts.samples));
    threads.truncate(if all { total } else { MOST_THREADS });
    threads.sort_by_key(|thread| (thread.busiest.offset, thread.busiest.tid));

    let dim = out.style(style::DIM);
    let marks = (0..line_size).step_by(8 * grain).map(|offset| format!("{offset:<8}"));
    writeln!(out, "  {dim}{:>7}  {}{dim:#}", "Thread", marks.collect::<String>().trim_end())?;
    for thread in &threads {
        write!(out, "  {:>7}  ", thread.busiest.tid as i32)?;
        for run in uses(thread, line_size, grain).chunk_by(|one, next| one == next) {
            let (mark, colour) = match run[0] {
                Use::Unused => (".", style::DIM),
                Use::Read => ("r", style::NAME),
                Use::Written => ("W", style::BAD),
            };
            let colour = out.style(colour);
            write!(out, "{colour}{}{colour:#}", mark.repeat(run.len()))?;
        }
        writeln!(out)?;
    }
    if total > threads.len() {
        writeln!(out, "  {dim}and {} more{dim:#}", total - threads.len())?;
    }
    Ok(())
}

/// An access of unknown size marks only its first byte.
fn uses(thread: &Row, line_size: usize, grain: usize) -> Vec<Use> {
    let mut uses = vec![Use::Unused; line_size / grain];
    for access in &thread.accesses {
        let (start, size) = (usize::from(access.offset), usize::from(access.size.unwrap_or(1)));
        let used = if access.writes { Use::Written } else { Use::Read };
        for cell in uses.iter_mut().take((start + size).div_ceil(grain)).skip(start / grain) {
            *cell = used.max(*cell);
        }
    }
    uses
}
