//! The table's header, and the parts that it points to.

use object::{Endian, Endianness};

use crate::bytes::Bytes;
use crate::elf::Elf;

const GO_1_18: u32 = 0xffff_fff0;
const GO_1_20: u32 = 0xffff_fff1;

/// Each part reaches to the end of the segment, since the header gives no lengths.
pub(super) struct Pclntab {
    endian: Endianness,
    /// Whether functions and inlined calls have the `startLine` that Go 1.20 added.
    pub(super) has_start_lines: bool,
    /// The unit of the distances between instructions.
    pub(super) quantum: u32,
    functions: usize,
    /// How far `funcnametab` is from the header.
    pub(super) funcname_offset: u64,
    pub(super) funcnametab: Bytes,
    pub(super) cutab: Bytes,
    pub(super) filetab: Bytes,
    pub(super) pctab: Bytes,
    /// Pairs of an entry and the offset of its `_func`, one more entry, and then the `_func`s.
    pub(super) functab: Bytes,
}

impl Pclntab {
    /// The table of a Go program, and its address.
    pub(super) fn find(file: &Elf) -> Option<(u64, Self)> {
        let at = |address| Some((address, Self::parse(file, &file.loaded_from(address)?)?));
        if let Some(own) = file.sections.iter().find(|it| it.name.ends_with(".gopclntab")) {
            return at(own.address);
        }
        // An external linker merges the table of a position-independent program with other data.
        file.section(".go.buildinfo")?;
        let merged = file.section(".data.rel.ro")?;
        let words = file.contents(merged)?.as_chunks().0.iter().zip((0..).step_by(4));
        let mut marks =
            words.filter(|(word, _)| matches!(file.endian.read_u32(**word), GO_1_18 | GO_1_20));
        marks.find_map(|(_, offset)| at(merged.address.checked_add(offset)?))
    }

    fn parse(file: &Elf, bytes: &Bytes) -> Option<Self> {
        let (magic, rest) = bytes.split_first_chunk()?;
        let (&[0, 0, quantum @ (1 | 2 | 4), word_size], words) = rest.split_first_chunk()? else {
            return None;
        };
        let magic = file.endian.read_u32(*magic);
        if !matches!(magic, GO_1_18 | GO_1_20) || word_size != file.address_size() {
            return None;
        }
        let word = |index: usize| file.word(words.get(index * usize::from(word_size)..)?);
        let part = |index| bytes.after(word(index)?);
        let table = Self {
            endian: file.endian,
            has_start_lines: magic == GO_1_20,
            quantum: quantum.into(),
            functions: usize::try_from(word(0)?).ok()?,
            funcname_offset: word(3)?,
            funcnametab: part(3)?,
            cutab: part(4)?,
            filetab: part(5)?,
            pctab: part(6)?,
            functab: part(7)?,
        };
        (1..table.functab.len() / 8).contains(&table.functions).then_some(table)
    }

    /// The 32-bit number at `index` in an array of them.
    pub(super) fn number(&self, array: &[u8], index: usize) -> Option<u32> {
        Some(self.endian.read_u32(*array.as_chunks().0.get(index)?))
    }

    pub(super) fn function_count(&self) -> usize {
        self.functions
    }

    /// Where a function starts in the text. One past the last function, where the text ends.
    pub(super) fn entry(&self, function: usize) -> Option<u32> {
        self.number(&self.functab, 2 * function)
    }

    /// The function that holds an offset in the text.
    pub(super) fn function_at(&self, offset: u32) -> Option<usize> {
        let pairs = &self.functab.as_chunks::<8>().0[..=self.functions];
        let after = pairs.partition_point(|pair| self.number(pair, 0) <= Some(offset));
        after.checked_sub(1).filter(|&function| function < self.functions)
    }
}
