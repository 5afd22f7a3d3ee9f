//! `PERF_RECORD_SAMPLE`: a view that finds each field in place and copies nothing.

mod fields;
mod rewrite;

pub use fields::{Branch, Context, Readings, Registers, USER_CONTEXT, Weight, context};
pub use rewrite::Resolution;

use crate::attr::{Attr, BranchSampleType, SampleType};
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

/// The fields that are still read when an event has one that is unknown here. Linux has inserted
/// new fields between the later ones, so those may have moved.
const UNMOVED: SampleType = LEADING
    .union(SampleType::IDENTIFIER)
    .union(SampleType::ID)
    .union(SampleType::STREAM_ID)
    .union(SampleType::READ)
    .union(SampleType::CALLCHAIN);

/// perf stamps the off-CPU totals that it writes at the end of a recording from this time on.
const OFF_CPU_TOTALS_TIME: u64 = u64::MAX << 32;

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
    /// The thread shares a word with the process.
    tid_offset: u16,
    fixed_size: usize,
    /// That field and all after it.
    tail: Vec<SampleType>,
    /// The bits of `sample_type` that a newer Linux defines.
    unknown: SampleType,
    /// For perf's off-CPU event, the layouts that read the fields from inside the raw payload:
    /// by whether the thread comes before the process, then by whether the stack has a frame.
    off_cpu: Option<Box<[[Layout; 2]; 2]>>,
}

impl Layout {
    /// The layout of `attr`'s samples.
    pub fn new(attr: &Attr) -> Self {
        let unknown = SampleType::from_bits_retain(attr.sample_type.bits() >> FIELDS << FIELDS);
        let readable = if unknown.is_empty() { SampleType::all() } else { UNMOVED };
        let attr = Attr { sample_type: attr.sample_type & readable, ..*attr };
        let mut fields = WIRE_ORDER.into_iter().filter(|field| attr.sample_type.contains(*field));
        let mut layout = Self {
            attr,
            offsets: [ABSENT; FIELDS],
            tid_offset: ABSENT,
            fixed_size: 0,
            tail: vec![],
            unknown,
            off_cpu: None,
        };
        for field in fields.by_ref() {
            if VARIABLE_SIZE.contains(field) {
                layout.tail.push(field);
                break;
            }
            layout.offsets[slot(field)] = layout.fixed_size as u16;
            layout.fixed_size += 8;
        }
        layout.tail.extend(fields);
        layout.tid_offset = layout.offsets[slot(SampleType::TID)].saturating_add(4);
        layout
    }

    /// The layout of `offcpu-time` in perf 6.16 and later, if `attr` has its fields.
    ///
    /// The outer fields describe whatever ran when BPF wrote the sample. The blocked thread, the
    /// time that it was blocked and its stack are in the raw payload, in that order.
    pub fn of_off_cpu(attr: &Attr) -> Option<Self> {
        let outer = Self::new(attr);
        outer.tail.first().filter(|field| **field == SampleType::RAW)?;
        let payload = outer.fixed_size as u16 + 4;
        let inner = |thread_first: bool, has_frame: bool| {
            let mut layout = outer.clone();
            let (pid, tid) = if thread_first { (4, 0) } else { (0, 4) };
            layout.tid_offset = payload + tid;
            layout.offsets[slot(SampleType::TID)] = payload + pid;
            layout.offsets[slot(SampleType::PERIOD)] = payload + 8;
            layout.offsets[slot(SampleType::CALLCHAIN)] = payload + 16;
            // The first frame follows the chain's length and its context marker.
            layout.offsets[slot(SampleType::IP)] = if has_frame { payload + 32 } else { ABSENT };
            // The outer cgroup is the running task's.
            layout.attr.sample_type -= SampleType::CGROUP;
            layout
        };
        let inner = [false, true].map(|first| [false, true].map(|frame| inner(first, frame)));
        Some(Self { off_cpu: Some(Box::new(inner)), ..outer })
    }

    /// The fields that its samples give.
    pub fn fields(&self) -> SampleType {
        match self.off_cpu {
            Some(_) => (self.attr.sample_type | SampleType::CALLCHAIN) - SampleType::CGROUP,
            None => self.attr.sample_type,
        }
    }

    /// The bits of the event's `sample_type` that this version does not know. With any, only the
    /// fields up to the call chain are read.
    pub fn unknown_fields(&self) -> SampleType {
        self.unknown
    }

    /// Where the event's id lies in a sample's body.
    pub fn id_offset(&self) -> Option<usize> {
        let offsets = [SampleType::IDENTIFIER, SampleType::ID].map(|id| self.offsets[slot(id)]);
        offsets.into_iter().find(|offset| *offset != ABSENT).map(usize::from)
    }

    /// Where the period lies in a sample's body.
    pub fn period_offset(&self) -> Option<usize> {
        Some(self.offsets[slot(SampleType::PERIOD)]).filter(|at| *at != ABSENT).map(usize::from)
    }

    /// The sample in `record`, unless its fields and its size disagree.
    #[inline(always)]
    pub fn parse<'a>(&'a self, record: &Record<'a>) -> Option<Sample<'a>> {
        let Record { body, order, misc, .. } = *record;
        // The sample is built in one place, from plain values, so that it stays in registers.
        let (layout, misc, end) = match (self.tail.is_empty(), &self.off_cpu) {
            (true, _) => (self, misc, self.fixed_size),
            (false, None) => (self, misc, self.find(body, order, None)?),
            (false, Some(_)) => {
                (self.inside_payload(body, order)?, misc::USER, self.find(body, order, None)?)
            }
        };
        let fits = body.len().checked_sub(end)? < 8 || !self.unknown.is_empty();
        fits.then_some(Sample { layout, body, misc, order })
    }

    /// The layout of the sample that an off-CPU sample's payload holds.
    #[cold]
    fn inside_payload(&self, body: &[u8], order: ByteOrder) -> Option<&Self> {
        let outer = Sample { layout: self, body, misc: 0, order };
        let chain = take_callchain(&mut Cursor::new(outer.raw()?.get(16..)?, order))?;
        // Both ids are in one word. perf's BPF program puts the thread in the low half, and perf
        // itself, which writes the totals, puts it in the high half.
        let is_total = outer.time().is_some_and(|time| time >= OFF_CPU_TOTALS_TIME);
        let thread_first = is_total == (order == ByteOrder::Big);
        Some(&self.off_cpu.as_ref()?[usize::from(thread_first)][usize::from(chain.len() > 1)])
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
    /// The attr of the event that wrote it.
    #[inline]
    pub fn attr(&self) -> &'a Attr {
        &self.layout.attr
    }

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
        self.order.u32(self.body, self.layout.tid_offset.into())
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
    fn vector_registers_are_stepped_over() {
        let sample_type = SampleType::REGS_USER | SampleType::DATA_SRC;
        let layout = Layout::new(&Attr { sample_type, sample_regs_user: 1, ..Attr::default() });
        // One vector register of two words, and one predicate register of one.
        let body = [2 | 4, 0xaa, 1, 2, 1, 1, 7, 7, 7, 0x42].map(u64::to_le_bytes).concat();
        let sample = layout.parse(&record(&body, ByteOrder::Little)).unwrap();
        let registers = sample.user_registers().unwrap();
        assert_eq!((registers.abi, registers.get(0)), (2, Some(0xaa)));
        assert_eq!(sample.data_source(), Some(DataSource(0x42)));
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
