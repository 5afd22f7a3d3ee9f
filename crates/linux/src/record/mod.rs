//! Sampling.
//!
//! [`Recorder::open`] opens the events and their rings, [`Recorder::start`] describes what was
//! already running, and [`Recorder::run`] copies the rings to a [`RecordSink`] until the end.

mod adaptive;
mod binaries;
mod children;
mod description;
mod destination;
mod fallback;
mod groups;
pub mod host;
mod hotplug;
mod kernel;
pub mod memory;
mod mmap;
mod opener;
mod pinned;
mod queued;
mod recorder;
mod registers;
mod rings;
mod samplers;
mod sampling;
mod sink;
mod statistics;
mod synthesize;

use std::ffi::CString;
use std::io;
use std::time::Duration;

pub use binaries::{BuildIds, Identity};
pub use description::refresh_wall_clock;
pub use destination::Destination;
use hwtally_events::Group;
pub use kernel::{Ring, RingKernel};
pub use pinned::{PinnedFile, PinnedFiles};
pub use queued::QueuedSink;
pub use recorder::{Outcome, Recorder};
pub use registers::{UnknownRegister, all_registers, named_registers};
pub use sampling::{CallGraph, Rate, Sampling};
pub use sink::{PerfDataSink, RecordSink, Step};
pub use statistics::Statistics;

use crate::Refusal;
use crate::process::ProcessError;

/// What to record.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The events. A breakpoint's symbol must have been turned into an address.
    pub groups: Vec<Group>,
    /// Filters for tracepoints, each with the `origin` of its event.
    pub filters: Vec<(usize, CString)>,
    /// What the samples hold.
    pub sampling: Sampling,
    /// The bytes in each CPU's ring: a power of two, and whole pages. `None` for what fits.
    pub ring_size: Option<usize>,
    /// Likewise for AUX data.
    pub aux_size: Option<usize>,
    /// The zstd level.
    pub compression: Option<i32>,
    /// How long to let the target run before sampling begins.
    pub delay: Duration,
    /// Sampling begins only on a command to [`Recorder::obey`].
    pub starts_disabled: bool,
    /// Such commands may switch it off and on.
    pub is_controlled: bool,
    /// The sink may ask for a [`Step::Switch`].
    pub has_parts: bool,
    /// Ask the kernel for build ids in its records of mappings.
    pub build_ids: bool,
    /// What to tell whoever reads the recording.
    pub notes: Vec<String>,
}

impl Request {
    fn starts_at_once(&self) -> bool {
        self.delay.is_zero() && !self.starts_disabled
    }

    fn samples_throughout(&self) -> bool {
        self.starts_at_once() && !self.is_controlled
    }
}

/// Why there is no recording.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// The kernel would not open an event.
    #[error("cannot sample {event}: {}", refusal.advice())]
    Refused {
        /// Its name.
        event: String,
        /// The cause.
        refusal: Refusal,
    },
    /// An event that cannot be sampled as it was asked for, found before trying.
    #[error("cannot sample {event}: {reason}")]
    Unsuitable {
        /// Its name.
        event: String,
        /// The cause, and perhaps a remedy.
        reason: String,
    },
    /// Hardware samples of memory were insisted on, and there are none for this reason.
    #[error("{0}\nwithout --source, addresses are inferred from timer samples")]
    NoMemorySource(String),
    /// An event or a setting that this machine does not know.
    #[error("{0}")]
    Invalid(String),
    /// The rings could not be mapped.
    #[error("cannot map the sample buffers: {}", .0.advice())]
    Rings(Refusal),
    /// Each event belongs to other CPUs than those to be sampled.
    #[error("none of these events can be sampled on the CPUs that were chosen")]
    NoCpu,
    /// Nothing was left to sample.
    #[error("the target ended before it could be sampled")]
    TargetGone,
    /// The command could not be followed.
    #[error(transparent)]
    Process(#[from] ProcessError),
    /// A system call that is not expected to fail.
    #[error("cannot set up the sample buffers")]
    System(#[from] io::Error),
}
