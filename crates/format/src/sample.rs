//! `PERF_RECORD_SAMPLE`: a view that finds each field where it lies and copies nothing.

use crate::attr::{Attr, BranchSampleType, ReadFormat, SampleType};
use crate::bytes::{ByteOrder, Cursor, Words};
use crate::data_source::DataSource;
use crate::record::{CpuMode, Record, misc};

const FIELDS: usize = 25;
/// No field starts here, since a record's whole size fits 16 bits.
const ABSENT: u16 = u16::MAX;

/// The order in which the kernel writes the fields. The uapi header's comment has the tail wrong.
pub(crate) const WIRE_ORDER: [SampleType; FIELDS] = [
    SampleType::IDENTIFIER,
    SampleType::IP,
    SampleType::TID,
    SampleType::TIME,
    SampleType::ADDR,
    SampleType::ID,
    SampleType::STREAM_ID,
    SampleType::CPU,
    SampleType::PERIOD,
    SampleType::READ,
    SampleType::CALLCHAIN,
    SampleType::RAW,
    SampleType::BRANCH_STACK,
    SampleType::REGS_USER,
    SampleType::STACK_USER,
    SampleType::WEIGHT,
    SampleType::WEIGHT_STRUCT,
    SampleType::DATA_SRC,
    SampleType::TRANSACTION,
    SampleType::REGS_INTR,
    SampleType::PHYS_ADDR,
    SampleType::CGROUP,
    SampleType::DATA_PAGE_SIZE,
    SampleType::CODE_PAGE_SIZE,
    SampleType::AUX,
];

const VARIABLE_SIZE: SampleType = SampleType::READ
    .union(SampleType::CALLCHAIN)
    .union(SampleType::RAW)
    .union(SampleType::BRANCH_STACK)
    .union(SampleType::REGS_USER)
    .union(SampleType::STACK_USER)
    .union(SampleType::REGS_INTR)
    .union(SampleType::AUX);

/// The fields that come before any whose size varies, and so never have to be searched for.
const LEADING: SampleType = SampleType::IP
    .union(SampleType::TID)
    .union(SampleType::TIME)
    .union(SampleType::ADDR)
    .union(SampleType::CPU)
    .union(SampleType::PERIOD);

#[inline]
const fn slot(field: SampleType) -> usize {
    field.bits().trailing_zeros() as usize
}

/// Where one event's samples keep their fields, worked out once.
#[derive(Clone, Debug)]
pub struct Layout {
    attr: Attr,
    /// For the fields ahead of the first one whose size varies.
    offsets: [u16; FIELDS],
    fixed_size: usize,
    /// That field and all after it.
    tail: Vec<SampleType>,
}

impl Layout {
    /// The layout of `attr`'s samples.
    pub fn new(attr: &Attr) -> Self {
        let mut fields = WIRE_ORDER.into_iter().filter(|field| attr.sample_type.contains(*field));
        let mut layout =
            Self { attr: *attr, offsets: [ABSENT; FIELDS], fixed_size: 0, tail: vec![] };
        for field in fields.by_ref() {
            if VARIABLE_SIZE.contains(field) {
                layout.tail.push(field);
                break;
            }
            layout.offsets[slot(field)] = layout.fixed_size as u16;
            layout.fixed_size += 8;
        }
        layout.tail.extend(fields);
        layout
    }

    /// Where the event's id lies in a sample's body.
    pub fn id_offset(&self) -> Option<usize> {
        let offsets = [SampleType::IDENTIFIER, SampleType::ID].map(|id| self.offsets[slot(id)]);
        offsets.into_iter().find(|offset| *offset != ABSENT).map(usize::from)
    }

    /// The sample in `record`, unless its fields and its size disagree.
    #[inline(always)]
    pub fn parse<'a>(&'a self, record: &Record<'a>) -> Option<Sample<'a>> {
        let Record { body, order, misc, .. } = *record;
        let end =
            if self.tail.is_empty() { self.fixed_size } else { self.find(body, order, None)? };
        let has_newer_fields = self.attr.sample_type.bits() >> FIELDS != 0;
        let fits = body.len().checked_sub(end)? < 8 || has_newer_fields;
        fits.then_some(Sample { layout: self, body, misc, order })
    }

    /// Where a field of the tail starts or, for `None`, where the last one ends.
    fn find(&self, body: &[u8], order: ByteOrder, wanted: Option<SampleType>) -> Option<usize> {
        let mut cursor = Cursor::new(body.get(self.fixed_size..)?, order);
        for &field in self.tail.iter().take_while(|field| Some(**field) != wanted) {
            self.skip(field, &mut cursor)?;
        }
        Some(body.len() - cursor.rest().len())
    }

    fn skip(&self, field: SampleType, cursor: &mut Cursor) -> Option<()> {
        let attr = &self.attr;
        match field {
            SampleType::READ => Readings::take(cursor, attr.read_format).map(drop),
            SampleType::CALLCHAIN => take_callchain(cursor).map(drop),
            SampleType::RAW => take_raw(cursor).map(drop),
            SampleType::BRANCH_STACK => take_branches(cursor, attr.branch_sample_type).map(drop),
            SampleType::REGS_USER => Registers::take(cursor, attr.sample_regs_user).map(drop),
            SampleType::REGS_INTR => Registers::take(cursor, attr.sample_regs_intr).map(drop),
            SampleType::STACK_USER => take_stack(cursor).map(drop),
            SampleType::AUX => take_aux(cursor).map(drop),
            _ => cursor.u64().map(drop),
        }
    }
}

fn take_callchain<'a>(cursor: &mut Cursor<'a>) -> Option<Words<'a>> {
    let count = cursor.u64()?;
    cursor.words(count)
}

fn take_raw<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = cursor.u32()?;
    cursor.take(size)
}

fn take_aux<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = cursor.u64()?;
    cursor.take(size)
}

fn take_branches<'a>(cursor: &mut Cursor<'a>, kind: BranchSampleType) -> Option<Words<'a>> {
    let count = cursor.u64()?;
    cursor.words(kind.contains(BranchSampleType::HW_INDEX).into())?;
    let entries = cursor.words(count.checked_mul(3)?)?;
    if kind.contains(BranchSampleType::COUNTERS) {
        cursor.words(count)?;
    }
    Some(entries)
}

/// The part of the reserved space that the kernel could fill.
fn take_stack<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let reserved = take_aux(cursor)?;
    let filled = if reserved.is_empty() { 0 } else { cursor.u64()? };
    reserved.get(..usize::try_from(filled).ok()?)
}

/// One sample. A field that its event did not ask for is `None`.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    layout: &'a Layout,
    body: &'a [u8],
    misc: u16,
    order: ByteOrder,
}

macro_rules! word_fields {
    ($($(#[$doc:meta])* $name:ident: $field:ident,)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(&self) -> Option<u64> {
            self.word(SampleType::$field)
        }
    )*};
}

impl<'a> Sample<'a> {
    #[inline(always)]
    fn offset(&self, field: SampleType) -> usize {
        match self.layout.offsets[slot(field)] {
            ABSENT if !LEADING.contains(field) && self.layout.attr.sample_type.contains(field) => {
                self.layout.find(self.body, self.order, Some(field)).unwrap_or(ABSENT.into())
            }
            offset => offset.into(),
        }
    }

    #[inline(always)]
    fn word(&self, field: SampleType) -> Option<u64> {
        self.order.u64(self.body, self.offset(field))
    }

    #[inline]
    fn at(&self, field: SampleType) -> Option<Cursor<'a>> {
        Some(Cursor::new(self.body.get(self.offset(field)..)?, self.order))
    }

    word_fields! {
        /// The instruction's address.
        ip: IP,
        /// Nanoseconds on the recording's clock.
        time: TIME,
        /// The data's virtual address; 0 where the hardware gave none.
        address: ADDR,
        /// The data's physical address; 0 where the kernel could not tell.
        physical_address: PHYS_ADDR,
        /// The id of the event that this one was inherited as.
        stream_id: STREAM_ID,
        /// Why a hardware transaction aborted.
        transaction: TRANSACTION,
        /// The id of the task's cgroup.
        cgroup: CGROUP,
        /// The size of the data's page, in bytes.
        data_page_size: DATA_PAGE_SIZE,
        /// The size of the instruction's page, in bytes.
        code_page_size: CODE_PAGE_SIZE,
    }

    /// The privilege level of the instruction.
    #[inline]
    pub fn mode(&self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }

    /// Whether [`Self::ip`] is the very instruction that caused the event, with no skid.
    pub fn is_exact(&self) -> bool {
        self.misc & misc::EXACT_IP != 0
    }

    /// The process.
    #[inline]
    pub fn pid(&self) -> Option<u32> {
        self.order.u32(self.body, self.offset(SampleType::TID))
    }

    /// The thread.
    #[inline]
    pub fn tid(&self) -> Option<u32> {
        self.order.u32(self.body, self.offset(SampleType::TID) + 4)
    }

    /// The CPU.
    #[inline]
    pub fn cpu(&self) -> Option<u32> {
        self.order.u32(self.body, self.offset(SampleType::CPU))
    }

    /// How many events the sample stands for: its own figure, else the event's fixed one.
    #[inline]
    pub fn period(&self) -> u64 {
        self.word(SampleType::PERIOD).unwrap_or(self.layout.attr.sample_period)
    }

    /// What the hardware charged for it, usually in cycles.
    #[inline]
    pub fn weight(&self) -> Option<Weight> {
        if let Some(parts) = self.word(SampleType::WEIGHT_STRUCT) {
            let (instruction, stage) = ((parts >> 32) as u16, (parts >> 48) as u16);
            return Some(Weight { access: parts & 0xffff_ffff, instruction, stage });
        }
        self.word(SampleType::WEIGHT).map(|access| Weight { access, instruction: 0, stage: 0 })
    }

    /// Where the data came from.
    #[inline]
    pub fn data_source(&self) -> Option<DataSource> {
        self.word(SampleType::DATA_SRC).map(DataSource)
    }

    /// The counters that were read along with it.
    #[inline]
    pub fn readings(&self) -> Option<Readings<'a>> {
        Readings::take(&mut self.at(SampleType::READ)?, self.layout.attr.read_format)
    }

    /// Return addresses, innermost first, among markers that [`context`] explains.
    #[inline]
    pub fn callchain(&self) -> Option<Words<'a>> {
        take_callchain(&mut self.at(SampleType::CALLCHAIN)?)
    }

    /// A tracepoint's fields, or a PMU's own data.
    pub fn raw(&self) -> Option<&'a [u8]> {
        take_raw(&mut self.at(SampleType::RAW)?)
    }

    /// The latest branches, newest first.
    pub fn branches(&self) -> Option<impl Iterator<Item = Branch> + use<'a>> {
        let mut cursor = self.at(SampleType::BRANCH_STACK)?;
        let mut words = take_branches(&mut cursor, self.layout.attr.branch_sample_type)?.iter();
        let order = self.order;
        Some(std::iter::from_fn(move || {
            Some(Branch::new(words.next()?, words.next()?, words.next()?, order))
        }))
    }

    /// The registers of the interrupted user code. A kernel thread has none.
    #[inline]
    pub fn user_registers(&self) -> Option<Registers<'a>> {
        Registers::take(&mut self.at(SampleType::REGS_USER)?, self.layout.attr.sample_regs_user)?
    }

    /// The registers at the interrupt.
    pub fn interrupt_registers(&self) -> Option<Registers<'a>> {
        Registers::take(&mut self.at(SampleType::REGS_INTR)?, self.layout.attr.sample_regs_intr)?
    }

    /// The user stack, from the stack pointer upwards.
    #[inline]
    pub fn user_stack(&self) -> Option<&'a [u8]> {
        take_stack(&mut self.at(SampleType::STACK_USER)?)
    }
}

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
    fn new(from: u64, to: u64, flags: u64, order: ByteOrder) -> Self {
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
    fn take(cursor: &mut Cursor<'a>, mask: u64) -> Option<Option<Self>> {
        Some(match cursor.u64()? {
            0 => None,
            abi => Some(Self { abi, mask, values: cursor.words(mask.count_ones().into())? }),
        })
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
    fn take(cursor: &mut Cursor<'a>, format: ReadFormat) -> Option<Self> {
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

    /// Each counter's id and total. Without ids the totals belong to no one, and there are none.
    pub fn iter(self) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        (0..self.words.len()).step_by(self.stride).filter_map(move |start| {
            Some((self.words.get(start + self.id_index?)?, self.words.get(start)?))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::RecordKind;

    fn record(body: &[u8], order: ByteOrder) -> Record<'_> {
        Record { kind: RecordKind::SAMPLE, misc: misc::USER, body, payload: &[], order }
    }

    #[test]
    fn the_tail_is_read_in_the_order_that_the_kernel_writes_it() {
        let sample_type = SampleType::CALLCHAIN
            | SampleType::AUX
            | SampleType::PHYS_ADDR
            | SampleType::CGROUP
            | SampleType::DATA_PAGE_SIZE
            | SampleType::CODE_PAGE_SIZE;
        let layout = Layout::new(&Attr { sample_type, ..Attr::default() });
        let body = [1, 0x400, 0x9000, 77, 4096, 65536, 8, 0].map(u64::to_le_bytes).concat();
        let sample = layout.parse(&record(&body, ByteOrder::Little)).unwrap();
        assert_eq!(sample.callchain().unwrap().iter().collect::<Vec<_>>(), [0x400]);
        assert_eq!(sample.physical_address(), Some(0x9000));
        assert_eq!(sample.cgroup(), Some(77));
        assert_eq!((sample.data_page_size(), sample.code_page_size()), (Some(4096), Some(65536)));
        assert_eq!((sample.ip(), sample.tid()), (None, None));
    }

    #[test]
    fn a_length_that_overruns_the_record_is_refused() {
        let layout = Layout::new(&Attr { sample_type: SampleType::CALLCHAIN, ..Attr::default() });
        for count in [2, 1 << 61, u64::MAX] {
            let body = [count, 0x400].map(u64::to_le_bytes).concat();
            assert!(layout.parse(&record(&body, ByteOrder::Little)).is_none());
        }
    }

    #[test]
    fn big_endian_branch_flags_start_at_the_top_bit() {
        let layout =
            Layout::new(&Attr { sample_type: SampleType::BRANCH_STACK, ..Attr::default() });
        let body = [1, 0x10, 0x20, 1 << 63 | 300 << 44].map(u64::to_be_bytes).concat();
        let sample = layout.parse(&record(&body, ByteOrder::Big)).unwrap();
        let branch = sample.branches().unwrap().next().unwrap();
        assert_eq!((branch.mispredicted, branch.predicted, branch.cycles), (true, false, 300));
    }
}
