//! A listing as lines: instructions under their source, with arrows, and gaps for what is left out.

use hwtally_analysis::annotate::{Listing, Place, Row, Target, without_generics};

use super::arrows::gutters;
use crate::number::counted;
use crate::text::shorten;

/// A function of up to this many instructions is always shown whole.
const SHORT_FUNCTION: usize = 60;
/// The instructions that are kept on either side of a hot one.
const CONTEXT: usize = 8;
/// Of a longer function, the surroundings of at most this many instructions are shown...
const MOST_HOT: usize = 24;
/// ...each of which has this percentage of its cost.
const HOT_PERCENT: f64 = 1.0;
const LONGEST_SOURCE: usize = 160;
const LONGEST_NAME: usize = 80;

/// What a line of a listing shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The instruction in a row.
    Instruction(usize),
    /// Source, above the instruction in a row.
    Source(usize),
    Gap,
}

pub(super) struct Line {
    pub(super) kind: Kind,
    pub(super) gutter: String,
    pub(super) text: String,
}

/// What to show of a listing.
#[derive(Clone, Copy, Debug)]
pub struct Shown {
    /// Source lines, between the instructions.
    pub source: bool,
    /// Each instruction's bytes.
    pub encodings: bool,
    /// Whole paths of files, rather than their names.
    pub full_paths: bool,
    /// Also the stretches of a long function that have few samples.
    pub cold: bool,
}

impl Default for Shown {
    fn default() -> Self {
        Self { source: true, encodings: false, full_paths: false, cold: true }
    }
}

impl Shown {
    pub(super) fn location(self, line: &hwtally_analysis::frames::Line) -> String {
        if self.full_paths { format!("{}:{}", line.path, line.number) } else { line.to_string() }
    }
}

/// Which rows to show.
fn kept(listing: &Listing, cold: bool) -> Vec<bool> {
    let rows = &listing.rows;
    let mut kept = vec![cold || rows.len() <= SHORT_FUNCTION; rows.len()];
    let cost = |at: usize| {
        let costs = rows[at].costs;
        costs.blamed.percent_of(listing.totals).max(costs.landed.percent_of(listing.totals))
    };
    let mut hottest = Vec::from_iter((0..rows.len()).filter(|at| cost(*at) > 0.0));
    hottest.sort_by(|one, other| cost(*other).total_cmp(&cost(*one)));
    let is_hot = |(rank, at): &(usize, usize)| *rank < 3 || cost(*at) >= HOT_PERCENT;
    for (_, at) in hottest.into_iter().take(MOST_HOT).enumerate().filter(is_hot) {
        kept[at.saturating_sub(CONTEXT)..rows.len().min(at + CONTEXT + 1)].fill(true);
    }
    // A gap that would hide less than its own surroundings is not worth making.
    kept.chunk_by_mut(PartialEq::eq)
        .filter(|run| run.len() < CONTEXT)
        .for_each(|run| run.fill(true));
    kept
}

pub(super) fn lines(listing: &Listing, shown: Shown) -> Vec<Line> {
    let (kept, rows) = (kept(listing, shown.cold), &listing.rows);
    let (mut lines, mut line_of) = (Vec::new(), vec![None; rows.len()]);
    let mut add = |kind, text| {
        lines.push(Line { kind, gutter: String::new(), text });
        lines.len() - 1
    };
    let mut start = 0;
    for run in kept.chunk_by(PartialEq::eq) {
        let range = start..start + run.len();
        start = range.end;
        if !run[0] {
            let samples: u64 = rows[range].iter().map(|row| row.costs.blamed.samples).sum();
            let [length, samples] =
                [counted(run.len() as u64, "instruction"), counted(samples, "sample")];
            add(Kind::Gap, format!("⋮ {length}, with {samples}"));
            continue;
        }
        let mut above = &Place::default();
        for at in range {
            for text in source(listing, &rows[at].place, above, shown).into_iter().flatten() {
                add(Kind::Source(at), text);
            }
            above = &rows[at].place;
            line_of[at] = Some(add(Kind::Instruction(at), instruction(&rows[at], shown)));
        }
    }
    let jumps = rows.iter().enumerate().filter_map(|(at, row)| {
        let to = row.target.as_ref()?.row?;
        Some((line_of[at]?, line_of[to], to <= at))
    });
    let gutters = gutters(lines.len(), &Vec::from_iter(jumps));
    lines.into_iter().zip(gutters).map(|(line, gutter)| Line { gutter, ..line }).collect()
}

/// The function's own line if it is not the one `above`, and under that any inlined line.
fn source(listing: &Listing, place: &Place, above: &Place, shown: Shown) -> [Option<String>; 2] {
    let own = |place: &Place| match place.inlined.last() {
        Some(outermost) => outermost.call.clone(),
        None => place.line.clone(),
    };
    let quoted = |line| {
        let text = listing.source(line).map(tidied).unwrap_or_default();
        format!("{}  {text}", shown.location(line)).trim_end().to_owned()
    };
    let is_same = (&place.line, own(place)) == (&above.line, own(above));
    if !shown.source || is_same {
        return [None, None];
    }
    let (line, is_inlined) = (own(place), !place.inlined.is_empty());
    let inner =
        place.line.as_ref().zip(place.inlined.first()).map(|(line, inlined)| {
            format!(" ↳ {} · {}", short_name(&inlined.function), quoted(line))
        });
    [line.as_ref().filter(|_| !is_inlined || line != own(above)).map(quoted), inner]
}

/// A line of source without its indentation, and of a bounded length.
pub(super) fn tidied(source: &str) -> String {
    shorten(&source.trim().replace('\t', " "), LONGEST_SOURCE).into_owned()
}

/// An inlined function by the last two parts of its path, without generic arguments.
pub(super) fn short_name(name: &str) -> String {
    let plain = without_generics(name);
    let parts = Vec::from_iter(plain.split("::").filter(|part| !part.is_empty()));
    shorten(&parts[parts.len().saturating_sub(2)..].join("::"), LONGEST_NAME).into_owned()
}

fn instruction(row: &Row, shown: Shown) -> String {
    let mut text = "    ".to_owned();
    if shown.encodings {
        text += &format!(
            "{:21} ",
            String::from_iter(row.bytes.iter().map(|byte| format!("{byte:02x} ")))
        );
    }
    text += &format!("{:6} {}", row.mnemonic, row.operands);
    let symbol = row.target.as_ref().and_then(|Target { is_code, symbol, .. }| {
        let (name, offset) = symbol.as_ref()?;
        let name = shorten(name, LONGEST_NAME);
        Some((
            *is_code,
            if *offset == 0 { name.into_owned() } else { format!("{name}+{offset:#x}") },
        ))
    });
    match (&row.data, symbol) {
        (_, Some((true, symbol))) => format!("{text} <{symbol}>"),
        (Some(data), _) => format!("{text:36}  # {}", shorten(data, LONGEST_NAME)),
        (None, Some((_, symbol))) => format!("{text:36}  # {symbol}"),
        (None, None) => text.trim_end().to_owned(),
    }
}
