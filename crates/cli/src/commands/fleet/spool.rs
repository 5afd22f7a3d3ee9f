//! The parts that wait to become Parquet, and the thread that sees to that.
//!
//! Each part is converted by `fleet add` in a process of its own, so that the recorder's memory
//! stays flat and no binary on the machine can end the recording.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, anyhow, bail, ensure};
use hwtally_export::fleet::{HostFolder, Label};
use hwtally_linux::record::Step;

use crate::output;
use crate::sampling::parts::{Part, Rotation};

/// A part ends early at this fraction of the cap. Twice that is left free for it and its Parquet.
const PARTS_IN_THE_CAP: u64 = 8;
const CONVERTER_NICENESS: i32 = 10;
/// The extensions of a part that is being written, of one that waits, and of their labels.
const OPEN: &str = "open";
const WAITING: &str = "data";
const LABELS: &str = "labels";

pub(super) struct Spool {
    folder: PathBuf,
    labels: Vec<u8>,
    every: Duration,
    largest_part: u64,
    /// The multiple of `every` in which the part began.
    interval: u64,
    wake: Sender<()>,
    converter: JoinHandle<usize>,
    _lock: File,
}

impl Spool {
    /// Takes over what an earlier recorder has left.
    pub(super) fn open(
        host: HostFolder,
        labels: &[Label],
        every: Duration,
        cap: u64,
    ) -> anyhow::Result<Self> {
        let folder = host.spool();
        let context = || format!("cannot write to {}", folder.display());
        fs::create_dir_all(&folder).with_context(context)?;
        let lock = File::open(&folder).with_context(context)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!(
                "another recorder is using {}; stop it, or give another --host",
                folder.display()
            );
        }
        recover(&folder).with_context(context)?;
        let largest_part = cap / PARTS_IN_THE_CAP;
        let converter = Converter { host, room: cap - 2 * largest_part, failed: BTreeSet::new() };
        // A full disk may be why the last recorder ended.
        converter.prune();
        let (wake, woken) = mpsc::channel();
        Ok(Self {
            labels: serde_json::to_vec(&Vec::from_iter(labels.iter().map(Label::to_string)))?,
            converter: thread::Builder::new().spawn(move || converter.run(&woken))?,
            folder,
            every,
            largest_part,
            interval: 0,
            wake,
            _lock: lock,
        })
    }

    /// Waits until every part has been converted.
    pub(super) fn close(self) -> anyhow::Result<()> {
        drop(self.wake);
        let failed = self.converter.join().map_err(|_| anyhow!("the converter has failed"))?;
        let folder = self.folder.display();
        ensure!(
            failed == 0,
            "{failed} of the parts stay in {folder}, and are tried at the next start"
        );
        Ok(())
    }

    fn interval_now(&self) -> u64 {
        since_1970().as_secs() / self.every.as_secs()
    }
}

fn since_1970() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// A part is whole at any moment, so one that was being written is as good as one that waits.
fn recover(folder: &Path) -> io::Result<()> {
    for path in with_extension(folder, OPEN) {
        fs::rename(&path, path.with_extension(WAITING))?;
    }
    let is_orphan = |labels: &PathBuf| !labels.with_extension(WAITING).exists();
    let orphans = with_extension(folder, LABELS).into_iter().filter(is_orphan);
    orphans.chain(with_extension(folder, HostFolder::UNFINISHED)).try_for_each(fs::remove_file)
}

/// The oldest first.
fn with_extension(folder: &Path, extension: &str) -> BTreeSet<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

impl Rotation for Spool {
    fn begin(&mut self) -> io::Result<PathBuf> {
        self.interval = self.interval_now();
        let stem = self.folder.join(since_1970().as_nanos().to_string());
        // After a restart the labels may be those of another build.
        fs::write(stem.with_extension(LABELS), &self.labels)?;
        Ok(stem.with_extension(OPEN))
    }

    fn next_step(&mut self, size: u64) -> Step {
        let is_due = size >= self.largest_part || self.interval_now() != self.interval;
        if is_due { Step::Switch } else { Step::Continue }
    }

    fn end(&mut self, part: Part) -> io::Result<()> {
        fs::rename(part.path, part.path.with_extension(WAITING))?;
        self.wake.send(()).map_err(|_| io::Error::other("the converter has failed"))
    }
}

struct Converter {
    host: HostFolder,
    /// For the Parquet files and the parts that wait.
    room: u64,
    failed: BTreeSet<PathBuf>,
}

impl Converter {
    /// Returns the number of parts that could not be converted.
    fn run(mut self, woken: &Receiver<()>) -> usize {
        // On Linux this is for the calling thread, and its children.
        let _ = rustix::process::nice(CONVERTER_NICENESS);
        loop {
            let waiting = with_extension(&self.host.spool(), WAITING);
            self.failed.retain(|part| waiting.contains(part));
            let Some(part) = waiting.difference(&self.failed).next().cloned() else {
                if woken.recv().is_err() {
                    return self.failed.len();
                }
                continue;
            };
            if let Err(error) = self.convert(&part).and_then(|()| remove_part(&part)) {
                output::warn(format!("{} is not converted: {error}", part.display()));
                self.failed.insert(part);
            }
            self.prune();
        }
    }

    fn convert(&self, part: &Path) -> io::Result<()> {
        // The recorder was killed before it had written a header.
        if part.metadata()?.len() == 0 {
            return Ok(());
        }
        let labels: Vec<String> = serde_json::from_slice(&fs::read(part.with_extension(LABELS))?)?;
        // This is the running binary even after an upgrade.
        let mut add = Command::new("/proc/self/exe");
        add.arg0("hwtally").args(["fleet", "add", "--quiet", "--threads=1"]);
        for (flag, path) in [("--input=", part), ("--output=", self.host.root())] {
            add.arg([flag.as_ref(), path.as_os_str()].join("".as_ref()));
        }
        add.arg(format!("--host={}", self.host.name()));
        add.args(labels.iter().map(|label| format!("--label={label}")));
        // Ctrl-C is for the recorder, which then waits for this.
        let status = add.stdin(Stdio::null()).process_group(0).status()?;
        status
            .success()
            .then_some(())
            .ok_or(io::Error::other(format!("`fleet add` ended with {status}")))
    }

    /// Removes the oldest files until the rest fit.
    fn prune(&self) {
        let (files, parts) = (self.host.files(), with_extension(&self.host.spool(), WAITING));
        let size = |path: &PathBuf| path.metadata().map_or(0, |found| found.len());
        let mut used: u64 = files.iter().chain(&parts).map(size).sum();
        for path in files.iter().chain(&parts) {
            if used <= self.room {
                return;
            }
            used = used.saturating_sub(size(path));
            let removed = if parts.contains(path) {
                output::warn(format!("{} is dropped, to keep to --max-disk", path.display()));
                remove_part(path)
            } else {
                HostFolder::remove(path)
            };
            if let Some(error) = removed.err().filter(|it| it.kind() != io::ErrorKind::NotFound) {
                output::warn(format!("cannot remove {}: {error}", path.display()));
            }
        }
    }
}

fn remove_part(part: &Path) -> io::Result<()> {
    fs::remove_file(part)?;
    fs::remove_file(part.with_extension(LABELS))
}
