//! Finds and reads source files, and tells whether they are still what was compiled.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use hashbrown::HashMap;
use hwtally_recording::timeline::{Location, ObjectId};
use hwtally_symbols::{Checksum, ElfAddress, Object};

use crate::frames::{Frame, Function};
use crate::symbols::Symbols;

const LARGEST_FILE: u64 = 8 << 20;

/// Where source files are sought, besides the paths that the compiler recorded.
#[derive(Clone, Debug, Default)]
pub struct SourceSearch {
    /// A copy of the recorded machine's root.
    pub symfs: Option<PathBuf>,
    /// A folder to put before each path.
    pub prefix: Option<PathBuf>,
    /// How many of each path's folders to drop first.
    pub strip: usize,
    /// When the recording was last written. Its binaries are no newer, though copies may be.
    pub recorded: Option<SystemTime>,
}

/// Whether a file is the one that was compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// It has the checksum that the compiler recorded.
    Verified,
    /// There is no checksum, and it is older than the binary.
    Older,
    /// There is no checksum, and it was written after the binary.
    Newer,
    /// It has another checksum. Its text is withheld.
    Changed,
    /// It is not there, not a regular file, or too large.
    Missing,
}

impl Freshness {
    /// Its spelling in machine formats.
    pub fn key(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Older => "older",
            Self::Newer => "newer",
            Self::Changed => "changed",
            Self::Missing => "missing",
        }
    }
}

/// A file that some code was compiled from.
#[derive(Debug)]
pub struct SourceFile {
    /// Its path, as it was compiled.
    pub path: Arc<str>,
    /// Whether the text can be trusted.
    pub freshness: Freshness,
    lines: Vec<Box<str>>,
}

impl SourceFile {
    /// The text of a line, counted from 1. It may hold anything.
    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines.get(number.checked_sub(1)? as usize).map(|line| &**line)
    }

    /// What to tell the user, if the file is not, or may not be, what was compiled.
    pub fn warning(&self) -> Option<String> {
        let fault = match self.freshness {
            Freshness::Changed => "has changed since the build, so its text is not shown",
            Freshness::Newer => "is newer than the binary, and may have changed since the build",
            _ => return None,
        };
        Some(format!("{} {fault}; build and record again, or restore the file", self.path))
    }
}

type Cache = HashMap<(ObjectId, Arc<str>), Arc<SourceFile>>;

/// The files that have been read. It is shared by all workers.
pub struct SourceFiles {
    search: SourceSearch,
    read: Mutex<Cache>,
}

impl SourceFiles {
    /// Reads nothing yet.
    pub fn new(search: SourceSearch) -> Self {
        Self { search, read: Mutex::default() }
    }

    /// The file at `path`, which the instruction at `code` was compiled from.
    pub(super) fn at(&self, symbols: &Symbols, code: Location, path: &Arc<str>) -> Arc<SourceFile> {
        self.get(symbols, code.object, symbols.elf_address(code), path)
    }

    /// The file at `path`, which some of the function of `frame` was compiled from.
    pub fn of(&self, symbols: &Symbols, frame: &Frame, path: &Arc<str>) -> Arc<SourceFile> {
        let binary = symbols.elf(frame.object).and_then(|elf| {
            let Function::Symbol(symbol) = frame.function else { return None };
            Some((elf, elf.symbols().named(&symbols.raw_name(symbol))?.start))
        });
        self.get(symbols, frame.object, binary, path)
    }

    fn get(
        &self,
        symbols: &Symbols,
        object: ObjectId,
        binary: Option<(&Object, ElfAddress)>,
        path: &Arc<str>,
    ) -> Arc<SourceFile> {
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let file = read.entry((object, Arc::clone(path))).or_insert_with(|| {
            let checksum = binary.and_then(|(elf, address)| elf.source_checksum(address, path));
            let recorded_path = &symbols.recording().timeline().object(object).path;
            // The binary that was opened may be a later copy, and the one at its path a later build.
            let binaries =
                binary.map(|(elf, _)| elf.path()).into_iter().chain([Path::new(recorded_path)]);
            let times = binaries.filter_map(|binary| binary.metadata().ok()?.modified().ok());
            Arc::new(self.search.open(path, checksum, times.chain(self.search.recorded).min()))
        });
        Arc::clone(file)
    }

    /// Of the files read so far, those that have changed or may have.
    pub fn warnings(&self) -> Vec<String> {
        let read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let mut warnings = Vec::from_iter(read.values().filter_map(|file| file.warning()));
        warnings.sort();
        warnings.dedup();
        warnings
    }
}

impl SourceSearch {
    /// Reads the file at `path`, and judges it by its `checksum` or by when its binary was `built`.
    pub fn open(
        &self,
        path: &Arc<str>,
        checksum: Option<Checksum>,
        built: Option<SystemTime>,
    ) -> SourceFile {
        let relative = Path::new(path.trim_start_matches('/'));
        let stripped = PathBuf::from_iter(relative.components().skip(self.strip));
        let places = [
            self.prefix.as_ref().map(|prefix| prefix.join(stripped)),
            self.symfs.as_ref().map(|root| root.join(relative)),
            Some(PathBuf::from(&**path)),
        ];
        let found = places.iter().flatten().find_map(|place| read(place));
        let freshness = match (&found, checksum) {
            (None, _) => Freshness::Missing,
            (Some((bytes, _)), Some(sum)) if sum.matches(bytes) => Freshness::Verified,
            (Some(_), Some(_)) => Freshness::Changed,
            (Some((_, written)), None) if built.is_some_and(|built| *written > built) => {
                Freshness::Newer
            }
            (Some(_), None) => Freshness::Older,
        };
        let bytes = found.filter(|_| freshness != Freshness::Changed).map(|(bytes, _)| bytes);
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        // Compilers take a lone CR for the end of a line too.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines = text.trim_start_matches('\u{feff}').lines().map(Box::from).collect();
        SourceFile { path: Arc::clone(path), freshness, lines }
    }
}

/// The path comes from a binary, so it may name a device, a pipe or something huge.
fn read(path: &Path) -> Option<(Vec<u8>, SystemTime)> {
    let facts = path.metadata().ok().filter(|facts| facts.is_file())?;
    let length = Some(facts.len()).filter(|length| (1..=LARGEST_FILE).contains(length))?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(length).read_to_end(&mut bytes).ok()?;
    Some((bytes, facts.modified().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path_of(path: &Path) -> Arc<str> {
        path.to_str().unwrap().into()
    }

    #[test]
    fn a_checksum_overrules_the_times() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "\u{feff}one\r\ntwo\n";
        std::fs::write(&file, text).unwrap();
        let (long_ago, now) =
            (SystemTime::UNIX_EPOCH, file.path().metadata().unwrap().modified().unwrap());
        for (compiled, built, freshness, second_line) in [
            (Some(text), long_ago, Freshness::Verified, Some("two")),
            (Some("other"), now, Freshness::Changed, None),
            (None, long_ago, Freshness::Newer, Some("two")),
            (None, now, Freshness::Older, Some("two")),
        ] {
            let checksum = compiled.map(|text| Checksum::of(text.as_bytes()));
            let found = SourceSearch::default().open(&path_of(file.path()), checksum, Some(built));
            assert_eq!(
                (found.freshness, found.line(2), found.line(0)),
                (freshness, second_line, None)
            );
        }
    }

    #[test]
    fn only_regular_files_of_a_fair_size_are_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(LARGEST_FILE + 1).unwrap();
        for path in [file.path(), Path::new("/dev/zero"), Path::new("/")] {
            let found = SourceSearch::default().open(&path_of(path), None, None);
            assert_eq!(found.freshness, Freshness::Missing);
        }
    }
}
