//! Rewrites Arm SPE's AUX data as ordinary samples, so that nothing downstream has to know of it.

use std::io::{self, Write};

use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::read::ReadError;
use hwtally_format::record::{CpuMode, Record, RecordKind, misc};
use hwtally_format::spe::{Decoder, MemorySample};
use hwtally_format::write::{Records, SampleFields};

use crate::index::Index;
use crate::storage::Storage;
use crate::timeline::Task;

const MEMORY_FIELDS: SampleType = SampleType::IP
    .union(SampleType::TID)
    .union(SampleType::CPU)
    .union(SampleType::ADDR)
    .union(SampleType::PERIOD)
    .union(SampleType::WEIGHT)
    .union(SampleType::DATA_SRC)
    .union(SampleType::PHYS_ADDR);

/// Adds an event named `memory` with the decoded loads and stores, if the AUX data is SPE's.
/// Returns whether it is.
pub(crate) fn decode(index: &mut Index, parts: &mut Vec<Storage>) -> Result<bool, ReadError> {
    let (header, located) = (&mut index.header, std::mem::take(&mut index.aux_records));
    let order = header.order;
    let records =
        || located.iter().filter_map(|(part, at)| Record::parse(&parts[*part][*at..], order));
    let mut decoder = Decoder::new(header.features.cpu_id.as_deref());
    for record in records().filter(|record| Decoder::observes(record.kind)) {
        decoder.observe(&record, header.events.stamp(&record));
    }
    let spe = header.events.iter().find(|event| Some(event.attr.kind) == decoder.pmu_type());
    let Some(&original) = spe.map(|event| &event.attr) else { return Ok(false) };

    // The other events' samples have their id first whenever there is AUX data.
    let identity = SampleType::IDENTIFIER | original.sample_type & SampleType::TIME;
    let flags = original.flags | AttrFlags::SAMPLE_ID_ALL;
    let attr = Attr { sample_type: MEMORY_FIELDS | identity, flags, ..original };
    let id = (1..).find(|id| header.events.with_id(*id).is_none()).unwrap_or_default();
    let event = header.events.add(attr, vec![id])?;
    header.events.rename(event, "memory".to_owned());
    index.statistics.samples.push(0);

    let mut spool = Storage::spool();
    let written: io::Result<()> =
        records().filter(|record| record.kind == RecordKind::AUXTRACE).try_for_each(|record| {
            let mut samples = Records::new(&attr, id);
            let damaged = decoder.decode(&record, |sample| append(&mut samples, &sample, &attr));
            index.undecodable |= damaged != 0;
            spool.write_all(samples.as_bytes())
        });
    let storage = written.and_then(|()| Storage::from_spool(spool)).map_err(ReadError::Store)?;
    let data = 0..storage.len();
    index.add(parts, storage, data)?;
    Ok(true)
}

fn append(samples: &mut Records, sample: &MemorySample, attr: &Attr) {
    let mode = if sample.mode == CpuMode::Kernel { misc::KERNEL } else { misc::USER };
    samples
        .task(sample.pid.unwrap_or(Task::UNKNOWN), sample.tid.unwrap_or(Task::UNKNOWN))
        // With no time, the final mappings are the best guess.
        .time(sample.time.unwrap_or(u64::MAX - 1))
        .cpu(sample.cpu.unwrap_or(u32::MAX))
        .sample(&SampleFields {
            misc: mode | misc::EXACT_IP,
            ip: sample.ip,
            address: sample.address.unwrap_or(0),
            physical_address: sample.physical_address.unwrap_or(0),
            period: attr.sample_period.max(1),
            weight: sample.latency.unwrap_or(0).into(),
            data_source: sample.data_source,
            ..SampleFields::default()
        });
}
