//! When `record` samples, and the flags of perf's that change nothing here.

use std::io::{self, Write};
use std::time::Duration;

use hwtally_linux::Linux;
use hwtally_linux::control::{Channel, Control};
use hwtally_linux::record::{Recorder, Request};
use hwtally_view::text::printable;

#[derive(clap::Args, Default)]
#[group(skip)]
pub(super) struct Steering {
    /// Let the target run for this long before sampling it; -1 waits for 'enable' on --control
    #[arg(short = 'D', long, value_name = "MS", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(-1..))]
    delay: Option<i32>,

    /// Take enable, disable, stop, ping and evlist from `fifo:CTL[,ACK]` or `fd:CTL[,ACK]`
    #[arg(long, value_name = "CHANNEL")]
    control: Option<Channel>,
}

impl Steering {
    pub(super) fn request(&self) -> Request {
        Request {
            delay: Duration::from_millis(self.delay.unwrap_or(0).max(0) as u64),
            starts_disabled: self.delay == Some(-1),
            is_controlled: self.control.is_some(),
            ..Request::default()
        }
    }

    /// Fails for a descriptor that was not inherited, while its number cannot yet be one of ours.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        if let Some(channel @ Channel::Descriptors(..)) = &self.control {
            Control::open(channel)?;
        }
        Ok(())
    }

    pub(super) fn apply(&self, recorder: &mut Recorder<Linux>) -> anyhow::Result<()> {
        let announce = |line: &str| _ = writeln!(io::stderr(), "{}", printable(line));
        if self.delay == Some(-1) {
            announce("Events disabled");
        }
        if let Some(channel) = &self.control {
            recorder.obey(Control::open(channel)?, announce);
        }
        Ok(())
    }
}

/// These tune how perf itself reads and writes, and leave the samples as they are.
#[derive(clap::Args, Default)]
#[group(skip)]
#[command(next_help_heading = "Accepted for perf's sake, with no effect")]
pub(super) struct Tuning {
    /// Asynchronous writes
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true)]
    aio: Option<Option<u32>>,

    /// Several reading threads; the recording is one file all the same
    #[arg(long, value_name = "SPEC", num_args = 0..=1, require_equals = true)]
    threads: Option<Option<String>>,

    /// The reading thread's CPU
    #[arg(long, value_name = "node|cpu", value_parser = ["node", "cpu"], ignore_case = true)]
    affinity: Option<String>,

    /// The reading thread's priority
    #[arg(short, long, value_name = "PRIORITY")]
    realtime: Option<u32>,

    /// The least to read from a buffer at once
    #[arg(long, value_name = "SIZE")]
    mmap_flush: Option<String>,

    /// Wake for each sample
    #[arg(long)]
    no_buffering: bool,

    /// Threads for reading /proc
    #[arg(long, value_name = "N")]
    num_thread_synthesize: Option<u32>,

    /// How long to read a process's mappings for
    #[arg(long, value_name = "MS")]
    proc_map_timeout: Option<u32>,

    /// What to read from /proc; hwtally reads all that it needs
    #[arg(long, value_name = "KINDS")]
    synth: Option<String>,

    /// Read /proc at the end
    #[arg(long)]
    tail_synthesize: bool,

    /// Take build ids from the kernel's records, which hwtally does where it can
    #[arg(long)]
    buildid_mmap: bool,

    /// Store the times of the first and the last sample, which hwtally always does
    #[arg(long)]
    timestamp_boundary: bool,

    /// Say more
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
}
