//! Copies from a ring the samples that count, with the periods that they stand for.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use hwtally_format::record::{HEADER_SIZE, Record, RecordKind};
use hwtally_format::sample::Layout;
use hwtally_format::write::native_records;

use super::super::samplers::Samplers;
use super::ladder::SLOW;
use super::rungs::upper_rungs;
use crate::Kernel;

/// More switches than can happen between a sample and its being read.
const SWITCHES_KEPT: usize = 8;

/// What a round held.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seen {
    pub(super) forks: u64,
    pub(super) exits: u64,
    /// Records were lost, or the kernel throttled an event.
    pub(super) has_gaps: bool,
    /// The CPU time that the ladder's samples stand for.
    pub(super) timer_ns: u64,
    /// The samples that could have been kept.
    pub(super) offered: u64,
    pub(super) kept: u64,
}

struct Source {
    layout: Layout,
    /// If it is a rung.
    level: Option<usize>,
    /// For each ring, the samples that were dropped since the last that was kept.
    skipped: Vec<u64>,
}

pub(super) struct Filter {
    sources: Vec<Source>,
    sources_by_id: HashMap<u64, usize>,
    /// When each rung became the one that counts, the latest first.
    switches: VecDeque<(u64, usize)>,
    one_in: u64,
    seen: Seen,
}

impl Filter {
    pub(super) fn new<K: Kernel>(samplers: &Samplers<K>, level: usize) -> Self {
        let described = samplers.described().iter().enumerate();
        let slow = |index| (index == 0 && samplers.ladder.is_some()).then_some(SLOW);
        let rungs = upper_rungs(samplers).map(|(level, rung)| (Some(level), rung));
        let (mut sources, mut sources_by_id) = (Vec::new(), HashMap::new());
        for (level, sampler) in described.map(|(index, it)| (slow(index), it)).chain(rungs) {
            sources_by_id.extend(sampler.instances.iter().map(|it| (it.id, sources.len())));
            sources.push(Source { layout: Layout::new(&sampler.attr), level, skipped: vec![] });
        }
        let switches = [(0, level)].into();
        Self { sources, sources_by_id, switches, one_in: 1, seen: Seen::default() }
    }

    pub(super) fn switch(&mut self, level: usize, now: Duration) {
        self.switches.push_front((now.as_nanos() as u64, level));
        self.switches.truncate(SWITCHES_KEPT);
    }

    pub(super) fn keep_one_in(&mut self, samples: u64) {
        self.one_in = samples;
    }

    pub(super) fn take_seen(&mut self) -> Seen {
        std::mem::take(&mut self.seen)
    }

    pub(super) fn copy(&mut self, ring: usize, [first, second]: [&[u8]; 2], out: &mut Vec<u8>) {
        let head = self.copy_whole(ring, first, out);
        // Records are multiples of 8 bytes, so the ring's end never splits a header.
        let size = head.get(6..HEADER_SIZE).map_or(0, |it| u16::from_ne_bytes([it[0], it[1]]));
        let missing = usize::from(size).saturating_sub(head.len());
        if let Some((tail, rest)) = second.split_at_checked(missing) {
            self.copy_whole(ring, &[head, tail].concat(), out);
            self.copy_whole(ring, rest, out);
        }
    }

    /// Returns what follows the last whole record.
    fn copy_whole<'a>(&mut self, ring: usize, mut bytes: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
        for record in native_records(bytes) {
            let whole;
            (whole, bytes) = bytes.split_at(record.size());
            match record.kind {
                RecordKind::SAMPLE if self.sample(ring, &record, whole, out).is_some() => continue,
                RecordKind::FORK => self.seen.forks += 1,
                RecordKind::EXIT => self.seen.exits += 1,
                RecordKind::LOST | RecordKind::THROTTLE => self.seen.has_gaps = true,
                _ => {}
            }
            out.extend_from_slice(whole);
        }
        bytes
    }

    /// Copies or drops a sample. `None` if it has no period to scale, and is left to the caller.
    fn sample(
        &mut self,
        ring: usize,
        record: &Record,
        whole: &[u8],
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let source =
            &mut self.sources[*self.sources_by_id.get(&record.order.u64(record.body, 0)?)?];
        let (sample, period_at) = (source.layout.parse(record)?, source.layout.period_offset()?);
        if let Some(level) = source.level {
            let time = sample.time()?;
            let current = self.switches.iter().find(|(since, _)| *since <= time);
            if current.is_none_or(|(_, current)| *current != level) {
                return Some(());
            }
            self.seen.timer_ns += sample.period();
        }
        self.seen.offered += 1;
        source.skipped.resize(source.skipped.len().max(ring + 1), 0);
        let skipped = &mut source.skipped[ring];
        *skipped += 1;
        if *skipped >= self.one_in {
            let period = sample.period().saturating_mul(std::mem::take(skipped));
            let start = out.len();
            copy_compactly(whole, sample.user_stack(), out);
            out[start + HEADER_SIZE + period_at..][..8].copy_from_slice(&period.to_ne_bytes());
            self.seen.kept += 1;
        }
        Some(())
    }
}

/// Leaves out the room for stack that the kernel did not fill, which is most of a sample. `stack`
/// is the filled part, and lies in `record` between the size of the room and its own.
fn copy_compactly(record: &[u8], stack: Option<&[u8]>, out: &mut Vec<u8>) {
    let Some(stack) = stack.filter(|stack| !stack.is_empty()) else {
        return out.extend_from_slice(record);
    };
    let (start, at) = (out.len(), stack.as_ptr().addr() - record.as_ptr().addr());
    let room = record[..at].last_chunk().map_or(0, |size| u64::from_ne_bytes(*size)) as usize;
    let needed = stack.len().next_multiple_of(8).min(room);
    out.extend_from_slice(&record[..at + needed]);
    out.extend_from_slice(&record[at + room..]);
    let copy = &mut out[start..];
    copy[at - 8..at].copy_from_slice(&(needed as u64).to_ne_bytes());
    let size = copy.len() as u16;
    copy[6..HEADER_SIZE].copy_from_slice(&size.to_ne_bytes());
}

#[cfg(test)]
mod tests {
    use hwtally_format::attr::{Attr, SampleType as Field};
    use hwtally_format::write::{Records, SampleFields};

    use super::*;

    #[test]
    fn a_record_may_wrap_anywhere_and_loses_only_the_unfilled_stack() {
        let fields = Field::IDENTIFIER | Field::PERIOD | Field::STACK_USER | Field::WEIGHT;
        let attr = Attr { sample_type: fields, sample_stack_user: 256, ..Attr::default() };
        let mut records = Records::new(&attr, 7);
        for weight in 1..=4 {
            let stack = &[weight as u8; 256];
            records.sample(&SampleFields { period: 10, stack, weight, ..Default::default() });
        }
        let (mut bytes, layout) = (records.as_bytes().to_vec(), Layout::new(&attr));
        for record in bytes.chunks_mut(304) {
            // The size of the part that the kernel has filled.
            record[288..296].copy_from_slice(&21u64.to_ne_bytes());
        }
        for end in (0..=bytes.len()).step_by(8) {
            let mut filter = Filter {
                sources: vec![Source { layout: layout.clone(), level: None, skipped: vec![] }],
                sources_by_id: [(7, 0)].into(),
                switches: VecDeque::new(),
                one_in: 2,
                seen: Seen::default(),
            };
            let mut out = Vec::new();
            filter.copy(0, bytes.split_at(end).into(), &mut out);
            let kept = native_records(&out).map(|record| layout.parse(&record).unwrap());
            let kept = kept.map(|it| (it.period(), it.weight().unwrap().access, it.user_stack()));
            let expected = [(20, 2, Some(&[2; 21][..])), (20, 4, Some(&[4; 21][..]))];
            assert_eq!((Vec::from_iter(kept), out.len()), (expected.to_vec(), 2 * 72));
        }
    }
}
