//! Opens the binaries behind a recording's objects, each once and only when a name is needed.

use std::borrow::Cow;
use std::path::Path;
use std::sync::OnceLock;

use hwtally_recording::Recording;
use hwtally_recording::timeline::{Location, Mapping, ObjectId, ObjectKind, SpaceId};
use hwtally_symbols::{
    ElfAddress, FileOffset, KernelError, KernelSymbols, Object, OpenError, PerfMap, PerfMapError,
    RecordedFile, RecordedKernel, RecordedProcess, RuntimeAddress, Search, SymbolId, SymbolTable,
    demangle,
};

/// More missing files than this are counted rather than named.
const MOST_NAMED: usize = 3;

/// A symbol of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolRef {
    /// The object.
    pub object: ObjectId,
    id: SymbolId,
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
    sources: Vec<OnceLock<Source>>,
    kernel: OnceLock<Result<KernelSymbols, KernelError>>,
}

impl<'a> Symbols<'a> {
    /// Opens nothing yet.
    pub fn new(recording: &'a Recording, search: Search) -> Self {
        let sources = recording.timeline().objects().map(|_| OnceLock::new()).collect();
        Self { recording, search, sources, kernel: OnceLock::new() }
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
            match object.kind {
                ObjectKind::File => {
                    let file = RecordedFile {
                        path: Path::new(&object.path),
                        build_id: object.build_id.as_ref().map(|id| id.as_bytes()),
                        inode: object.inode,
                        generation: object.generation,
                    };
                    Object::open_recorded(&self.search, &file, &self.recording.host())
                        .map_or_else(Source::Unusable, |elf| Source::Elf(Box::new(elf)))
                }
                ObjectKind::Jit(pid) => {
                    let started_after = self.recording.process_started_after(pid);
                    let map_id = object.build_id.as_ref().map(|id| id.as_bytes());
                    let process = RecordedProcess { pid, started_after, map_id };
                    match PerfMap::open(&self.search, &self.recording.host(), process) {
                        Ok(map) => map.map_or(Source::Nothing, Source::Jit),
                        Err(error) => Source::UnusableMap(error),
                    }
                }
                _ => Source::Nothing,
            }
        })
    }

    fn kernel(&self) -> Option<&KernelSymbols> {
        let load = || {
            let timeline = self.recording.timeline();
            let image = timeline.objects().find(|object| object.kind == ObjectKind::Kernel);
            let recorded = RecordedKernel {
                build_id: image.and_then(|image| image.build_id.as_ref()).map(|id| id.as_bytes()),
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

    /// The symbol over `location`, and the offset in it.
    pub fn symbol_at(&self, location: Location) -> Option<(SymbolRef, u64)> {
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
            return Some((SymbolRef { object, id: SymbolId(0) }, offset - mapping.addresses.start));
        }
        let table = self.runtime_table(object)?;
        let id = table.symbol_at(RuntimeAddress(offset))?;
        Some((SymbolRef { object, id }, offset - table.symbol(id).start.0))
    }

    fn elf_symbol(&self, object: ObjectId, address: ElfAddress) -> Option<(SymbolRef, u64)> {
        let table = self.elf(object)?.symbols();
        let id = table.symbol_at(address)?;
        Some((SymbolRef { object, id }, address.0 - table.symbol(id).start.0))
    }

    /// A symbol's name as it is in the binary.
    pub(crate) fn raw_name(&self, symbol: SymbolRef) -> Cow<'_, str> {
        match (self.elf(symbol.object), self.runtime_table(symbol.object)) {
            (Some(elf), _) => elf.symbol(symbol.id).name,
            (_, Some(table)) => table.symbol(symbol.id).name,
            _ => Cow::Borrowed(&self.recording.timeline().object(symbol.object).path),
        }
    }

    /// A symbol's demangled name.
    pub fn name(&self, symbol: SymbolRef) -> String {
        demangle(&self.raw_name(symbol)).into_owned()
    }

    /// The byte at `offset` of a variable as source code names it: `stats.rx`, `slots[3].count`.
    /// Without DWARF it is `stats+0x8`.
    pub fn data_name(&self, symbol: SymbolRef, offset: u64) -> String {
        let field = self.elf(symbol.object).and_then(|elf| {
            elf.data_at(ElfAddress(elf.symbol(symbol.id).start.0.wrapping_add(offset)))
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

    /// Why some of the code that was asked about has no names.
    pub fn warnings(&self) -> Vec<String> {
        let (mut warnings, mut missing) = (Vec::new(), Vec::new());
        let timeline = self.recording.timeline();
        for (id, source) in (0..).map(ObjectId).zip(&self.sources) {
            if let Some(Source::UnusableMap(error)) = source.get() {
                warnings.push(error.to_string());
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
