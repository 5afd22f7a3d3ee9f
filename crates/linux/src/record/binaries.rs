//! Identifies each binary when it is mapped, so that a report can tell it from a later build.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use hwtally_format::build_id::BuildId;
use hwtally_format::record::{Record, RecordKind, misc};

use super::pinned::{PinnedFile, PinnedFiles};

const HEADER: usize = 8;
/// Where an `MMAP2` record's body has the inode or the build id, and then the path.
const IDENTITY: usize = 32;
const PATH: usize = 64;
/// For a build that was gone before it could be read. It matches no file.
const UNKNOWN_BUILD: [u8; 20] = [0xff; 20];
/// A larger file is hashed on a thread of its own: the rings would overflow meanwhile.
const LARGEST_HASHED_AT_ONCE: u64 = 8 << 20;

/// What tells one build of a binary from another.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    /// The linker's build id, or a hash of the content.
    pub id: BuildId,
    /// The file has no build id, so perf must not look for this one in it.
    pub is_content_hash: bool,
}

/// How to read build ids, which is the business of the crate that reads ELF.
#[derive(Clone, Copy, Debug)]
pub struct BuildIds {
    /// That of an open file.
    pub of_file: fn(&File) -> Option<Identity>,
    /// Whether that takes a hash of all its content.
    pub needs_hashing: fn(&File) -> bool,
    /// The generation of its inode, which changes when the number is reused.
    pub generation: fn(&File) -> Option<u32>,
    /// That of the running kernel.
    pub of_kernel: fn() -> Option<BuildId>,
    /// That of its vdso.
    pub of_vdso: fn() -> Option<BuildId>,
}

/// What a recording needs besides a mapping's record.
pub(super) enum Discovery<'a> {
    /// An entry in its table of build ids, which has one for each path.
    NewPath(&'a [u8], Identity),
    /// The path has had another build, so the record itself must carry this id.
    OtherBuild(BuildId),
}

pub(super) fn maps_code(record: &Record) -> bool {
    record.kind == RecordKind::MMAP2 && record.misc & misc::MMAP_DATA == 0
}

/// Changes the `MMAP2` record in `bytes` to carry `id` in place of an inode.
pub(super) fn with_build_id(bytes: &[u8], id: BuildId) -> Vec<u8> {
    let (mut record, id) = (bytes.to_vec(), id.as_bytes());
    let flags = u16::from_ne_bytes([record[4], record[5]]) | misc::MMAP_BUILD_ID;
    record[4..6].copy_from_slice(&flags.to_ne_bytes());
    let field = &mut record[HEADER + IDENTITY..][..24];
    field.fill(0);
    field[0] = id.len() as u8;
    field[4..][..id.len()].copy_from_slice(id);
    record
}

/// A file's device, inode, change time and mapped generation.
type Version = (u64, u64, i64, i64, u32);

/// The first build at a path, while it is being hashed. Until then it counts as having no id.
struct Hashing {
    path: PathBuf,
    version: Version,
    /// As in `Binaries::last_seen`.
    inode: [u64; 3],
    file: File,
    thread: JoinHandle<Option<Identity>>,
}

pub(super) struct Binaries {
    source: BuildIds,
    /// The first build that was mapped from each path, if it could be read.
    first_builds: HashMap<Vec<u8>, Option<BuildId>>,
    identities: HashMap<Version, Option<Identity>>,
    /// By a record's device, inode and generation, for a file that can no longer be reached.
    last_seen: HashMap<[u64; 3], Identity>,
    hashing: Vec<Hashing>,
    pub(super) pinned: PinnedFiles,
    /// How many files may be held open.
    pub(super) max_pinned: usize,
}

impl Binaries {
    pub(super) fn new(source: BuildIds) -> Self {
        Self {
            source,
            first_builds: HashMap::new(),
            identities: HashMap::new(),
            last_seen: HashMap::new(),
            hashing: Vec::new(),
            pinned: PinnedFiles::default(),
            max_pinned: 0,
        }
    }

    pub(super) fn discover<'a>(&mut self, record: &Record<'a>) -> Option<Discovery<'a>> {
        let path = record.body.get(PATH..).filter(|_| record.kind == RecordKind::MMAP2)?;
        let path = path.split(|byte| *byte == 0).next()?;
        let first = self.first_builds.get(path).copied();
        let is_file = path.starts_with(b"/") && !path.starts_with(b"//");
        if !is_file || (first.is_none() && !maps_code(record)) {
            return None;
        }
        let identity = if record.misc & misc::MMAP_BUILD_ID == 0 {
            self.identify(record, Path::new(OsStr::from_bytes(path)))
        } else {
            let field = &record.body[IDENTITY..];
            let id = BuildId::new(field[4..].get(..field[0].into())?);
            if let Some(id) = id.filter(|id| self.has_room_for(id)) {
                self.find_build(record, Path::new(OsStr::from_bytes(path)), id);
            }
            if first.is_some() {
                return None;
            }
            id.map(|id| Identity { id, is_content_hash: false })
        };
        let id = identity.map(|identity| identity.id);
        match first {
            None => {
                self.first_builds.insert(path.to_owned(), id);
                Some(Discovery::NewPath(path, identity?))
            }
            Some(first) if first == id => None,
            Some(_) => id.or(BuildId::new(&UNKNOWN_BUILD)).map(Discovery::OtherBuild),
        }
    }

    fn has_room_for(&self, id: &BuildId) -> bool {
        self.pinned.has_room_for(id, self.max_pinned)
    }

    fn pin(&mut self, id: BuildId, path: &Path, file: File) {
        if self.has_room_for(&id) {
            self.pinned.insert(PinnedFile { id, path: path.to_owned(), file });
        }
    }

    fn start_hashing(&self, path: &Path, file: &File) -> Option<JoinHandle<Option<Identity>>> {
        let (file, of_file) = (Arc::new(file.try_clone().ok()?), self.source.of_file);
        self.pinned.insert_early(path, Arc::clone(&file), self.max_pinned);
        thread::Builder::new().spawn(move || of_file(&file)).ok()
    }

    /// The paths whose hashes have become known, with those. It `waits` for all at the end.
    pub(super) fn take_hashes(&mut self, waits: bool) -> Vec<(Vec<u8>, Identity)> {
        let done =
            Vec::from_iter(self.hashing.extract_if(.., |it| waits || it.thread.is_finished()));
        let identify = |Hashing { path, version, inode, file, thread }| {
            let identity = thread.join().ok()??;
            let name = path.as_os_str().as_bytes().to_vec();
            self.identities.insert(version, Some(identity));
            self.last_seen.insert(inode, identity);
            self.first_builds.insert(name.clone(), Some(identity.id));
            self.pin(identity.id, &path, file);
            Some((name, identity))
        };
        done.into_iter().filter_map(identify).collect()
    }

    /// Pins the file of a record that has the kernel's word for its build id.
    fn find_build(&mut self, record: &Record, path: &Path, id: BuildId) {
        let files = candidates(record, path).filter(|path| path.is_file());
        let mut files = files.filter_map(|path| File::open(path).ok());
        let is_build = |file: &File| (self.source.of_file)(file).is_some_and(|it| it.id == id);
        if let Some(file) = files.find(is_build) {
            self.pin(id, path, file);
        }
    }

    fn identify(&mut self, record: &Record, path: &Path) -> Option<Identity> {
        let word = |offset| record.order.u64(record.body, offset);
        let (inode, generation) = (word(IDENTITY + 8)?, word(IDENTITY + 16)? as u32);
        // overlayfs puts its layer's number in the high bits.
        let is_mapped = |found: &Metadata| found.is_file() && found.ino() as u32 == inode as u32;
        let key = [word(IDENTITY)?, inode, generation.into()];
        let identity = candidates(record, path).find_map(|candidate| {
            let found = candidate.metadata().ok().filter(is_mapped)?;
            let version = (found.dev(), inode, found.ctime(), found.ctime_nsec(), generation);
            if let Some(known) = self.identities.get(&version) {
                return *known;
            }
            let file = File::open(&candidate).ok()?;
            file.metadata().ok().filter(is_mapped)?;
            // Records made from /proc have no generation.
            let is_reused = generation != 0
                && (self.source.generation)(&file).is_some_and(|now| now != 0 && now != generation);
            let is_first = !self.first_builds.contains_key(path.as_os_str().as_bytes());
            if is_first
                && !is_reused
                && found.len() > LARGEST_HASHED_AT_ONCE
                && (self.source.needs_hashing)(&file)
                && let Some(thread) = self.start_hashing(path, &file)
            {
                self.identities.insert(version, None);
                self.hashing.push(Hashing { path: path.into(), version, inode: key, file, thread });
                return None;
            }
            let identity = if is_reused { None } else { (self.source.of_file)(&file) };
            self.identities.insert(version, identity);
            self.pin(identity?.id, path, file);
            identity
        });
        self.last_seen.extend(identity.map(|identity| (key, identity)));
        self.last_seen.get(&key).copied()
    }
}

/// The ways to the file of a mapping. Its process may be in a container or gone, and the file
/// replaced, deleted or a memfd. `map_files` needs privilege.
fn candidates(record: &Record, path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let word = |offset| record.order.u64(record.body, offset).unwrap_or(0);
    let (start, end) = (word(8), word(8).wrapping_add(word(16)));
    let process = PathBuf::from(format!("/proc/{}", record.cursor().u32().unwrap_or(0)));
    let named = [
        process.join("root").join(path.strip_prefix("/").unwrap_or(path)),
        path.to_owned(),
        process.join("exe"),
        process.join(format!("map_files/{start:x}-{end:x}")),
    ];
    let unlinked = path.as_os_str().as_bytes().ends_with(b" (deleted)").then(|| path.to_owned());
    let descriptors = unlinked.into_iter().flat_map(move |path| {
        let entries = process.join("fd").read_dir().into_iter().flatten().flatten();
        entries
            .map(|entry| entry.path())
            .filter(move |it| it.read_link().is_ok_and(|it| it == path))
    });
    named.into_iter().chain(descriptors)
}
