//! Finding an address in a binary's call frame information.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, FrameDescriptionEntry, RunTimeEndian,
    UnwindContext, UnwindSection, Vendor,
};

use super::abi::Abi;
use super::rule::Rule;
use crate::address::ElfAddress;
use crate::architecture::Architecture;
use crate::bytes::{Bytes, Reader};
use crate::elf::Elf;
use crate::ranges::RangeMap;

type Fde<'a> = FrameDescriptionEntry<Reader<'a>>;

/// A section of frame descriptions, and an index for when the linker made none.
#[derive(Default)]
struct FrameSection {
    bytes: Bytes,
    offsets: OnceLock<RangeMap<usize>>,
}

impl FrameSection {
    fn find<'a, S: UnwindSection<Reader<'a>>>(
        &self,
        section: &S,
        bases: &BaseAddresses,
        address: u64,
    ) -> Option<Fde<'a>> {
        let index = || {
            // The linker leaves the functions that it discards at address zero.
            let live = fdes(section, bases).filter(|it| it.initial_address() != 0);
            live.map(|it| (it.initial_address()..it.end_address(), it.offset())).collect()
        };
        let offset = *self.offsets.get_or_init(index).at(address).next()?;
        section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()
    }
}

/// `.eh_frame` and `.debug_frame`.
pub(crate) struct CallFrames {
    eh_frame: FrameSection,
    eh_frame_hdr: Bytes,
    debug_frame: FrameSection,
    bases: BaseAddresses,
    endian: RunTimeEndian,
    address_size: u8,
    architecture: Architecture,
}

impl CallFrames {
    pub(crate) fn load(binary: &Elf, debug: Option<&Elf>) -> Self {
        let address = |name| binary.section(name).map_or(0, |section| section.address);
        let section = |bytes: Option<Bytes>| FrameSection {
            bytes: bytes.unwrap_or_default(),
            ..Default::default()
        };
        let mut files = std::iter::once(binary).chain(debug);
        Self {
            eh_frame: section(binary.load_section(".eh_frame")),
            eh_frame_hdr: binary.load_section(".eh_frame_hdr").unwrap_or_default(),
            debug_frame: section(files.find_map(|file| file.load_section(".debug_frame"))),
            bases: BaseAddresses::default()
                .set_eh_frame(address(".eh_frame"))
                .set_eh_frame_hdr(address(".eh_frame_hdr"))
                .set_text(address(".text"))
                .set_got(address(".got")),
            endian: binary.dwarf_endian(),
            address_size: binary.address_size(),
            architecture: binary.architecture,
        }
    }

    pub(crate) fn function_range(&self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        let found = self.in_eh_frame(address.0).or_else(|| self.in_debug_frame(address.0))?;
        Some(ElfAddress(found.initial_address())..ElfAddress(found.end_address()))
    }

    /// The canonical frame address at `address`, as a DWARF register and an offset from it.
    pub(crate) fn frame_address(&self, address: ElfAddress) -> Option<(u16, i64)> {
        self.rule(address, &mut UnwindContext::new())?.frame_address()
    }

    pub(crate) fn rule(
        &self,
        address: ElfAddress,
        scratch: &mut UnwindContext<usize>,
    ) -> Option<Rule> {
        let (abi, address) = (Abi::of(self.architecture)?, address.0);
        match self.in_eh_frame(address) {
            Some(found) => {
                Rule::compile(abi, &self.eh_frame(), &self.bases, &found, address, scratch)
            }
            None => {
                let found = self.in_debug_frame(address)?;
                Rule::compile(abi, &self.debug_frame(), &self.bases, &found, address, scratch)
            }
        }
    }

    fn in_eh_frame(&self, address: u64) -> Option<Fde<'_>> {
        let header =
            EhFrameHdr::new(&self.eh_frame_hdr, self.endian).parse(&self.bases, self.address_size);
        let section = self.eh_frame();
        match header.as_ref().ok().and_then(|header| header.table()) {
            Some(table) => {
                let pointer = table.lookup(address, &self.bases).ok()?.direct().ok()?;
                let offset =
                    usize::try_from(pointer.checked_sub(self.bases.eh_frame.section?)?).ok()?;
                let found =
                    section.fde_from_offset(&self.bases, offset.into(), EhFrame::cie_from_offset);
                found.ok().filter(|found| found.contains(address))
            }
            None => self.eh_frame.find(&section, &self.bases, address),
        }
    }

    fn in_debug_frame(&self, address: u64) -> Option<Fde<'_>> {
        self.debug_frame.find(&self.debug_frame(), &self.bases, address)
    }

    fn eh_frame(&self) -> EhFrame<Reader<'_>> {
        let mut section = EhFrame::new(&self.eh_frame.bytes, self.endian);
        section.set_address_size(self.address_size);
        section.set_vendor(self.vendor());
        section
    }

    fn debug_frame(&self) -> DebugFrame<Reader<'_>> {
        let mut section = DebugFrame::new(&self.debug_frame.bytes, self.endian);
        section.set_address_size(self.address_size);
        section.set_vendor(self.vendor());
        section
    }

    fn vendor(&self) -> Vendor {
        if self.architecture == Architecture::Aarch64 { Vendor::AArch64 } else { Vendor::Default }
    }
}

/// The rule at `offset` in the one function that `eh_frame` describes, wherever that lies.
pub(crate) fn rule_in_lone_function(
    abi: Abi,
    eh_frame: Reader<'_>,
    offset: u64,
    scratch: &mut UnwindContext<usize>,
) -> Option<Rule> {
    /// Any address will do that leaves room for the code, which comes before.
    const SECTION_ADDRESS: u64 = 1 << 32;
    let mut section = EhFrame::from(eh_frame);
    section.set_address_size(8);
    section.set_vendor(if abi == Abi::Aarch64 { Vendor::AArch64 } else { Vendor::Default });
    let bases = BaseAddresses::default().set_eh_frame(SECTION_ADDRESS);
    let found = fdes(&section, &bases).next()?;
    let address = found.initial_address().checked_add(offset).filter(|&it| found.contains(it))?;
    Rule::compile(abi, &section, &bases, &found, address, scratch)
}

fn fdes<'a, S: UnwindSection<Reader<'a>>>(
    section: &S,
    bases: &BaseAddresses,
) -> impl Iterator<Item = Fde<'a>> {
    section.entries(bases).map_while(Result::ok).filter_map(|entry| match entry {
        CieOrFde::Fde(partial) => partial.parse(S::cie_from_offset).ok(),
        CieOrFde::Cie(_) => None,
    })
}
