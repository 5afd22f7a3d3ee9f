//! `hwtally demo`: `run`, for a built-in program with two planted faults.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use hwtally_demo::{Counters, Flush, handle_packets, write_journal};
use hwtally_view::{number, style};

use crate::output::{self, Output};
use crate::overview::{self, Options, Program};
use crate::sampling::one_step;

const DURATION: Duration = Duration::from_secs(1);
/// Not perf.data, which may be a recording of the user's.
const RECORDING: &str = "hwtally-demo.data";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run the version without the faults: its counters lie apart, and it does not wait under its lock
    #[arg(long)]
    fixed: bool,

    /// Be the program, and measure nothing: for trying other commands on it
    #[arg(long, conflicts_with_all = ["freq", "frame_pointers", "call_graph", "mmap_pages", "recording", "format", "output"])]
    workload: bool,

    /// Keep the samples in this file
    #[arg(long, value_name = "FILE", default_value = RECORDING)]
    recording: PathBuf,

    #[command(flatten)]
    options: Options,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.workload {
        return be_the_program(args.fixed);
    }
    let own_path = std::env::current_exe().context("cannot find hwtally's own program file")?;
    let words = ["demo", "--workload"].into_iter().chain(args.fixed.then_some("--fixed"));
    let command = [own_path.into()].into_iter().chain(words.map(Into::into)).collect();
    if std::thread::available_parallelism().is_ok_and(|cpus| cpus.get() < 2) {
        output::note("with one CPU the demo's threads take turns, so they will not contend");
    }
    let cure = ("hwtally demo --fixed".to_owned(), "the same, with both faults fixed");
    let your_own = ("hwtally run -- PROGRAM".to_owned(), "all this for a program of yours");
    let machine = ("hwtally doctor".to_owned(), "what else this machine can measure");
    let suggestions =
        (!args.fixed).then_some(cure).into_iter().chain([your_own, machine]).collect();
    // It does nothing in the kernel, so an ordinary user need not be warned of missing that.
    let program = Program {
        command,
        name: "The demo".to_owned(),
        event: "cpu-clock:u",
        flags: one_step::Flags {
            pid: Vec::new(),
            recording: Some(args.recording),
            no_buildid_cache: true,
            no_runtime_support: true,
        },
        suggestions,
    };
    overview::explain(&args.options, program)
}

fn be_the_program(fixed: bool) -> anyhow::Result<ExitCode> {
    let mut out = Output::stdout();
    let dim = out.style(style::DIM);
    write!(
        out,
        "{dim}Two threads handle packets for a second, and each counts its own... {dim:#}"
    )?;
    out.flush()?;
    let counters = if fixed { Counters::Apart } else { Counters::SideBySide };
    let packets = handle_packets(counters, DURATION).context("cannot start the demo's threads")?;
    writeln!(out, "{dim}{}.{dim:#}", number::counted(packets, "packet"))?;
    write!(out, "{dim}Three threads write to a journal... {dim:#}")?;
    out.flush()?;
    let flush = if fixed { Flush::Batched } else { Flush::Locked };
    let records = write_journal(flush).context("cannot start the demo's threads")?;
    writeln!(out, "{dim}{}.{dim:#}", number::counted(records, "record"))?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
