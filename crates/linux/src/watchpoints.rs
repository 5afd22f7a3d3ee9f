//! Hardware watchpoints on other threads, each of which stops after a few hits.
//!
//! They need no more privilege than sampling those threads does. A hit costs the thread a trap, so
//! the limit on hits is what keeps them cheap.

#![expect(unsafe_code, reason = "the ioctl that enables an event for a number of hits")]

use std::os::fd::{AsRawFd, OwnedFd};

use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_format::record::RecordKind;
use hwtally_format::write::native_records;
use perf_event_open_sys::bindings::{HW_BREAKPOINT_RW, HW_BREAKPOINT_W};
use perf_event_open_sys::ioctls;
use rustix::param::page_size;

use crate::kernel::checked;
use crate::record::{Ring, RingKernel};
use crate::{AttachPoint, Errno, Kernel, Linux, Subject};

/// Some bytes to watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watchpoint {
    /// A multiple of the size.
    pub address: u64,
    /// 1, 2, 4 or 8.
    pub size: u8,
    /// x86 cannot watch for reads alone, so the other kind catches both.
    pub only_writes: bool,
}

/// One access that was caught.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caught {
    /// The index of the watchpoint.
    pub watchpoint: usize,
    /// On `CLOCK_MONOTONIC`.
    pub time: u64,
    /// The next instruction on x86, and the accessing one on Arm.
    pub ip: u64,
    /// Where the thread was running.
    pub cpu: u32,
}

/// Watchpoints on one thread. Dropping them removes them.
pub struct Watchpoints {
    pid: u32,
    /// Ahead of the events, so that it is unmapped first.
    ring: <Linux as RingKernel>::Ring,
    /// Each with its id.
    events: Vec<(OwnedFd, u64)>,
}

impl Watchpoint {
    fn attr(self) -> Attr {
        let user_only = AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
        let task = SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::CPU;
        Attr {
            kind: kind::BREAKPOINT,
            bp_type: if self.only_writes { HW_BREAKPOINT_W } else { HW_BREAKPOINT_RW },
            config1: self.address,
            config2: self.size.into(),
            sample_period: 1,
            sample_type: task | SampleType::IDENTIFIER,
            flags: user_only | AttrFlags::DISABLED | AttrFlags::USE_CLOCKID,
            clockid: libc::CLOCK_MONOTONIC,
            ..Attr::default()
        }
    }
}

impl Watchpoints {
    /// Opens them, disabled. The error is `NOSPC` if the thread has too few debug registers left,
    /// and `SRCH` if it has ended.
    pub fn open(pid: u32, tid: u32, watchpoints: &[Watchpoint]) -> Result<Self, Errno> {
        let place = AttachPoint { subject: Subject::Thread { pid, tid }, cpu: None };
        let open = |watchpoint: &Watchpoint| {
            let event = Linux.open(&watchpoint.attr(), &place, None)?;
            Linux.id(&event).map(|id| (event, id))
        };
        let events = watchpoints.iter().map(open).collect::<Result<Vec<_>, _>>()?;
        let ((owner, _), others) = events.split_first().ok_or(Errno::INVAL)?;
        let ring = Linux.map(owner, page_size(), None)?;
        others.iter().try_for_each(|(event, _)| Linux.set_output(event, owner))?;
        Ok(Self { pid, ring, events })
    }

    /// Enables each until it has had this many hits. That works only once: some kernels do not
    /// restart a watchpoint that has reached its limit.
    pub fn arm(&self, hits: u16) -> Result<(), Errno> {
        self.events.iter().try_for_each(|(event, _)| {
            // SAFETY: this ioctl takes no pointer.
            checked(unsafe { ioctls::REFRESH(event.as_raw_fd(), hits.into()) })
        })
    }

    /// Removes them, and gives what they caught, in order.
    pub fn finish(mut self) -> Vec<Caught> {
        let mut bytes = Vec::new();
        self.ring.drain(|parts| bytes = parts.concat());
        let samples = native_records(&bytes).filter(|record| record.kind == RecordKind::SAMPLE);
        let caught = samples.filter_map(|record| {
            let mut body = record.cursor();
            let (id, ip, pid, _tid) = (body.u64()?, body.u64()?, body.u32()?, body.u32()?);
            let watchpoint = self.events.iter().position(|(_, own)| *own == id)?;
            // The thread's id may have passed to another process.
            (pid == self.pid).then_some(())?;
            Some(Caught { watchpoint, ip, time: body.u64()?, cpu: body.u32()? })
        });
        caught.collect()
    }
}
