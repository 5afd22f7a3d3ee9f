//! `hwtally script`.

mod bytes;
mod fields;
mod names;
mod printer;
mod registers;

use std::io::Write;
use std::process::ExitCode;

use fields::Choice;
use hwtally_analysis::resolve::{MAX_DEPTH, StackQuality};
use printer::{Printer, Settings};

use crate::input::{Inlining, Input, Selection};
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

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let opened = args.input.open()?;
    let (recording, symbols) = (&opened.recording, opened.symbols().without_placeholders());
    let first_time = recording.time_span().filter(|_| args.reltime).map(|span| *span.start());
    let settings = Settings {
        fields: fields::choose(recording, &args.fields, !args.hide_call_graph)?,
        window: args.selection.window(&opened)?,
        filter: args.selection.filter()?,
        stacks: !args.hide_call_graph,
        max_stack: args.max_stack.unwrap_or(MAX_DEPTH),
        inlines: args.inlining.choice(),
        full_paths: args.full_source_path,
        nanoseconds: args.ns,
        time_origin: first_time.unwrap_or(0),
    };
    let mut out = Output::stdout();
    if out.width().is_some() {
        opened.finish_progress();
    }
    if args.header || args.header_only {
        header::write_header(&mut out, recording)?;
    }
    let mut quality = StackQuality::default();
    if !args.header_only {
        let emit =
            |printer: &mut Printer| out.write_all(&printer.text).map(|()| printer.text.clear());
        let printers =
            recording.in_order(|| Printer::new(&symbols, &settings), Printer::print, emit)?;
        printers.iter().flat_map(Printer::stack_quality).for_each(|part| quality.add(part));
    }
    out.flush()?;
    opened.warnings(&symbols).into_iter().chain(quality.warnings()).for_each(output::warn);
    Ok(ExitCode::SUCCESS)
}
