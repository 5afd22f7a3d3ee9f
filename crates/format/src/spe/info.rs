//! The `AUXTRACE_INFO` record of an SPE recording: its PMU, and the core type of each CPU.
//!
//! The first version holds the PMU's type and one more word. The second has a header (version,
//! header length, type, CPUs) and then equally long entries, one for each CPU: a magic number, the
//! CPU, a count of the words that follow, the MIDR, the PMU's type, the least sampling interval
//! and, later, the events that the CPU can filter on.

use std::collections::BTreeMap;

use super::source::{SourceEncoding, event};
use crate::record::Record;

/// `PERF_AUXTRACE_ARM_SPE`: the kind in an `AUXTRACE_INFO` record.
pub const AUX_KIND: u32 = 4;

const CPU_MAGIC: u64 = 0x1010_1010_1010_1010;

#[derive(Clone, Debug)]
pub(super) struct AuxInfo {
    pub(super) pmu_type: u32,
    /// By CPU. Empty in the first version.
    encodings: BTreeMap<u64, SourceEncoding>,
}

/// The private words of the record, for the CPUs that are traced, each with its MIDR.
///
/// It is the first version if every CPU is like the machine's first, since older perf reads no other.
pub fn aux_info(pmu_type: u32, first_midr: u32, cpus: &[(u32, u32)]) -> Vec<u64> {
    let pmu_type = u64::from(pmu_type);
    if cpus.iter().all(|(_, midr)| *midr == first_midr) {
        let rings_are_per_cpu = 1;
        return vec![pmu_type, rings_are_per_cpu];
    }
    let entry = |&(cpu, midr): &(u32, u32)| [CPU_MAGIC, cpu.into(), 4, midr.into(), pmu_type, 0, 0];
    [2, 4, pmu_type, cpus.len() as u64].into_iter().chain(cpus.iter().flat_map(entry)).collect()
}

impl AuxInfo {
    pub(super) fn parse(record: &Record) -> Option<Self> {
        let mut cursor = record.cursor();
        cursor.u32().filter(|kind| *kind == AUX_KIND)?;
        cursor.u32()?;
        let words: Vec<u64> = cursor.words(cursor.rest().len() as u64 / 8)?.iter().collect();
        let (pmu_type, encodings) = match words[..] {
            [_version, header, pmu_type, cpus, ..] => (pmu_type, encodings(&words, header, cpus)),
            _ => (*words.first()?, None),
        };
        Some(Self { pmu_type: pmu_type.try_into().ok()?, encodings: encodings.unwrap_or_default() })
    }

    /// `None` if the record describes no CPU. A buffer that follows a thread has no CPU, and can
    /// be decoded only if all CPUs agree.
    pub(super) fn encoding_on(&self, cpu: Option<u32>) -> Option<SourceEncoding> {
        let first = self.encodings.values().next()?;
        let own = match cpu {
            Some(cpu) => self.encodings.get(&cpu.into()),
            None => self.encodings.values().all(|other| other == first).then_some(first),
        };
        Some(own.copied().unwrap_or_default())
    }
}

fn encodings(words: &[u64], header: u64, cpus: u64) -> Option<BTreeMap<u64, SourceEncoding>> {
    let entries = words.get(usize::try_from(header).ok()?..)?;
    let length = entries.len().checked_div(cpus.try_into().ok()?).filter(|length| *length > 3)?;
    let describe = |entry: &[u64]| {
        let reports_snoops = entry.get(6).is_some_and(|events| events & event::SNOOPED != 0);
        let encoding = match SourceEncoding::of(entry[3]) {
            SourceEncoding::Unknown if reports_snoops => SourceEncoding::SnoopEvents,
            encoding => encoding,
        };
        (entry[1], encoding)
    };
    Some(entries.chunks_exact(length).map(describe).collect())
}
