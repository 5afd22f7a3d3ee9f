//! The `/tmp/perf-PID.map` files in which JIT compilers name the code that they emit.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::address::RuntimeAddress;
use crate::build_id::BuildId;
use crate::bytes::{Bytes, open_regular};
use crate::cache::{Artifact, KeptFile};
use crate::live_process::{LiveProcess, is_older};
use crate::recorded::RecordedHost;
use crate::search::Search;
use crate::table::{Binding, Entry, Name, Names, SymbolKind, SymbolTable};
use crate::text::{self, parse_hex};

/// A longer map is refused.
const MAX_BYTES: u64 = 1 << 30;

/// A process that generated code.
#[derive(Clone, Copy, Debug)]
pub struct RecordedProcess<'a> {
    /// Its id, as the recorder saw it.
    pub pid: u32,
    /// A time at which it had not yet started.
    pub started_after: Option<SystemTime>,
    /// The content hash under which the recorder kept its map.
    pub map_id: Option<&'a [u8]>,
}

/// Why a perf map is not used. Anyone can write to `/tmp`, and process ids are reused.
#[derive(Debug, thiserror::Error)]
pub enum PerfMapError {
    /// It belongs to none of the users who could have a say in the names.
    #[error(
        "{path} belongs to another user (uid {owner}), so its names are not used; if you trust \
         it, add --symfs /"
    )]
    OtherOwner {
        /// The map.
        path: PathBuf,
        /// Its owner.
        owner: u32,
    },
    /// An earlier process with the same id left it.
    #[error(
        "{path} is older than the process, so its names are not used; delete it and record again"
    )]
    Stale {
        /// The map.
        path: PathBuf,
    },
    /// It is there but cannot be read.
    #[error("cannot read {path}: {cause}")]
    Unreadable {
        /// The map.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

/// The names of one process's generated code.
pub struct PerfMap {
    table: SymbolTable<RuntimeAddress>,
    text: Bytes,
}

impl PerfMap {
    /// Reads the map of `process`, if there is one. A map in a cache or beneath the symfs is
    /// taken as it is; any other must be one that the process could have written.
    pub fn open(
        search: &Search,
        host: &RecordedHost<'_>,
        process: RecordedProcess<'_>,
    ) -> Result<Option<Self>, PerfMapError> {
        let id = BuildId::recorded(process.map_id);
        let mut kept = id.iter().flat_map(|id| search.in_caches(id, Artifact::PerfMap));
        if let Some(map) = kept.find_map(|path| Self::read(&path, |_, _| Ok(())).ok()?) {
            return Ok(Some(map));
        }
        let on_host = PathBuf::from(format!("/tmp/perf-{}.map", process.pid));
        if search.symfs.is_some()
            && let Some(map) = Self::read(&search.rooted(&on_host), |_, _| Ok(()))?
        {
            return Ok(Some(map));
        }
        // What has the id now is the recorded process only if it was there during the recording.
        let live = LiveProcess::read(process.pid)
            .filter(|live| host.ended.is_none_or(|ended| live.started <= ended));
        let started = process.started_after.max(live.as_ref().map(|live| live.started));
        let own = rustix::process::geteuid().as_raw();
        let trusted = [Some(0), Some(own), host.owner, live.as_ref().map(|live| live.owner)];
        let check = |path: &Path, metadata: &Metadata| {
            let (path, owner) = (path.to_owned(), metadata.uid());
            if !trusted.contains(&Some(owner)) {
                Err(PerfMapError::OtherOwner { path, owner })
            } else if started.is_some_and(|started| is_older(metadata, started)) {
                Err(PerfMapError::Stale { path })
            } else {
                Ok(())
            }
        };
        let identify = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
        let in_container = live
            .as_ref()
            .map(LiveProcess::perf_map)
            .filter(|map| identify(map).is_some_and(|found| Some(found) != identify(&on_host)));
        Self::read(in_container.as_ref().unwrap_or(&on_host), check)
    }

    fn read(
        path: &Path,
        check: impl Fn(&Path, &Metadata) -> Result<(), PerfMapError>,
    ) -> Result<Option<Self>, PerfMapError> {
        let unreadable = |cause| PerfMapError::Unreadable { path: path.to_owned(), cause };
        let file = match open_regular(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(unreadable)?,
        };
        // The maker of a link chooses what is read, whoever owns that.
        let link = path.symlink_metadata().ok().filter(Metadata::is_symlink);
        for metadata in link.iter().chain([&file.metadata().map_err(unreadable)?]) {
            check(path, metadata)?;
        }
        Ok(Some(Self::parse(text::read(file, MAX_BYTES).map_err(unreadable)?)))
    }

    /// Reads lines of `START SIZE NAME` and skips any others. Code memory is reused, so a line
    /// takes over whatever it overlaps of earlier ones.
    pub fn parse(text: impl Into<String>) -> Self {
        let text = text.into();
        let entry = |(start, size, name): (u64, u64, &str)| {
            start.checked_add(size).filter(|_| size > 0)?;
            // A map can be hundreds of megabytes, so its names stay where they are.
            let offset = (name.as_ptr().addr() - text.as_ptr().addr()).try_into().ok()?;
            let (name, kind, binding) =
                (Name { strings: 0, offset }, SymbolKind::Code, Binding::Global);
            Some(Entry { start, size, open_ended: false, name, kind, binding })
        };
        let entries =
            disjoint(text::lines(&text).filter_map(parse_line).filter_map(entry).collect());
        let text = Bytes::from(text.into_bytes());
        Self { table: SymbolTable::of_disjoint(Names::in_lines(text.clone()), entries), text }
    }

    /// The functions, by their address in the process.
    pub fn symbols(&self) -> &SymbolTable<RuntimeAddress> {
        &self.table
    }

    /// The map, to be kept under `id` or, without one, under its hash.
    pub fn file(&self, id: Option<BuildId>) -> KeptFile {
        let id = id.unwrap_or_else(|| BuildId::of_content(&self.text));
        KeptFile::new(&id, Artifact::PerfMap, &self.text)
    }
}

fn parse_line(line: &str) -> Option<(u64, u64, &str)> {
    let (start, rest) = line.trim().split_once([' ', '\t'])?;
    let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
    Some((parse_hex(start)?, parse_hex(size)?, name.trim_start()))
}

/// Sorts the entries. Where they overlap, that of the latest line remains.
fn disjoint(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_unstable_by_key(|entry| entry.start);
    let (mut next, mut kept, mut pieces) = (0, 0, Vec::new());
    while let Some(&first) = entries.get(next) {
        let mut end = first.end();
        let overlaps =
            |entry: &&Entry| (entry.start < end).then(|| end = end.max(entry.end())).is_some();
        let count = entries[next..].iter().take_while(overlaps).count();
        if count == 1 {
            entries[kept] = first;
            kept += 1;
        } else {
            pieces.extend(overlaid(&mut entries[next..next + count]));
        }
        next += count;
    }
    entries.truncate(kept);
    entries.append(&mut pieces);
    entries.sort_unstable_by_key(|entry| entry.start);
    entries.shrink_to_fit();
    entries
}

/// What is left when each entry is laid over those of earlier lines.
fn overlaid(entries: &mut [Entry]) -> impl Iterator<Item = Entry> + use<> {
    entries.sort_unstable_by_key(|entry| entry.name.offset);
    let mut live = BTreeMap::new();
    for entry in entries {
        remove_range(&mut live, entry.start, entry.end());
        live.insert(entry.start, *entry);
    }
    live.into_values()
}

/// Cuts `start..end` out of disjoint entries.
fn remove_range(live: &mut BTreeMap<u64, Entry>, start: u64, end: u64) {
    while let Some((_, &old)) =
        live.range(..end).next_back().filter(|(_, old)| old.start + old.size > start)
    {
        live.remove(&old.start);
        if old.start + old.size > end {
            live.insert(end, Entry { start: end, size: old.start + old.size - end, ..old });
        }
        if old.start < start {
            live.insert(old.start, Entry { size: start - old.start, ..old });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_at(map: &PerfMap, address: u64) -> Option<String> {
        let id = map.symbols().symbol_at(RuntimeAddress(address))?;
        Some(map.symbols().symbol(id).name.into_owned())
    }

    #[test]
    fn maps_are_read_as_runtimes_write_them() {
        let map = PerfMap::parse(
            "\u{feff}0x1000 0x10 JS:*fib /app/a b.js:1\r\nnoise\r2000\t20   int Foo.bar()\r\n\n3000 1",
        );
        assert_eq!(name_at(&map, 0x100f).unwrap(), "JS:*fib /app/a b.js:1");
        assert_eq!(name_at(&map, 0x1010), None);
        assert_eq!(name_at(&map, 0x2000).unwrap(), "int Foo.bar()");
        assert_eq!(map.symbols().len(), 2);
    }

    #[test]
    fn later_lines_take_over_what_they_overlap() {
        let map = PerfMap::parse(
            "100 100 old\n140 10 inner\n300 10 gone\n2f0 40 new\nffffffffffffffff 2 wraps",
        );
        let names = [0x13f, 0x140, 0x150, 0x305].map(|address| name_at(&map, address).unwrap());
        assert_eq!(names, ["old", "inner", "old", "new"]);
        assert_eq!(name_at(&map, u64::MAX), None);
    }
}
