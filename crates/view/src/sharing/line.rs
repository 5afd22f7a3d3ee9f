//! One cache line: who touches which of its bytes, and from where.

use std::cmp::Reverse;

use hwtally_analysis::sharing::{Access, Code, Line, Sharing, Source};

use super::accesses::{Merged, merge};
use super::wording::{frame_place, place, verdict};
use crate::block::{Block, Text};
use crate::bytes::{ByteMap, Extent, Lane, Use};
use crate::number::{counted, ranges};
use crate::style;
use crate::table::Cell;
use crate::table::Column::{self, Number};
use crate::tree::Node;
use crate::view::{Medium, Rows, Section, View};

const MOST_PRINTED_THREADS: usize = 8;
const MOST_PRINTED_ROWS: usize = 12;
/// An access's own function counts as one.
const MOST_CALLERS: usize = 5;

#[derive(Clone, Copy)]
pub(super) struct Builder<'a> {
    pub(super) sharing: &'a Sharing,
    pub(super) medium: Medium,
    pub(super) show_all: bool,
}

/// Hardware sees a line move; a timer only sees threads wait for it.
pub(super) fn waits(sharing: &Sharing) -> Column<'static> {
    Number(if sharing.source == Source::Hardware { "Transfers" } else { "Waits" })
}

impl<'a> Builder<'a> {
    pub(super) fn view(self, line: &'a Line) -> View<'a> {
        let lead = vec![verdict(self.sharing, line).into()];
        let view = View { lead, ..View::new(format!("{:#x}", line.address)) };
        view.tab("Accesses", move || {
            let section = match self.medium {
                Medium::Print => self.printed_accesses(line),
                Medium::Screen => self.all_accesses(line),
            };
            Section { above: self.picture(line), ..section }
        })
    }

    fn most(self, usual: usize) -> usize {
        if self.show_all || self.medium == Medium::Screen { usize::MAX } else { usual }
    }

    fn picture(self, line: &Line) -> Vec<Block> {
        let region = line.region.as_deref().map(|region| format!(" in {region}"));
        let nodes = (!line.nodes.is_empty()).then(|| format!(", on node {}", ranges(&line.nodes)));
        let (region, nodes) = (region.unwrap_or_default(), nodes.unwrap_or_default());
        let title = Text::styled(format!("Line {:#x}{region}{nodes}", line.address), style::PLAIN);

        let mut threads = merge(&line.accesses, |access| access.tid);
        threads.sort_by_key(|thread| Reverse(thread.counts.samples));
        let hidden = threads.len().saturating_sub(self.most(MOST_PRINTED_THREADS));
        let lanes = threads[..threads.len() - hidden].iter().map(|thread| Lane {
            tid: thread.busiest.tid.cast_signed(),
            comm: thread.busiest.comm.clone(),
            offset: thread.busiest.offset.into(),
            extents: thread.accesses.iter().copied().map(extent).collect(),
        });
        let map = ByteMap { size: self.sharing.line_size as usize, lanes: lanes.collect() };
        let more = (hidden > 0).then(|| Text::styled(format!("and {hidden} more"), style::DIM));
        let more = more.map(|more| more.indented().into());
        [title.indented().into(), Block::Bytes(map)].into_iter().chain(more).collect()
    }

    /// The busiest, with the threads that do the same in one row.
    fn printed_accesses(self, line: &'a Line) -> Section<'a> {
        let mut rows = merge(&line.accesses, |access| (access.offset, &access.data, place(access)));
        let hidden = rows.len().saturating_sub(self.most(MOST_PRINTED_ROWS));
        rows.sort_by_key(|row| Reverse(busyness(row)));
        rows.truncate(rows.len() - hidden);
        rows.sort_by_key(|row| row.busiest.offset);
        let more = (hidden > 0).then(|| {
            Text::styled(format!("and {hidden} more, which --show-all lists"), style::PLAIN)
        });
        let pair = line.rivals.iter().flatten().map(|index| &line.accesses[*index]);
        let stacks = pair.map(|access| (access.tid as i32, own_stack(access)));
        let stacks = stacks.filter(|(_, places)| places.len() > 1).map(|(tid, places)| {
            Text::styled(format!("Thread {tid}: {}", places.join(" < ")), style::DIM).cut()
        });
        let below = more.into_iter().chain(stacks).map(|text| text.indented().into()).collect();
        Section { below, ..self.columns(rows).without_empty_columns().finish() }
    }

    fn all_accesses(self, line: &'a Line) -> Section<'a> {
        let rows = (self.columns(line.accesses.iter().map(Merged::alone).collect()))
            .column(Column::Text("Called from"), |row| match own_stack(row.busiest).get(1..) {
                Some(callers @ [_, ..]) => Cell::Text(callers.join(" ← "), style::DIM),
                _ => Cell::Blank,
            })
            .without_empty_columns()
            .importance(|row| busyness(&row))
            .highlight(|row| (row.busiest.tid.cast_signed(), extent(row.busiest).bytes()))
            .tree("call stacks", |row| stacks(row.busiest))
            .preview(|row, _| vec![Text::styled(origin(row.busiest), style::DIM).cut().into()]);
        Section { hottest: Vec::from_iter(line.rivals.map(|[first, _]| first)), ..rows.finish() }
    }

    fn columns(self, rows: Vec<Merged<'a>>) -> Rows<'a, Merged<'a>> {
        let in_print = self.medium == Medium::Print;
        let count = |count| if count == 0 { Cell::Blank } else { Cell::nonzero(count) };
        let list = |all: Vec<u32>| if all.is_empty() { Cell::Blank } else { ranges(&all).into() };
        let nodes = |row: &Merged| row.all(|access| &access.nodes);
        let has_nodes = rows.iter().flat_map(nodes).any(|node| node > 0);
        let waiting = move |row: Merged| count(row.counts.waits.samples);
        let code = if in_print { style::PLAIN } else { style::NAME };
        // A narrow screen drops figures from the right, so there the waits come first.
        Rows::new(rows.len(), move |at| rows[at].clone())
            .column(Number("Offset"), |row| Cell::Count(Some(row.busiest.offset.into())))
            .column(Column::Text("Data"), |row| {
                row.busiest.data.as_ref().map_or(Cell::Blank, Cell::from)
            })
            .column(Column::Text("Thread"), |row| threads(&row))
            .column_if(in_print, Column::Text("CPUs"), move |row| {
                list(row.all(|access| &access.cpus))
            })
            .column_if(in_print && has_nodes, Column::Text("Nodes"), move |row| list(nodes(&row)))
            .column_if(!in_print, waits(self.sharing), waiting)
            .column(Number("Loads"), move |row| count(row.counts.loads.samples))
            .column(Number("Stores"), move |row| count(row.counts.stores))
            .column_if(in_print, waits(self.sharing), waiting)
            .column(Number("Watched"), move |row| count(row.counts.watched))
            .column(Number("Remote"), move |Merged { counts, .. }| {
                count(counts.remote_hitm.samples + counts.remote_peer.samples)
            })
            .column(Number("Cycles"), |row| {
                row.counts.waits.mean().map_or(Cell::Blank, |mean| Cell::Count(Some(mean)))
            })
            .column(Column::Subject("Code"), move |row| Cell::Text(place(row.busiest), code))
    }
}

fn busyness(row: &Merged) -> (u64, u64) {
    (row.counts.waits.samples, row.counts.samples)
}

fn extent(access: &Access) -> Extent {
    Extent {
        offset: access.offset.into(),
        size: access.size.map(usize::from),
        used: if access.writes { Use::Written } else { Use::Read },
        name: access.data.clone(),
    }
}

fn threads(row: &Merged) -> Cell {
    match row.all(|access| std::slice::from_ref(&access.tid))[..] {
        [only] => Cell::Numbered(
            only.into(),
            format!("{} {}", only as i32, row.busiest.comm),
            style::PLAIN,
        ),
        ref many if many.len() > 3 => counted(many.len() as u64, "thread").into(),
        ref few => ranges(few).into(),
    }
}

/// The instruction, its process, and where it ran.
fn origin(Access { ip, pid, code, cpus, nodes, .. }: &Access) -> String {
    let listed = |noun, numbers: &[u32]| match numbers.len() {
        0 => String::new(),
        1 => format!(", on {noun} {}", numbers[0]),
        _ => format!(", on {noun}s {}", ranges(numbers)),
    };
    let (cpus, nodes) = (listed("CPU", cpus), listed("node", nodes));
    format!("{ip:#x} in {}, process {}{cpus}{nodes}", code.object, *pid as i32)
}

/// The innermost places in the program's own code, on the access's commonest stack.
fn own_stack(access: &Access) -> Vec<String> {
    let callers = access.stacks.first().into_iter().flat_map(|stack| &stack.callers);
    let frames = std::iter::once(&access.code).chain(callers).flat_map(|code| {
        code.frames.iter().filter(|frame| !frame.library).map(|frame| frame_place(code, frame))
    });
    frames.take(MOST_CALLERS).collect()
}

/// The functions inlined at the instruction, then each stack with its number of samples.
fn stacks(access: &Access) -> Vec<Node> {
    fn places(code: &Code) -> impl Iterator<Item = String> {
        code.frames.iter().map(|frame| frame_place(code, frame))
    }
    let caller = |depth, place| Node { arrow: Some('←'), ..Node::words(depth, place) };
    let mut inlined = places(&access.code);
    let mut nodes = Vec::from_iter(inlined.next().map(|place| Node::words(0, place)));
    nodes.extend(inlined.map(|place| caller(1, place)));
    for (nth, stack) in access.stacks.iter().enumerate() {
        let mut places = stack.callers.iter().flat_map(|code| places(code));
        let (amount, is_open) = (Cell::nonzero(stack.samples), nth == 0);
        nodes.extend(places.next().map(|place| Node { amount, is_open, ..caller(1, place) }));
        nodes.extend(places.map(|place| caller(2, place)));
    }
    nodes.extend(access.stacks.is_empty().then(|| Node::words(1, "(no call stacks)")));
    nodes
}
