//! `report --hierarchy`: a level for each sort key, with the sums of the rows beneath it.

use std::cmp::Reverse;
use std::io::{self, Write};

use hashbrown::HashMap;
use hwtally_analysis::profile::{ProfileRow, Totals};
use hwtally_view::text::width;
use itertools::Itertools;

use super::cells::{push_figure, push_key, push_spaces};
use super::fields::{Field, Figure};
use super::group::{Group, Member};
use super::layout::{Layout, WIDEST_PADDING, key_heading};
use crate::perf::call_graph::write_graph;

const INDENT: usize = 3;

/// The rows that agree in the keys down to one level.
struct Node<'a> {
    name: String,
    rows: Vec<&'a ProfileRow>,
}

struct Printer<'a> {
    group: &'a Group<'a>,
    layout: &'a Layout<'a>,
    figures: Vec<Figure>,
    levels: usize,
    text: String,
    widest_name: usize,
}

pub(super) fn write(out: &mut impl Write, group: &Group, layout: &Layout) -> io::Result<()> {
    let figures = layout.fields.iter().filter_map(|field| match *field {
        Field::Figure(Figure::Children) | Field::Key(_) => None,
        Field::Figure(figure) => Some(figure),
    });
    let (figures, levels) = (figures.collect(), group.leader().options.keys.len());
    let mut printer =
        Printer { group, layout, figures, levels, text: String::new(), widest_name: 0 };
    printer.push_level(&Vec::from_iter(group.rows(0.0).iter()), 0);
    if !layout.quiet {
        printer.write_heading(out)?;
    }
    out.write_all(printer.text.as_bytes())
}

impl Printer<'_> {
    fn separator(&self) -> &str {
        self.layout.separator.unwrap_or("  ")
    }

    fn write_heading(&self, out: &mut impl Write) -> io::Result<()> {
        let (keys, events) = (&self.group.leader().options.keys, self.group.members.len());
        let heading =
            |figure: &Figure| format!("{:>1$}", figure.heading(false), figure.width() * events);
        let figures = " ".repeat(INDENT * (self.levels - 1))
            + &self.figures.iter().map(heading).join(self.separator());
        let names = keys.iter().map(|key| key_heading(*key, keys)).join(" / ");
        let widest = self.widest_name.min(WIDEST_PADDING).max(names.len());
        let (dots, separator) = ([figures.len(), widest].map(|n| ".".repeat(n)), self.separator());
        writeln!(out, "#\n# {figures}{separator}{names}\n# {}\n#", dots.join(separator))
    }

    fn sum(&self, node: &Node, figure: Figure) -> Vec<u64> {
        let of_member = |member: &Member| {
            let amounts = node.rows.iter().map(|row| member.amount(row, figure));
            amounts.fold(0, u64::saturating_add)
        };
        self.group.members.iter().map(of_member).collect()
    }

    /// Costliest first.
    fn nodes<'r>(&self, rows: &[&'r ProfileRow], level: usize) -> Vec<Node<'r>> {
        let (mut nodes, mut places) = (Vec::<Node>::new(), HashMap::new());
        for &row in rows {
            let mut name = String::new();
            push_key(&mut name, self.group.leader(), row, level);
            // Two functions of one name stay apart, as they do in the flat table.
            let place = match level + 1 == self.levels {
                true => nodes.len(),
                false => *places.entry_ref(&name).or_insert(nodes.len()),
            };
            match nodes.get_mut(place) {
                Some(node) => node.rows.push(row),
                None => nodes.push(Node { name, rows: vec![row] }),
            }
        }
        nodes.sort_by_cached_key(|node| Reverse(self.sum(node, Figure::Own)));
        nodes
    }

    fn is_shown(&self, node: &Node) -> bool {
        self.sum(node, Figure::Own).into_iter().zip(&self.group.members).any(|(cost, member)| {
            let share = Totals { cost, ..Totals::default() }.percent_of(member.table.total);
            share >= self.layout.settings.least_row()
        })
    }

    fn push_level(&mut self, rows: &[&ProfileRow], level: usize) {
        let (table, layout) = (self.group.leader(), self.layout);
        for node in self.nodes(rows, level) {
            if !self.is_shown(&node) {
                continue;
            }
            self.push_line(&node, level);
            if level + 1 < self.levels {
                self.push_level(&node.rows, level + 1);
            } else if table.has_stacks() && node.rows[0].own.samples > 0 {
                write_graph(&mut self.text, table, node.rows[0], layout.graph, layout.settings);
            }
        }
    }

    fn push_line(&mut self, node: &Node, level: usize) {
        let cell = |figure: &Figure| {
            let sums = self.sum(node, *figure).into_iter().zip(&self.group.members);
            let each = sums.map(|(amount, member)| {
                let mut text = String::new();
                push_figure(&mut text, *figure, amount, member.table.total);
                format!("{text:>0$}", figure.width())
            });
            each.collect::<String>()
        };
        let figures = self.figures.iter().map(cell).join(self.separator());
        let name = node.name.trim_start();
        self.widest_name = self.widest_name.max(INDENT * level + width(name));
        push_spaces(&mut self.text, 2 + INDENT * level);
        self.text.push_str(&figures);
        match self.layout.separator {
            Some(separator) => self.text.extend([separator, &name.replace(separator, ".")]),
            None => {
                push_spaces(&mut self.text, INDENT * (self.levels - 1) + 2);
                self.text.push_str(name);
            }
        }
        self.text.push('\n');
    }
}
