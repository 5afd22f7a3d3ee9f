//! Opens the binaries behind a recording's objects, each once and only when a name is needed.

mod open_binaries;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hwtally_recording::Recording;
use hwtally_recording::timeline::{Location, MappedObject, Mapping, ObjectId, ObjectKind, SpaceId};
use hwtally_symbols::{
    BuildId, ElfAddress, FileOffset, KeptFile, KernelError, KernelSymbols, Object, OpenError,
    PerfMap, PerfMapError, RecordedFile, RecordedKernel, RecordedProcess, RuntimeAddress, Search,
    SymbolId, SymbolTable, demangle,
};
pub use open_binaries::OpenBinaries;

/// Ids for files that a recording has none for, by path and inode.
pub type AssignedIds = hashbrown::HashMap<(String, Option<u64>), BuildId>;

/// Gives a path to an object's file, if the recorder has found that and holds it open.
pub type FindPinned = dyn Fn(&MappedObject) -> Option<PathBuf> + Send + Sync;

/// More missing files than this are counted rather than named.
const MOST_NAMED: usize = 3;

/// A symbol of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolRef {
    /// The object.
    pub object: ObjectId,
    origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Origin {
    Table(SymbolId),
    /// A function with no symbol, by the address at which its unwinding rules start.
    Stripped(u32),
    /// All of a process's generated code that has no name.
    Generated,
}

impl SymbolRef {
    fn new(object: ObjectId, id: SymbolId) -> Self {
        Self { object, origin: Origin::Table(id) }
    }

    /// Whether it stands for code that has no name of its own.
    pub fn is_placeholder(self) -> bool {
        !matches!(self.origin, Origin::Table(_))
    }
}

/// Where a data address lies.
#[derive(Clone, Copy, Debug)]
pub struct DataPlace<'a> {
    /// The mapping over it, if that was recorded.
    pub mapping: Option<&'a Mapping>,
    /// The binary whose image holds it, `.bss` included, and its address in there.
    pub image: Option<(ObjectId, ElfAddress)>,
    /// The variable that holds it, and the offset in that.
    pub symbol: Option<(SymbolRef, u64)>,
}

impl DataPlace<'_> {
    /// The binary that it belongs to, else whatever is mapped there.
    pub fn object(&self) -> ObjectId {
        let mapped = self.mapping.map_or(ObjectId::UNKNOWN, |mapping| mapping.object);
        self.image.map_or(mapped, |(object, _)| object)
    }
}

enum Source {
    Elf(Box<Object>),
    Jit(PerfMap),
    UnusableMap(PerfMapError),
    Unusable(OpenError),
    Nothing,
}

/// The names in one recording. It is shared by all workers.
pub struct Symbols<'a> {
    recording: &'a Recording,
    search: Search,
    assigned_ids: Option<&'a AssignedIds>,
    /// Set while the recording is being made.
    find_pinned: Option<&'a FindPinned>,
    has_placeholders: bool,
    demangles: bool,
    has_monotonic_times: bool,
    sources: Vec<OnceLock<Source>>,
    /// By object: for generated code, the jitdumps that describe it.
    jitdumps: Vec<Vec<ObjectId>>,
    kernel: OnceLock<Result<KernelSymbols, KernelError>>,
}

impl<'a> Symbols<'a> {
    /// Opens nothing yet.
    pub fn new(recording: &'a Recording, search: Search) -> Self {
        let timeline = recording.timeline();
        let ids = (0..timeline.objects().len() as u32).map(ObjectId);
        Self {
            recording,
            search,
            assigned_ids: None,
            find_pinned: None,
            has_placeholders: true,
            demangles: true,
            has_monotonic_times: recording.has_monotonic_times(),
            sources: ids.clone().map(|_| OnceLock::new()).collect(),
            jitdumps: ids.map(|id| timeline.jitdumps_of(id)).collect(),
            kernel: OnceLock::new(),
        }
    }

    /// Takes these ids for files that the recording has none for.
    pub fn with_ids(self, ids: Option<&'a AssignedIds>) -> Self {
        Self { assigned_ids: ids, ..self }
    }

    /// For unwinding and decoding while recording: pinned files are used, and perf maps not read.
    pub(crate) fn while_live(self, find_pinned: &'a FindPinned) -> Self {
        Self { find_pinned: Some(find_pinned), ..self }
    }

    /// Leaves code that has no symbol to be shown by address, as perf's layouts show it. Otherwise
    /// each stripped function has a placeholder such as `sort+0x88f0`, and generated code has one.
    pub fn without_placeholders(self) -> Self {
        Self { has_placeholders: false, ..self }
    }

    /// Whether names are demangled, as they are at first, or left as they are in the binaries.
    pub fn demangling(self, demangles: bool) -> Self {
        Self { demangles, ..self }
    }

    fn id_of(&self, object: &MappedObject) -> Option<BuildId> {
        let assigned = || self.assigned_ids?.get(&(object.path.clone(), object.inode)).cloned();
        object.build_id.map(|id| id.as_bytes().into()).or_else(assigned)
    }

    fn kernel_id(&self) -> Option<BuildId> {
        let mut objects = self.recording.timeline().objects();
        self.id_of(objects.find(|object| object.kind == ObjectKind::Kernel)?)
    }

    /// The recording.
    #[inline]
    pub fn recording(&self) -> &'a Recording {
        self.recording
    }

    #[inline]
    fn source(&self, id: ObjectId) -> &Source {
        self.sources[id.0 as usize].get_or_init(|| {
            let object = self.recording.timeline().object(id);
            let build_id = self.id_of(object);
            match object.kind {
                ObjectKind::File if let Some(elf) = self.open_pinned(object) => {
                    Source::Elf(Box::new(elf))
                }
                ObjectKind::File => {
                    let code = self.recording.timeline().mappings_of(id).find(|it| it.executable);
                    let file = RecordedFile {
                        path: Path::new(&object.path),
                        build_id: build_id.as_deref(),
                        inode: object.inode,
                        generation: object.generation,
                        code: code.map(|it| (it.offset, it.addresses.end - it.addresses.start)),
                    };
                    Object::open_recorded(&self.search, &file, &self.recording.host())
                        .map_or_else(Source::Unusable, |elf| Source::Elf(Box::new(elf)))
                }
                ObjectKind::Jit(pid) if self.find_pinned.is_none() => {
                    let started_after = self.recording.process_started_after(pid);
                    let process =
                        RecordedProcess { pid, started_after, map_id: build_id.as_deref() };
                    match PerfMap::open(&self.search, &self.recording.host(), process) {
                        Ok(map) => map.map_or(Source::Nothing, Source::Jit),
                        Err(error) => Source::UnusableMap(error),
                    }
                }
                _ => Source::Nothing,
            }
        })
    }

    /// The recorded path is tried first, since a debug file may lie beside it. A hash is not checked
    /// again: that would read the whole file.
    fn open_pinned(&self, object: &MappedObject) -> Option<Object> {
        let pinned = self.find_pinned?(object)?;
        let id = hwtally_symbols::build_id(&pinned);
        let by_id =
            id.and_then(|id| Object::open(&self.search, object.path.as_ref(), Some(&id)).ok());
        by_id.or_else(|| Object::open(&self.search, &pinned, None).ok())
    }

    fn kernel(&self) -> Option<&KernelSymbols> {
        let load = || {
            let timeline = self.recording.timeline();
            let build_id = self.kernel_id();
            let recorded = RecordedKernel {
                build_id: build_id.as_deref(),
                release: self.recording.header().features.os_release.as_deref(),
                reference: timeline.kernel_reference().map(|(name, at)| (name, RuntimeAddress(at))),
            };
            KernelSymbols::load(&self.search, &recorded)
        };
        self.kernel.get_or_init(load).as_ref().ok()
    }

    fn kind(&self, object: ObjectId) -> ObjectKind {
        self.recording.timeline().object(object).kind
    }

    /// The right build of a file, if it is to be had.
    #[inline]
    pub fn elf(&self, object: ObjectId) -> Option<&Object> {
        match self.source(object) {
            Source::Elf(elf) => Some(elf),
            _ => None,
        }
    }

    /// The binary that holds `location`, and the address in it, for lines and instructions.
    pub fn elf_address(&self, location: Location) -> Option<(&Object, ElfAddress)> {
        if self.kind(location.object) == ObjectKind::Kernel {
            return self.kernel()?.image_address(RuntimeAddress(location.offset));
        }
        let elf = self.elf(location.object)?;
        Some((elf, elf.elf_address(FileOffset(location.offset))?))
    }

    fn runtime_table(&self, object: ObjectId) -> Option<&SymbolTable<RuntimeAddress>> {
        match (self.kind(object), self.source(object)) {
            (ObjectKind::Kernel | ObjectKind::Module, _) => Some(self.kernel()?.symbols()),
            (_, Source::Jit(map)) => Some(map.symbols()),
            _ => None,
        }
    }

    /// Whether what is at an address of `object` depends on the time, beyond what was mapped.
    #[inline]
    pub(crate) fn has_jitdump(&self, object: ObjectId) -> bool {
        !self.jitdumps[object.0 as usize].is_empty()
    }

    /// A place in generated code as the place of its copy in a jitdump, which means the same at
    /// any time. Any other place is returned as it is.
    #[inline]
    pub(crate) fn at_moment(&self, location: Location, moment: u64) -> Location {
        match self.has_jitdump(location.object) {
            true => self.in_jitdump(location, self.has_monotonic_times.then_some(moment)),
            false => None,
        }
        .unwrap_or(location)
    }

    fn in_jitdump(&self, location: Location, time: Option<u64>) -> Option<Location> {
        self.jitdumps[location.object.0 as usize].iter().find_map(|&object| {
            let found =
                self.elf(object)?.jitdump()?.locate(RuntimeAddress(location.offset), time)?;
            Some(Location { object, offset: found.0 })
        })
    }

    /// The symbol over `location`, and the offset in it.
    pub fn symbol_at(&self, location: Location) -> Option<(SymbolRef, u64)> {
        let location = self.in_jitdump(location, None).unwrap_or(location);
        self.named_symbol_at(location).or_else(|| self.placeholder_at(location))
    }

    fn placeholder_at(&self, location: Location) -> Option<(SymbolRef, u64)> {
        let object = Some(location.object).filter(|_| self.has_placeholders)?;
        if matches!(self.kind(object), ObjectKind::Jit(_)) {
            return Some((SymbolRef { object, origin: Origin::Generated }, 0));
        }
        let elf = self.elf(object)?;
        let address = elf.elf_address(FileOffset(location.offset))?;
        let start = elf.function_range(address)?.start.0;
        Some((
            SymbolRef { object, origin: Origin::Stripped(start.try_into().ok()?) },
            address.0 - start,
        ))
    }

    fn named_symbol_at(&self, location: Location) -> Option<(SymbolRef, u64)> {
        let Location { object, offset } = location;
        if let Some(elf) = self.elf(object) {
            return self.elf_symbol(object, elf.elf_address(FileOffset(offset))?);
        }
        if self.kind(object) == ObjectKind::KernelGenerated {
            let mapping = self
                .recording
                .timeline()
                .mappings_of(object)
                .find(|m| m.addresses.contains(&offset))?;
            return Some((SymbolRef::new(object, SymbolId(0)), offset - mapping.addresses.start));
        }
        let table = self.runtime_table(object)?;
        let id = table.symbol_at(RuntimeAddress(offset))?;
        Some((SymbolRef::new(object, id), offset - table.extent(id).0.start.0))
    }

    fn elf_symbol(&self, object: ObjectId, address: ElfAddress) -> Option<(SymbolRef, u64)> {
        let table = self.elf(object)?.symbols();
        let id = table.symbol_at(address)?;
        Some((SymbolRef::new(object, id), address.0 - table.extent(id).0.start.0))
    }

    /// A symbol's name as it is in the binary.
    pub(crate) fn raw_name(&self, symbol: SymbolRef) -> Cow<'_, str> {
        let object = self.recording.timeline().object(symbol.object);
        let id = match symbol.origin {
            Origin::Table(id) => id,
            Origin::Stripped(start) => return format!("{}+{start:#x}", object.name()).into(),
            Origin::Generated => return "[generated code]".into(),
        };
        match (self.elf(symbol.object), self.runtime_table(symbol.object)) {
            (Some(elf), _) => elf.symbol(id).name,
            (_, Some(table)) => table.symbol(id).name,
            _ => Cow::Borrowed(&object.path),
        }
    }

    /// The binary that has a function, and the function's addresses in it.
    pub(crate) fn code_of(
        &self,
        symbol: SymbolRef,
    ) -> Option<(&Object, std::ops::Range<ElfAddress>)> {
        let (Origin::Table(id), Some(elf)) = (symbol.origin, self.elf(symbol.object)) else {
            return None;
        };
        let found = elf.symbol(id);
        Some((elf, found.start..ElfAddress(found.start.0.saturating_add(found.size))))
    }

    /// A symbol's demangled name.
    pub fn name(&self, symbol: SymbolRef) -> String {
        self.spelled(&self.raw_name(symbol))
    }

    pub(crate) fn spelled(&self, raw_name: &str) -> String {
        if self.demangles { demangle(raw_name).into_owned() } else { raw_name.to_owned() }
    }

    /// The byte at `offset` of a variable as source code names it: `stats.rx`, `slots[3].count`.
    /// Without DWARF it is `stats+0x8`.
    pub fn data_name(&self, symbol: SymbolRef, offset: u64) -> String {
        let field = self.elf(symbol.object).and_then(|elf| {
            let Origin::Table(id) = symbol.origin else { return None };
            elf.data_at(ElfAddress(elf.symbols().extent(id).0.start.0.wrapping_add(offset)))
        });
        field.map_or_else(|| format!("{}+{offset:#x}", self.name(symbol)), |field| field.path)
    }

    /// What is at a data address of a process, or of the kernel.
    pub fn data_at(&self, space: SpaceId, moment: u64, address: u64) -> DataPlace<'a> {
        let timeline = self.recording.timeline();
        let mapping = timeline.mapping(space, moment, address);
        let in_kernel = || timeline.mapping(SpaceId::KERNEL, moment, address);
        // A recorder that could not see the kernel's addresses maps it over everything.
        if mapping.is_none()
            && address >> 63 == 1
            && let Some(mapping) = in_kernel()
        {
            let symbol = self.symbol_at(mapping.location(address));
            return DataPlace { mapping: Some(mapping), image: None, symbol };
        }
        let beside_code = timeline.code_below(space, moment, address).and_then(|code| {
            let elf = self.elf(code.object)?;
            let start = RuntimeAddress(code.addresses.start);
            let bias = elf.load_bias(start, FileOffset(code.offset), true)?;
            let linked = ElfAddress(address.wrapping_sub(bias));
            elf.extent().contains(&linked).then_some((code.object, linked))
        });
        // Read-only data may lie below the code.
        let image = beside_code.or_else(|| {
            let location = mapping?.location(address);
            Some((location.object, self.elf_address(location)?.1))
        });
        let symbol = image.and_then(|(object, address)| self.elf_symbol(object, address));
        DataPlace { mapping, image, symbol }
    }

    /// Whether a perf map or a jitdump describes this generated code.
    pub(crate) fn has_generated_names(&self, object: ObjectId) -> bool {
        self.has_jitdump(object) || matches!(self.source(object), Source::Jit(_))
    }

    /// The files that an object's names come from. Its own comes first.
    pub fn files(&self, object: ObjectId) -> Vec<KeptFile> {
        match (self.kind(object), self.source(object)) {
            (ObjectKind::Kernel | ObjectKind::Module, _) => {
                self.kernel().map(|kernel| kernel.files(self.kernel_id())).unwrap_or_default()
            }
            (_, Source::Elf(elf)) => elf.files(),
            (_, Source::Jit(map)) => {
                vec![map.file(self.id_of(self.recording.timeline().object(object)))]
            }
            _ => Vec::new(),
        }
    }

    /// Why some of the code that was asked about has no names.
    pub fn warnings(&self) -> Vec<String> {
        let (mut warnings, mut missing) = (Vec::new(), Vec::new());
        let timeline = self.recording.timeline();
        for (id, source) in (0..).map(ObjectId).zip(&self.sources) {
            match source.get() {
                Some(Source::UnusableMap(error)) => warnings.push(error.to_string()),
                Some(Source::Elf(elf)) if elf.is_presumed() => warnings.push(format!(
                    "names are inferred from this machine's {}: its code has the recorded place \
                     and size, but the recording has no build id; give a copy of the recorded \
                     machine's files with --symfs DIR",
                    elf.path().display()
                )),
                Some(Source::Elf(elf)) => warnings.extend(missing_split_dwarf(elf)),
                _ => {}
            }
            let Some(Source::Unusable(error)) = source.get() else { continue };
            match error {
                _ if !timeline.mappings_of(id).any(|mapping| mapping.executable) => {}
                OpenError::NotFound { .. } => missing.push(timeline.object(id).path.as_str()),
                _ => warnings.push(error.to_string()),
            }
        }
        missing.sort_unstable();
        missing.dedup();
        if !missing.is_empty() {
            let (named, others) = missing.split_at(missing.len().min(MOST_NAMED));
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more", others.len())
            };
            warnings.push(format!(
                "no symbols for {}{others}: not found on this machine; give a copy of the recorded \
                 one's files with --symfs DIR",
                named.join(", ")
            ));
        }
        warnings.extend(self.search.debuginfod.iter().flat_map(|servers| servers.failures()));
        // A file that the user named is checked even if no address needed it.
        if self.search.kallsyms.is_some() || self.search.vmlinux.is_some() {
            self.kernel();
        }
        if let Some(Err(error)) = self.kernel.get() {
            warnings.push(format!("no kernel symbols: {error}"));
        }
        warnings
    }
}

fn missing_split_dwarf(elf: &Object) -> Option<String> {
    let (first, count) = (elf.missing_dwo_files().next()?, elf.missing_dwo_files().count());
    let others = if count > 1 { format!(", as are {} more", count - 1) } else { String::new() };
    Some(format!(
        "{} is missing or from another build{others}, so some inline frames and members are not \
         shown; put the .dwo files or the .dwp beside the binary",
        first.display()
    ))
}
