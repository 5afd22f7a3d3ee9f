//! The choices that `Counters::new` makes for you.

use hwtally_events::Machine;
use hwtally_linux::Linux;
use hwtally_linux::user_read::UserPage;

use crate::meter::Meter;
use crate::{Counters, Error, ErrorKind};

/// Opens [`Counters`] with other than the usual choices.
///
/// ```
/// # use hwtally_measure::Counters;
/// # fn main() -> Result<(), hwtally_measure::Error> {
/// let mut counters = Counters::builder().allow_missing(true).open("cycles,task-clock")?;
/// let ((), counts) = counters.measure(std::thread::yield_now);
/// assert_eq!(counts.iter().count(), 2);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    pub(crate) allow_missing: bool,
    pub(crate) inherit: bool,
    pub(crate) system_calls_only: bool,
}

impl Builder {
    /// Go on without the events that cannot be opened. Their counts have no value, and a reason.
    pub fn allow_missing(self, allow_missing: bool) -> Self {
        Self { allow_missing, ..self }
    }

    /// Also count the threads and processes that this thread starts after opening. Reads are then
    /// system calls.
    pub fn inherit(self, inherit: bool) -> Self {
        Self { inherit, ..self }
    }

    /// Whether to read in user space where the kernel allows it, as is done by default.
    pub fn user_space_reads(self, allowed: bool) -> Self {
        Self { system_calls_only: !allowed, ..self }
    }

    /// Opens `events`, a list as for `hwtally stat -e`, on the calling thread.
    ///
    /// # Errors
    /// If the list is malformed or, unless [missing events are allowed](Self::allow_missing), one
    /// of its events cannot be counted.
    pub fn open(&self, events: &str) -> Result<Counters, Error> {
        let machine = Machine::live().map_err(|error| Error::new(ErrorKind::Other, error))?;
        Meter::open(Linux, &machine, events, self, UserPage::map).map(Counters)
    }
}
