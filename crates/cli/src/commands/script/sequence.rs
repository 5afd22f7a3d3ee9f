//! Writes the workers' batches in turn, and adds what depends on all that came before: the other
//! records between the samples, and the time since the last line.

use std::io::{self, Write};
use std::iter::Peekable;

use hwtally_format::record::Record;

use super::bytes::seconds;
use super::printer::{Mark, Printer};

pub(super) struct Sequencer<'a, Others: Iterator> {
    others: Peekable<Others>,
    /// It formats the other records.
    printer: Printer<'a>,
    previous_time: &'a mut u64,
}

impl<'a, Others: Iterator<Item = (u64, Record<'a>)>> Sequencer<'a, Others> {
    /// `previous_time` is 0 before the first line that has a time.
    pub(super) fn new(others: Others, printer: Printer<'a>, previous_time: &'a mut u64) -> Self {
        Self { others: others.peekable(), printer, previous_time }
    }

    /// Writes a worker's text, and leaves the worker ready for its next batch.
    pub(super) fn write(&mut self, batch: &mut Printer, out: &mut impl Write) -> io::Result<()> {
        if batch.marks.is_empty() {
            out.write_all(&batch.text)?;
        }
        let ends = batch.marks.iter().skip(1).map(|next| next.start).chain([batch.text.len()]);
        for (mark, end) in batch.marks.iter().zip(ends) {
            self.write_others(mark.moment, out)?;
            write_entry(batch, mark, end, self.previous_time, out)?;
        }
        batch.clear();
        Ok(())
    }

    /// Writes the other records up to `moment`.
    pub(super) fn write_others(&mut self, moment: u64, out: &mut impl Write) -> io::Result<()> {
        while let Some((moment, record)) = self.others.next_if(|next| next.0 <= moment) {
            let printer = &mut self.printer;
            printer.print_other(moment, &record);
            if let Some(mark) = printer.marks.first() {
                write_entry(printer, mark, printer.text.len(), self.previous_time, out)?;
            }
            printer.clear();
        }
        Ok(())
    }
}

fn write_entry(
    printer: &Printer,
    mark: &Mark,
    end: usize,
    previous_time: &mut u64,
    out: &mut impl Write,
) -> io::Result<()> {
    let Some((at, time)) = mark.unwritten_time else {
        return out.write_all(&printer.text[mark.start..end]);
    };
    let since = Some(std::mem::replace(previous_time, time)).filter(|previous| *previous != 0);
    let mut head = printer.text[mark.start..at].to_vec();
    seconds(&mut head, time.saturating_sub(since.unwrap_or(time)), printer.settings.nanoseconds);
    out.write_all(&head)?;
    out.write_all(&printer.text[at..end])
}
