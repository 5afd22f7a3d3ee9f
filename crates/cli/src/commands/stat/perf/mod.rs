//! perf's layouts of counts, for the programs that read them.

mod columns;
mod lines;
mod metrics_only;
mod style;
mod table;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::time::SystemTime;

use hwtally_counting::stat::Report;
use hwtally_view::text::printable;
pub(super) use lines::Time;
pub(super) use style::{Form, Style};

pub(super) struct Layout {
    style: Style,
    /// How many reports have been written.
    written: usize,
}

impl Layout {
    pub(super) fn new(style: Style) -> Self {
        Self { style, written: 0 }
    }

    /// Whether it is the table, in which a further line does no harm.
    pub(super) fn is_table(&self) -> bool {
        self.style.form == Form::Table
    }

    /// perf starts a file with a comment and an empty line, which scripts skip by number.
    pub(super) fn begin_file(&self, out: &mut impl Write) -> io::Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        if self.style.form == Form::Json { Ok(()) } else { writeln!(out, "# started on @{now}\n") }
    }

    /// Readers of the columns pass over `#` lines, which perf writes too. JSON has no such line.
    pub(super) fn comment(&self, out: &mut impl Write, text: &str) -> io::Result<()> {
        let mut lines = text.lines().filter(|_| self.style.form != Form::Json);
        lines.try_for_each(|line| writeln!(out, "# {}", printable(line)))
    }

    pub(super) fn write(
        &mut self,
        out: &mut impl Write,
        time: Time,
        report: &Report,
    ) -> io::Result<()> {
        /// perf repeats the heading of intervals after this many.
        const INTERVALS_TO_A_HEADING: usize = 25;
        let (style, lines) = (&self.style, lines::of(report));
        let is_total = !matches!(time, Time::Interval(_));
        let has_heading = match self.is_table() {
            true => is_total || self.written.is_multiple_of(INTERVALS_TO_A_HEADING),
            false => self.written == 0,
        };
        if self.is_table() && is_total {
            table::write_title(out, style, report)?;
        }
        if style.metrics_only {
            metrics_only::write(out, style, time, &lines, has_heading)?;
        } else if self.is_table() {
            table::write_lines(out, style, time, &lines, has_heading)?;
        } else {
            for line in &lines {
                if let (Some(reason), Time::None) = (&line.missing, time) {
                    self.comment(out, reason)?;
                }
                columns::write(out, style, time, line)?;
            }
        }
        if self.is_table() && is_total {
            table::write_times(out, style, report)?;
        }
        self.written += 1;
        Ok(())
    }
}
