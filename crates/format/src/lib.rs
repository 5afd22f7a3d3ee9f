//! The perf ABI and the perf.data format. Internal to hwtally: there is no stable API.
//!
//! This crate turns bytes into plain values and back. It makes no system calls of its own and
//! knows nothing of symbols or of the machine that it runs on.

#![forbid(unsafe_code)]

pub mod attr;
pub mod build_id;
pub mod bytes;
mod constants;
pub mod data_source;
pub mod feature;
pub mod generic;
pub mod off_cpu;
#[cfg(feature = "file")]
pub mod read;
pub mod record;
pub mod resolved;
pub mod sample;
pub mod spe;
#[cfg(feature = "file")]
pub mod stat;
pub mod text;
#[cfg(feature = "file")]
pub mod tracepoint;
pub mod watch;
#[cfg(feature = "file")]
pub mod write;

/// How the recorder's note of where memory samples came from begins. Its other notes are warnings.
pub const MEMORY_SOURCE_NOTE: &str = "memory source: ";

/// Part of the recorder's note that a timer stands in for cycles. Reports name the event, and so
/// do not repeat it.
pub const CPU_CLOCK_NOTE: &str = "so cpu-clock is sampled in place of cycles";
