//! The parts of a view that are not rows.

use std::borrow::Cow;
use std::collections::BTreeMap;

use hwtally_analysis::diff::Verdict;
use hwtally_analysis::profile::Flame;

use crate::bytes::ByteMap;
use crate::plots::Plot;
use crate::style::{self, Style};
use crate::tree::Node;

/// Words, or a picture.
pub enum Block {
    /// A sentence or a few.
    Text(Text),
    /// An empty line.
    Gap,
    /// Call paths.
    Tree(Vec<Node>),
    /// Who uses which bytes of something.
    Bytes(ByteMap),
    /// Each value that occurred, in order, with how often; and the values' unit.
    Histogram(Vec<(u64, u64)>, &'static str),
    /// Values over time. Only the page draws them.
    Plots(Vec<Plot>),
}

/// What becomes of text that is wider than the terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// It is broken between words.
    Wrap,
    /// It is cut short.
    Cut,
    /// In print it is left to the terminal, so that it can be copied whole.
    Keep,
}

/// A paragraph. It may hold names from a recording, which each back end escapes.
#[derive(Clone)]
pub struct Text {
    /// What it starts with, in a style of its own.
    pub label: Option<(String, Style)>,
    /// The rest. The page sets what is between backticks as code.
    pub body: String,
    /// The body's style.
    pub style: Style,
    /// The spaces before it, in print.
    pub indent: usize,
    /// How it fits a terminal.
    pub overflow: Overflow,
}

impl Text {
    /// Plain words that wrap.
    pub fn new(body: impl Into<String>) -> Self {
        let (body, overflow) = (body.into(), Overflow::Wrap);
        Self { label: None, body, style: style::PLAIN, indent: 0, overflow }
    }

    /// The same after a label.
    pub fn labelled(label: impl Into<String>, style: Style, body: impl Into<String>) -> Self {
        Self { label: Some((label.into(), style)), ..Self::new(body) }
    }

    /// Words in a style, printed as one line.
    pub fn styled(body: impl Into<String>, style: Style) -> Self {
        Self { style, overflow: Overflow::Keep, ..Self::new(body) }
    }

    /// Lines it up with the tables.
    pub(crate) fn indented(self) -> Self {
        Self { indent: crate::table::INDENT, ..self }
    }

    /// Keeps it to one line of a terminal.
    pub fn cut(self) -> Self {
        Self { overflow: Overflow::Cut, ..self }
    }
}

impl From<Text> for Block {
    fn from(text: Text) -> Self {
        Self::Text(text)
    }
}

/// One event's stacks, and when they were sampled.
pub struct FlameGraph<'a> {
    /// The event.
    pub name: &'a str,
    /// What its costs count.
    pub unit: &'static str,
    /// Its call tree.
    pub flame: Cow<'a, Flame>,
    /// What makes it a differential graph, whose lanes are the earlier side and the later.
    pub comparison: Option<Comparison>,
}

/// How the two sides of a differential flame graph stand.
pub struct Comparison {
    /// How many recordings each side is the sum of.
    pub runs: [usize; 2],
    /// By label and binary, the functions whose own cost changed beyond the noise.
    pub verdicts: BTreeMap<(String, Option<String>), Verdict>,
}
