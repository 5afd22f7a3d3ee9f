//! Reads the calling thread's own counters without a system call, through an event's first page.

#![expect(unsafe_code, reason = "a shared page, and the registers that it gives access to")]

mod registers;

use std::os::fd::OwnedFd;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{Ordering, compiler_fence};

use perf_event_open_sys::bindings::perf_event_mmap_page as Page;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::param::page_size;

use crate::counting::Raw;

const CAP_USER_RDPMC: u64 = 1 << 2;
const CAP_USER_TIME: u64 = 1 << 3;
const CAP_USER_TIME_SHORT: u64 = 1 << 5;

/// One reading of a counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Glance {
    /// What `read` would have given.
    pub raw: Raw,
    /// The times are those of the event's last scheduling: only their difference is current.
    pub has_old_times: bool,
}

/// The page of an event of the calling thread. It is neither `Send` nor `Sync`, because on another
/// thread the same register holds something else.
#[derive(Debug)]
pub struct UserPage(NonNull<Page>);

impl UserPage {
    /// `None` unless the kernel offers user-space reads of this event.
    ///
    /// The event must be one of [`crate::AttachPoint::THIS_THREAD`].
    pub fn map(event: &OwnedFd) -> Option<Self> {
        if !registers::READABLE {
            return None;
        }
        // SAFETY: a new mapping at an address of the kernel's choice overlaps nothing.
        let start =
            unsafe { mmap(null_mut(), page_size(), ProtFlags::READ, MapFlags::SHARED, event, 0) };
        let page = Self(NonNull::new(start.ok()?.cast())?);
        // SAFETY: the page is mapped, and starts with this structure.
        let capabilities = unsafe { capabilities(page.0.as_ptr()) };
        (capabilities & CAP_USER_RDPMC != 0).then_some(page)
    }

    /// `None` if the event is not on a counter at this moment, or cannot be scaled from here.
    #[inline]
    pub fn read(&self) -> Option<Glance> {
        // SAFETY: the page is mapped, and `glance` asks only for a register that it names.
        unsafe { glance(self.0.as_ptr(), |index| registers::counter(index), registers::clock) }
    }
}

impl Drop for UserPage {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing else points into it.
        let _ = unsafe { munmap(self.0.as_ptr().cast(), page_size()) };
    }
}

/// # Safety
/// `page` must be valid for reads.
#[inline]
unsafe fn capabilities(page: *const Page) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { (&raw const (*page).__bindgen_anon_1.capabilities).read_volatile() }
}

/// The protocol of perf_event_open(2): the kernel changes `lock` whenever it reschedules the event.
///
/// # Safety
/// `page` must be valid for reads.
#[inline]
unsafe fn glance(
    page: *const Page,
    mut counter: impl FnMut(u32) -> Option<u64>,
    clock: impl Fn() -> u64,
) -> Option<Glance> {
    macro_rules! field {
        ($name:ident) => {
            // SAFETY: the caller's promise.
            unsafe { (&raw const (*page).$name).read_volatile() }
        };
    }
    loop {
        let lock = field!(lock);
        // The kernel writes from this very CPU, so only the compiler needs a fence.
        compiler_fence(Ordering::SeqCst);
        // SAFETY: the caller's promise.
        let capabilities = unsafe { capabilities(page) };
        let index = field!(index).checked_sub(1).filter(|_| capabilities & CAP_USER_RDPMC != 0)?;
        let unused_bits = 64u32.saturating_sub(field!(pmc_width).into());
        let count = (counter(index)? as i64).wrapping_shl(unused_bits).wrapping_shr(unused_bits);
        let value = field!(offset).wrapping_add(count) as u64;
        let has_old_times = capabilities & CAP_USER_TIME == 0;
        let mut since = 0;
        if !has_old_times {
            let mut ticks = clock();
            if capabilities & CAP_USER_TIME_SHORT != 0 {
                let base = field!(time_cycles);
                ticks = base.wrapping_add(ticks.wrapping_sub(base) & field!(time_mask));
            }
            let scaled =
                (u128::from(ticks) * u128::from(field!(time_mult))) >> (field!(time_shift) & 63);
            since = field!(time_offset).wrapping_add(scaled as u64);
        }
        let enabled_ns = field!(time_enabled).wrapping_add(since);
        let running_ns = field!(time_running).wrapping_add(since);
        compiler_fence(Ordering::SeqCst);
        if field!(lock) == lock {
            let can_scale = !has_old_times || enabled_ns == running_ns;
            return can_scale
                .then_some(Glance { raw: Raw { value, enabled_ns, running_ns }, has_old_times });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(capabilities: u64) -> Page {
        let mut page = Page {
            index: 3,
            pmc_width: 48,
            offset: 1000,
            time_mult: 3,
            time_shift: 1,
            ..Page::default()
        };
        (page.time_enabled, page.time_running, page.time_offset) = (500, 400, -140i64 as u64);
        page.__bindgen_anon_1.capabilities = capabilities;
        page
    }

    fn read(page: &Page) -> Option<Raw> {
        let minus_ten = (1 << 48) - 10;
        // SAFETY: a reference is valid for reads.
        let glance = unsafe { glance(page, |index| (index == 2).then_some(minus_ten), || 100) };
        glance.map(|glance| glance.raw)
    }

    #[test]
    fn the_register_is_signed_and_the_times_are_brought_up_to_date() {
        let raw = read(&page(CAP_USER_RDPMC | CAP_USER_TIME));
        assert_eq!(raw, Some(Raw { value: 990, enabled_ns: 510, running_ns: 410 }));
    }

    #[test]
    fn what_the_page_cannot_answer_is_left_to_the_system_call() {
        assert_eq!(read(&page(CAP_USER_TIME)), None);
        assert_eq!(read(&Page { index: 0, ..page(CAP_USER_RDPMC | CAP_USER_TIME) }), None);
        assert_eq!(read(&page(CAP_USER_RDPMC)), None, "multiplexed, with no clock");
        assert!(read(&Page { time_running: 500, ..page(CAP_USER_RDPMC) }).is_some());
    }

    #[test]
    fn a_read_that_the_kernel_interrupts_is_made_again() {
        let mut page = page(CAP_USER_RDPMC | CAP_USER_TIME);
        let page = &raw mut page;
        let counter = |_| {
            // SAFETY: `page` is live, and is only reached through this pointer.
            unsafe { ((*page).lock, (*page).index) = (2, 1) };
            Some(5)
        };
        let mut asked = Vec::new();
        let noting = |index| {
            asked.push(index);
            counter(index)
        };
        // SAFETY: as above.
        assert!(unsafe { glance(page, noting, || 100) }.is_some());
        assert_eq!(asked, [2, 0]);
    }
}
