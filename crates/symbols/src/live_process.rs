//! A process that is still running, and which files can be its own.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};

/// Files are stamped, and processes' starts are given, in clock ticks of up to 10 ms.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(30);

/// What `/proc` says of a process.
#[derive(Clone, Debug)]
pub struct LiveProcess {
    /// The user who owns the files that it creates.
    pub owner: u32,
    /// When it started.
    pub started: SystemTime,
    /// Its id in its own pid namespace.
    pub inner_pid: u32,
    /// A path to its root folder, with the mounts that it sees.
    pub root: PathBuf,
}

impl LiveProcess {
    /// `None` once it is gone.
    pub fn read(pid: u32) -> Option<Self> {
        const START_TIME_AFTER_NAME: usize = 19;
        let read = |name| {
            let bytes = fs::read(format!("/proc/{pid}/{name}")).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let (stat, status) = (read("stat")?, read("status")?);
        // The last uid is the one that files are created with, and the last pid the innermost.
        let last_of = |key: &str| {
            let values = status.lines().find_map(|line| line.strip_prefix(key))?;
            values.split_ascii_whitespace().next_back()?.parse::<u32>().ok()
        };
        let mut fields = stat.rsplit_once(')')?.1.split_ascii_whitespace();
        let ticks: u64 = fields.nth(START_TIME_AFTER_NAME)?.parse().ok()?;
        let after_boot =
            Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
        Some(Self {
            owner: last_of("Uid:")?,
            started: SystemTime::now().checked_sub(uptime.saturating_sub(after_boot))?,
            inner_pid: last_of("NSpid:").unwrap_or(pid),
            root: format!("/proc/{pid}/root").into(),
        })
    }

    /// Where it would write its perf map.
    pub fn perf_map(&self) -> PathBuf {
        self.root.join(format!("tmp/perf-{}.map", self.inner_pid))
    }

    /// Whether a file is its user's or root's, and was written since it started.
    pub fn can_have_written(&self, file: &Metadata) -> bool {
        [0, self.owner].contains(&file.uid()) && !is_older(file, self.started)
    }
}

pub(crate) fn is_older(file: &Metadata, than: SystemTime) -> bool {
    let age = file.modified().ok().and_then(|written| than.duration_since(written).ok());
    age.is_some_and(|age| age > CLOCK_TOLERANCE)
}
