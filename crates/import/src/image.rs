//! The ELF files that name a dump's addresses, and where they ran.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

use hwtally_buffer::header::{ANCHOR, Fingerprint, Header};
use hwtally_buffer::{Level, checksum};
use hwtally_format::write::{Mapping, Records};
use hwtally_symbols::{
    Architecture, BuildId, Cache, CacheError, ElfAddress, Object, OpenError, Search, identity,
};

use crate::Error;

/// The firmware that wrote the buffers, and the images of other levels that it sampled.
#[derive(Debug)]
pub struct Images {
    pub(crate) firmware: Image,
    /// Where the firmware was linked to have its anchor.
    anchors: Vec<u64>,
    /// Checksums of the firmware's bytes, by their linked address and length.
    checksums: RefCell<HashMap<(u64, u32), Option<u32>>>,
    others: BTreeMap<Level, (Image, Option<u64>)>,
}

#[derive(Debug)]
pub(crate) struct Image {
    /// Absolute, so that the recording can be read from any folder.
    pub(crate) path: PathBuf,
    pub(crate) identity: BuildId,
    file: File,
    elf: Object,
}

/// An image, with what was added to its linked addresses when it ran.
#[derive(Clone, Copy)]
pub(crate) struct Loaded<'a> {
    pub(crate) image: &'a Image,
    pub(crate) bias: u64,
}

impl Images {
    /// Opens the ELF file of the firmware that wrote the buffers.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let firmware = Image::open(path)?;
        let mut anchors = Vec::new();
        for segment in firmware.elf.segments() {
            let bytes = firmware.elf.bytes_at(segment.address, segment.file_size);
            let found = memchr::memmem::find_iter(bytes.unwrap_or_default(), &ANCHOR);
            anchors.extend(found.map(|offset| segment.address.0.wrapping_add(offset as u64)));
        }
        if anchors.is_empty() {
            return Err(Error::NotTheWriter(path.to_owned()));
        }
        Ok(Self { firmware, anchors, checksums: RefCell::default(), others: BTreeMap::new() })
    }

    /// Names the samples at `level` from another ELF file, which ran `bias` above its linked
    /// addresses. Without that, the firmware's own file is where the firmware was, and any other
    /// is where it was linked.
    pub fn add(&mut self, level: Level, path: &Path, bias: Option<u64>) -> Result<(), Error> {
        self.others.insert(level, (Image::open(path)?, bias));
        Ok(())
    }

    /// How far the firmware was moved, if it is the build that wrote `header`.
    pub(crate) fn bias(&self, header: &Header) -> Option<u64> {
        let matches = |bias: &u64, fingerprint: Fingerprint| {
            let (address, length) = (fingerprint.address.wrapping_sub(*bias), fingerprint.length);
            let compute = || self.firmware.elf.bytes_at(ElfAddress(address), length.into());
            let mut known = self.checksums.borrow_mut();
            let found = known.entry((address, length)).or_insert_with(|| compute().map(checksum));
            *found == Some(fingerprint.checksum)
        };
        let mut biases = self.anchors.iter().map(|linked| header.anchor.wrapping_sub(*linked));
        biases.find(|bias| header.fingerprint.is_none_or(|it| matches(bias, it)))
    }

    /// What ran at `level`, for a buffer that the firmware wrote at `own_level` and `own_bias`.
    pub(crate) fn at(&self, level: Level, own_level: Level, own_bias: u64) -> Option<Loaded<'_>> {
        let Some((image, bias)) = self.others.get(&level) else {
            return (level == own_level)
                .then_some(Loaded { image: &self.firmware, bias: own_bias });
        };
        let usual = if image.path == self.firmware.path { own_bias } else { 0 };
        Some(Loaded { image, bias: bias.unwrap_or(usual) })
    }

    /// Copies the files into the user's cache, where reports find them after the next build.
    pub fn keep_copies(&self) -> Result<(), CacheError> {
        let Some(cache) = Cache::of_user() else { return Ok(()) };
        self.all().try_for_each(|image| cache.keep(&image.file, &image.identity).map(drop))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Image> {
        std::iter::once(&self.firmware).chain(self.others.values().map(|(image, _)| image))
    }
}

impl Image {
    fn open(given: &Path) -> Result<Self, Error> {
        let unreadable = |cause| Error::Unreadable { path: given.to_owned(), cause };
        let path = given.canonicalize().map_err(unreadable)?;
        let elf = Object::open(&Search::default(), &path, None).map_err(Error::Elf)?;
        let file = File::open(&path).map_err(unreadable)?;
        let identity =
            identity(&file).ok_or_else(|| Error::Elf(OpenError::NotElf { path: path.clone() }))?;
        Ok(Self { path, identity, file, elf })
    }

    /// Its instruction set, as `uname -m` names it.
    pub(crate) fn machine(&self) -> &'static str {
        match self.elf.architecture() {
            Architecture::Aarch64 => "aarch64",
            Architecture::Arm => "armv8l",
            Architecture::Ppc64le => "ppc64le",
            Architecture::Ppc64 => "ppc64",
            Architecture::X86_64 => "x86_64",
            Architecture::X86 => "i686",
            Architecture::S390x => "s390x",
            Architecture::Other => "unknown",
        }
    }
}

impl Loaded<'_> {
    /// Adds a mapping for each segment, in the current process of `records`.
    pub(crate) fn map(self, records: &mut Records) {
        let path = self.image.path.as_os_str().as_encoded_bytes();
        for segment in self.image.elf.segments().iter().filter(|segment| segment.file_size > 0) {
            let start = segment.address.0.wrapping_add(self.bias);
            let addresses = start..start.saturating_add(segment.file_size);
            let kind = if segment.executable { Mapping::code } else { Mapping::data };
            records.mmap2(&Mapping { path, ..kind("", addresses, segment.offset.0) });
        }
    }

    pub(crate) fn holds(self, address: u64) -> bool {
        self.image.elf.bytes_at(self.linked(address), 1).is_some()
    }

    fn linked(self, address: u64) -> ElfAddress {
        ElfAddress(address.wrapping_sub(self.bias))
    }

    /// Whether the link register belongs between `pc` and the first saved return address.
    pub(crate) fn lists_link(self, pc: u64, link: u64, first_saved: Option<u64>) -> bool {
        let (elf, pc) = (&self.image.elf, self.linked(pc));
        let is_power = matches!(elf.architecture(), Architecture::Ppc64 | Architecture::Ppc64le);
        match elf.link_register_is_caller(pc) {
            // On POWER the kernel always lists it, so readers drop it themselves where it is stale.
            Some(_) if is_power && first_saved.is_some() => true,
            _ if first_saved == Some(link) => false,
            Some(is_caller) => is_caller,
            // Once a function has made a call, the register points back into that function.
            None => {
                let inside = |function: std::ops::Range<_>| function.contains(&self.linked(link));
                self.holds(link) && elf.function_range(pc).is_some_and(|function| !inside(function))
            }
        }
    }
}
