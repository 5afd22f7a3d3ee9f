//! The layout of `perf annotate --stdio`. It has the samples where they landed.

use std::io::{self, Write};

use hwtally_analysis::annotate::{Listing, Row};
use hwtally_analysis::frames::Line;
use hwtally_analysis::profile::Totals;
use hwtally_view::annotate::Shown;
use hwtally_view::text::printable;

/// `--print-line` lists the lines that have more than this.
const LEAST_PERCENT: f64 = 0.5;

/// What stands before each instruction.
#[derive(Clone, Copy)]
pub(crate) enum Figure {
    Percent,
    Samples,
    Period,
}

pub(crate) struct Layout {
    pub(crate) figure: Figure,
    /// Whether percentages are of the event, rather than of the function.
    pub(crate) is_global: bool,
    /// Whether they are of samples, rather than of periods.
    pub(crate) by_samples: bool,
    pub(crate) summarises_lines: bool,
    pub(crate) shown: Shown,
}

impl Layout {
    /// `event` has its name, and all its samples.
    pub(crate) fn write(
        &self,
        out: &mut impl Write,
        listing: &Listing,
        event: (&str, Totals),
    ) -> io::Result<()> {
        let whole = if self.is_global { event.1 } else { listing.totals };
        if self.summarises_lines {
            self.write_summary(out, listing, whole)?;
        }
        let (title, width) = match self.figure {
            Figure::Percent => ("Percent", 8),
            Figure::Samples => ("Samples", 8),
            Figure::Period => ("Period", 12),
        };
        let heading = format!(
            " {title:<0$}|\tSource code & Disassembly of {1} for {2} ({3} samples, percent: {4} {5})",
            width,
            printable(&listing.object),
            printable(event.0),
            listing.totals.samples,
            if self.is_global { "global" } else { "local" },
            if self.by_samples { "hits" } else { "period" },
        );
        let (name, start) = (printable(&listing.name), listing.rows[0].address);
        writeln!(out, "{heading}\n{}\n{:width$} :", "-".repeat(heading.len() + 4), "")?;
        writeln!(out, "{:width$} : {:<4} {start:016x} <{name}>:", "", 0)?;
        let mut above = None;
        for row in &listing.rows {
            let line = row.place.line.as_ref();
            if let Some((line, text)) =
                line.filter(|_| line != above).and_then(|it| Some((it, listing.source(it)?)))
            {
                writeln!(
                    out,
                    "{:width$} : {:<4} {}",
                    "",
                    line.number,
                    printable(&text.trim().replace('\t', " "))
                )?;
            }
            above = line;
            match (self.figure, row.costs.landed) {
                // Most rows are these, and formatting a float is much of the work.
                (Figure::Percent, Totals { samples: 0, .. }) => out.write_all(b"    0.00"),
                (Figure::Percent, landed) => write!(out, "{:8.2}", self.percent(landed, whole)),
                (Figure::Samples, landed) => write!(out, "{:8}", landed.samples),
                (Figure::Period, landed) => write!(out, "{:12}", landed.period),
            }?;
            self.write_instruction(out, row, (&name, start))?;
            match line.filter(|_| {
                self.summarises_lines && self.percent(row.costs.landed, whole) > LEAST_PERCENT
            }) {
                Some(line) => writeln!(out, " // {}", self.location(line)),
                None => writeln!(out),
            }?;
        }
        Ok(())
    }

    fn percent(&self, part: Totals, whole: Totals) -> f64 {
        match self.by_samples {
            true => 100.0 * part.samples as f64 / whole.samples as f64,
            false => part.percent_of(whole),
        }
    }

    fn location(&self, line: &Line) -> String {
        let file = if self.shown.full_paths { &line.path } else { line.file() };
        format!("{}:{}", printable(file), line.number)
    }

    fn write_summary(
        &self,
        out: &mut impl Write,
        listing: &Listing,
        whole: Totals,
    ) -> io::Result<()> {
        writeln!(
            out,
            "\nSorted summary for file {}\n{}\n",
            printable(&listing.object),
            "-".repeat(46)
        )?;
        let lines = listing.lines();
        let lines =
            lines.iter().map(|it| (self.percent(it.costs.landed, whole), self.location(&it.line)));
        let lines = Vec::from_iter(lines.filter(|(percent, _)| *percent > LEAST_PERCENT));
        if lines.is_empty() {
            writeln!(out, " Nothing higher than {LEAST_PERCENT}%")?;
        }
        lines.iter().try_for_each(|(percent, line)| writeln!(out, "{percent:8.2} {line}"))
    }

    /// `function` has its name and its first address.
    fn write_instruction(
        &self,
        out: &mut impl Write,
        row: &Row,
        function: (&str, u64),
    ) -> io::Result<()> {
        write!(out, " :   {:x}:   ", row.address)?;
        if self.shown.encodings {
            write!(
                out,
                "{:24}",
                String::from_iter(row.bytes.iter().map(|byte| format!("{byte:02x} ")))
            )?;
        }
        match &*row.operands {
            "" => write!(out, "{}", row.mnemonic),
            operands => write!(out, "{:6} {operands}", row.mnemonic),
        }?;
        if let Some(target) = &row.target {
            let symbol = match (target.row, &target.symbol) {
                (Some(_), _) => Some((function.0.into(), target.address - function.1)),
                (None, symbol) => symbol.as_ref().map(|(name, offset)| (printable(name), *offset)),
            };
            if !target.is_code {
                write!(out, "        # {:x}", target.address)?;
            }
            match symbol {
                Some((name, 0)) => write!(out, " <{name}>")?,
                Some((name, offset)) => write!(out, " <{name}+{offset:#x}>")?,
                None => {}
            }
        }
        row.data.iter().try_for_each(|data| write!(out, "\t\t# data-type: {}", printable(data)))
    }
}
