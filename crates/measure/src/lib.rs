//! Count hardware and software events in a region of your own program.
//!
//! ```
//! # fn main() -> Result<(), hwtally_measure::Error> {
//! # if hwtally_measure::Counters::new("task-clock").is_err() { return Ok(()) }
//! use hwtally_measure::Counters;
//!
//! let mut counters = Counters::new("task-clock,page-faults")?;
//! let (buffer, counts) = counters.measure(|| vec![1u8; 1 << 24]);
//! println!("{counts}");
//! assert!(counts.value("page-faults") > Some(0));
//! # Ok(())
//! # }
//! ```
//!
//! Events have the names and syntax of `hwtally stat -e`, such as `cycles`, `instructions:u`,
//! `{L1-dcache-loads,L1-dcache-load-misses}` or `mem:0x4040:w`; `hwtally list` shows them. They are
//! packed into as few groups as the CPU allows. If they still have to take turns, each [`Count`]
//! is scaled and says so. This crate counts the calling thread; whole programs and CPUs are the
//! `hwtally` command's job.
//!
//! # The cost of a read
//!
//! Reading never allocates. Hardware counters are read in user space where the kernel allows it:
//! with `rdpmc` on x86-64, and on arm64 once `kernel.perf_user_access` is 1. Otherwise each group
//! takes one `read` system call. The counts include part of that cost, which an empty region shows.

mod builder;
mod counters;
mod counts;
mod error;
mod meter;

pub use builder::Builder;
pub use counters::Counters;
pub use counts::{Count, Counts, Status};
pub use error::{Error, ErrorKind};
