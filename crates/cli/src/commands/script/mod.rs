//! `hwtally script`.

mod bytes;
mod fields;
mod names;
mod printer;
mod registers;
mod sequence;
mod side_band;

use std::io::{self, Write};
use std::process::ExitCode;

use fields::Choice;
use hwtally_analysis::resolve::{MAX_DEPTH, StackQuality};
use hwtally_analysis::symbols::{OpenBinaries, Symbols};
use hwtally_recording::Recording;
use printer::{Printer, Settings};
use sequence::Sequencer;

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

    /// Print times since the line before
    #[arg(long, conflicts_with = "reltime")]
    deltatime: bool,

    /// Print names as they are in the binaries
    #[arg(long, overrides_with = "demangle")]
    no_demangle: bool,

    /// Print names as they are in the source, which is the default
    #[arg(long)]
    demangle: bool,

    /// First say where and how the recording was made
    #[arg(long)]
    header: bool,

    /// Only say where and how the recording was made
    #[arg(long)]
    header_only: bool,

    #[command(flatten)]
    shown: side_band::Shown,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    input: Input,
}

impl Args {
    /// `recording` must hold the first sample, if there is one.
    fn settings(&self, recording: &Recording, name: &str) -> anyhow::Result<Settings> {
        let others = self.shown.kinds();
        let first_time = recording.time_span().filter(|_| self.reltime).map(|span| {
            let mut times = recording.records_of(&others).map(|(time, _)| time);
            times.find(|time| *time != 0).unwrap_or(u64::MAX).min(*span.start())
        });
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
            deltas: self.deltatime,
            others,
        })
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let has_others = !args.shown.kinds().is_empty();
    let needs_all = args.header || args.header_only || args.selection.has_time() || has_others;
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
    let symbols = opened.symbols().without_placeholders().demangling(!args.no_demangle);
    if out.width().is_some() {
        opened.finish_progress();
    }
    if args.header || args.header_only {
        header::write_header(out, &opened.recording)?;
    }
    if !args.header_only {
        print(&symbols, &settings, &mut 0, out, quality)?;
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
    let (mut binaries, mut chosen, mut previous_time) = (OpenBinaries::default(), None, 0);
    while piped.advance()? {
        let recording = piped.stream.recording();
        if recording.time_span().is_some() {
            let first = || args.settings(recording, &piped.name);
            let settings = chosen.take().map_or_else(first, Ok)?;
            let settings = chosen.insert(settings);
            // A pipe can add events at any point.
            settings.fields = fields::choose(recording, &args.fields, settings.stacks)?;
            let symbols = Symbols::new(recording, piped.search.clone()).without_placeholders();
            let symbols = symbols.demangling(!args.no_demangle);
            binaries.lend(symbols, |symbols| {
                print(symbols, settings, &mut previous_time, out, quality)
            })?;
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
    previous_time: &mut u64,
    out: &mut Output,
    quality: &mut StackQuality,
) -> io::Result<()> {
    let (recording, printer) = (symbols.recording(), || Printer::new(symbols, settings));
    let others = recording.records_of(&settings.others);
    let mut sequencer = Sequencer::new(others, printer(), previous_time);
    let printers =
        recording.in_order(printer, Printer::print, |batch| sequencer.write(batch, out))?;
    sequencer.write_others(u64::MAX, out)?;
    printers.iter().flat_map(Printer::stack_quality).for_each(|part| quality.add(part));
    Ok(())
}
