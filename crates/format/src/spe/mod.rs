//! Arm's Statistical Profiling Extension: from the packets in `AUXTRACE` records to memory samples.
//!
//! Show a [`Decoder`] the recording's other records first, in any order. It can then decode the
//! buffers, also in any order and from several threads.

mod info;
mod packet;
mod source;
mod threads;
mod time;

use info::AuxInfo;
pub use info::{AUX_KIND, aux_info};
use packet::Packet;
use source::SourceEncoding;
pub use source::decodes_sources;
pub use threads::Stamp;
use threads::Threads;
pub use time::TimeConversion;

use crate::data_source::DataSource;
use crate::record::{CpuMode, Record, RecordKind};

/// A load or a store that SPE followed. What it did not record is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemorySample {
    /// The instruction's address, with no skid.
    pub ip: u64,
    /// From its exception level.
    pub mode: CpuMode,
    /// Nanoseconds on the recording's clock.
    pub time: Option<u64>,
    /// The buffer's CPU.
    pub cpu: Option<u32>,
    /// The process.
    pub pid: Option<u32>,
    /// The thread: from the context packet, else from the context switches, else the buffer's.
    pub tid: Option<u32>,
    /// The data's virtual address, without its tag.
    pub address: Option<u64>,
    /// The data's physical address.
    pub physical_address: Option<u64>,
    /// Cycles from dispatch to completion.
    pub latency: Option<u16>,
    /// What it did, and where it was served. The snoop result is N/A unless the core's data
    /// sources can be decoded or its events report snoops.
    pub data_source: DataSource,
}

/// What it takes to understand one recording's SPE data.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    info: Option<AuxInfo>,
    /// That of the first CPU, for recordings that do not describe each one.
    encoding: SourceEncoding,
    conversion: Option<TimeConversion>,
    threads: Threads,
}

impl Decoder {
    /// `cpu_id` is the recording's `CPUID` feature: the first CPU's MIDR, in hexadecimal.
    pub fn new(cpu_id: Option<&str>) -> Self {
        let midr = cpu_id.and_then(|id| u64::from_str_radix(id.trim_start_matches("0x"), 16).ok());
        Self { encoding: midr.map(SourceEncoding::of).unwrap_or_default(), ..Self::default() }
    }

    /// Whether [`Self::observe`] has a use for such records.
    pub fn observes(kind: RecordKind) -> bool {
        matches!(kind, RecordKind::AUXTRACE_INFO | RecordKind::TIME_CONV) || Threads::observes(kind)
    }

    /// Learns from a record, given the fields that `sample_id_all` put at its end.
    pub fn observe(&mut self, record: &Record, stamp: Stamp) {
        match record.kind {
            RecordKind::AUXTRACE_INFO => self.info = AuxInfo::parse(record).or(self.info.take()),
            RecordKind::TIME_CONV => self.conversion = TimeConversion::parse(record),
            _ => self.threads.observe(record, stamp),
        }
    }

    /// The `type` of the SPE event's attr. `None` unless the recording's AUX data is SPE's.
    pub fn pmu_type(&self) -> Option<u32> {
        self.info.as_ref().map(|info| info.pmu_type)
    }

    /// Calls `each` for the loads and stores in an `AUXTRACE` record. Returns the number of SPE
    /// records that were damaged or cut short, and so left out.
    pub fn decode(&self, record: &Record, mut each: impl FnMut(MemorySample)) -> u64 {
        let known = |offset| record.order.u32(record.body, offset).filter(|id| *id != u32::MAX);
        let (tid, cpu) = (known(28), known(32));
        let described = self.info.as_ref().and_then(|info| info.encoding_on(cpu));
        let encoding = described.unwrap_or(self.encoding);
        let (mut bytes, mut fields, mut damaged) = (record.payload, Fields::default(), 0);
        while let Some(packet) = packet::take(&mut bytes) {
            fields.add(packet);
            if matches!(packet, Packet::End | Packet::Timestamp(_)) {
                let fields = std::mem::take(&mut fields);
                damaged += u64::from(fields.damaged);
                self.sample(&fields, tid, cpu, encoding).into_iter().for_each(&mut each);
            }
        }
        damaged + u64::from(fields != Fields::default())
    }

    fn sample(
        &self,
        fields: &Fields,
        tid: Option<u32>,
        cpu: Option<u32>,
        encoding: SourceEncoding,
    ) -> Option<MemorySample> {
        let (instruction, store) =
            fields.instruction.zip(fields.store).filter(|_| !fields.damaged)?;
        let time = fields.ticks.zip(self.conversion).map(|(ticks, to)| to.nanoseconds(ticks));
        let tid = fields.context.or_else(|| self.threads.running(cpu?, time?)).or(tid);
        let in_kernel = instruction >> 61 & 3 != 0;
        Some(MemorySample {
            ip: virtual_address(instruction),
            mode: if in_kernel { CpuMode::Kernel } else { CpuMode::User },
            time,
            cpu,
            pid: tid.and_then(|tid| self.threads.process_of(tid)),
            tid,
            address: fields.address.map(virtual_address),
            physical_address: fields.physical_address.map(|payload| payload & ADDRESS_BITS),
            latency: fields.latency,
            data_source: encoding.data_source(store, fields.events, fields.source),
        })
    }
}

const ADDRESS_BITS: u64 = (1 << 56) - 1;

/// The top byte holds a tag or the exception level. In the address it repeats bit 55.
fn virtual_address(payload: u64) -> u64 {
    ((payload << 8) as i64 >> 8) as u64
}

/// The packets of one SPE record.
#[derive(Default, PartialEq)]
struct Fields {
    instruction: Option<u64>,
    address: Option<u64>,
    physical_address: Option<u64>,
    /// `None` for an operation that is neither a load nor a store.
    store: Option<bool>,
    latency: Option<u16>,
    events: u64,
    source: Option<u16>,
    context: Option<u32>,
    ticks: Option<u64>,
    damaged: bool,
}

impl Fields {
    fn add(&mut self, packet: Packet) {
        const LOAD_OR_STORE: u8 = 1;
        match packet {
            Packet::Address { index: 0, payload } => {
                // A second one means that the record before lost its end.
                self.damaged |= self.instruction.replace(payload).is_some();
            }
            Packet::Address { index: 2, payload } => self.address = Some(payload),
            Packet::Address { index: 3, payload } => self.physical_address = Some(payload),
            Packet::Counter { index: 0, count } => self.latency = Some(count),
            Packet::Operation { class: LOAD_OR_STORE, subclass } => {
                self.store = Some(subclass & 1 != 0);
            }
            Packet::Events(events) => self.events = events,
            Packet::DataSource(code) => self.source = Some(code),
            Packet::Context(tid) => self.context = Some(tid),
            Packet::Timestamp(ticks) => self.ticks = Some(ticks),
            Packet::Invalid => self.damaged = true,
            _ => {}
        }
    }
}
