//! A function's instruction boundaries and branches, which are cheap to find.
//!
//! Following values through a whole function costs far more, and a large program has thousands of
//! functions with a few samples each. The outline lets just the code near a sample be decoded, with
//! every way into that code still known.

use std::borrow::Cow;
use std::ops::Range;

use super::insn::{Flow, Insn};
use super::{Function, InstructionSet, WINDOW, aarch64, dataflow, x86_64};
use crate::{Architecture, ElfAddress, Object};

/// Larger functions are generated code or a bad symbol, and are not decoded.
const LARGEST_FUNCTION: u64 = 1 << 20;
const LARGEST_JUMP_TABLE: u64 = 32 << 10;
/// A prologue sets up the frame pointer within this many instructions.
const PROLOGUE: usize = 8;
/// In bytes.
const LONGEST_INSTRUCTION: usize = 15;
/// Runtimes start their functions at multiples of this, or of more.
const FUNCTION_ALIGNMENT: u64 = 16;

/// A function that has been scanned, but not yet analysed.
pub struct Outline<'a> {
    set: InstructionSet,
    start: u64,
    code: Cow<'a, [u8]>,
    /// Each instruction's address and flow.
    pub(super) flows: Vec<(u64, Flow)>,
    /// The target and the source of each direct jump, sorted.
    pub(super) jumps: Vec<(u64, u64)>,
    /// Where its jump tables lead, sorted.
    pub(super) cases: Vec<u64>,
    pub(super) frame_registers: u64,
    /// The instructions before this address may have been decoded from data.
    trusted_from: u64,
}

impl<'a> Outline<'a> {
    /// The function of `object` that holds `address`, going by its symbols or its unwind tables.
    pub fn containing(object: &'a Object, address: ElfAddress) -> Option<Self> {
        let set = InstructionSet::of(object.architecture())?;
        let range = object.function_range(address)?;
        let size = range.end.0.checked_sub(range.start.0).filter(|n| *n <= LARGEST_FUNCTION)?;
        let code = object.bytes_at(range.start, size)?;
        let table_at = |table: u64| {
            let mut segments = object.segments().iter();
            let left = segments.find_map(|segment| {
                segment.file_size.checked_sub(table.checked_sub(segment.address.0)?)
            })?;
            object.bytes_at(ElfAddress(table), left.min(LARGEST_JUMP_TABLE))
        };
        Some(Self::new(set, range.start.0, code, &table_at))
    }

    /// Code that a runtime generated, which has no known start: a copy of the memory from `start`
    /// on, with `pc` in it. Use [`decode_near`](Self::decode_near), with runtime addresses.
    ///
    /// A kilobyte on each side of `pc` shows nearly all the branches that lead near it.
    pub fn of_generated(
        architecture: Architecture,
        start: u64,
        code: &'a [u8],
        pc: u64,
    ) -> Option<Self> {
        let set = InstructionSet::of(architecture)?;
        let before = usize::try_from(pc.checked_sub(start)?).ok().filter(|at| *at < code.len())?;
        // Decoding from the middle of an instruction, or from data, soon falls into step.
        let skips = (0..LONGEST_INSTRUCTION).chain((1..8).map(|half| before - (before >> half)));
        skips.filter(|skip| *skip <= before).find_map(|skip| {
            let outline = Self::new(set, start + skip as u64, &code[skip..], &|_| None);
            outline.flows.binary_search_by_key(&pc, |(address, _)| *address).ok()?;
            let trusted_from = outline.end_of_data(pc);
            Some(Self { frame_registers: 1 << set.stack_pointer(), trusted_from, ..outline })
        })
    }

    /// Where the instructions up to `pc` are known to be in step.
    ///
    /// Runtimes put headers and constants between functions, and the last of those bytes may be
    /// decoded together with a function's first. Functions are aligned, so decoding is tried again
    /// from the first aligned address after the data, and is trusted once the two readings agree.
    fn end_of_data(&self, pc: u64) -> u64 {
        let from = |address: u64| self.code.get((address - self.start) as usize..).unwrap_or(&[]);
        let data = match self.set {
            InstructionSet::X86_64 => x86_64::last_data(self.start, &self.code, pc),
            InstructionSet::Aarch64 => None,
        };
        let Some(data) = data else { return self.start };
        let entry = (data | (FUNCTION_ALIGNMENT - 1)).saturating_add(1);
        let is_shared = |at: &u64| self.flows.binary_search_by_key(at, |(it, _)| *it).is_ok();
        x86_64::boundaries(entry, from(entry)).find(is_shared).map_or(pc, |at| at.min(pc))
    }

    pub(super) fn new<'d>(
        set: InstructionSet,
        start: u64,
        code: &'a [u8],
        data_at: &dyn Fn(u64) -> Option<&'d [u8]>,
    ) -> Self {
        let code = &code[..(start.saturating_add(code.len() as u64) - start) as usize];
        let mut constants = Vec::new();
        let flows = match set {
            InstructionSet::X86_64 => x86_64::flows(start, code, &mut constants),
            InstructionSet::Aarch64 => aarch64::flows(start, code),
        };
        let jumps = flows.iter().filter_map(|&(from, flow)| match flow {
            Flow::Branch(to) | Flow::Jump(to) => Some((to, from)),
            _ => None,
        });
        let mut jumps: Vec<(u64, u64)> = jumps.collect();
        jumps.sort_unstable();
        let mut cases = Vec::new();
        if set == InstructionSet::X86_64 && flows.iter().any(|(_, flow)| *flow == Flow::Computed) {
            let is_insn = |to: &u64| {
                (start..start + code.len() as u64).contains(to)
                    && flows.binary_search_by_key(to, |(at, _)| *at).is_ok()
            };
            cases = x86_64::table_targets(constants, &is_insn, data_at);
            cases.sort_unstable();
        }
        let code = Cow::Borrowed(code);
        let mut outline =
            Self { set, start, code, flows, jumps, cases, frame_registers: 0, trusted_from: start };
        let prologue = outline.lift(&(start..outline.address(PROLOGUE)));
        outline.frame_registers = dataflow::frame_registers(set, &prologue);
        outline
    }

    /// The same with a copy of the code, so that it can outlast its binary's being open.
    pub fn into_owned(self) -> Outline<'static> {
        let Self { set, start, code, flows, jumps, cases, frame_registers, trusted_from } = self;
        let code = Cow::Owned(code.into_owned());
        Outline { set, start, code, flows, jumps, cases, frame_registers, trusted_from }
    }

    /// About how many bytes it takes.
    pub fn memory_size(&self) -> usize {
        self.code.len() + size_of_val(&self.flows[..]) + size_of_val(&self.jumps[..])
    }

    /// Analyses all of it.
    pub fn decode(&self) -> Function {
        let all = self.start..self.address(self.flows.len());
        let insns = self.lift(&all);
        let blocks = super::blocks::split(&insns, all.end, &self.cases, &[]);
        Function::new(self.set, insns, blocks, self.frame_registers, true)
    }

    /// Analyses only the code that a sample at `pc` can be attributed to. The sample's accesses are
    /// among those that [`decode`](Self::decode) gives it, but fewer may have addresses.
    pub fn decode_near(&self, pc: ElfAddress) -> Function {
        let at = self.flows.partition_point(|(address, _)| *address < pc.0);
        let is_call = |index: &usize| self.flows[*index].1 == Flow::Call;
        let (first, end) = (at.saturating_sub(WINDOW), self.flows.len().min(at + WINDOW));
        let trusted = self.flows[..at].partition_point(|(it, _)| *it < self.trusted_from);
        let first = (first..at).rfind(is_call).unwrap_or(first).max(trusted);
        let end = (at..end).find(is_call).map_or(end, |call| call + 1);
        self.decode_part(first..end)
    }

    /// Analyses the instructions that have these indices.
    pub(super) fn decode_part(&self, part: Range<usize>) -> Function {
        let near = self.address(part.start)..self.address(part.end);
        let jumps = &self.jumps[self.jumps.partition_point(|(to, _)| *to < near.start)..];
        let jumps = jumps.iter().take_while(|(to, _)| *to < near.end);
        let from_outside = jumps.filter(|(_, from)| !near.contains(from)).map(|(to, _)| *to);
        let cases = &self.cases[self.cases.partition_point(|to| *to < near.start)..];
        let cases = cases.iter().copied().take_while(|to| *to < near.end);
        let entries: Vec<u64> = from_outside.chain(cases).collect();
        let insns = self.lift(&near);
        let blocks = super::blocks::split(&insns, near.end, &[], &entries);
        Function::new(self.set, insns, blocks, self.frame_registers, false)
    }

    /// The address of an instruction, or of the function's end if there are fewer.
    pub(super) fn address(&self, index: usize) -> u64 {
        self.flows.get(index).map_or(self.start + self.code.len() as u64, |(address, _)| *address)
    }

    pub(super) fn lift(&self, part: &Range<u64>) -> Vec<Insn> {
        let code = &self.code[(part.start - self.start) as usize..(part.end - self.start) as usize];
        match self.set {
            InstructionSet::X86_64 => x86_64::lift(part.start, code),
            InstructionSet::Aarch64 => aarch64::lift(part.start, code),
        }
    }
}
