//! The file or pipe that a recording is written to.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use hwtally_format::write::{Description, Writer};
use rustix::fs::{FallocateFlags, Mode, OFlags};

/// Recordings hold addresses, and pieces of stacks.
const OWNER_ONLY: u32 = 0o600;
/// Room for a report, and for the program's last words.
const RESERVED_BYTES: u64 = 2 << 20;

/// An open file or pipe. No earlier file is touched before [`Self::commit`], and a new file that is
/// dropped before that is removed.
#[derive(Debug)]
pub struct Destination {
    file: File,
    pipe: bool,
    /// The name that was asked for.
    path: PathBuf,
    /// The name that the file was created with; `None` for a pipe or a device.
    created: Option<PathBuf>,
    committed: bool,
}

impl Destination {
    /// A new file that will be called `path`. A FIFO or a device is written to as it is, and `-` is
    /// standard output.
    pub fn create(path: &Path) -> io::Result<Self> {
        ignore_file_size_signal();
        let new = |file, pipe, path, created| Self { file, pipe, path, created, committed: false };
        if path == Path::new("-") {
            let file = io::stdout().as_fd().try_clone_to_owned()?.into();
            return Ok(new(file, true, path.to_owned(), None));
        }
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            let mut file = File::options().write(true).open(path)?;
            let pipe = file.stream_position().is_err();
            return Ok(new(file, pipe, path.to_owned(), None));
        }
        // A link, such as /dev/stdout, stays where it is.
        let path = if path.is_symlink() { path.canonicalize()? } else { path.to_owned() };
        let (file, created) = create_at_or_beside(&path)?;
        Ok(new(file, false, path, Some(created)))
    }

    /// Writes the header.
    pub fn writer(&self, description: &Description) -> io::Result<Writer<File>> {
        let begin = if self.pipe { Writer::pipe } else { Writer::file };
        begin(self.file()?, description)
    }

    /// The descriptor. That of an ordinary file can be read, whatever has become of its name.
    pub fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// The bytes in an ordinary file so far.
    pub fn size(&self) -> u64 {
        self.file.metadata().map_or(0, |found| found.len())
    }

    /// Takes some room on the file's disk, which is free again once the result is dropped. `None`
    /// if there is none to spare, or the file system has no unnamed files.
    pub fn reserve_room(&self) -> Option<File> {
        let folder = std::path::absolute(self.created.as_ref()?).ok()?;
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = rustix::fs::open(folder.parent()?, flags, Mode::empty()).ok()?;
        let disk = rustix::fs::fstatvfs(&file).ok()?;
        let size = RESERVED_BYTES.min(disk.f_bavail.saturating_mul(disk.f_frsize) / 4);
        rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, size).ok()?;
        Some(file.into())
    }

    /// Gives the file its name, now that the target runs. An earlier file becomes `PATH.old`,
    /// unless it is empty. If that fails, both keep the names they have.
    pub fn commit(&mut self) {
        self.committed = true;
        let Some(created) = self.created.as_ref().filter(|created| self.is_at(created)) else {
            return;
        };
        let is_taken = self.path.metadata().is_ok_and(|found| found.len() > 0);
        if *created != self.path && (!is_taken || fs::rename(&self.path, self.old()).is_ok()) {
            let _ = fs::rename(created, &self.path);
        }
    }

    /// Where the recording is now. Another recorder, or the program, may have moved or removed it.
    pub fn location(&self) -> Option<PathBuf> {
        let Some(created) = &self.created else { return Some(self.path.clone()) };
        let moved = fs::read_link(format!("/proc/self/fd/{}", self.file.as_raw_fd()));
        let names = [self.path.clone(), self.old(), created.clone()];
        names.into_iter().chain(moved).find(|name| self.is_at(name))
    }

    /// Writes the finished recording again, under a name that is free, if it has been removed.
    pub fn restore(&mut self) -> io::Result<()> {
        if self.location().is_some() {
            return Ok(());
        }
        let (mut copy, created) = create_at_or_beside(&self.path)?;
        let copied = self.file.rewind().and_then(|()| io::copy(&mut self.file, &mut copy));
        copied.inspect_err(|_| _ = fs::remove_file(&created))?;
        (self.file, self.created) = (copy, Some(created));
        Ok(())
    }

    fn old(&self) -> PathBuf {
        self.path.with_added_extension("old")
    }

    fn is_at(&self, path: &Path) -> bool {
        let inode = |found: io::Result<fs::Metadata>| found.ok().map(|f| (f.dev(), f.ino()));
        inode(path.metadata()).is_some_and(|there| Some(there) == inode(self.file.metadata()))
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if let Some(created) = self.created.as_ref().filter(|c| !self.committed && self.is_at(c)) {
            let _ = fs::remove_file(created);
        }
    }
}

/// Creates the first of `PATH`, `PATH.1`, `PATH.2` and so on that is free.
fn create_at_or_beside(path: &Path) -> io::Result<(File, PathBuf)> {
    let (mut name, mut number) = (path.to_owned(), 0u64);
    loop {
        match File::options().read(true).write(true).create_new(true).mode(OWNER_ONLY).open(&name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            result => return result.map(|file| (file, name)),
        }
        name = path.with_added_extension(number.to_string());
    }
}

/// Makes a write past `ulimit -f` fail, as one to a full disk does, instead of killing us. The
/// command has its process by now, and so keeps its own setting.
#[expect(unsafe_code, reason = "signal")]
fn ignore_file_size_signal() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}
