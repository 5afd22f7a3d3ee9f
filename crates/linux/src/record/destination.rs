//! Where a recording goes.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use hwtally_format::write::{Description, Writer};

/// Recordings hold addresses, and pieces of stacks.
const OWNER_ONLY: u32 = 0o600;

/// An open file or pipe, and what it takes to undo its creation.
#[derive(Debug)]
pub struct Destination {
    file: File,
    pipe: bool,
    created: Option<PathBuf>,
    previous: Option<PathBuf>,
}

impl Destination {
    /// Standard output, in the pipe form.
    pub fn stdout() -> io::Result<Self> {
        let file = io::stdout().as_fd().try_clone_to_owned()?.into();
        Ok(Self { file, pipe: true, created: None, previous: None })
    }

    /// A new file at `path`. One that is there already becomes `PATH.old`, unless it is empty. A
    /// FIFO or a device is written to as it is.
    pub fn create(path: &Path) -> io::Result<Self> {
        ignore_file_size_signal();
        let (mut path, mut previous) = (path.to_owned(), None);
        if let Ok(found) = fs::metadata(&path) {
            if !found.is_file() {
                let mut file = File::options().write(true).open(&path)?;
                let pipe = file.stream_position().is_err();
                return Ok(Self { file, pipe, created: None, previous: None });
            }
            // A link, such as /dev/stdout, stays where it is.
            path = path.canonicalize()?;
            if found.len() == 0 {
                fs::remove_file(&path)?;
            } else {
                fs::rename(&path, previous.insert(path.with_added_extension("old")))?;
            }
        }
        let file = File::options().write(true).create_new(true).mode(OWNER_ONLY).open(&path)?;
        Ok(Self { file, pipe: false, created: Some(path), previous })
    }

    /// Removes the new file and puts the previous one back, for a recording that never began.
    pub fn abandon(self) {
        // Whatever stopped the recording is the error to report.
        let _ = match (self.created, self.previous) {
            (Some(path), Some(previous)) => fs::rename(previous, path),
            (Some(path), None) => fs::remove_file(path),
            (None, _) => Ok(()),
        };
    }

    /// Writes the header.
    pub fn writer(&self, description: &Description) -> io::Result<Writer<File>> {
        let begin = if self.pipe { Writer::pipe } else { Writer::file };
        begin(self.file.try_clone()?, description)
    }
}

/// Makes a write past `ulimit -f` fail, as one to a full disk does, instead of killing us. The
/// command has its process by now, and so keeps its own setting.
#[expect(unsafe_code, reason = "signal")]
fn ignore_file_size_signal() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}
