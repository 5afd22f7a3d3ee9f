//! One `_func`, and the tables in which it gives a value for each instruction.

use std::ops::Range;

use gimli::{EndianSlice, LittleEndian, Reader as _};

use super::pclntab::Pclntab;
use crate::bytes::string_at;
use crate::source::SourceLine;

/// The fields of a `_func`, as counted in 32-bit words.
const NAME_OFFSET: usize = 1;
const PCSP: usize = 4;
const PCFILE: usize = 5;
const PCLN: usize = 6;
const NPCDATA: usize = 7;
const CU_OFFSET: usize = 8;

const PCDATA_INLINE_INDEX: usize = 2;
const FUNCDATA_INLINE_TREE: usize = 3;
const FLAG_TOP_FRAME: u8 = 1;
const FLAG_SP_WRITE: u8 = 2;

pub(super) struct InlinedCall<'a> {
    pub(super) name: &'a str,
    /// An instruction whose line is that of the call, counted from the function's entry.
    pub(super) parent_pc: u32,
}

pub(super) struct Function<'a> {
    table: &'a Pclntab,
    /// Its instructions, counted from the start of the text.
    pub(super) code: Range<u32>,
    fields: &'a [u8],
    flags: u8,
    pcdata: &'a [u8],
    funcdata: &'a [u8],
}

impl<'a> Function<'a> {
    pub(super) fn new(table: &'a Pclntab, index: usize) -> Option<Self> {
        let bytes = table.functab.get(table.number(&table.functab, 2 * index + 1)? as usize..)?;
        let (fields, rest) = bytes.split_at_checked(if table.has_start_lines { 40 } else { 36 })?;
        let (&[_id, flags, _, funcdata_count], rest) = rest.split_first_chunk()?;
        let pcdata_size = (table.number(fields, NPCDATA)? as usize).checked_mul(4)?;
        let (pcdata, rest) = rest.split_at_checked(pcdata_size)?;
        let funcdata = rest.get(..4 * usize::from(funcdata_count))?;
        let code = table.entry(index)?..table.entry(index + 1)?;
        Some(Self { table, code, fields, flags, pcdata, funcdata })
    }

    fn field(&self, index: usize) -> Option<u32> {
        self.table.number(self.fields, index)
    }

    pub(super) fn name_offset(&self) -> Option<u32> {
        self.field(NAME_OFFSET)
    }

    pub(super) fn name(&self) -> Option<&'a str> {
        text_at(&self.table.funcnametab, self.name_offset()?)
    }

    /// Whether it is a goroutine's or thread's first function, or one that switches stacks.
    pub(super) fn starts_stack(&self) -> bool {
        self.flags & (FLAG_TOP_FRAME | FLAG_SP_WRITE) != 0
    }

    /// How far the stack pointer at `pc` is below where it was on entry.
    pub(super) fn stack_used(&self, pc: u32) -> Option<u32> {
        self.value(self.field(PCSP)?, pc)
    }

    pub(super) fn source_line(&self, pc: u32) -> Option<SourceLine<'a>> {
        let in_unit = self.value(self.field(PCFILE)?, pc)?;
        let file = self.field(CU_OFFSET)?.checked_add(in_unit)?;
        let file =
            text_at(&self.table.filetab, self.table.number(&self.table.cutab, file as usize)?)?;
        Some(SourceLine { file, line: self.value(self.field(PCLN)?, pc)? })
    }

    /// The innermost inlined call that `pc` is in.
    pub(super) fn inline_index(&self, pc: u32) -> Option<u32> {
        self.value(self.table.number(self.pcdata, PCDATA_INLINE_INDEX)?, pc)
    }

    fn inline_tree(&self) -> Option<u32> {
        self.table.number(self.funcdata, FUNCDATA_INLINE_TREE).filter(|&offset| offset != u32::MAX)
    }

    pub(super) fn has_inline_tree(&self) -> bool {
        self.inline_tree().is_some()
    }

    /// An entry of the inline tree, if it names a function and a place in this one.
    pub(super) fn inlined_call(&self, gofunc: &[u8], index: u32) -> Option<InlinedCall<'a>> {
        let (words, name_at) = if self.table.has_start_lines { (4, 1) } else { (5, 3) };
        let tree = gofunc.get(self.inline_tree()? as usize..)?;
        let field =
            |at| self.table.number(tree, (index as usize).checked_mul(words)?.checked_add(at)?);
        let (name, parent_pc) = (field(name_at)?, field(name_at + 1)?);
        let names = &self.table.funcnametab;
        let starts_name = names.get((name as usize).checked_sub(1)?) == Some(&0);
        (starts_name && (parent_pc as usize) < self.code.len())
            .then_some(InlinedCall { name: text_at(names, name)?, parent_pc })
    }

    /// The value at `pc` in the table at `offset`, unless it is negative, which means none. A
    /// table is pairs of varints: a zigzag change of the value, and how far the new value holds.
    fn value(&self, offset: u32, pc: u32) -> Option<u32> {
        let bytes = self.table.pctab.get(offset as usize..).filter(|_| offset != 0)?;
        let mut input = EndianSlice::new(bytes, LittleEndian);
        let (mut value, mut end) = (-1i32, 0u32);
        while end <= pc {
            let change = input.read_uleb128_u32().ok().filter(|&change| change != 0 || end == 0)?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end =
                end.checked_add(input.read_uleb128_u32().ok()?.checked_mul(self.table.quantum)?)?;
        }
        u32::try_from(value).ok()
    }
}

fn text_at(strings: &[u8], offset: u32) -> Option<&str> {
    str::from_utf8(string_at(strings, offset as usize)).ok().filter(|text| !text.is_empty())
}
