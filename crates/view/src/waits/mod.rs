//! Where threads were blocked: the waits, their stacks and holders, and each thread's time.

mod wording;

use std::cmp::Reverse;

use hwtally_analysis::frames::FrameId;
use hwtally_analysis::waits::{Holder, Thread, Wait, Waits};
use wording::{duration, place};
pub use wording::{function, srcline};

use crate::block::{Block, Text};
use crate::number::counted;
use crate::style;
use crate::table::Cell;
use crate::table::Column::{self, Number, Subject};
use crate::tree::Node;
use crate::view::{Medium, Rows, Section, View};

/// How many rows of each table are printed.
const MOST_WAITS: usize = 10;
const MOST_IDLE: usize = 5;
const MOST_THREADS: usize = 8;
const MOST_FRAMES: usize = 8;

/// The view of `waits`.
pub fn view(waits: &Waits, medium: Medium) -> View<'_> {
    let builder = Builder { waits, medium };
    let (slow, idle) = waits.waits.split_at(waits.waits.partition_point(|wait| !wait.idle));
    let mut view = View::new("waits");
    view.lead.push(Text::styled(wording::finding(waits), style::HEADING).into());
    if let Some(chief) = slow.first() {
        let holders = chief.holders.iter().enumerate();
        let chief_holders = holders.filter(|(rank, it)| *rank == 0 || it.ns >= chief.ns / 5);
        let sentences = chief_holders.map(|(_, holder)| wording::holding(waits, chief, holder));
        view.lead.extend(sentences.map(|sentence| Text::new(sentence).into()));
    }
    view.lead.extend(wording::totals(waits).map(dim));
    view.notes = wording::notes(waits).into_iter().map(dim).collect();
    if !slow.is_empty() {
        view = view.tab("Waits", move || builder.list(slow, MOST_WAITS));
    }
    if !idle.is_empty() {
        view = view.tab("Idle", move || {
            let why = "Idle: with nothing to do, or waiting for threads that are at work";
            Section { above: vec![dim(why)], ..builder.list(idle, MOST_IDLE) }
        });
    }
    if !waits.threads.is_empty() {
        view = view.tab("Threads", move || builder.threads());
    }
    view
}

fn dim(text: impl Into<String>) -> Block {
    Text { style: style::DIM, ..Text::new(text) }.into()
}

fn time(ns: u64) -> Cell {
    if ns == 0 { Cell::Count(None) } else { Cell::Numbered(ns, duration(ns), style::PLAIN) }
}

fn share(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

#[derive(Clone, Copy)]
struct Builder<'w> {
    waits: &'w Waits,
    medium: Medium,
}

impl<'w> Builder<'w> {
    fn shown(self, len: usize, most: usize) -> usize {
        if self.medium == Medium::Print { len.min(most) } else { len }
    }

    fn more(hidden: usize, what: &str) -> Vec<Block> {
        let more = format!("and {}; --format json has all", counted(hidden as u64, what));
        Vec::from_iter((hidden > 0).then(|| Text::styled(more, style::DIM).indented().into()))
    }

    fn list(self, all: &'w [Wait], most: usize) -> Section<'w> {
        let (waits, shown) = (self.waits, self.shown(all.len(), most));
        let total = all.iter().map(|wait| wait.ns).fold(0, u64::saturating_add);
        let rows = Rows::of(&all[..shown])
            .column(Number("Time"), |wait| time(wait.ns))
            .column(Column::Bar, move |wait| Cell::Bar(share(wait.ns, total)))
            .column(Number("Estimated"), |wait| time(wait.estimated_ns))
            .column(Number("Spinning"), |wait| time(wait.spinning_ns))
            .column(Number("Waits"), |wait| Cell::Count(wait.count))
            .column(Column::Text("Reason"), |wait| wait.reason.key().into())
            .column(Column::Text("On"), |wait| {
                wording::object(wait).map_or(Cell::Blank, |name| Cell::styled(name, style::NAME))
            })
            .column(Subject("In"), move |wait| place(waits, wait.own, &wait.stack).into())
            .without_empty_columns()
            .detail("stack and holders", move |wait| self.detail(wait));
        let mut section =
            Section { below: Self::more(all.len() - shown, "more wait"), ..rows.finish() };
        if self.medium == Medium::Print && !all[0].idle {
            section.below.extend([Block::Gap, Text::new("The stack of the longest:").into()]);
            section.below.extend(self.stack(&all[0]));
        }
        section
    }

    fn detail(self, wait: &'w Wait) -> View<'w> {
        let waits = self.waits;
        let mut view = View::new(wording::object(wait).unwrap_or(wait.reason.key().to_owned()));
        view.lead.push(Text::styled(wording::summary(waits, wait), style::HEADING).into());
        if !wait.holders.is_empty() {
            view = view.tab("Holders", move || self.holders(wait));
        }
        view.tab("Stack", move || {
            let frames = Rows::of(&wait.stack)
                .column(Subject("Function"), move |id| waits.frame(*id).label.as_str().into())
                .column(Column::Text("Line"), move |id| {
                    srcline(waits, Some(*id)).map_or(Cell::Blank, Cell::from)
                })
                .column(Column::Text("Binary"), move |id| {
                    waits.frame(*id).object.clone().map_or(Cell::Blank, Cell::from)
                });
            frames.without_empty_columns().finish()
        })
    }

    fn holders(self, wait: &'w Wait) -> Section<'w> {
        let waits = self.waits;
        Rows::of(&wait.holders)
            .column(Number("Time"), |holder| time(holder.ns))
            .column(Column::Bar, |holder| Cell::Bar(share(holder.ns, wait.ns)))
            .column(Subject("Holder"), move |holder| place(waits, holder.own, &holder.stack).into())
            .column(Column::Text("While it"), move |holder| wording::activity(waits, holder).into())
            .column(Column::Text("Basis"), |holder: &Holder| {
                if holder.is_inferred { "inferred" } else { "the lock's owner" }.into()
            })
            .tree("stack", move |holder| self.nodes(&holder.stack))
            .finish()
    }

    /// From just below the program's own code outwards, which is what print has room for.
    fn stack(self, wait: &Wait) -> Vec<Block> {
        let own = wait.stack.iter().position(|id| Some(*id) == wait.own).unwrap_or(0);
        let stack = &wait.stack[own.saturating_sub(2)..];
        let nodes = self.nodes(&stack[..stack.len().min(MOST_FRAMES)]);
        nodes.iter().map(|node| Text::new(node.text()).indented().cut().into()).collect()
    }

    fn nodes(self, stack: &[FrameId]) -> Vec<Node> {
        let node = |(index, id): (usize, &FrameId)| {
            let label = &self.waits.frame(*id).label;
            let line = srcline(self.waits, Some(*id)).map(|line| format!(" ({line})"));
            let words = format!("{label}{}", line.unwrap_or_default());
            Node { arrow: (index > 0).then_some('←'), ..Node::words(0, words) }
        };
        stack.iter().enumerate().map(node).collect()
    }

    fn threads(self) -> Section<'w> {
        let mut threads = Vec::from_iter(&self.waits.threads);
        threads.sort_by_key(|thread| Reverse(thread.running_ns));
        let (all, shown) = (threads.len(), self.shown(threads.len(), MOST_THREADS));
        let rows = Rows::new(shown, move |at| threads[at])
            .column(Number("Running"), |thread: &Thread| time(thread.running_ns))
            .column(Number("Runnable"), |thread| time(thread.runnable_ns))
            .column(Number("Blocked"), |thread| time(thread.blocked_ns))
            .column(Number("Thread"), |thread| {
                Cell::Numbered(thread.task.tid.into(), thread.task.tid.to_string(), style::PLAIN)
            })
            .column(Subject("Name"), |thread| thread.comm.as_str().into());
        Section { below: Self::more(all - shown, "more thread"), ..rows.finish() }
    }
}
