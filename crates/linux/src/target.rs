//! What to measure, and the (thread, CPU) pairs that its events are attached to.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// What to measure, and for how long.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// Whose events count.
    pub scope: Scope,
    /// The program to run, with its arguments. Under any other scope than [`Scope::Command`] it
    /// only sets the duration, and may be empty.
    pub command: Vec<OsString>,
}

/// Whose events count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// The target's command.
    #[default]
    Command,
    /// Every thread of these processes.
    Processes(Vec<u32>),
    /// These threads.
    Threads(Vec<u32>),
    /// Whatever runs on some CPUs.
    Cpus {
        /// `None` for all that are online.
        cpus: Option<Vec<u32>>,
        /// Only these cgroups, if there are any. An empty name stands for no restriction.
        cgroups: Vec<String>,
    },
}

/// A target that is not there.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it is")]
pub enum TargetError {
    #[error("there is no process {0}")]
    NoProcess(u32),
    #[error("there is no thread {0}")]
    NoThread(u32),
    #[error("CPU {cpu} is offline or does not exist; the online CPUs are {online}")]
    CpuOffline { cpu: u32, online: String },
    #[error("'{0}' is not a list of CPUs, such as 0,2-5")]
    CpuList(String),
    #[error("no cgroup file system with the perf_event controller is mounted")]
    NoCgroupMount,
    #[error("cannot open the cgroup {}", path.display())]
    Cgroup { path: PathBuf, source: io::Error },
    #[error("cannot read {path}")]
    Unreadable { path: &'static str, source: io::Error },
}

/// Whose events one open event sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A thread; 0 is the calling one.
    Thread {
        /// Its process.
        pid: u32,
        /// The thread itself.
        tid: u32,
    },
    /// Every thread.
    Everything,
    /// The threads of a cgroup and of those below it.
    Cgroup(Cgroup),
}

/// Where one event is opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttachPoint {
    /// Whose events it sees.
    pub subject: Subject,
    /// The CPU, or `None` to follow a thread everywhere.
    pub cpu: Option<u32>,
}

impl AttachPoint {
    /// The calling thread, wherever it runs.
    pub const THIS_THREAD: Self = Self { subject: Subject::Thread { pid: 0, tid: 0 }, cpu: None };
}

/// A target as the kernel sees it: each subject on each CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttachPoints {
    /// All threads, or else cgroups and [`Subject::Everything`].
    pub subjects: Vec<Subject>,
    /// `None` to follow threads everywhere.
    pub cpus: Option<Vec<u32>>,
    /// The subject is a held child, so events can start with `enable_on_exec`.
    pub awaits_exec: bool,
}

impl AttachPoints {
    /// A child that is held before its exec.
    pub fn of_child(pid: u32) -> Self {
        Self { subjects: vec![Subject::Thread { pid, tid: pid }], cpus: None, awaits_exec: true }
    }

    /// Everything on these CPUs.
    pub fn of_cpus(cpus: Vec<u32>) -> Self {
        Self { subjects: vec![Subject::Everything], cpus: Some(cpus), awaits_exec: false }
    }

    /// Every thread that there is now, each by itself.
    pub fn of_all_threads() -> Result<Self, TargetError> {
        fs::read_dir("/proc")
            .map_err(|source| TargetError::Unreadable { path: "/proc", source })?;
        Ok(Self::of_processes(all_processes()))
    }

    /// The threads that these processes have now. Some may have ended.
    pub(crate) fn of_processes(pids: BTreeSet<u32>) -> Self {
        Self::of_threads(pids.into_iter().flat_map(threads_of).flatten().collect())
    }

    /// The pid and tid of each subject that is a thread.
    fn threads(&self) -> impl Iterator<Item = (u32, u32)> {
        self.subjects.iter().filter_map(|subject| match *subject {
            Subject::Thread { pid, tid } => Some((pid, tid)),
            _ => None,
        })
    }

    /// The processes of those threads.
    pub(crate) fn processes(&self) -> BTreeSet<u32> {
        self.threads().map(|(pid, _)| pid).collect()
    }

    /// How many of these threads are not among those of `earlier`.
    pub(crate) fn threads_since(&self, earlier: &Self) -> usize {
        let earlier: BTreeSet<_> = earlier.threads().collect();
        self.threads().filter(|thread| !earlier.contains(thread)).count()
    }

    /// A set, because a thread that is named twice must not be counted twice.
    fn of_threads(threads: BTreeSet<(u32, u32)>) -> Self {
        let subjects = threads.into_iter().map(|(pid, tid)| Subject::Thread { pid, tid }).collect();
        Self { subjects, cpus: None, awaits_exec: false }
    }

    /// Whether the subjects are threads rather than whole CPUs or cgroups.
    pub(crate) fn follows_threads(&self) -> bool {
        matches!(self.subjects.first(), Some(Subject::Thread { .. }))
    }

    /// Every place, CPU by CPU.
    pub fn each(&self) -> Vec<AttachPoint> {
        let cpus = self.cpus.as_ref().map_or(vec![None], |c| c.iter().copied().map(Some).collect());
        let on = |cpu| self.subjects.iter().map(move |s| AttachPoint { subject: s.clone(), cpu });
        cpus.into_iter().flat_map(on).collect()
    }
}

impl Scope {
    /// Looks up the threads, CPUs and cgroups. `child` is the held command's pid.
    pub(crate) fn places(&self, child: Option<u32>) -> Result<AttachPoints, TargetError> {
        let threads = match self {
            Self::Command => {
                return child.map(AttachPoints::of_child).ok_or(TargetError::NoProcess(0));
            }
            Self::Cpus { cpus, cgroups } => return whole_cpus(cpus.as_deref(), cgroups),
            Self::Processes(pids) => BTreeSet::from_iter(
                pids.iter().copied().map(threads_of).collect::<Result<Vec<_>, _>>()?.concat(),
            ),
            Self::Threads(tids) => {
                let found = |&tid| Ok((process_of(tid).ok_or(TargetError::NoThread(tid))?, tid));
                tids.iter().map(found).collect::<Result<_, _>>()?
            }
        };
        Ok(AttachPoints::of_threads(threads))
    }
}

fn whole_cpus(chosen: Option<&[u32]>, cgroups: &[String]) -> Result<AttachPoints, TargetError> {
    let online = online_cpus()?;
    if let Some(&cpu) = chosen.into_iter().flatten().find(|cpu| !online.contains(cpu)) {
        return Err(TargetError::CpuOffline { cpu, online: read(ONLINE)?.trim().to_owned() });
    }
    let mut places = AttachPoints::of_cpus(chosen.map_or(online, <[u32]>::to_vec));
    if !cgroups.is_empty() {
        let subject = |name: &String| match name.as_str() {
            "" => Ok(Subject::Everything),
            name => Cgroup::open(name).map(Subject::Cgroup),
        };
        places.subjects = cgroups.iter().map(subject).collect::<Result<_, _>>()?;
    }
    Ok(places)
}

/// Every process in /proc.
pub(crate) fn all_processes() -> BTreeSet<u32> {
    numbered_entries("/proc")
}

/// The entries of a folder whose names are numbers.
pub(crate) fn numbered_entries(folder: &str) -> BTreeSet<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

fn threads_of(process: u32) -> Result<Vec<(u32, u32)>, TargetError> {
    let pid = process_of(process).ok_or(TargetError::NoProcess(process))?;
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).or(Err(TargetError::NoProcess(pid)))?;
    let tids = tasks.filter_map(|task| task.ok()?.file_name().to_str()?.parse().ok());
    Ok(tids.map(|tid| (pid, tid)).collect())
}

fn process_of(tid: u32) -> Option<u32> {
    thread_status(tid, "Tgid:")?.parse().ok()
}

/// One field of a thread's /proc status.
pub(crate) fn thread_status(tid: u32, field: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().to_owned()))
}

/// The user and system clock ticks of `task`, a folder in /proc.
pub(crate) fn task_ticks(task: &str, with_children: bool) -> Option<(u64, u64)> {
    /// Fields between the name and `utime`, in proc_pid_stat(5).
    const SKIPPED: usize = 11;
    let stat = fs::read(format!("/proc/{task}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(SKIPPED);
    let mut next = || fields.next()?.parse::<u64>().ok();
    let (user, system) = (next()?, next()?);
    Some(if with_children { (user + next()?, system + next()?) } else { (user, system) })
}

/// A thread's name, while it lives.
pub fn thread_name(tid: u32) -> Option<String> {
    let name = fs::read(format!("/proc/{tid}/comm")).ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into_owned())
}

/// How long a thread has run, and in how many turns on a CPU.
pub fn time_and_turns(pid: u32, tid: u32) -> Option<(Duration, u32)> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/task/{tid}/schedstat")).ok()?;
    let mut figures = text.split_whitespace().map(str::parse::<u64>);
    let (ran, turns) = (figures.next()?.ok()?, figures.nth(1)?.ok()?);
    Some((Duration::from_nanos(ran), turns.try_into().unwrap_or(u32::MAX)))
}

const ONLINE: &str = "/sys/devices/system/cpu/online";

/// The CPUs that are online, in order.
pub fn online_cpus() -> Result<Vec<u32>, TargetError> {
    parse_cpus(&read(ONLINE)?)
}

/// Reads a list such as `0,2-5` into CPUs in order, each once.
pub fn parse_cpus(list: &str) -> Result<Vec<u32>, TargetError> {
    let cpus = hwtally_events::parse_cpu_list(list).filter(|cpus| !cpus.is_empty());
    cpus.ok_or_else(|| TargetError::CpuList(list.to_owned()))
}

fn read(path: &'static str) -> Result<String, TargetError> {
    let bytes = fs::read(path).map_err(|source| TargetError::Unreadable { path, source })?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// An open cgroup folder.
#[derive(Clone, Debug)]
pub struct Cgroup {
    name: Arc<str>,
    folder: Arc<File>,
}

impl Cgroup {
    /// Opens the cgroup that has this path below the root of the hierarchy, or this full path.
    pub fn open(name: &str) -> Result<Self, TargetError> {
        let mounts = read("/proc/mounts")?;
        let root = Path::new(cgroup_root(&mounts).ok_or(TargetError::NoCgroupMount)?);
        let below = Path::new(name).strip_prefix(root);
        let path = root.join(below.unwrap_or(Path::new(name.trim_start_matches('/'))));
        Self::at(name, &path)
    }

    /// Opens `path` as the cgroup called `name`.
    pub fn at(name: &str, path: &Path) -> Result<Self, TargetError> {
        let folder = File::open(path)
            .map_err(|source| TargetError::Cgroup { path: path.to_owned(), source })?;
        Ok(Self { name: name.into(), folder: Arc::new(folder) })
    }

    /// The name as the user gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn raw_fd(&self) -> RawFd {
        self.folder.as_raw_fd()
    }
}

impl PartialEq for Cgroup {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Cgroup {}

/// The controller is on the unified hierarchy unless a version 1 mount has taken it.
fn cgroup_root(mounts: &str) -> Option<&str> {
    let find = |wanted: fn(&str, &str) -> bool| {
        mounts.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, path, kind, options, ..] if wanted(kind, options) => Some(path),
            _ => None,
        })
    };
    find(|kind, options| kind == "cgroup" && options.split(',').any(|name| name == "perf_event"))
        .or_else(|| find(|kind, _| kind == "cgroup2"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_1_controller_wins_over_the_unified_hierarchy() {
        let unified = "cgroup2 /sys/fs/cgroup/unified cgroup2 rw 0 0\n";
        let both = format!("{unified}cgroup /sys/fs/cgroup/pe cgroup rw,perf_event 0 0\n");
        assert_eq!(cgroup_root(unified), Some("/sys/fs/cgroup/unified"));
        assert_eq!(cgroup_root(&both), Some("/sys/fs/cgroup/pe"));
        assert_eq!(cgroup_root("cgroup /c cgroup rw,cpu 0 0\n"), None);
    }

    #[test]
    fn a_thread_named_twice_is_one_place() {
        let pid = std::process::id();
        let places = Scope::Threads(vec![pid, pid]).places(None).unwrap();
        assert_eq!(places.subjects, [Subject::Thread { pid, tid: pid }]);
    }
}
