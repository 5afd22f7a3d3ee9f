//! One executable, shared library or jitdump, with whatever debug information belongs to it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::address::{ElfAddress, FileOffset, RuntimeAddress};
use crate::architecture::Architecture;
use crate::build_id::BuildId;
use crate::cache::{Artifact, KeptFile};
use crate::cfi::CallFrames;
use crate::data::Globals;
use crate::dwarf::DebugInfo;
use crate::elf::symbols::{self, Storage};
use crate::elf::{Elf, Segment};
use crate::go::GoTable;
use crate::jitdump::JitDump;
use crate::recorded::{RecordedFile, RecordedHost};
use crate::search::{Found, OpenError, Search};
use crate::source::{Checksum, Frame, SourceLine};
use crate::table::{Symbol, SymbolId, SymbolKind, SymbolTable};

/// Page sizes that Linux uses, smallest first.
const PAGE_SIZES: [u64; 3] = [4 << 10, 16 << 10, 64 << 10];

/// A binary. Each of its tables is built when it is first needed.
pub struct Object {
    /// Tells objects apart in caches that outlive a borrow.
    pub(crate) serial: u64,
    binary: Found,
    recorded_path: PathBuf,
    search: Search,
    debug_file: OnceLock<Option<Found>>,
    symbols: OnceLock<SymbolTable>,
    thread_locals: OnceLock<SymbolTable<u64>>,
    debug_info: OnceLock<Option<DebugInfo>>,
    call_frames: OnceLock<CallFrames>,
    go_table: OnceLock<Option<GoTable>>,
    jitdump: OnceLock<Option<JitDump>>,
    pub(crate) globals: OnceLock<Globals>,
}

impl Object {
    /// Opens the binary that a recording calls `path`.
    ///
    /// A file whose build id is not `expected_build_id` is never used. The right build is then
    /// sought by its id, and the error, if that fails too, is about `path`.
    pub fn open(
        search: &Search,
        path: &Path,
        expected_build_id: Option<&[u8]>,
    ) -> Result<Self, OpenError> {
        let file = RecordedFile { build_id: expected_build_id, ..RecordedFile::at(path) };
        Self::open_recorded(search, &file, &RecordedHost::default())
    }

    /// As [`open`](Self::open). Where the recording has no id for the file, what is at its path
    /// must agree with everything else that is known of it.
    pub fn open_recorded(
        search: &Search,
        file: &RecordedFile<'_>,
        host: &RecordedHost<'_>,
    ) -> Result<Self, OpenError> {
        Ok(Self::new(search, file.path, search.binary(file, host)?))
    }

    pub(crate) fn new(search: &Search, recorded_path: &Path, binary: Found) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        Self {
            serial: OPENED.fetch_add(1, Ordering::Relaxed),
            binary,
            recorded_path: recorded_path.to_owned(),
            search: search.clone(),
            debug_file: OnceLock::new(),
            symbols: OnceLock::new(),
            thread_locals: OnceLock::new(),
            debug_info: OnceLock::new(),
            call_frames: OnceLock::new(),
            go_table: OnceLock::new(),
            jitdump: OnceLock::new(),
            globals: OnceLock::new(),
        }
    }

    /// Reads a binary that is in memory. Debug files are sought by its build id only.
    pub fn from_bytes(search: &Search, bytes: Vec<u8>) -> Result<Self, OpenError> {
        let path = Path::new("[memory]");
        Ok(Self::new(search, path, Found::checked(path.to_owned(), bytes.into(), None)?))
    }

    /// The file that was opened, which may be a copy of the one asked for.
    pub fn path(&self) -> &Path {
        &self.binary.path
    }

    /// Whether it stands in for another machine's file, with no id to confirm the build.
    pub fn is_presumed(&self) -> bool {
        self.binary.is_presumed
    }

    /// The instruction set of its code.
    pub fn architecture(&self) -> Architecture {
        self.elf().architecture
    }

    /// Its build id, if the linker gave it one.
    pub fn build_id(&self) -> Option<&BuildId> {
        self.elf().build_id.as_ref()
    }

    /// Its loadable segments.
    pub fn segments(&self) -> &[Segment] {
        &self.elf().segments
    }

    /// The addresses that it occupies when loaded, `.bss` included.
    pub fn extent(&self) -> Range<ElfAddress> {
        let start = self.segments().iter().map(|segment| segment.address).min();
        let ends = self.segments().iter().map(|it| it.address.0.saturating_add(it.memory_size));
        start.unwrap_or_default()..ElfAddress(ends.max().unwrap_or_default())
    }

    /// The address that the byte at `offset` is linked at.
    pub fn elf_address(&self, offset: FileOffset) -> Option<ElfAddress> {
        self.segments().iter().find_map(|segment| {
            let within =
                offset.0.checked_sub(segment.offset.0).filter(|&it| it < segment.file_size)?;
            segment.address.0.checked_add(within).map(ElfAddress)
        })
    }

    /// What a process adds, wrapping, to each [`ElfAddress`] of this object, given one of its
    /// mappings of it. Segments can share a page of the file, so an executable mapping is the
    /// surest guide.
    pub fn load_bias(
        &self,
        start: RuntimeAddress,
        offset: FileOffset,
        executable: bool,
    ) -> Option<u64> {
        let segment = PAGE_SIZES.iter().find_map(|page| {
            let maps = |segment: &&Segment| {
                let end = segment.offset.0.saturating_add(segment.file_size);
                (segment.offset.0 & !(page - 1)..end).contains(&offset.0)
            };
            let candidates = self.segments().iter().filter(maps);
            candidates.min_by_key(|segment| segment.executable != executable)
        })?;
        let linked = segment.address.0.wrapping_sub(segment.offset.0).wrapping_add(offset.0);
        Some(start.0.wrapping_sub(linked))
    }

    /// Its functions, stubs and variables, apart from thread-locals.
    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| {
            let (mut names, mut entries) =
                symbols::read(self.elf(), self.debug_elf(), Storage::Static);
            if let Some(dump) = self.jitdump() {
                dump.add_symbols(&mut names, &mut entries);
            } else if let Some(table) = self.is_stripped().then(|| self.go_table()).flatten() {
                table.add_symbols(&mut names, &mut entries);
            }
            SymbolTable::new(names, entries)
        })
    }

    /// Whether it has no full symbol table, in itself or in a debug file.
    pub fn is_stripped(&self) -> bool {
        !self.elf().has_symtab() && !self.debug_elf().is_some_and(Elf::has_symtab)
    }

    /// Its thread-local variables, by their offset in each thread's block.
    pub fn thread_locals(&self) -> &SymbolTable<u64> {
        self.thread_locals.get_or_init(|| {
            let (names, entries) =
                symbols::read(self.elf(), self.debug_elf(), Storage::ThreadLocal);
            SymbolTable::new(names, entries)
        })
    }

    /// The symbol that covers `address`.
    pub fn symbol_at(&self, address: ElfAddress) -> Option<SymbolId> {
        self.symbols().symbol_at(address)
    }

    /// The symbol that [`symbol_at`](Self::symbol_at) gave this id for.
    pub fn symbol(&self, id: SymbolId) -> Symbol<'_> {
        self.symbols().symbol(id)
    }

    /// The `size` bytes at `address`, if the file holds them all.
    pub fn bytes_at(&self, address: ElfAddress, size: u64) -> Option<&[u8]> {
        let is_real = self.jitdump().is_none_or(|dump| dump.has_code_at(address.0));
        self.elf().loaded(address.0, size).filter(|_| is_real && !self.elf().lacks_code())
    }

    /// Whether the instruction before `address` makes a system call.
    pub fn follows_system_call(&self, address: ElfAddress) -> bool {
        let calls: &[&[u8]] = match self.architecture() {
            Architecture::X86_64 => &[&[0x0f, 0x05]],
            Architecture::Aarch64 => &[&[0x01, 0, 0, 0xd4]],
            // `sc` and `scv 0`.
            Architecture::Ppc64le => &[&[0x02, 0, 0, 0x44], &[0x01, 0, 0, 0x44]],
            _ => &[],
        };
        calls.iter().any(|call| {
            let size = call.len() as u64;
            self.bytes_at(ElfAddress(address.0.wrapping_sub(size)), size) == Some(call)
        })
    }

    /// The bounds of the function around `address`. Unwinding tables give them where the symbols
    /// have been stripped.
    pub fn function_range(&self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        match self.symbol_at(address).map(|id| self.symbols().extent(id)) {
            Some((addresses, SymbolKind::Code)) => Some(addresses),
            _ => self.call_frames().function_range(address),
        }
    }

    /// The line that the instruction at `address` came from. This reads only the line table.
    pub fn source_line(&self, address: ElfAddress) -> Option<SourceLine<'_>> {
        let in_dwarf = self.debug_info().and_then(|info| info.source_line(address));
        in_dwarf
            .or_else(|| self.go_table()?.source_line(address.0))
            .or_else(|| self.jitdump()?.source_line(address.0))
    }

    /// The checksum that the source file at `path` had when the code at `address` was compiled.
    pub fn source_checksum(&self, address: ElfAddress, path: &str) -> Option<Checksum> {
        self.debug_info()?.checksum(address, path)
    }

    /// The functions that are running at `address`: those inlined there, innermost first, and
    /// last the one that holds them. Empty without debug information.
    pub fn frames_at(&self, address: ElfAddress) -> Vec<Frame<'_>> {
        let in_dwarf = self.debug_info().map(|info| info.frames_at(address));
        let line_only = || {
            let source = self.jitdump()?.source_line(address.0)?;
            Some(vec![Frame { function: None, source: Some(source) }])
        };
        in_dwarf
            .filter(|frames| !frames.is_empty())
            .or_else(|| self.go_table()?.frames_at(address.0))
            .or_else(line_only)
            .unwrap_or_default()
    }

    /// The log of generated code, if that is what this file is.
    pub fn jitdump(&self) -> Option<&JitDump> {
        self.jitdump.get_or_init(|| JitDump::read(&self.elf().bytes)).as_ref()
    }

    /// The files of split DWARF that have been needed so far and were not found.
    pub fn missing_dwo_files(&self) -> impl Iterator<Item = &Path> {
        self.debug_info.get().into_iter().flatten().flat_map(|info| info.split_files().missing())
    }

    /// The binary and all its debug files: what another machine needs to read it as this one does.
    /// The binary comes first.
    pub fn files(&self) -> Vec<KeptFile> {
        let id = &self.binary.id.clone().unwrap_or_else(|| BuildId::of_content(&self.elf().bytes));
        let file = KeptFile::new;
        let own = if self.elf().lacks_code() { Artifact::DebugInfo } else { Artifact::Executable };
        let mut files = vec![file(id, own, &self.elf().bytes)];
        let debug = self.debug_elf().filter(|_| own != Artifact::DebugInfo);
        files.extend(debug.map(|debug| file(id, Artifact::DebugInfo, &debug.bytes)));
        let Some(dwarf) = self.dwarf_file() else { return files };
        if let Some(Found { id: Some(id), elf, .. }) = self.search.supplementary_file(dwarf) {
            files.push(file(&id, Artifact::DebugInfo, &elf.bytes));
        }
        // Split DWARF cannot do without this section. The test spares loading most other DWARF.
        if let Some(info) = dwarf.elf.section(".debug_addr").and_then(|_| self.debug_info()) {
            info.with_index(|index| index.units().for_each(drop));
            let split = info.split_files();
            files.extend(split.used_package().map(|bytes| file(id, Artifact::Dwp, bytes)));
            let dwos = split.used_dwos();
            files.extend(dwos.map(|(id, bytes)| file(&BuildId::of_dwo(id), Artifact::Dwo, bytes)));
        }
        files
    }

    pub(crate) fn elf(&self) -> &Elf {
        &self.binary.elf
    }

    fn debug_file(&self) -> Option<&Found> {
        let find = || match self.elf().has_dwarf() && self.elf().has_symtab() {
            true => None,
            false => self.search.debug_file(&self.binary, &self.recorded_path),
        };
        self.debug_file.get_or_init(find).as_ref()
    }

    fn debug_elf(&self) -> Option<&Elf> {
        self.debug_file().map(|file| &file.elf)
    }

    fn dwarf_file(&self) -> Option<&Found> {
        std::iter::once(&self.binary).chain(self.debug_file()).find(|file| file.elf.has_dwarf())
    }

    pub(crate) fn go_table(&self) -> Option<&GoTable> {
        self.go_table.get_or_init(|| GoTable::read(self.elf())).as_ref()
    }

    pub(crate) fn debug_info(&self) -> Option<&DebugInfo> {
        let load = || {
            let file = self.dwarf_file()?;
            let supplementary = self.search.supplementary_file(file);
            let split = self.search.split_files(&self.binary, file, &self.recorded_path);
            Some(DebugInfo::load(&file.elf, supplementary.as_ref().map(|file| &file.elf), split))
        };
        self.debug_info.get_or_init(load).as_ref()
    }

    pub(crate) fn call_frames(&self) -> &CallFrames {
        self.call_frames.get_or_init(|| CallFrames::load(self.elf(), self.debug_elf()))
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Object").field(&self.path()).finish()
    }
}
