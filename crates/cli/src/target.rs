//! The flags that choose what to measure: a command, `-p`, `-t`, `-a`, `-C` or `-G`.

use std::ffi::OsString;

use hwtally_linux::target::{Scope, Target, parse_cpus};

use crate::exit::Usage;

#[derive(clap::Args, Clone, Default)]
#[group(id = "target")]
#[command(next_help_heading = "What to measure")]
pub(crate) struct Args {
    /// Measure these running processes, with all their threads
    #[arg(short, long, value_name = "PID,...", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["tid", "all_cpus", "cpu", "cgroup"])]
    pub(crate) pid: Vec<u32>,

    /// Measure these running threads
    #[arg(short, long, value_name = "TID,...", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["all_cpus", "cpu", "cgroup"])]
    pub(crate) tid: Vec<u32>,

    /// Measure everything, on all CPUs
    #[arg(short, long)]
    pub(crate) all_cpus: bool,

    /// Measure everything on these CPUs, such as 0,2-5
    #[arg(short = 'C', long, value_name = "LIST")]
    pub(crate) cpu: Option<String>,

    /// Measure only this cgroup; with several, the first is for the first event, and so on
    #[arg(short = 'G', long, value_name = "NAME,...", value_delimiter = ',')]
    pub(crate) cgroup: Vec<String>,

    /// The program to run; with the flags above, it only sets how long to measure
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
}

impl Args {
    /// With neither a command nor a flag, the target is the whole system, as in perf.
    pub(crate) fn target(&self) -> Result<Target, Usage> {
        let whole_cpus = self.all_cpus || self.cpu.is_some() || !self.cgroup.is_empty();
        let scope = if !self.pid.is_empty() {
            Scope::Processes(self.pid.clone())
        } else if !self.tid.is_empty() {
            Scope::Threads(self.tid.clone())
        } else if whole_cpus || self.command.is_empty() {
            let cpus = self.cpu.as_deref().map(parse_cpus).transpose();
            let cpus = cpus.map_err(|error| Usage(format!("-C: {error}")))?;
            Scope::Cpus { cpus, cgroups: self.cgroup.clone() }
        } else {
            Scope::Command
        };
        Ok(Target { scope, command: self.command.clone() })
    }
}
