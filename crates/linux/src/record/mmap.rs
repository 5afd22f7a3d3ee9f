//! The running kernel's ring buffers.

#![expect(unsafe_code, reason = "memory that is shared with the kernel, and its ioctl")]

use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
use std::time::Duration;

use hwtally_format::spe::TimeConversion;
use perf_event_open_sys::bindings::perf_event_mmap_page as ControlPage;
use perf_event_open_sys::{bindings, ioctls};
use rustix::event::{Timespec, epoll};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::param::page_size;

use super::{Ring, RingKernel};
use crate::kernel::checked;
use crate::process::{End, ProcessError, Workload};
use crate::scheduler;
use crate::{Errno, Linux};

const HAS_TIME_ZERO: u64 = 1 << 4;
const HAS_SHORT_TIME: u64 = 1 << 5;

/// A writable mapping of an event: the kernel then never overwrites what has not been read.
struct Region {
    start: NonNull<u8>,
    size: usize,
}

impl Region {
    fn map(event: &OwnedFd, offset: usize, size: usize) -> Result<Self, Errno> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so nothing that exists is replaced.
        let start =
            unsafe { mmap(null_mut(), size, access, MapFlags::SHARED, event, offset as u64) };
        Ok(Self { start: NonNull::new(start?.cast()).ok_or(Errno::NOMEM)?, size })
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows from it any longer.
        let _ = unsafe { munmap(self.start.as_ptr().cast(), self.size) };
    }
}

/// One CPU's control page and ring of records, and perhaps a ring of AUX data.
pub struct MappedRing {
    /// Ahead of `main`, so that it is unmapped first.
    aux: Option<Region>,
    main: Region,
}

macro_rules! control {
    ($ring:expr, $field:ident) => {
        $ring.word(offset_of!(ControlPage, $field))
    };
}

impl RingKernel for Linux {
    type Ring = MappedRing;
    /// An epoll instance.
    type Poller = OwnedFd;
    type Workload = Workload;

    fn map(&self, event: &OwnedFd, size: usize, aux: Option<usize>) -> Result<MappedRing, Errno> {
        let mut ring = MappedRing { aux: None, main: Region::map(event, 0, page_size() + size)? };
        if let Some(aux_size) = aux {
            control!(ring, aux_offset).store(ring.main.size as u64, Ordering::Relaxed);
            control!(ring, aux_size).store(aux_size as u64, Ordering::Relaxed);
            ring.aux = Some(Region::map(event, ring.main.size, aux_size)?);
        }
        Ok(ring)
    }

    fn set_output(&self, event: &OwnedFd, owner: &OwnedFd) -> Result<(), Errno> {
        // SAFETY: this ioctl takes no pointer.
        checked(unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()) })
    }

    fn remove_output(&self, event: &OwnedFd) -> Result<(), Errno> {
        // SAFETY: this ioctl takes no pointer. The kernel compares all of its argument with -1.
        checked(unsafe {
            libc::ioctl(event.as_raw_fd(), bindings::SET_OUTPUT as _, -1 as libc::c_long)
        })
    }

    fn poller(&self, owners: &[&OwnedFd]) -> Result<OwnedFd, Errno> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        owners.iter().try_for_each(|owner| self.watch(&epoll, owner.as_fd()))?;
        Ok(epoll)
    }

    fn watch(&self, epoll: &OwnedFd, fd: BorrowedFd) -> Result<(), Errno> {
        // Edge-triggered, because an event whose thread has ended polls as ready for ever after.
        let on_data = epoll::EventFlags::IN | epoll::EventFlags::ET;
        epoll::add(epoll, fd, epoll::EventData::new_u64(0), on_data)
    }

    fn poll(
        &self,
        epoll: &OwnedFd,
        workload: &mut Workload,
        timeout: Duration,
    ) -> Result<Option<End>, ProcessError> {
        let end = workload.poll(Some(timeout), &[epoll.as_fd()]);
        let mut events = [MaybeUninit::uninit(); 64];
        let now = Some(&Timespec { tv_sec: 0, tv_nsec: 0 });
        // The epoll descriptor stays readable until its events are taken.
        while epoll::wait(epoll, &mut events, now).is_ok_and(|(_, spare)| spare.is_empty()) {}
        end
    }

    fn stop(&self, workload: &mut Workload) {
        workload.stop();
    }

    fn hasten(&self) {
        scheduler::set_slice(scheduler::SHORTEST_SLICE);
    }

    fn runnable_threads(&self) -> Option<u64> {
        scheduler::runnable_threads()
    }

    fn usable_cpus(&self) -> usize {
        scheduler::usable_cpus()
    }

    fn online_cpus(&self) -> Option<Vec<u32>> {
        crate::target::online_cpus().ok()
    }
}

impl MappedRing {
    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offset is that of an aligned field of the control page, which lives as long
        // as `self` and which this process only ever reaches atomically.
        unsafe { AtomicU64::from_ptr(self.main.start.as_ptr().add(offset).cast()) }
    }
}

impl Ring for MappedRing {
    fn drain(&mut self, take: impl FnOnce([&[u8]; 2])) {
        let (head, tail) = (control!(self, data_head), control!(self, data_tail));
        drain(&self.main, page_size(), head, tail, |_, parts| take(parts));
    }

    fn drain_aux(&mut self, take: impl FnOnce(u64, [&[u8]; 2])) {
        if let Some(aux) = &self.aux {
            drain(aux, 0, control!(self, aux_head), control!(self, aux_tail), take);
        }
    }

    fn time_conversion(&self) -> Option<TimeConversion> {
        let page = self.main.start.as_ptr();
        // SAFETY: as in `word`.
        let lock = unsafe { AtomicU32::from_ptr(page.add(offset_of!(ControlPage, lock)).cast()) };
        loop {
            let before = lock.load(Ordering::Acquire);
            // SAFETY: the page is mapped and any bits are a valid value. A torn copy is discarded.
            let copy = unsafe { page.cast::<ControlPage>().read_volatile() };
            fence(Ordering::Acquire);
            if before % 2 == 1 || lock.load(Ordering::Relaxed) != before {
                continue;
            }
            // SAFETY: every member of this union is plain bits.
            let abilities = unsafe { copy.__bindgen_anon_1.capabilities };
            return (abilities & HAS_TIME_ZERO != 0).then_some(TimeConversion {
                shift: copy.time_shift,
                multiplier: copy.time_mult,
                zero: copy.time_zero,
                short: (abilities & HAS_SHORT_TIME != 0)
                    .then_some((copy.time_cycles, copy.time_mask)),
            });
        }
    }
}

/// The ring is all of `region` but its first `skip` bytes.
fn drain(
    region: &Region,
    skip: usize,
    head: &AtomicU64,
    tail: &AtomicU64,
    take: impl FnOnce(u64, [&[u8]; 2]),
) {
    // On Arm and POWER, only the acquire keeps the data from being read before the head is, and
    // only the release keeps the kernel from reusing it before it has been copied.
    let (from, to) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
    if from == to {
        return;
    }
    let size = region.size - skip;
    let start = (from % size as u64) as usize;
    let length = to.wrapping_sub(from).min(size as u64) as usize;
    let first = length.min(size - start);
    let part = |offset, length| {
        // SAFETY: both parts lie inside the mapping, between the tail and the head, where the
        // kernel does not write until the tail has moved.
        unsafe { std::slice::from_raw_parts(region.start.as_ptr().add(skip + offset), length) }
    };
    take(from, [part(start, first), part(0, length - first)]);
    tail.store(to, Ordering::Release);
}
