//! The one way to the kernel's events, so that tests can stand in another.

#![expect(unsafe_code, reason = "perf_event_open and its ioctls")]

use std::ffi::{CStr, c_int};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

use hwtally_format::attr::Attr;
use perf_event_open_sys::{bindings, ioctls, perf_event_open};
pub use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};
use zerocopy::IntoBytes;

use crate::{AttachPoint, Circumstances, Subject};

/// `perf_event_open(2)` and what can be done with its result. Clones are the same kernel.
pub trait Kernel: Clone {
    /// An open event. Dropping it closes it.
    type Event;

    /// Opens exactly `attr`, as a member of `leader`'s group if there is one.
    fn open(
        &self,
        attr: &Attr,
        place: &AttachPoint,
        leader: Option<&Self::Event>,
    ) -> Result<Self::Event, Errno>;

    /// Starts an event. Members that were not opened disabled follow their leader.
    fn enable(&self, event: &Self::Event) -> Result<(), Errno>;

    /// Stops an event, and with a leader its group.
    fn disable(&self, event: &Self::Event) -> Result<(), Errno>;

    /// Reads in the event's `read_format` and returns the number of words, which is 0 for a pinned
    /// event that has lost its counter.
    fn read(&self, event: &Self::Event, words: &mut [u64]) -> Result<usize, Errno>;

    /// The id that the event's records carry.
    fn id(&self, event: &Self::Event) -> Result<u64, Errno>;

    /// Makes a tracepoint count only the hits that match `filter`.
    fn set_filter(&self, event: &Self::Event, filter: &CStr) -> Result<(), Errno>;

    /// The monotonic clock.
    fn now(&self) -> Duration;

    /// The settings that decide what this process may open.
    fn circumstances(&self) -> Circumstances;
}

/// The running kernel. Its events are file descriptors, for `mmap`, `poll` and further ioctls.
#[derive(Clone, Copy, Debug)]
pub struct Linux;

impl Kernel for Linux {
    type Event = OwnedFd;

    fn open(
        &self,
        attr: &Attr,
        place: &AttachPoint,
        leader: Option<&OwnedFd>,
    ) -> Result<OwnedFd, Errno> {
        let mut attr = Attr { size: attr.shortest_size(), ..*attr };
        let (pid, flags) = match &place.subject {
            Subject::Thread { tid, .. } => (c_int::try_from(*tid).or(Err(Errno::SRCH))?, 0),
            Subject::Everything => (-1, 0),
            Subject::Cgroup(cgroup) => (cgroup.raw_fd(), bindings::PERF_FLAG_PID_CGROUP),
        };
        let cpu = place.cpu.map_or(Ok(-1), c_int::try_from).or(Err(Errno::INVAL))?;
        let leader = leader.map_or(-1, AsRawFd::as_raw_fd);
        let flags = flags | bindings::PERF_FLAG_FD_CLOEXEC;
        // SAFETY: `Attr` has the kernel's layout and is at least `size` bytes long. The kernel may
        // write to `size`, which is why it gets a copy.
        let fd = unsafe { perf_event_open((&raw mut attr).cast(), pid, cpu, leader, flags.into()) };
        checked(fd)?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(fd) })
    }

    fn enable(&self, event: &OwnedFd) -> Result<(), Errno> {
        // SAFETY: this ioctl takes no pointer.
        checked(unsafe { ioctls::ENABLE(event.as_raw_fd(), 0) })
    }

    fn disable(&self, event: &OwnedFd) -> Result<(), Errno> {
        // SAFETY: this ioctl takes no pointer.
        checked(unsafe { ioctls::DISABLE(event.as_raw_fd(), 0) })
    }

    #[inline]
    fn read(&self, event: &OwnedFd, words: &mut [u64]) -> Result<usize, Errno> {
        Ok(rustix::io::read(event, words.as_mut_bytes())? / size_of::<u64>())
    }

    fn id(&self, event: &OwnedFd) -> Result<u64, Errno> {
        let mut id = 0;
        // SAFETY: this ioctl writes one `u64`.
        checked(unsafe { ioctls::ID(event.as_raw_fd(), &raw mut id) })?;
        Ok(id)
    }

    fn set_filter(&self, event: &OwnedFd, filter: &CStr) -> Result<(), Errno> {
        // SAFETY: this ioctl only reads the string, up to its terminator.
        checked(unsafe { ioctls::SET_FILTER(event.as_raw_fd(), filter.as_ptr().cast_mut()) })
    }

    fn now(&self) -> Duration {
        Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default()
    }

    fn circumstances(&self) -> Circumstances {
        Circumstances::of_this_process()
    }
}

pub(crate) fn checked(result: c_int) -> Result<(), Errno> {
    if result >= 0 {
        return Ok(());
    }
    Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}
