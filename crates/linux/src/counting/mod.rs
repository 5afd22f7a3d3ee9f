//! Counting: a [`Schedule`] of groups, a [`Session`] that has them open, and the [`Counts`]
//! between two [`Snapshot`]s.
//!
//! Events are known by their index in the request: the groups that were asked for, flattened.
//!
//! ```
//! use hwtally_events::Machine;
//! use hwtally_linux::counting::{Options, Schedule, Session};
//! use hwtally_linux::process::{ChildOutput, Workload};
//! use hwtally_linux::{Linux, Target};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let machine = Machine::live()?;
//! let schedule = Schedule::as_written(&machine.resolve(&["page-faults"])?);
//! let target = Target { command: vec!["true".into()], ..Target::default() };
//! let mut workload = Workload::prepare(&target, ChildOutput::Inherit)?;
//! let session = Session::open(Linux, &machine, &schedule, workload.places(), &Options::default());
//! let start = session.start();
//! workload.release()?;
//! let end = workload.wait()?;
//! let counts = session.between(&start, &session.stop(Some(&end)));
//! println!("{:?} page faults", counts.reading(0).value);
//! # Ok(())
//! # }
//! ```

mod capacity;
mod cpu_time;
mod group;
mod layout;
mod planning;
mod reading;
mod reason;
mod schedule;
mod session;

pub use capacity::{FreeCounters, free_counters};
pub use group::{Member, OpenGroup};
pub use reading::{Counts, EventCounts, Part, Raw, Reading, Status};
pub use reason::Reason;
pub use schedule::{EventGroup, Schedule, ScheduledEvent};
pub use session::{Options, Session, Snapshot};
