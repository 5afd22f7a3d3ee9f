//! One ELF file's headers, as plain values that no longer depend on its class or byte order.

use std::io::Read;
use std::num::NonZeroUsize;
use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endian, Endianness, Object as _, ObjectSection as _, elf};

use crate::address::{ElfAddress, FileOffset};
use crate::architecture::Architecture;
use crate::build_id::BuildId;
use crate::bytes::Bytes;

pub(super) type Header32 = elf::FileHeader32<Endianness>;
pub(super) type Header64 = elf::FileHeader64<Endianness>;

/// Deflate cannot expand further than about this, and zstd does not on real DWARF.
const MAX_COMPRESSION_RATIO: u64 = 1100;
/// MiniDebugInfo that unpacks to more than this is refused. So is a larger dictionary.
const MAX_MINI_DEBUG_INFO: usize = 256 << 20;

/// A part of a file that the loader maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Where it starts in memory.
    pub address: ElfAddress,
    /// Its length in memory. What exceeds `file_size` is `.bss`, and is mapped as anonymous.
    pub memory_size: u64,
    /// Where it starts in the file.
    pub offset: FileOffset,
    /// Its length in the file.
    pub file_size: u64,
    /// Whether it is loaded writable.
    pub writable: bool,
    /// Whether it is loaded executable.
    pub executable: bool,
}

/// The template of each thread's block of thread-local variables.
#[derive(Clone, Copy)]
pub(crate) struct TlsTemplate {
    pub(crate) size: u64,
    pub(crate) align: u64,
}

pub(crate) struct Section {
    pub(crate) name: String,
    pub(crate) kind: elf::SectionType,
    pub(crate) flags: elf::SectionFlags,
    pub(crate) address: u64,
    pub(crate) size: u64,
    offset: u64,
}

impl Section {
    pub(crate) fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }

    pub(crate) fn holds_stubs(&self) -> bool {
        self.is_code() && (self.name.starts_with(".plt") || self.name == ".iplt")
    }

    pub(crate) fn is_code(&self) -> bool {
        self.flags.contains(elf::SHF_EXECINSTR)
    }
}

pub(crate) struct Elf {
    pub(crate) bytes: Bytes,
    pub(crate) endian: Endianness,
    pub(crate) is_64: bool,
    /// Whether it is no ELF file at all: see [`Self::flat`].
    pub(crate) is_flat: bool,
    pub(crate) architecture: Architecture,
    pub(crate) build_id: Option<BuildId>,
    pub(crate) segments: Vec<Segment>,
    pub(crate) sections: Vec<Section>,
    pub(crate) tls: Option<TlsTemplate>,
}

impl Elf {
    pub(crate) fn parse(bytes: Bytes) -> object::Result<Self> {
        Self::parse_as::<Header64>(&bytes).or_else(|_| Self::parse_as::<Header32>(&bytes))
    }

    /// Any other file of code, with its offsets for addresses. It takes up no memory in a process.
    pub(crate) fn flat(bytes: Bytes, endian: Endianness, architecture: Architecture) -> Self {
        let segment = Segment {
            address: ElfAddress(0),
            memory_size: 0,
            offset: FileOffset(0),
            file_size: bytes.len() as u64,
            writable: false,
            executable: true,
        };
        Self {
            bytes,
            endian,
            is_64: !matches!(architecture, Architecture::X86 | Architecture::Arm),
            is_flat: true,
            architecture,
            build_id: None,
            segments: vec![segment],
            sections: Vec::new(),
            tls: None,
        }
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(bytes: &Bytes) -> object::Result<Self> {
        let data: &[u8] = bytes;
        let header = H::parse(data)?;
        let endian = header.endian()?;
        let mut elf = Self {
            bytes: bytes.clone(),
            endian,
            is_64: header.is_class_64(),
            is_flat: false,
            architecture: Architecture::from_elf(
                header.e_machine(endian),
                endian.is_little_endian(),
            ),
            build_id: None,
            segments: Vec::new(),
            sections: read_sections(header, endian, data).unwrap_or_default(),
            tls: None,
        };
        let notes = elf.raw_section(".note.gnu.build-id").or_else(|| elf.raw_section(".notes"));
        elf.build_id = notes.and_then(|notes| BuildId::from_notes(notes, endian, 4));
        for segment in header.program_headers(endian, data)? {
            elf.add_segment(segment);
        }

        Ok(elf)
    }

    fn add_segment(&mut self, header: &impl ProgramHeader<Endian = Endianness>) {
        let endian = self.endian;
        let (size, align) = (header.p_memsz(endian).into(), header.p_align(endian).into());
        match header.p_type(endian) {
            elf::PT_LOAD => self.add_loadable(
                align,
                Segment {
                    address: ElfAddress(header.p_vaddr(endian).into()),
                    memory_size: size,
                    offset: FileOffset(header.p_offset(endian).into()),
                    file_size: header.p_filesz(endian).into(),
                    writable: header.p_flags(endian).contains(elf::PF_W),
                    executable: header.p_flags(endian).contains(elf::PF_X),
                },
            ),
            elf::PT_TLS => self.tls = Some(TlsTemplate { size, align }),
            elf::PT_NOTE if self.build_id.is_none() => {
                let notes = header.data(endian, &*self.bytes).unwrap_or_default();
                self.build_id = BuildId::from_notes(notes, endian, align as u32);
            }
            _ => {}
        }
    }

    /// objcopy empties the segments of a debug file. Linkers put each segment at the first offset
    /// after the last one that agrees with its address, so those before `.bss` can be worked out.
    fn add_loadable(&mut self, align: u64, mut segment: Segment) {
        if self.lacks_code() && segment.file_size < segment.memory_size {
            let free =
                self.segments.last().map_or(0, |it| it.offset.0.saturating_add(it.file_size));
            let gap = segment.address.0.wrapping_sub(free) % align.max(1);
            segment.offset = FileOffset(free.saturating_add(gap));
            segment.file_size = if segment.writable { 0 } else { segment.memory_size };
        }
        self.segments.push(segment);
    }

    pub(crate) fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// A section's bytes as stored. A debug file keeps the headers of sections that it lacks.
    pub(crate) fn contents(&self, section: &Section) -> Option<&[u8]> {
        self.file_range(section.offset, section.size).filter(|_| section.kind != elf::SHT_NOBITS)
    }

    pub(crate) fn raw_section(&self, name: &str) -> Option<&[u8]> {
        self.contents(self.section(name)?)
    }

    /// A section's bytes, decompressed if need be.
    pub(crate) fn load_section(&self, name: &str) -> Option<Bytes> {
        let old_style = || self.section(&name.replacen(".debug", ".zdebug", 1));
        let section = self.section(name).or_else(old_style)?;
        if section.name == name && !section.flags.contains(elf::SHF_COMPRESSED) {
            return self.share(section);
        }
        let file = object::File::parse(&*self.bytes).ok()?;
        let compressed = file.section_by_name(&section.name)?.compressed_data().ok()?;
        if compressed.uncompressed_size / MAX_COMPRESSION_RATIO > compressed.data.len() as u64 {
            return None;
        }
        Some(compressed.decompress().ok()?.into_owned().into())
    }

    /// MiniDebugInfo: an xz-compressed ELF file with the symbols that stripping took.
    pub(crate) fn mini_debug_info(&self) -> Option<Self> {
        const BUFFER: NonZeroUsize = NonZeroUsize::new(8192).expect("not zero");
        let packed = std::io::Cursor::new(self.raw_section(".gnu_debugdata")?.to_vec());
        let decoder = xz4rust::XzDecoder::in_heap_with_alloc_dict_size(0, MAX_MINI_DEBUG_INFO);
        let reader = xz4rust::XzReader::new_with_buffer_size_and_decoder(packed, BUFFER, decoder);
        let mut unpacked = Vec::new();
        let length = reader.take(MAX_MINI_DEBUG_INFO as u64 + 1).read_to_end(&mut unpacked).ok()?;
        (length <= MAX_MINI_DEBUG_INFO).then(|| Self::parse(unpacked.into()).ok())?
    }

    pub(super) fn share(&self, section: &Section) -> Option<Bytes> {
        self.bytes.part(section.offset, section.size).filter(|_| section.kind != elf::SHT_NOBITS)
    }

    fn file_range(&self, offset: u64, size: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
    }

    /// The `size` bytes that are loaded at `address`, if the file holds them all.
    pub(crate) fn loaded(&self, address: u64, size: u64) -> Option<&[u8]> {
        self.segments.iter().find_map(|segment| {
            let within = address.checked_sub(segment.address.0)?;
            let offset = segment.offset.0.checked_add(within)?;
            self.file_range(offset, size)
                .filter(|_| size <= segment.file_size.saturating_sub(within))
        })
    }

    /// The bytes from `address` to the end of its segment.
    pub(crate) fn loaded_from(&self, address: u64) -> Option<Bytes> {
        self.segments.iter().find_map(|segment| {
            let within =
                address.checked_sub(segment.address.0).filter(|&it| it < segment.file_size)?;
            self.bytes.part(segment.offset.0, segment.file_size)?.after(within)
        })
    }

    /// The number of a pointer's size that `bytes` start with.
    pub(crate) fn word(&self, bytes: &[u8]) -> Option<u64> {
        match self.is_64 {
            true => Some(self.endian.read_u64(*bytes.first_chunk()?)),
            false => Some(self.endian.read_u32(*bytes.first_chunk()?).into()),
        }
    }

    /// Whether this is a debug file, which describes code that it does not hold.
    pub(crate) fn lacks_code(&self) -> bool {
        self.sections.iter().any(|section| section.is_code() && section.kind == elf::SHT_NOBITS)
    }

    pub(crate) fn has_symtab(&self) -> bool {
        self.sections.iter().any(|section| section.kind == elf::SHT_SYMTAB)
    }

    pub(crate) fn has_dwarf(&self) -> bool {
        self.raw_section(".debug_info").or_else(|| self.raw_section(".zdebug_info")).is_some()
    }

    pub(crate) fn address_size(&self) -> u8 {
        if self.is_64 { 8 } else { 4 }
    }

    pub(crate) fn dwarf_endian(&self) -> gimli::RunTimeEndian {
        match self.endian {
            Endianness::Little => gimli::RunTimeEndian::Little,
            Endianness::Big => gimli::RunTimeEndian::Big,
        }
    }
}

fn read_sections<H: FileHeader<Endian = Endianness>>(
    header: &H,
    endian: Endianness,
    data: &[u8],
) -> object::Result<Vec<Section>> {
    /// Longer names belong to sections that are never looked up by name.
    const MAX_NAME: usize = 64;
    let table = header.sections(endian, data)?;
    let read = |section: &H::SectionHeader| {
        let name = table.section_name(endian, section).unwrap_or_default();
        Section {
            name: String::from_utf8_lossy(&name[..name.len().min(MAX_NAME)]).into_owned(),
            kind: section.sh_type(endian),
            flags: section.sh_flags(endian),
            address: section.sh_addr(endian).into(),
            size: section.sh_size(endian).into(),
            offset: section.sh_offset(endian).into(),
        }
    };
    Ok(table.iter().map(read).collect())
}
