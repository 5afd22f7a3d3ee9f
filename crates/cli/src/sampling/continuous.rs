//! The recording that `fleet record` makes: whole stacks at a low, fixed rate, for ever.

use hwtally_format::attr::SampleType;
use hwtally_linux::process::End;
use hwtally_linux::record::{Rate, Request, Sampling};

use super::parts::{self, Rotation};
use super::{Args, Selection, values};

/// Every machine has it, so the periods of all hosts add up.
const DEFAULT_EVENT: &str = "cpu-clock";

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Sampling")]
pub(crate) struct Flags {
    #[command(flatten)]
    selection: Selection,

    /// Take this many samples in each second that a CPU or a thread works
    #[arg(short = 'F', long, value_name = "HZ", value_parser = values::frequency)]
    #[arg(default_value = "49")]
    freq: u64,

    /// Keep no copies of the sampled binaries in the cache
    #[arg(short = 'N', long)]
    no_buildid_cache: bool,

    #[command(flatten)]
    target: crate::target::Args,
}

impl Flags {
    pub(crate) fn record(self, rotation: &mut impl Rotation) -> anyhow::Result<End> {
        let mut args = Args::default();
        (args.target, args.file.no_buildid_cache) = (self.target, self.no_buildid_cache);
        (args.file.resolves, args.file.is_one_step, args.file.is_passive) = (true, true, true);
        let machine = args.events_dir.load()?;
        let by_default = Selection::of(vec![DEFAULT_EVENT.to_owned()]);
        let selection = if self.selection.lists.is_empty() { &by_default } else { &self.selection };
        let sampling = Sampling {
            rate: Some(Rate::Frequency(self.freq)),
            fields: SampleType::CPU,
            clock: Some(libc::CLOCK_MONOTONIC),
            ..Sampling::default()
        };
        let request =
            args.with_whole_stacks(&machine, args.request(&machine, selection, sampling)?);
        let mut request = Request { has_parts: true, ..request };
        for event in request.groups.iter_mut().flat_map(|group| &mut group.events) {
            // The timer ticks on an idle CPU too.
            event.modifiers.exclude_idle |= event.name == DEFAULT_EVENT;
        }
        parts::run(&args, &machine, &request, None, rotation)
    }
}
