//! Internal to hwtally, with no stable API: the kernel's perf interface.
//!
//! This crate owns the system calls: opening events and explaining a refusal, starting and
//! watching the measured program, counting, and sampling. What an event is called belongs to
//! `hwtally-events`, and which events can share the counters to `hwtally-plan`.
//!
//! ```
//! use hwtally_format::attr::{Attr, kind};
//! use hwtally_linux::{Fallbacks, Linux, AttachPoint, open};
//!
//! let task_clock = Attr { kind: kind::SOFTWARE, config: 1, ..Attr::default() };
//! match open(&Linux, &task_clock, Fallbacks::ALL, &AttachPoint::THIS_THREAD, None) {
//!     Ok(opened) => println!("opened as {:?}", opened.attr),
//!     Err(refusal) => println!("{}", refusal.advice()),
//! }
//! ```

mod circumstances;
pub mod control;
pub mod counting;
mod diagnosis;
mod event;
mod kernel;
mod limits;
mod open;
pub mod process;
#[cfg(feature = "record")]
pub mod record;
mod refusal;
#[cfg(feature = "record")]
mod scheduler;
#[cfg(feature = "simulation")]
pub mod simulation;
pub mod target;
pub mod user_read;
#[cfg(feature = "record")]
pub mod waits;
#[cfg(feature = "record")]
pub mod watchpoints;

pub use circumstances::Circumstances;
pub use event::{Unopenable, attr_of};
pub use kernel::{Errno, Kernel, Linux};
pub use limits::lockable_bytes;
pub use open::{Fallbacks, Opened, open};
pub use refusal::{Privilege, Refusal};
pub use target::{AttachPoint, AttachPoints, Subject, Target};
