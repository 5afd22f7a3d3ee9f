//! Blocks as lines of styled text, for print and for the browser.

use itertools::Itertools;

use crate::block::{Block, Overflow, Text};
use crate::bytes::{ByteMap, Highlight, Use};
use crate::number::{counted, grouped};
use crate::style::{self, Style};
use crate::table::{GAP, INDENT};
use crate::text::{self, printable};
use crate::tree::Node;
use crate::view::Medium;

/// Printed paragraphs are no wider than this, however wide the terminal.
const WIDEST_PARAGRAPH: usize = 100;
/// The last of a histogram's bars takes all that is larger.
const MOST_BARS: u32 = 10;
const LONGEST_BAR: usize = 50;
/// The room left of a byte map, for a thread's id.
const THREAD_LABEL: usize = 9;
const BYTE_COLUMNS_IN_PRINT: usize = 64;
const LANES_ON_SCREEN: usize = 6;

/// Printable pieces, each in its style.
pub type Line = Vec<(String, Style)>;

/// Where the lines go.
#[derive(Clone)]
pub struct Canvas {
    /// A screen cannot scroll sideways, so there everything is made to fit.
    pub medium: Medium,
    /// In columns; `usize::MAX` for a file or a pipe.
    pub width: usize,
    /// The bytes to show in reverse video.
    pub highlight: Option<Highlight>,
}

fn spaces(count: usize) -> (String, Style) {
    (" ".repeat(count), style::PLAIN)
}

impl Canvas {
    /// The lines of all of `blocks`.
    pub fn draw(&self, blocks: &[Block]) -> Vec<Line> {
        let lines = blocks.iter().flat_map(|block| match block {
            Block::Text(text) => self.paragraph(text),
            Block::Gap => vec![Line::new()],
            Block::Tree(nodes) => self.tree(nodes),
            Block::Bytes(map) => self.byte_map(map),
            Block::Histogram(values, _) => self.histogram(values),
            Block::Plots(_) => Vec::new(),
        });
        lines.collect()
    }

    fn on_screen(&self) -> bool {
        self.medium == Medium::Screen
    }

    fn paragraph(&self, text: &Text) -> Vec<Line> {
        let (label, label_style) = text.label.clone().unwrap_or_default();
        let whole =
            if label.is_empty() { text.body.clone() } else { format!("{label} {}", text.body) };
        let (whole, indent) = (printable(&whole), if self.on_screen() { 0 } else { text.indent });
        let room = self.width.saturating_sub(indent);
        let short = text::shorten(&whole, room);
        let lines = match text.overflow {
            Overflow::Cut => vec![&*short],
            _ if self.on_screen() => text::wrap(&whole, room, true),
            Overflow::Wrap if self.width < usize::MAX => {
                text::wrap(&whole, room.min(WIDEST_PARAGRAPH), false)
            }
            _ => vec![&*whole],
        };
        let mut label_left = printable(&label).len();
        let lines = lines.into_iter().map(|line| {
            let (label, body) = line.split_at(line.floor_char_boundary(label_left));
            label_left = label_left.saturating_sub(line.len() + 1);
            vec![spaces(indent), (label.to_owned(), label_style), (body.to_owned(), text.style)]
        });
        lines.collect()
    }

    /// A stretch of a stack with no fork in it goes on one line.
    fn tree(&self, nodes: &[Node]) -> Vec<Line> {
        let runs: Vec<&[Node]> = nodes.chunk_by(|_, next| !next.amount.has_value()).collect();
        let amounts = Vec::from_iter(runs.iter().map(|run| run[0].amount.words().0));
        let digits = amounts.iter().map(|amount| amount.len()).max().unwrap_or(0);
        let mut prefixes = Vec::new();
        let lines = runs.iter().zip(&amounts).enumerate().map(|(at, (run, amount))| {
            let depth = run[0].depth;
            let next = runs[at + 1..].iter().map(|run| run[0].depth).find(|next| *next <= depth);
            let (corner, below) = match (depth, next == Some(depth)) {
                (0, _) => ("", ""),
                (_, true) => ("├─ ", "│  "),
                (_, false) => ("└─ ", "   "),
            };
            prefixes.truncate(depth);
            let prefix = prefixes.concat();
            prefixes.push(below);
            let path = path(run, self.width.saturating_sub(14 + prefix.chars().count()));
            let path = format!("{prefix}{corner}{}", printable(&path));
            let path = text::shorten(&path, self.width.saturating_sub(INDENT + digits + GAP));
            vec![spaces(INDENT), (format!("{amount:>digits$}  {path}"), style::PLAIN)]
        });
        lines.collect()
    }

    /// A narrow screen gets several bytes to a cell.
    fn byte_map(&self, map: &ByteMap) -> Vec<Line> {
        let (indent, most, columns, unused) = match self.medium {
            Medium::Print => (INDENT, usize::MAX, BYTE_COLUMNS_IN_PRINT, "."),
            Medium::Screen => (0, LANES_ON_SCREEN, self.width.saturating_sub(THREAD_LABEL), "·"),
        };
        let grain = map.size.div_ceil(columns.max(8)).next_power_of_two();
        let ruler: String = (0..map.size).step_by(8 * grain).map(|at| format!("{at:<8}")).collect();
        let ruler = format!("{:>7}  {}", "Thread", ruler.trim_end());
        let mut lines = vec![vec![spaces(indent), (ruler, style::DIM)]];
        let lanes = map.drawn(most, self.highlight.as_ref().map(|(tid, _)| *tid));
        for lane in &lanes {
            let lit = self.highlight.as_ref().filter(|(tid, _)| *tid == lane.tid);
            let lit = lit.map_or(0..0, |(_, bytes)| bytes.start / grain..bytes.end.div_ceil(grain));
            let style = if lit.is_empty() { style::PLAIN } else { style::HEADING };
            let mut line = vec![spaces(indent), (format!("{:>7}  ", lane.tid), style)];
            let cells = map.uses(lane, grain).into_iter().enumerate();
            let cells = Vec::from_iter(cells.map(|(at, used)| (used, lit.contains(&at))));
            line.extend(cells.chunk_by(PartialEq::eq).map(|run| {
                let (mark, style) = match run[0].0 {
                    Use::Unused => (unused, style::DIM),
                    Use::Read => ("r", style::NAME),
                    Use::Written => ("W", style::BAD),
                };
                (mark.repeat(run.len()), if run[0].1 { style.invert() } else { style })
            }));
            if self.on_screen() {
                let names = lane.extents.iter().flat_map(|at| &at.name).unique().join(", ");
                let room = columns.saturating_sub(cells.len() + GAP);
                line.push((format!("  {}", text::shorten(&printable(&names), room)), style::PLAIN));
            }
            lines.push(line);
        }
        if self.on_screen() {
            let legend = match (map.lanes.len() - lanes.len()) as u64 {
                0 => "r read, W written".to_owned(),
                hidden => format!("r read, W written; {} not drawn", counted(hidden, "thread")),
            };
            lines.push(vec![spaces(THREAD_LABEL), (legend, style::DIM)]);
        }
        lines
    }

    /// A bar for each power of two, from the least value to the largest.
    fn histogram(&self, values: &[(u64, u64)]) -> Vec<Line> {
        let power = |(value, _): &(u64, u64)| value.checked_ilog2().unwrap_or(0);
        let Some((first, largest)) = values.first().map(power).zip(values.last().map(power)) else {
            return Vec::new();
        };
        let last = largest.min(first + MOST_BARS - 1);
        let mut counts = vec![0; (last - first + 1) as usize];
        for entry in values {
            counts[(power(entry).min(last) - first) as usize] += entry.1;
        }
        let most = counts.iter().copied().max().unwrap_or(1);
        let (digits, longest) =
            (grouped(most).len(), self.width.saturating_sub(30).min(LONGEST_BAR));
        let bars = (first..).zip(counts).map(|(power, count)| {
            let from = 1u64 << power;
            let range = match power == last && largest > last {
                true => format!("{} and up", grouped(from)),
                false => format!("{}-{}", grouped(from), grouped(from - 1 + from)),
            };
            let cells = (count as f64 / most as f64 * longest as f64).round() as usize;
            let bar = if cells == 0 && count > 0 { "▏".to_owned() } else { "█".repeat(cells) };
            let figures = format!("{range:>14}  {:>digits$}  ", grouped(count));
            vec![(figures, style::PLAIN), (bar, style::BAD)]
        });
        bars.collect()
    }
}

/// Drops calls from the start if there is no room, since the end is where the next fork is.
fn path(run: &[Node], room: usize) -> String {
    let arrow = format!(" {} ", run[0].arrow.unwrap_or('→'));
    let repeats = run.chunk_by(|one, next| (one.id, &one.label) == (next.id, &next.label));
    let labels = Vec::from_iter(repeats.map(|same| match same.len() {
        1 => same[0].label.clone(),
        times => format!("{} ×{times}", same[0].label),
    }));
    let mut used = 4;
    let fitting = labels.iter().rev().take_while(|label| {
        used += label.chars().count() + 3;
        used <= room
    });
    match labels.len() - fitting.count().max(1) {
        0 => labels.join(&arrow),
        dropped => format!("…{arrow}{}", labels[dropped..].join(&arrow)),
    }
}
