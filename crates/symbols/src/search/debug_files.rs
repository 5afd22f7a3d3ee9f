//! Finding the debug files that belong to a binary.

use std::path::{Path, PathBuf};

use super::found::Found;
use super::places::{Search, beneath};
use crate::build_id::BuildId;
use crate::bytes::{path_from_bytes, string_at};
use crate::cache::Artifact;
use crate::dwarf::SplitFiles;
use crate::elf::Elf;

impl Search {
    /// The separate file with the symbols and DWARF of `binary`, recorded as `recorded_path`.
    pub(crate) fn debug_file(&self, binary: &Found, recorded_path: &Path) -> Option<Found> {
        let link = DebugLink::of(&binary.elf);
        let linked = link.iter().flat_map(|link| self.linked_paths(link.name, recorded_path));
        let Some(id) = &binary.elf.build_id else {
            let checksum = link.as_ref()?.checksum;
            let kept = binary.id.iter().flat_map(|id| self.in_caches(id, Artifact::DebugInfo));
            let mut files = linked.chain(kept).filter_map(|path| Found::at(path, None).ok());
            return files.find(|file| crc32fast::hash(&file.elf.bytes) == checksum);
        };
        let mirrored = self.debug_roots().flat_map(|root| {
            let path = beneath(&root, recorded_path);
            [path.with_added_extension("debug"), path]
        });
        // A cache may hold the binary as it was before it was stripped.
        let unstripped = [self.in_caches(id, Artifact::Executable), self.in_perf_cache(id, "elf")];
        let paths = self.debug_files_by_id(id).into_iter().chain(linked).chain(mirrored);
        let files = paths.chain(unstripped.concat()).filter_map(|it| Found::at(it, Some(id)).ok());
        let adds = |file: &Found, has: fn(&Elf) -> bool| has(&file.elf) && !has(&binary.elf);
        let local = files
            .filter(|file| adds(file, Elf::has_dwarf) || adds(file, Elf::has_symtab))
            .min_by_key(|file| (!file.elf.has_dwarf(), !file.elf.has_symtab()));
        match binary.elf.has_dwarf() || local.as_ref().is_some_and(|file| file.elf.has_dwarf()) {
            true => local,
            false => self.download(id, Artifact::DebugInfo).or(local),
        }
    }

    fn linked_paths(&self, name: &Path, binary: &Path) -> Vec<PathBuf> {
        let folder = binary.parent().unwrap_or(binary);
        let beside = [folder.join(name), folder.join(".debug").join(name)];
        let installed = self.debug_roots().map(|root| beneath(&root, folder).join(name));
        beside.iter().flat_map(|path| self.rooted_or_own(path)).chain(installed).collect()
    }

    /// The file into which `dwz` moved the DWARF that `debug` has in common with others.
    pub(crate) fn supplementary_file(&self, debug: &Found) -> Option<Found> {
        let link = debug.elf.raw_section(".gnu_debugaltlink")?;
        let name = string_at(link, 0);
        let id = BuildId::recorded(link.get(name.len() + 1..))?;
        let name = path_from_bytes(name);
        let named = match name.is_absolute() {
            true => self.rooted_or_own(name),
            false => debug.path.canonicalize().iter().map(|it| it.with_file_name(name)).collect(),
        };
        let mut paths = named.into_iter().chain(self.debug_files_by_id(&id));
        let local = paths.find_map(|path| Found::at(path, Some(&id)).ok());
        local.or_else(|| self.download(&id, Artifact::DebugInfo))
    }

    /// Where the split DWARF of `binary` may be. Its skeletons are in `debug`.
    pub(crate) fn split_files(
        &self,
        binary: &Found,
        debug: &Found,
        recorded_path: &Path,
    ) -> SplitFiles {
        let mut homes = self.rooted_or_own(recorded_path);
        homes.extend([binary.path.clone(), debug.path.clone()]);
        homes.dedup();
        let beside = homes.iter().map(|path| path.with_added_extension("dwp"));
        let kept = binary.id.iter().flat_map(|id| self.in_caches(id, Artifact::Dwp));
        let packages = beside.chain(kept).collect();
        let search = self.clone();
        let dwo_paths = move |path: &Path, id: gimli::DwoId| {
            let moved =
                homes.iter().filter_map(|home| Some(home.with_file_name(path.file_name()?)));
            let kept = search.in_caches(&BuildId::of_dwo(id), Artifact::Dwo);
            search.rooted_or_own(path).into_iter().chain(moved).chain(kept).collect()
        };
        SplitFiles::new(packages, Box::new(dwo_paths))
    }
}

/// The `.gnu_debuglink` section: a file name, padding, and the CRC-32 of that file.
struct DebugLink<'a> {
    name: &'a Path,
    checksum: u32,
}

impl<'a> DebugLink<'a> {
    fn of(elf: &'a Elf) -> Option<Self> {
        let section = elf.raw_section(".gnu_debuglink")?;
        let checksum = object::Endian::read_u32(elf.endian, *section.last_chunk()?);
        Some(Self { name: path_from_bytes(string_at(section, 0)), checksum })
    }
}
