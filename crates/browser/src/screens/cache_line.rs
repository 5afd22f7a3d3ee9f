//! One cache line: who touches which of its bytes, and from where.

use hwtally_analysis::sharing::{self, Access, Code, Sharing};
use ratatui::text::Line;

use super::{cache_lines, picture};
use crate::grid::{Cell, Column};
use crate::screen::{Screen, Selection};
use crate::text::{self, DIM, NAME, PLAIN};
use crate::tree::Twig;

type Field = (Column, fn(&Access) -> Cell);

pub(super) struct CacheLine<'r> {
    sharing: &'r Sharing,
    line: &'r sharing::Line,
    fields: Vec<Field>,
}

impl<'r> CacheLine<'r> {
    pub(super) fn new(sharing: &'r Sharing, line: &'r sharing::Line) -> Self {
        let fields: [Field; 9] = [
            (Column::text("Offset"), |access| {
                Cell::Numbered(access.offset.into(), format!("{:>6}", access.offset), PLAIN)
            }),
            (Column::text("Data"), |access| access.data.clone().map_or(Cell::Blank, Cell::plain)),
            (Column::text("Thread"), |access| {
                let words = format!("{} {}", access.tid as i32, access.comm);
                Cell::Numbered(access.tid.into(), words, PLAIN)
            }),
            (cache_lines::waits(sharing), |access| Cell::nonzero(access.counts.waits.samples)),
            (Column::number("Loads"), |access| Cell::nonzero(access.counts.loads.samples)),
            (Column::number("Stores"), |access| Cell::nonzero(access.counts.stores)),
            (Column::number("Remote"), |access| {
                Cell::nonzero(access.counts.remote_hitm.samples + access.counts.remote_peer.samples)
            }),
            (Column::number("Cycles"), |access| Cell::Count(access.counts.waits.mean())),
            (Column::subject("Code"), |access| Cell::Text(access.place(), NAME)),
        ];
        let has_value = |(_, cell): &Field| {
            line.accesses.iter().any(|at| !matches!(cell(at), Cell::Blank | Cell::Count(None)))
        };
        Self { sharing, line, fields: fields.into_iter().filter(has_value).collect() }
    }
}

fn places(code: &Code) -> impl Iterator<Item = String> {
    code.frames.iter().map(|frame| code.place(frame))
}

fn listed(noun: &str, numbers: &[u32]) -> String {
    let words: Vec<String> = numbers.iter().map(u32::to_string).collect();
    match words.len() {
        0 => String::new(),
        1 => format!(", on {noun} {}", words[0]),
        2..=8 => format!(", on {noun}s {}", words.join(" ")),
        many => format!(", on {many} {noun}s"),
    }
}

impl<'r> Screen<'r> for CacheLine<'r> {
    fn title(&self) -> String {
        format!("{:#x}", self.line.address)
    }

    fn columns(&self) -> Vec<Column> {
        self.fields.iter().map(|(column, _)| *column).collect()
    }

    fn rows(&self) -> usize {
        self.line.accesses.len()
    }

    fn cell(&self, row: usize, column: usize) -> Cell {
        self.fields[column].1(&self.line.accesses[row])
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("Enter", "call stacks"), ("/", "search"), ("<>", "sort")]
    }

    fn start(&self) -> Option<usize> {
        self.line.rivals.map(|[first, _]| first)
    }

    fn above(&self, selected: Option<Selection>, width: usize) -> Vec<Line<'static>> {
        let access = selected.map(|selected| &self.line.accesses[selected.row]);
        let bytes = picture::bytes(self.sharing, self.line, access, width);
        [picture::verdict(self.sharing, self.line, width), vec![Line::default()], bytes].concat()
    }

    fn below(&self, selected: Selection, width: usize) -> Vec<Line<'static>> {
        let access = &self.line.accesses[selected.row];
        let (cpus, nodes) = (listed("CPU", &access.cpus), listed("node", &access.nodes));
        let Access { ip, pid, code, .. } = access;
        let words = format!("{ip:#x} in {}, process {}{cpus}{nodes}", code.object, *pid as i32);
        vec![Line::styled(text::fit(&words, width), DIM)]
    }

    fn has_trees(&self) -> bool {
        true
    }

    /// The functions inlined at the instruction, then each stack with its number of samples.
    fn tree(&self, row: usize) -> Vec<Twig> {
        let access = &self.line.accesses[row];
        let caller = |depth, place| Twig::words(depth, format!("← {place}"));
        let inlined = places(&access.code).enumerate().map(|(nth, place)| match nth {
            0 => Twig::words(0, place),
            _ => caller(1, place),
        });
        let mut twigs: Vec<Twig> = inlined.collect();
        for (nth, stack) in access.stacks.iter().enumerate() {
            let mut places = stack.callers.iter().flat_map(|code| places(code));
            twigs.extend(places.next().map(|place| Twig {
                amount: Cell::nonzero(stack.samples),
                is_open: nth == 0,
                ..caller(1, place)
            }));
            twigs.extend(places.map(|place| caller(2, place)));
        }
        if access.stacks.is_empty() {
            twigs.push(Twig::words(1, "(no call stacks)".to_owned()));
        }
        twigs
    }
}
