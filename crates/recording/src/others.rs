//! The records that are not samples, for those who print or replay them.

use hwtally_format::read::Scanner;
use hwtally_format::record::{Record, RecordKind};

use crate::timeline::Task;
use crate::{Recording, part_and_offset, position};

impl Recording {
    /// The records of some kinds, each with its moment, in time order. Those that have no time come
    /// first, in the order of the file. It takes a pass of its own, unless there are none.
    pub fn records_of(
        &self,
        kinds: &[RecordKind],
    ) -> impl Iterator<Item = (u64, Record<'_>)> + use<'_> {
        let mut found = Vec::new();
        if kinds.iter().any(|kind| self.statistics.records.contains_key(kind)) {
            (0..self.parts.len()).for_each(|part| self.find_in(part, kinds, &mut found));
        }
        found.sort_unstable();
        found.into_iter().filter_map(|(moment, position)| {
            let (part, offset) = part_and_offset(position);
            Some((moment, Record::parse(&self.parts[part][offset..], self.header.order)?))
        })
    }

    /// A thread under the name that it had at `moment`.
    pub fn task_at(&self, pid: u32, tid: u32, moment: u64) -> Task {
        self.timeline.thread_at(pid, tid, moment).task
    }

    fn find_in(&self, part: usize, kinds: &[RecordKind], found: &mut Vec<(u64, u64)>) {
        let (bytes, events) = (&self.parts[part], &self.header.events);
        let data = if part == 0 { self.header.data.clone() } else { 0..bytes.len() };
        let Some(records) = bytes.get(..data.end) else { return };
        let mut scanner = Scanner::new(records, data.start, self.header.order);
        while let Some(offset) = scanner.next_start(events)
            && let Some(record) = scanner.record_at(offset)
        {
            if kinds.contains(&record.kind) {
                let time = events.stamp(&record).time.filter(|time| *time != u64::MAX);
                let position = position(part, offset);
                found.push((if self.timed { time.unwrap_or(0) } else { position }, position));
            }
            let is_sample = record.kind == RecordKind::SAMPLE;
            scanner.advance(offset + record.size(), (!is_sample).then_some(offset));
        }
        bytes.release(data);
    }
}
