//! What recording needs of a kernel beyond opening events: ring buffers, and waiting for them.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use hwtally_format::spe::TimeConversion;

use crate::process::{End, ProcessError};
use crate::{Errno, Kernel};

/// A kernel whose events can write records to ring buffers.
pub trait RingKernel: Kernel {
    /// A mapped ring. Dropping it unmaps it.
    type Ring: Ring;
    /// A set of rings to wait for.
    type Poller;
    /// What is being recorded, whose end is the recording's.
    type Workload;

    /// Maps the ring of `event`, and an AUX ring. Both sizes are powers of two, and whole pages.
    fn map(
        &self,
        event: &Self::Event,
        size: usize,
        aux: Option<usize>,
    ) -> Result<Self::Ring, Errno>;

    /// Sends the records of `event` to the ring of `owner`.
    fn set_output(&self, event: &Self::Event, owner: &Self::Event) -> Result<(), Errno>;

    /// Makes the records of `event` go nowhere. They do not count as lost.
    fn remove_output(&self, event: &Self::Event) -> Result<(), Errno>;

    /// Watches the rings of these events.
    fn poller(&self, owners: &[&Self::Event]) -> Result<Self::Poller, Errno>;

    /// Makes `poller` wake for new data on `fd` too.
    fn watch(&self, poller: &Self::Poller, fd: BorrowedFd) -> Result<(), Errno>;

    /// Waits until a ring is half full, `timeout` passes or the workload ends.
    fn poll(
        &self,
        poller: &Self::Poller,
        workload: &mut Self::Workload,
        timeout: Duration,
    ) -> Result<Option<End>, ProcessError>;

    /// Makes the workload end soon.
    fn stop(&self, workload: &mut Self::Workload);

    /// Asks that the calling thread wait less long for a CPU.
    fn hasten(&self);

    /// How many threads run or wait for a CPU, on the whole machine.
    fn runnable_threads(&self) -> Option<u64>;

    /// How many CPUs the calling thread may run on.
    fn usable_cpus(&self) -> usize;

    /// The CPUs that are online now.
    fn online_cpus(&self) -> Option<Vec<u32>>;
}

/// One CPU's ring of records, and perhaps its ring of AUX data.
pub trait Ring {
    /// Lends the new records to `take`, in two parts if they wrap, and then frees their room.
    fn drain(&mut self, take: impl FnOnce([&[u8]; 2]));

    /// Likewise for AUX data. `take` also gets the number of bytes that came before.
    fn drain_aux(&mut self, take: impl FnOnce(u64, [&[u8]; 2]));

    /// How the hardware's counter relates to sample time, if the kernel says.
    fn time_conversion(&self) -> Option<TimeConversion>;
}
