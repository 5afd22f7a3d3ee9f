//! Times one command.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// A command is repeated until its runs have taken this long, or it has had `MOST_RUNS`.
pub(super) const BUDGET: Duration = Duration::from_secs(4);
const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 20;

#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub(super) wall: Duration,
    pub(super) cpu: Duration,
    /// Peak resident memory.
    pub(super) megabytes: u64,
    pub(super) finished: bool,
}

impl Cost {
    /// The run in the middle by wall time; of two there, the slower.
    pub(super) fn median(mut runs: Vec<Self>) -> Self {
        runs.sort_by_key(|cost| cost.wall);
        runs[runs.len() / 2]
    }

    pub(super) fn time(&self) -> String {
        match self.wall.as_secs_f64() {
            seconds @ 1.0.. => format!("{seconds:.1} s"),
            seconds => format!("{:.1} ms", seconds * 1e3),
        }
    }
}

pub(super) struct Runner {
    pub(super) folder: PathBuf,
    pub(super) patience: Duration,
}

impl Runner {
    /// The median of [`Self::runs`].
    pub(super) fn median(&self, program: &Path, args: &[&str], label: &str) -> Result<Cost> {
        self.runs(program, args, label).map(Cost::median)
    }

    /// At least one run. The first fills the caches and keeps its output under `label`, so it counts
    /// only if it is too slow to repeat. The others' output is discarded.
    pub(super) fn runs(&self, program: &Path, args: &[&str], label: &str) -> Result<Vec<Cost>> {
        let first = self.once(program, args, File::create(self.folder.join(label))?.into())?;
        if !first.finished || first.wall > 4 * BUDGET {
            return Ok(vec![first]);
        }
        let (start, mut runs) = (Instant::now(), Vec::new());
        while runs.len() < FEWEST_RUNS || (runs.len() < MOST_RUNS && start.elapsed() < BUDGET) {
            runs.push(self.once(program, args, Stdio::null())?);
        }
        Ok(runs)
    }

    pub(super) fn output(&self, label: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&std::fs::read(self.folder.join(label))?).into_owned())
    }

    pub(super) fn once(&self, program: &Path, args: &[&str], stdout: Stdio) -> Result<Cost> {
        // Writing to a disk would be timed with the command.
        let mut errors = File::from(memfd_create("stderr", MemfdFlags::CLOEXEC)?);
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.folder).env("DEBUGINFOD_URLS", "");
        // cargo sets it for us, and every dynamic program would search its folders.
        command.env_remove("LD_LIBRARY_PATH");
        command.stdin(Stdio::null()).stdout(stdout).stderr(errors.try_clone()?);
        forget_own_peak()?;
        let start = Instant::now();
        let mut child =
            command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let (succeeded, usage) = wait(&mut child, self.patience)?;
        let wall = start.elapsed();
        let finished = wall < self.patience;
        let mut complaint = Vec::new();
        errors.rewind().and_then(|()| errors.read_to_end(&mut complaint))?;
        ensure!(
            succeeded || !finished,
            "{command:?} failed: {}",
            String::from_utf8_lossy(&complaint)
        );
        let duration =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        let cpu = duration(usage.ru_utime) + duration(usage.ru_stime);
        Ok(Cost { wall, cpu, megabytes: usage.ru_maxrss as u64 * 1024 / 1_000_000, finished })
    }
}

/// A child's peak memory starts at its parent's, and comparing outputs makes ours large.
#[expect(unsafe_code, reason = "system calls")]
fn forget_own_peak() -> std::io::Result<()> {
    // SAFETY: it only hands free memory back to the kernel.
    unsafe { libc::malloc_trim(0) };
    std::fs::write("/proc/self/clear_refs", "5")
}

/// Whether the child succeeded, and what it used. It is killed once `patience` has passed.
#[expect(unsafe_code, reason = "system calls")]
fn wait(child: &mut Child, patience: Duration) -> Result<(bool, libc::rusage)> {
    let end = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
    if poll(&mut [PollFd::new(&end, PollFlags::IN)], Some(&patience.try_into()?))? == 0 {
        child.kill()?;
    }
    let pid = child.id() as libc::pid_t;
    // SAFETY: rusage is plain integers, so zeros are a value of it.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed() });
    // SAFETY: both pointers are to locals that outlive the call.
    let waited = unsafe { libc::wait4(pid, &mut status, 0, &mut usage) };
    ensure!(waited == pid, std::io::Error::last_os_error());
    Ok((status == 0, usage))
}
