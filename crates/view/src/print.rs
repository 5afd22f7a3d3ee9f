//! The text back end: any view, from top to bottom.

use std::io;

use crate::block::Block;
use crate::lines::Canvas;
use crate::table::Table;
use crate::text::Console;
use crate::view::{Medium, Section, View};

/// Prints `view`, with an empty line between its parts.
pub fn print(out: &mut impl Console, view: &View) -> io::Result<()> {
    Printer { out, is_first: true }.view(view)
}

struct Printer<'o, Out> {
    out: &'o mut Out,
    is_first: bool,
}

impl<Out: Console> Printer<'_, Out> {
    fn view(&mut self, view: &View) -> io::Result<()> {
        self.part(&view.lead)?;
        view.tabs.iter().try_for_each(|tab| self.section(&(tab.build)()))?;
        self.part(&view.notes)
    }

    fn section(&mut self, section: &Section) -> io::Result<()> {
        self.part(&section.above)?;
        let mut is_listed = vec![true; section.len];
        if let Some((_, detail)) = &section.detail {
            for row in &section.featured {
                is_listed[*row] = false;
                self.view(&detail(*row))?;
            }
        }
        if is_listed.contains(&true) {
            self.separate()?;
            let mut table = Table::new(section.columns.iter().map(|(column, _)| *column));
            let rows = (0..section.len).filter(|row| is_listed[*row]);
            rows.for_each(|row| table.row(section.cells(row)));
            table.indent(section.indent).write(self.out)?;
        }
        self.blocks(&section.below)
    }

    fn separate(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_first) { Ok(()) } else { writeln!(self.out) }
    }

    fn part(&mut self, blocks: &[Block]) -> io::Result<()> {
        if !blocks.is_empty() {
            self.separate()?;
        }
        self.blocks(blocks)
    }

    fn blocks(&mut self, blocks: &[Block]) -> io::Result<()> {
        let width = self.out.width().unwrap_or(usize::MAX);
        for line in (Canvas { medium: Medium::Print, width, highlight: None }).draw(blocks) {
            for (text, style) in line.iter().filter(|(text, _)| !text.is_empty()) {
                let style = self.out.style(*style);
                write!(self.out, "{style}{text}{style:#}")?;
            }
            writeln!(self.out)?;
        }
        Ok(())
    }
}
