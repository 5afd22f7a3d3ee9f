//! Internal to hwtally, with no stable API: the engines of `stat`, `compare`, `ddr`, `freq` and
//! `doctor`.
//!
//! Each takes options and gives plain values. It parses no flags and prints nothing, and leaves
//! the system calls to `hwtally-linux`.
//!
//! ```
//! use hwtally_counting::stat::{Attached, Options};
//! use hwtally_linux::process::{ChildOutput, Workload};
//! use hwtally_linux::{Linux, Target};
//!
//! let machine = hwtally_events::Machine::live()?;
//! let target = Target { command: vec!["true".into()], ..Target::default() };
//! let mut workload = Workload::prepare(&target, ChildOutput::Inherit)?;
//! let counters = Attached::open(Linux, &machine, &Options::default(), workload.places())?;
//! workload.release()?;
//! assert_eq!(counters.finish(Some(&workload.wait()?)).rows[0].name, "task-clock");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod breakpoints;
pub mod compare;
pub mod ddr;
pub mod doctor;
mod error;
pub mod freq;
pub mod stat;
pub mod verify;
pub mod watch;

pub use error::{Error, UsageError, describe_exit};
