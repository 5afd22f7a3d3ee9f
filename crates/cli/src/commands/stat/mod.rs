//! `hwtally stat`: count events, and say how each value came about.

pub(crate) mod breakpoints;
mod figure;
mod flags;
mod opening;
mod ratios;
mod render;
mod request;
mod runner;
#[cfg(test)]
mod simulated;
mod spots;
mod tally;

use std::process::ExitCode;

pub(crate) use flags::Args;
use hwtally_events::{Coverage, Machine};
use hwtally_linux::counting::{Options, Session, Snapshot};
use hwtally_linux::process::End;
use hwtally_linux::target::Scope;
use hwtally_linux::{AttachPoints, Linux, Target};
use render::Report;
use request::Request;
use runner::Runner;
use spots::{Split, Spots};
pub(crate) use tally::Tally;
use tally::{Run, View};

use crate::exit::{self, Usage};

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let target = target(&args)?;
    let split = args.rows.split();
    let machine = args.what.events_dir.load()?;
    let has_whole_cores = target.scope == Scope::Cpus { cpus: None, cgroups: Vec::new() }
        && !matches!(split, Split::Cpu | Split::Thread);
    let coverage = if has_whole_cores { Coverage::WholeCores } else { Coverage::Threads };
    let mut request = Request::of(&machine, &args.what, &target.scope, coverage)?;
    if args.target.cgroup.len() > 1 {
        request.pair_with_cgroups(&args.target.cgroup)?;
    }
    let mut report = Report::new(&args, &target)?;
    let mut runner = Runner {
        view: View {
            machine: &machine,
            request: &request,
            rows: &args.rows,
            spots: Spots::new(&machine, split),
            all_threads: split == Split::Thread && matches!(target.scope, Scope::Cpus { .. }),
        },
        target: &target,
        when: &args.when,
        child_output: report.child_output(),
        report: &mut report,
        no_inherit: args.what.no_inherit,
        started: 0,
        spent: None,
    };
    let outcome = runner.repeat()?;
    let tally = runner.view.tally(&outcome.runs);
    runner.report.finish(&tally, outcome.status)?;
    Ok(outcome.status.map_or(ExitCode::SUCCESS, exit::of_program))
}

/// The target, once it is known to have the places that the rows are to be split by.
fn target(args: &Args) -> Result<Target, Usage> {
    let mut flags = args.target.clone();
    for name in &args.what.for_each_cgroup {
        if !flags.cgroup.contains(name) {
            flags.cgroup.push(name.clone());
        }
    }
    let target = flags.target()?;
    let complaint = match (args.rows.split(), &target.scope) {
        (Split::Thread, Scope::Command) => "--per-thread needs -p, -t or -a",
        (Split::None | Split::Thread, _) | (_, Scope::Cpus { .. }) => return Ok(target),
        _ => "-A, --per-core, --per-die and --per-socket split up whole CPUs: add -a or -C",
    };
    Err(Usage(complaint.to_owned()))
}

/// The usual events, counting for another command's program.
pub(crate) struct Counting<'a> {
    machine: &'a Machine,
    request: Request,
    places: AttachPoints,
    session: Session<Linux>,
    start: Snapshot,
}

impl<'a> Counting<'a> {
    /// Call this just before releasing the program: the clock starts here.
    pub(crate) fn attach(machine: &'a Machine, places: &AttachPoints) -> anyhow::Result<Self> {
        let request = Request::usual(machine, &Scope::Command)?;
        let schedule = request.schedule(&Linux, machine, places);
        let session = Session::open(Linux, machine, &schedule, places, &Options::default());
        Ok(Self { machine, request, places: places.clone(), start: session.start(), session })
    }

    pub(crate) fn finish(self, end: &End) -> Tally {
        let counts = self.session.between(&self.start, &self.session.stop(Some(end)));
        let mut spots = Spots::new(self.machine, Split::None);
        spots.learn(&self.places);
        let rows = flags::Rows::default();
        let view = View {
            machine: self.machine,
            request: &self.request,
            rows: &rows,
            spots,
            all_threads: false,
        };
        view.tally(&[Run { counts, usage: end.usage() }])
    }
}
