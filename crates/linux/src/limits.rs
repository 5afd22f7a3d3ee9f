//! The resource limits that events run into: open files and locked memory.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities};

use crate::circumstances::setting;
use crate::target::online_cpus;

static FILES_AT_START: OnceLock<Rlimit> = OnceLock::new();

/// Raises the soft limit on open files to the hard one. False if that gains nothing.
pub(crate) fn raise_open_files() -> bool {
    let limit = getrlimit(Resource::Nofile);
    FILES_AT_START.get_or_init(|| limit);
    limit.current != limit.maximum
        && setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).is_ok()
}

/// The limit that the user set, if we have raised it: the measured program must not inherit ours.
pub(crate) fn open_files_at_start() -> Option<Rlimit> {
    FILES_AT_START.get().copied()
}

pub(crate) fn open_files() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// The hard limit.
#[cfg(feature = "record")]
pub(crate) fn most_open_files() -> u64 {
    getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX)
}

/// The limit on open files that `events` more would need. The soft limit is raised if it is lower.
pub(crate) fn reserve_open_files(events: usize) -> u64 {
    /// For the output, and for the files that are read while the events are open.
    const SPARE: u64 = 16;
    let open = std::fs::read_dir("/proc/self/fd").map_or(open_files(), |fds| fds.count() as u64);
    let needed = open + events as u64 + SPARE;
    if needed > open_files() {
        raise_open_files();
    }
    needed
}

/// How many bytes of ring buffers this process may map in all, or `None` for no limit.
///
/// The user's other recorders draw on the `perf_event_mlock_kb` part too.
pub fn lockable_bytes() -> Option<u64> {
    let exempt =
        capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK));
    if exempt || setting::<i32>("perf_event_paranoid").is_some_and(|level| level < 0) {
        return None;
    }
    let page = rustix::param::page_size() as u64;
    let per_cpu = setting::<u64>("perf_event_mlock_kb").unwrap_or(0).saturating_mul(1024) / page;
    let cpus = online_cpus().map_or(1, |cpus| cpus.len() as u64);
    let own = getrlimit(Resource::Memlock).current? / page;
    Some(per_cpu.saturating_mul(cpus).saturating_add(own).saturating_mul(page))
}
