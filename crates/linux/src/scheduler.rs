//! The recorder's place among the threads that want a CPU.

#![expect(unsafe_code, reason = "sched_getattr and sched_setattr")]

use std::time::Duration;

/// Linux allows no less.
pub(crate) const SHORTEST_SLICE: Duration = Duration::from_micros(100);

/// Asks for turns of this length. Since Linux 6.12, short turns come sooner. The share of CPU time
/// stays the same, so this needs no privilege.
pub(crate) fn set_slice(slice: Duration) {
    let size = size_of::<libc::sched_attr>();
    // SAFETY: all zeros is a valid `sched_attr`, and the kernel keeps to the size that it is given.
    unsafe {
        let mut attr: libc::sched_attr = std::mem::zeroed();
        let is_known = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attr, size, 0) == 0;
        if is_known && attr.sched_policy == libc::SCHED_OTHER as u32 {
            (attr.size, attr.sched_runtime) = (size as u32, slice.as_nanos() as u64);
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attr, 0);
        }
    }
}

/// On the whole machine.
pub(crate) fn runnable_threads() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/loadavg").ok()?;
    text.split(' ').nth(3)?.split_once('/')?.0.parse().ok()
}

pub(crate) fn usable_cpus() -> usize {
    rustix::thread::sched_getaffinity(None).map_or(1, |cpus| cpus.count() as usize)
}
