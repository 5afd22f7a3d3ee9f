//! `hwtally script`.

mod bytes;
mod fields;
mod names;
mod printer;
mod registers;

use std::io::{self, Write};
use std::process::ExitCode;

use fields::Choice;
use hwtally_analysis::resolve::{MAX_DEPTH, StackQuality};
use hwtally_analysis::symbols::{OpenBinaries, Symbols};
use hwtally_recording::Recording;
use printer::{Printer, Settings};

use crate::input::{self, Inlining, Input, Opened, Piped, Selection, Source};
use crate::output::{self, Output};
use crate::perf::header;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print these fields, or change the usual ones with `+FIELD` and `-FIELD`: comm, pid, tid, cpu,
    /// misc, time, period, event, trace, addr, data_src, weight, ins_lat, retire_lat, ip, sym,
    /// symoff, dso, dsoff, srcline, iregs, uregs, brstack, brstacksym, phys_addr, data_page_size,
    /// code_page_size. A leading `hw:`, `sw:`, `trace:`, `raw:` or `break:` is for those events only
    #[arg(short = 'F', long, value_name = "FIELD,...", allow_hyphen_values = true, value_parser = Choice::parse)]
    fields: Vec<Choice>,

    /// Print the sampled instruction in place of the call stack
    #[arg(short = 'G', long)]
    hide_call_graph: bool,

    /// Print at most this many frames of each stack
    #[arg(long, value_name = "N")]
    max_stack: Option<usize>,

    #[command(flatten)]
    inlining: Inlining,

    /// Print source files with their folders
    #[arg(long)]
    full_source_path: bool,

    /// Print times to the nanosecond
    #[arg(long)]
    ns: bool,

    /// Print times since the first sample
    #[arg(long)]
    reltime: bool,

    /// First say where and how the recording was made
    #[arg(long)]
    header: bool,

    /// Only say where and how the recording was made
    #[arg(long)]
    header_only: bool,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    input: Input,
}

impl Args {
    /// `recording` must hold the first sample, if there is one.
    fn settings(&self, recording: &Recording, name: &str) -> anyhow::Result<Settings> {
        let first_time = recording.time_span().filter(|_| self.reltime).map(|span| *span.start());
        Ok(Settings {
            fields: fields::choose(recording, &self.fields, !self.hide_call_graph)?,
            window: self.selection.window_in(recording, name)?,
            filter: self.selection.filter()?,
            stacks: !self.hide_call_graph,
            max_stack: self.max_stack.unwrap_or(MAX_DEPTH),
            inlines: self.inlining.choice(),
            full_paths: self.full_source_path,
            nanoseconds: self.ns,
            time_origin: first_time.unwrap_or(0),
        })
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let needs_all = args.header || args.header_only || args.selection.has_time();
    let source = match needs_all {
        true => Source::Whole(args.input.open()?.into()),
        false => args.input.open_for_batches()?,
    };
    let (mut out, mut quality) = (Output::stdout(), StackQuality::default());
    let warnings = match source {
        Source::Whole(opened) => print_whole(&args, &opened, &mut out, &mut quality)?,
        Source::Piped(piped) => print_batches(&args, *piped, &mut out, &mut quality)?,
    };
    warnings.into_iter().chain(quality.warnings()).for_each(output::warn);
    Ok(ExitCode::SUCCESS)
}

/// Returns the warnings.
fn print_whole(
    args: &Args,
    opened: &Opened,
    out: &mut Output,
    quality: &mut StackQuality,
) -> anyhow::Result<Vec<String>> {
    let settings = args.settings(&opened.recording, &opened.name)?;
    let symbols = opened.symbols().without_placeholders();
    if out.width().is_some() {
        opened.finish_progress();
    }
    if args.header || args.header_only {
        header::write_header(out, &opened.recording)?;
    }
    if !args.header_only {
        print(&symbols, &settings, out, quality)?;
    }
    out.flush()?;
    Ok(opened.warnings(&symbols))
}

/// Returns the warnings.
fn print_batches(
    args: &Args,
    mut piped: Piped,
    out: &mut Output,
    quality: &mut StackQuality,
) -> anyhow::Result<Vec<String>> {
    let (mut binaries, mut chosen) = (OpenBinaries::default(), None);
    while piped.advance()? {
        let recording = piped.stream.recording();
        if recording.time_span().is_some() {
            let first = || args.settings(recording, &piped.name);
            let settings = chosen.take().map_or_else(first, Ok)?;
            let settings = chosen.insert(settings);
            // A pipe can add events at any point.
            settings.fields = fields::choose(recording, &args.fields, settings.stacks)?;
            let symbols = Symbols::new(recording, piped.search.clone()).without_placeholders();
            binaries.lend(symbols, |symbols| print(symbols, settings, out, quality))?;
            out.flush()?;
        }
        piped.stream.prune(|_| false);
        binaries.close_unused(piped.stream.recording().timeline(), |_| false);
    }
    let recording = piped.stream.recording();
    if chosen.is_none() {
        // Wrong flags are refused even if there is nothing to print.
        args.settings(recording, &piped.name)?;
    }
    let symbols = Symbols::new(recording, piped.search.clone());
    Ok(binaries.lend(symbols, |symbols| input::warnings(&piped.name, symbols)))
}

fn print(
    symbols: &Symbols,
    settings: &Settings,
    out: &mut Output,
    quality: &mut StackQuality,
) -> io::Result<()> {
    let emit = |printer: &mut Printer| out.write_all(&printer.text).map(|()| printer.text.clear());
    let printers =
        symbols.recording().in_order(|| Printer::new(symbols, settings), Printer::print, emit)?;
    printers.iter().flat_map(Printer::stack_quality).for_each(|part| quality.add(part));
    Ok(())
}
