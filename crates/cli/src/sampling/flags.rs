//! `record`'s flags, and the request that they amount to.

use std::path::{Path, PathBuf};

use hwtally_archive::runtimes::Enabled;
use hwtally_events::Machine;
use hwtally_format::attr::{BranchSampleType, SampleType};
use hwtally_linux::process::{ProcessError, processes_of_user};
use hwtally_linux::record::{CallGraph, Rate, Request, Sampling, all_registers, named_registers};
use hwtally_linux::target::{Scope, Target, TargetError};

use super::one_step::OneStep;
use super::steering::{Steering, Tuning};
use super::values::{self, RingSizes};
use super::{DEFAULT_EVENT, Selection};
use crate::exit::Usage;
use crate::output::is_same_file;

const DEFAULT_OUTPUT: &str = "perf.data";

#[derive(clap::Args, Default)]
#[group(skip)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) selection: Selection,

    /// Take this many samples in each second that the target runs, or 'max' [default: 4000]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = values::frequency)]
    pub(super) freq: Option<u64>,

    /// Take a sample once in this many events
    #[arg(short, long, value_name = "PERIOD", conflicts_with = "freq")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..1 << 63))]
    pub(super) count: Option<u64>,

    /// Sample user code only
    #[arg(long, conflicts_with = "all_kernel")]
    pub(super) all_user: bool,

    /// Sample the kernel only
    #[arg(long)]
    pub(super) all_kernel: bool,

    /// Leave out the threads and processes that the target starts
    #[arg(short = 'i', long)]
    pub(super) no_inherit: bool,

    /// Measure this user's running processes, and what they start
    #[arg(short = 'u', long, value_name = "USER", value_parser = values::user)]
    #[arg(conflicts_with_all = ["pid", "tid", "cpu", "cgroup"])]
    uid: Option<u32>,

    #[command(flatten)]
    pub(super) steering: Steering,

    #[command(flatten)]
    pub(super) events_dir: crate::machine::EventsDir,

    #[command(flatten)]
    pub(super) contents: Contents,

    #[command(flatten)]
    pub(super) file: FileFlags,

    #[command(flatten)]
    pub(crate) target: crate::target::Args,

    #[command(flatten)]
    tuning: Tuning,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "What each sample holds")]
pub(super) struct Contents {
    #[command(flatten)]
    pub(super) stacks: Stacks,

    /// Record the data's address and source, and the mappings of data
    #[arg(short, long)]
    data: bool,

    /// Record the mappings of data
    #[arg(long)]
    data_mmap: bool,

    /// Record the data's physical address
    #[arg(long)]
    pub(super) phys_data: bool,

    /// Record the size of the data's page
    #[arg(long)]
    data_page_size: bool,

    /// Record the size of the instruction's page
    #[arg(long)]
    code_page_size: bool,

    /// Record the sample's weight, such as a load's latency
    #[arg(short = 'W', long)]
    weight: bool,

    /// Record why a hardware transaction aborted
    #[arg(long)]
    transaction: bool,

    /// Record the CPU's number
    #[arg(long)]
    sample_cpu: bool,

    /// Record the event's id
    #[arg(long)]
    sample_identifier: bool,

    /// Record the time, which is the default
    #[arg(short = 'T', long)]
    timestamp: bool,

    /// Record the period in each sample, even a fixed one
    #[arg(short = 'P', long)]
    period: bool,

    /// Record the event's raw data
    #[arg(short = 'R', long)]
    raw_samples: bool,

    /// Record user registers: all, or those in a list such as ax,sp
    #[arg(long, value_name = "LIST", num_args = 0..=1, require_equals = true)]
    pub(super) user_regs: Option<Option<String>>,

    /// Record registers as they were at the interrupt: all, or those in a list
    #[arg(short = 'I', long, value_name = "LIST", num_args = 0..=1, require_equals = true)]
    pub(super) intr_regs: Option<Option<String>>,

    /// Record the latest branches of every kind
    #[arg(short, long, conflicts_with = "branch_filter")]
    branch_any: bool,

    /// Record the latest branches of these kinds, such as any_call,u
    #[arg(short = 'j', long, value_name = "KIND,...", value_parser = values::branches)]
    branch_filter: Option<BranchSampleType>,

    /// Take times from this clock, such as monotonic
    #[arg(short = 'k', long, value_name = "CLOCK", value_parser = values::clock)]
    pub(super) clockid: Option<i32>,

    /// Record context switches too
    #[arg(long)]
    switch_events: bool,

    /// Record what `report --latency` needs, which is the context switches
    #[arg(long)]
    latency: bool,

    /// Record why threads are blocked too, with their stacks; `hwtally waits` shows that
    #[arg(long, conflicts_with_all = ["delay", "control"])]
    pub(super) off_cpu: bool,
}

#[derive(clap::Args, Clone, Copy, Default)]
pub(super) struct Stacks {
    /// Record call stacks, by frame pointers unless --call-graph says otherwise
    #[arg(short = 'g')]
    frame_pointers: bool,

    /// Record call stacks: `fp[,DEPTH]` follows frame pointers, `dwarf[,BYTES]` works without
    /// them
    #[arg(long, value_name = "METHOD")]
    pub(super) call_graph: Option<CallGraph>,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "The recording")]
pub(super) struct FileFlags {
    /// A report on the recording follows at once. Then a full disk does not end the program, and
    /// `-p` takes the descendants too.
    #[arg(skip)]
    pub(super) is_one_step: bool,

    /// Samples are stored with call chains and accesses, in place of registers and stacks.
    #[arg(skip)]
    pub(super) resolves: bool,

    /// Whether waits are recorded too, where no flag says so.
    #[arg(skip)]
    pub(super) waits: super::waits::Waits,

    /// Only the timer may touch the target: no watchpoints are set on it.
    #[arg(skip)]
    pub(super) is_passive: bool,

    /// That report is a document on standard output.
    #[arg(skip)]
    pub(super) owns_stdout: bool,

    /// The runtimes whose perf support is switched on for the command.
    #[arg(skip)]
    pub(super) runtimes: Enabled,

    /// Write to this file, keeping the previous one as FILE.old; '-' is standard output
    /// [default: perf.data]
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    /// Compress with zstd, at level 1 or at the one given, as in -z3
    #[arg(short = 'z', long, value_name = "LEVEL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = clap::value_parser!(i32).range(0..=22))]
    compression_level: Option<i32>,

    /// Give each CPU a buffer of this many pages, or of a size such as 8M; a second is for AUX data
    #[arg(short, long, value_name = "SIZE[,AUX]", value_parser = values::ring_sizes)]
    pub(super) mmap_pages: Option<RingSizes>,

    /// Write no build ids
    #[arg(short = 'B', long)]
    pub(super) no_buildid: bool,

    /// Keep no copies of the sampled binaries in the cache
    #[arg(short = 'N', long)]
    pub(super) no_buildid_cache: bool,

    /// Write the build ids of binaries that have no samples too, which hwtally always does
    #[arg(long, conflicts_with = "no_buildid")]
    buildid_all: bool,

    /// Record no BPF programs, which hwtally never does
    #[arg(long)]
    no_bpf_event: bool,

    /// Print nothing but errors
    #[arg(short, long)]
    pub(super) quiet: bool,
}

impl Args {
    /// For a command that goes on to read the recording.
    pub(super) fn to_read_back(step: OneStep) -> Result<Self, Usage> {
        let (mut args, result) = (Self::default(), step.result);
        (args.file.is_one_step, args.file.owns_stdout) = (true, step.owns_stdout());
        (args.target.pid, args.target.command) = (step.flags.pid, step.command);
        args.file.resolves = true;
        args.file.output = step.flags.recording;
        args.file.no_buildid_cache = step.flags.no_buildid_cache;
        if !step.flags.no_runtime_support && args.target.pid.is_empty() {
            args.file.runtimes =
                Enabled::for_command(&args.target.command, |it| std::env::var_os(it));
        }
        let (path, name) = (args.path(), args.path().display());
        if path == Path::new("-") || path.metadata().is_ok_and(|found| !found.is_file()) {
            let next = "name an ordinary file with --recording";
            return Err(Usage(format!("a recording in {name} cannot be read again; {next}")));
        }
        let is_result = |file: &Path| result.is_some_and(|result| is_same_file(file, result));
        if is_result(path) || (path.exists() && is_result(&path.with_added_extension("old"))) {
            return Err(Usage(format!(
                "--recording and -o must be different files: the samples go to {name}, and an \
                 earlier recording to {name}.old"
            )));
        }
        Ok(args)
    }

    pub(super) fn path(&self) -> &Path {
        self.file.output.as_deref().unwrap_or(Path::new(DEFAULT_OUTPUT))
    }

    /// Calls `prepare` with what is to be measured.
    pub(super) fn prepare_target<T>(
        &self,
        prepare: impl Fn(&Target) -> Result<T, ProcessError>,
    ) -> anyhow::Result<T> {
        let mut target = self.target.target()?;
        let Some(uid) = self.uid else { return Ok(prepare(&target)?) };
        let mut pids = processes_of_user(uid);
        loop {
            anyhow::ensure!(!pids.is_empty(), "user {uid} has no process that may be measured");
            target.scope = Scope::Processes(pids.iter().copied().collect());
            match prepare(&target) {
                // It has ended since it was listed.
                Err(ProcessError::Target(TargetError::NoProcess(pid))) if pids.remove(&pid) => {}
                result => return Ok(result?),
            }
        }
    }

    /// The request for the events of `-e`, or for the default one.
    pub(super) fn default_request(&self, machine: &Machine) -> Result<Request, Usage> {
        let by_default = Selection::of(vec![DEFAULT_EVENT.to_owned()]);
        let selection = if self.selection.lists.is_empty() { &by_default } else { &self.selection };
        self.request(machine, selection, Sampling::default())
    }

    /// The request for the events of `selection`, with the flags on top of `base`.
    pub(super) fn request(
        &self,
        machine: &Machine,
        selection: &Selection,
        base: Sampling,
    ) -> Result<Request, Usage> {
        let mut groups = selection.groups(machine)?;
        if self.all_user || self.all_kernel {
            for event in groups.iter_mut().flat_map(|group| &mut group.events) {
                let modifiers = &mut event.modifiers;
                (modifiers.exclude_kernel, modifiers.exclude_user) =
                    (self.all_user, self.all_kernel);
                (modifiers.exclude_hv, modifiers.levels_chosen) = (true, true);
            }
        }
        let fixed_rate = self.count.map(Rate::Period).or(self.freq.map(Rate::Frequency));
        let sizes = self.file.mmap_pages.unwrap_or_default();
        Ok(Request {
            groups,
            filters: selection.filters(machine)?,
            sampling: Sampling {
                rate: fixed_rate.or(base.rate),
                is_adaptive: base.is_adaptive && fixed_rate.is_none(),
                no_inherit: self.no_inherit,
                ..self.beside_waits(self.contents.over(base, machine)?)
            },
            ring_size: sizes.records,
            aux_size: sizes.aux,
            compression: self.file.compression_level.filter(|level| *level > 0),
            build_ids: !self.file.no_buildid,
            ..self.steering.request()
        })
    }
}

impl Stacks {
    pub(super) fn method(self) -> Option<CallGraph> {
        self.call_graph.or(self.frame_pointers.then_some(CallGraph::FramePointers { depth: 0 }))
    }
}

impl Contents {
    fn over(&self, base: Sampling, machine: &Machine) -> Result<Sampling, Usage> {
        let registers = |flag: &Option<Option<String>>| match flag {
            None => Ok(0),
            Some(None) => Ok(all_registers(machine.arch)),
            Some(Some(list)) => {
                named_registers(machine.arch, list).map_err(|e| Usage(e.to_string()))
            }
        };
        let any_branch = self.branch_any.then_some(BranchSampleType::ANY);
        Ok(Sampling {
            call_graph: self.stacks.method().unwrap_or(base.call_graph),
            fields: base.fields | self.fields(),
            user_registers: base.user_registers | registers(&self.user_regs)?,
            interrupt_registers: registers(&self.intr_regs)?,
            branches: self.branch_filter.or(any_branch).unwrap_or_default(),
            clock: self.clockid.or(base.clock),
            data_mappings: base.data_mappings || self.data || self.data_mmap,
            switches: self.switch_events || self.latency,
            ..base
        })
    }

    fn fields(&self) -> SampleType {
        let fields = [
            (self.data, SampleType::ADDR | SampleType::DATA_SRC),
            (self.phys_data, SampleType::PHYS_ADDR),
            (self.data_page_size, SampleType::DATA_PAGE_SIZE),
            (self.code_page_size, SampleType::CODE_PAGE_SIZE),
            (self.weight, SampleType::WEIGHT),
            (self.transaction, SampleType::TRANSACTION),
            (self.sample_cpu, SampleType::CPU),
            (self.sample_identifier, SampleType::IDENTIFIER),
            (self.timestamp, SampleType::TIME),
            (self.period, SampleType::PERIOD),
            (self.raw_samples, SampleType::RAW | SampleType::CPU),
        ];
        fields.into_iter().filter(|(wanted, _)| *wanted).map(|(_, field)| field).collect()
    }
}
