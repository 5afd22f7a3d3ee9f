//! The fields of a sample that have a structure of their own.

use crate::attr::ReadFormat;
use crate::bytes::{ByteOrder, Cursor, Words};
use crate::record::CpuMode;

/// `PERF_SAMPLE_REGS_ABI_SIMD`: vector registers follow the general ones.
const ABI_SIMD: u64 = 4;

/// `PERF_CONTEXT_USER`.
pub const USER_CONTEXT: u64 = -512i64 as u64;

/// What a word in a callchain stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// The addresses after it ran in this mode.
    Enters(CpuMode),
    /// The user frames are in a later record; the next word is its cookie.
    Deferred,
}

/// The meaning of `word` if it is a `PERF_CONTEXT_*` marker rather than an address.
#[inline]
pub fn context(word: u64) -> Option<Context> {
    Some(match word as i64 {
        -32 => Context::Enters(CpuMode::Hypervisor),
        -128 => Context::Enters(CpuMode::Kernel),
        -512 => Context::Enters(CpuMode::User),
        -640 => Context::Deferred,
        -2176 => Context::Enters(CpuMode::GuestKernel),
        -2560 => Context::Enters(CpuMode::GuestUser),
        -4095..=-1 => Context::Enters(CpuMode::Unknown),
        _ => return None,
    })
}

/// `union perf_sample_weight`. A part that the hardware does not measure is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Weight {
    /// The latency of the memory access.
    pub access: u64,
    /// The latency of the whole instruction.
    pub instruction: u16,
    /// Cycles in one pipeline stage (POWER), or to retire (Intel).
    pub stage: u16,
}

/// `struct perf_branch_entry`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are the kernel's")]
pub struct Branch {
    pub from: u64,
    pub to: u64,
    pub mispredicted: bool,
    pub predicted: bool,
    pub in_transaction: bool,
    pub aborted: bool,
    pub cycles: u16,
    /// `PERF_BR_*`.
    pub kind: u8,
    /// `PERF_BR_SPEC_*`, from 0 to 3.
    pub speculation: u8,
}

impl Branch {
    pub(super) fn new(from: u64, to: u64, flags: u64, order: ByteOrder) -> Self {
        // A big-endian compiler allots bit-fields from the other end of the word.
        let field = |first: u32, width: u32| {
            let shift = if order == ByteOrder::Big { 64 - first - width } else { first };
            flags >> shift & ((1 << width) - 1)
        };
        Self {
            from,
            to,
            mispredicted: field(0, 1) != 0,
            predicted: field(1, 1) != 0,
            in_transaction: field(2, 1) != 0,
            aborted: field(3, 1) != 0,
            cycles: field(4, 16) as u16,
            kind: field(20, 4) as u8,
            speculation: field(24, 2) as u8,
        }
    }
}

/// Sampled registers, numbered as in the architecture's `asm/perf_regs.h`.
#[derive(Clone, Copy, Debug)]
pub struct Registers<'a> {
    /// `PERF_SAMPLE_REGS_ABI_*`: 1 for a 32-bit task, 2 for a 64-bit one.
    pub abi: u64,
    /// Which registers there are.
    pub mask: u64,
    /// Their values, lowest number first.
    pub values: Words<'a>,
}

impl<'a> Registers<'a> {
    #[inline]
    pub(super) fn take(cursor: &mut Cursor<'a>, mask: u64) -> Option<Option<Self>> {
        let abi = cursor.u64()?;
        if abi == 0 {
            return Some(None);
        }
        let values = cursor.words(mask.count_ones().into())?;
        if abi & ABI_SIMD != 0 {
            // Vector and predicate registers: how many of each, and the words in one.
            let mut size = || cursor.u64()?.checked_mul(cursor.u64()?);
            let words = size()?.checked_add(size()?)?;
            cursor.words(words)?;
        }
        Some(Some(Self { abi: abi & !ABI_SIMD, mask, values }))
    }

    /// The value of register `number`, if it was sampled.
    #[inline]
    pub fn get(&self, number: u32) -> Option<u64> {
        let bit = 1u64.checked_shl(number).filter(|bit| self.mask & bit != 0)?;
        self.values.get((self.mask & (bit - 1)).count_ones() as usize)
    }
}

/// `struct read_format`: the running totals of one counter, or of its whole group.
#[derive(Clone, Copy, Debug)]
pub struct Readings<'a> {
    words: Words<'a>,
    stride: usize,
    id_index: Option<usize>,
}

impl<'a> Readings<'a> {
    pub(super) fn take(cursor: &mut Cursor<'a>, format: ReadFormat) -> Option<Self> {
        let count = |flags| u64::from((format & flags).bits().count_ones());
        let times = count(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
        let mut stride = 1 + count(ReadFormat::ID | ReadFormat::LOST);
        let (mut members, mut id_index) = (1, 1);
        if format.contains(ReadFormat::GROUP) {
            members = cursor.u64()?;
            cursor.words(times)?;
        } else {
            stride += times;
            id_index += times as usize;
        }
        let words = cursor.words(members.checked_mul(stride)?)?;
        let id_index = format.contains(ReadFormat::ID).then_some(id_index);
        Some(Self { words, stride: stride as usize, id_index })
    }

    /// Each counter's id and total. Empty if the event's `read_format` has no ids.
    pub fn iter(self) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        (0..self.words.len()).step_by(self.stride).filter_map(move |start| {
            Some((self.words.get(start + self.id_index?)?, self.words.get(start)?))
        })
    }
}
