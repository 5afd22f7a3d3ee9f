//! The file that `-o` names. An earlier file is replaced only when there is a result to write.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hwtally_format::read::Header;
use rustix::fs::Access;

/// More than any header that a command writes before its work has succeeded.
const MOST_HELD_BYTES: usize = 64 << 10;

/// Opens its path at the first flush, or when the output grows long. Dropped before that, it leaves
/// the path as it was.
pub(super) struct ResultFile {
    path: PathBuf,
    append: bool,
    held: Vec<u8>,
    file: Option<File>,
}

impl ResultFile {
    /// Fails now, before any work is done, if the path could not be written later.
    pub(super) fn new(path: &Path, append: bool) -> io::Result<Self> {
        let mut result = Self { path: path.to_owned(), append, held: Vec::new(), file: None };
        match path.metadata() {
            Ok(metadata) if metadata.is_file() => drop(File::options().write(true).open(path)?),
            // A pipe or a device has no contents to lose, and its reader may be waiting for it.
            Ok(_) => drop(result.open()?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                rustix::fs::access(folder_of(path), Access::WRITE_OK | Access::EXEC_OK)?;
            }
            Err(error) => return Err(error),
        }
        Ok(result)
    }

    fn open(&mut self) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => file,
            // The measured program may have put one there since the start.
            None if is_recording(&self.path) => return Err(io::Error::other("it is a recording")),
            None => File::options()
                .write(true)
                .create(true)
                .append(self.append)
                .truncate(!self.append)
                .open(&self.path)?,
        };
        let file = self.file.insert(file);
        file.write_all(&std::mem::take(&mut self.held))?;
        Ok(file)
    }
}

impl Write for ResultFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.file.is_none() && self.held.len() + bytes.len() <= MOST_HELD_BYTES {
            return self.held.write(bytes);
        }
        self.open()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.open()?.flush()
    }
}

pub(crate) fn is_recording(path: &Path) -> bool {
    let mut magic = [0; 8];
    let read = |mut file: File| file.read_exact(&mut magic);
    path.is_file() && File::open(path).and_then(read).is_ok() && Header::byte_order(&magic).is_ok()
}

/// Whether two paths name one regular file, or will once it exists.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    let inode = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    match (inode(a), inode(b)) {
        (None, None) => {
            a.file_name() == b.file_name() && inode(folder_of(a)) == inode(folder_of(b))
        }
        (first, second) => first == second && a.is_file(),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
