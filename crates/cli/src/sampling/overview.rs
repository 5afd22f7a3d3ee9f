//! The recording that `run` and `demo` make: enough for the hottest functions and for sharing.

use hwtally_events::Machine;
use hwtally_format::off_cpu::WaitEvent;
use hwtally_linux::record::{Recorder, Sampling, memory};
use hwtally_linux::{AttachPoints, Linux};

use super::flags::Stacks;
use super::one_step::OneStep;
use super::waits::Waits;
use super::{Selection, Session, session, values};

/// Enough to name the hottest functions.
const FIRST_SAMPLES: u64 = 150;

#[derive(clap::Args, Default)]
#[group(skip)]
pub(crate) struct Args {
    /// Take this many samples in each second that a thread runs [default: adapts to the program]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = values::frequency)]
    freq: Option<u64>,

    #[command(flatten)]
    stacks: Stacks,

    /// Give each CPU a buffer of this many pages, or of a size such as 8M
    #[arg(short, long, value_name = "SIZE", value_parser = values::ring_sizes)]
    mmap_pages: Option<values::RingSizes>,

    /// The waits are what the recording is for.
    #[arg(skip)]
    pub(crate) needs_waits: bool,
}

impl Args {
    pub(crate) fn asks_for_stacks(&self) -> bool {
        self.stacks.method().is_some()
    }

    /// Starts to record; a command is held. What there is to tell is left in the file.
    ///
    /// `open_more` opens other events on the same threads, perhaps several times over.
    pub(crate) fn start(
        &self,
        machine: &Machine,
        event: &str,
        step: OneStep,
        mut open_more: impl FnMut(&AttachPoints) -> anyhow::Result<()>,
    ) -> anyhow::Result<Session> {
        let mut args = super::Args::to_read_back(step)?;
        (args.freq, args.contents.stacks) = (self.freq, self.stacks);
        (args.file.mmap_pages, args.file.quiet) = (self.mmap_pages, true);
        args.file.waits = if self.needs_waits { Waits::Required } else { Waits::IfPossible };
        let selection = Selection::of(vec![event.to_owned(), page_faults()]);
        let sampling =
            Sampling { first_samples: FIRST_SAMPLES, ..memory::inference(machine).sampling };
        let request = args.request(machine, &selection, sampling)?;
        let request = args.with_whole_stacks(machine, request);
        let workload = session::prepare(&args)?;
        Session::start(&args, workload, |places| {
            let recorder = Recorder::open(&Linux, machine, &request, places)?;
            open_more(places).map(|()| recorder)
        })
    }
}

/// Shows where the kernel's time for page faults is spent, even to an ordinary user. The period is
/// prime, so that it does not fall in step with a loop.
fn page_faults() -> String {
    let mark = WaitEvent::Faults.attr().config1;
    format!("page-faults/period=499,stack-size=4096,config1={mark:#x},name=faults/u")
}
