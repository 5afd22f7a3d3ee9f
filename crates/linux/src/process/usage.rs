//! What a command used, by the kernel's `rusage`.

use std::time::Duration;

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The scheduler's own accounts, which need no permission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// CPU time in user space.
    pub user: Duration,
    /// CPU time in the kernel.
    pub system: Duration,
    /// Voluntary and involuntary context switches.
    pub context_switches: u64,
}

/// A process's totals at one moment, in a form that it can send.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Totals {
    user_us: u64,
    system_us: u64,
    switches: u64,
}

impl Totals {
    pub(super) fn of(usage: &libc::rusage) -> Self {
        let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
        Self {
            user_us: micros(usage.ru_utime),
            system_us: micros(usage.ru_stime),
            switches: (usage.ru_nvcsw + usage.ru_nivcsw) as u64,
        }
    }

    pub(super) fn since(self, before: Self) -> Usage {
        Usage {
            user: Duration::from_micros(self.user_us.saturating_sub(before.user_us)),
            system: Duration::from_micros(self.system_us.saturating_sub(before.system_us)),
            context_switches: self.switches.saturating_sub(before.switches),
        }
    }
}
