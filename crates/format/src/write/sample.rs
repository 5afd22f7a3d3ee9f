//! Builds `PERF_RECORD_SAMPLE`.

use super::Records;
use super::put::Put;
use super::records::Stamp;
use crate::attr::{Attr, BranchSampleType, SampleType};
use crate::data_source::DataSource;
use crate::record::{RecordKind, misc};

/// `PERF_SAMPLE_REGS_ABI_64`.
const ABI_64: u64 = 2;

/// A sample's values, apart from its stamp. Only those in the event's sample type are written.
#[derive(Clone, Debug)]
pub struct SampleFields<'a> {
    /// The header's `misc`: user mode unless it is set.
    pub misc: u16,
    /// The instruction's address.
    pub ip: u64,
    /// The data's address.
    pub address: u64,
    /// 1 unless it is set.
    pub period: u64,
    /// `struct read_format`, word by word.
    pub readings: &'a [u64],
    /// Addresses and context markers, innermost first.
    pub callchain: &'a [u64],
    /// A tracepoint's fields.
    pub raw: &'a [u8],
    /// Each branch's source, target and flags.
    pub branches: &'a [[u64; 3]],
    /// Values by register number, for both the user and the interrupt set. Those that the attr
    /// asks for and this lacks are 0. If it is empty, the sample has no registers.
    pub registers: &'a [u64],
    /// The user stack, from the stack pointer upwards.
    pub stack: &'a [u8],
    /// The weight, or the three parts of the weight struct as one word.
    pub weight: u64,
    /// Where the data came from.
    pub data_source: DataSource,
    /// Why a transaction aborted.
    pub transaction: u64,
    /// The data's physical address.
    pub physical_address: u64,
    /// The cgroup's id.
    pub cgroup: u64,
    /// The size of the data's page.
    pub data_page_size: u64,
    /// The size of the instruction's page.
    pub code_page_size: u64,
}

impl Default for SampleFields<'_> {
    fn default() -> Self {
        Self {
            misc: misc::USER,
            ip: 0,
            address: 0,
            period: 1,
            readings: &[],
            callchain: &[],
            raw: &[],
            branches: &[],
            registers: &[],
            stack: &[],
            weight: 0,
            data_source: DataSource::NOT_AVAILABLE,
            transaction: 0,
            physical_address: 0,
            cgroup: 0,
            data_page_size: 0,
            code_page_size: 0,
        }
    }
}

impl Records {
    /// A sample.
    pub fn sample(&mut self, sample: &SampleFields) -> &mut Self {
        let Self { bytes, attr, stamp } = self;
        bytes.record(RecordKind::SAMPLE, sample.misc, |out| {
            let fields = crate::sample::WIRE_ORDER.into_iter();
            for field in fields.filter(|field| attr.sample_type.contains(*field)) {
                sample.put(field, attr, *stamp, out);
            }
        });
        self
    }
}

impl SampleFields<'_> {
    fn put(&self, field: SampleType, attr: &Attr, stamp: Stamp, out: &mut Vec<u8>) {
        match field {
            SampleType::IP => out.u64(self.ip),
            SampleType::ADDR => out.u64(self.address),
            SampleType::PERIOD => out.u64(self.period),
            SampleType::READ => out.words(self.readings.iter().copied()),
            SampleType::CALLCHAIN => {
                out.u64(self.callchain.len() as u64).words(self.callchain.iter().copied())
            }
            SampleType::RAW => {
                // With its 32-bit size, it fills whole words.
                let size = (4 + self.raw.len()).next_multiple_of(8) - 4;
                out.count(size).bytes(self.raw).bytes(&[0; 8][..size - self.raw.len()])
            }
            SampleType::BRANCH_STACK => self.put_branches(attr.branch_sample_type, out),
            SampleType::REGS_USER => self.put_registers(attr.sample_regs_user, out),
            SampleType::REGS_INTR => self.put_registers(attr.sample_regs_intr, out),
            SampleType::STACK_USER if self.stack.is_empty() => out.u64(0),
            SampleType::STACK_USER => {
                let size = self.stack.len().next_multiple_of(8);
                out.u64(size as u64).bytes(self.stack).bytes(&[0; 8][..size - self.stack.len()]);
                out.u64(self.stack.len() as u64)
            }
            SampleType::WEIGHT | SampleType::WEIGHT_STRUCT => out.u64(self.weight),
            SampleType::DATA_SRC => out.u64(self.data_source.0),
            SampleType::TRANSACTION => out.u64(self.transaction),
            SampleType::PHYS_ADDR => out.u64(self.physical_address),
            SampleType::CGROUP => out.u64(self.cgroup),
            SampleType::DATA_PAGE_SIZE => out.u64(self.data_page_size),
            SampleType::CODE_PAGE_SIZE => out.u64(self.code_page_size),
            SampleType::AUX => out.u64(0),
            _ => stamp.put(field, out),
        };
    }

    fn put_branches<'o>(&self, kind: BranchSampleType, out: &'o mut Vec<u8>) -> &'o mut Vec<u8> {
        out.u64(self.branches.len() as u64);
        out.words(kind.contains(BranchSampleType::HW_INDEX).then_some(0));
        out.words(self.branches.iter().flatten().copied());
        let counted = self.branches.iter().filter(|_| kind.contains(BranchSampleType::COUNTERS));
        out.words(counted.map(|_| 0))
    }

    fn put_registers<'o>(&self, mask: u64, out: &'o mut Vec<u8>) -> &'o mut Vec<u8> {
        if self.registers.is_empty() {
            return out.u64(0);
        }
        let numbers = (0..64).filter(|number| mask >> number & 1 != 0);
        out.u64(ABI_64).words(numbers.map(|number| self.registers.get(number).map_or(0, |r| *r)))
    }
}
