//! Counts samples and losses on their way to the sink.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hwtally_format::attr::{AttrFlags, SampleType};
use hwtally_format::record::{CpuMode, Record, RecordKind};
use hwtally_format::sample::{Context, Layout, Sample, context};
use hwtally_format::write::{Event, native_records};

/// `PERF_AUX_FLAG_TRUNCATED`.
const AUX_TRUNCATED: u64 = 1;
/// Fewer stacks than this say nothing about how a program was built.
const FEWEST_STACKS: u64 = 10;

/// What a recording holds, and what it lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Samples.
    pub samples: u64,
    /// Those taken in the kernel.
    pub kernel_samples: u64,
    /// Records that the kernel dropped because a ring was full.
    pub lost: u64,
    /// Samples that the hardware dropped.
    pub lost_in_hardware: u64,
    /// How often the kernel paused an event that interrupted too often.
    pub throttles: u64,
    /// Bytes of AUX data.
    pub aux_bytes: u64,
    /// How often an AUX ring was full.
    pub aux_gaps: u64,
    /// Samples for which the kernel followed frame pointers in user code.
    pub stacks: u64,
    /// Those where that led to no caller.
    pub broken_stacks: u64,
    /// The times of the first and the last sample.
    pub times: Option<(u64, u64)>,
}

impl Statistics {
    /// Whether most of the sampled code seems to be built without frame pointers.
    pub fn lacks_frame_pointers(&self) -> bool {
        self.stacks >= FEWEST_STACKS && self.broken_stacks * 2 > self.stacks
    }

    /// The gaps that no count of lost samples shows.
    pub(super) fn warnings(&self) -> Vec<String> {
        let gaps = [
            (self.lost_in_hardware, "the PMU dropped samples", "sample less often"),
            (self.aux_gaps, "an AUX buffer filled", "enlarge it with -m ,16M or raise -c"),
            (
                self.throttles,
                "the kernel paused sampling to stay under perf_event_max_sample_rate",
                "sample less often",
            ),
        ];
        let happened = gaps.into_iter().filter(|(times, ..)| *times > 0);
        happened
            .map(|(times, what, remedy)| format!("{what} ({times}×), which leaves gaps; {remedy}"))
            .collect()
    }
}

pub(super) struct Inspector {
    pub(super) statistics: Statistics,
    /// Each event's layout, and whether the kernel walks its user stack.
    layouts: Vec<(Layout, bool)>,
    events_by_id: HashMap<u64, usize>,
    code: Code,
    /// The processes that have started, if they are wanted. Some may have ended.
    pub(super) new_processes: Option<BTreeSet<u32>>,
}

impl Inspector {
    pub(super) fn new(events: &[Event]) -> Self {
        let layout = |Event { attr, .. }: &Event| {
            let walks = attr.sample_type.contains(SampleType::CALLCHAIN)
                && !attr.flags.contains(AttrFlags::EXCLUDE_CALLCHAIN_USER)
                && attr.sample_max_stack == 0;
            (Layout::new(attr), walks)
        };
        let numbered = events.iter().enumerate();
        let ids = numbered.flat_map(|(index, event)| event.ids.iter().map(move |id| (*id, index)));
        Self {
            statistics: Statistics::default(),
            layouts: events.iter().map(layout).collect(),
            events_by_id: ids.collect(),
            code: Code::default(),
            new_processes: None,
        }
    }

    /// Starts afresh, and returns what was counted.
    pub(super) fn take_statistics(&mut self) -> Statistics {
        self.code = Code::default();
        std::mem::take(&mut self.statistics)
    }

    /// Counts `records`, and passes them on.
    pub(super) fn inspect<'a>(&mut self, records: &'a [u8]) -> &'a [u8] {
        native_records(records).for_each(|record| self.count(&record));
        records
    }

    fn count(&mut self, record: &Record) {
        let word = |index: usize| record.order.u64(record.body, index * 8).unwrap_or(0);
        let statistics = &mut self.statistics;
        match record.kind {
            RecordKind::SAMPLE => self.sample(record, word(0)),
            RecordKind::FORK => {
                let [pid, tid] = [0, 8].map(|at| record.order.u32(record.body, at));
                self.new_processes.iter_mut().for_each(|it| it.extend(pid.filter(|_| pid == tid)));
            }
            RecordKind::LOST => statistics.lost += word(1),
            RecordKind::LOST_SAMPLES => statistics.lost_in_hardware += word(0),
            RecordKind::THROTTLE => statistics.throttles += 1,
            RecordKind::AUX => statistics.aux_gaps += word(2) & AUX_TRUNCATED,
            RecordKind::AUXTRACE => statistics.aux_bytes += record.payload.len() as u64,
            RecordKind::MMAP2 if super::binaries::maps_code(record) => {
                self.code.add(word(1), word(1).saturating_add(word(2)));
            }
            _ => {}
        }
    }

    fn sample(&mut self, record: &Record, identifier: u64) {
        let statistics = &mut self.statistics;
        statistics.samples += 1;
        statistics.kernel_samples += u64::from(record.mode() == CpuMode::Kernel);
        let event = match self.layouts.len() {
            1 => Some(&0),
            _ => self.events_by_id.get(&identifier),
        };
        let Some((layout, walks)) = event.map(|index| &self.layouts[*index]) else { return };
        let Some(sample) = layout.parse(record) else { return };
        if let Some(time) = sample.time() {
            let (first, last) = statistics.times.unwrap_or((time, time));
            statistics.times = Some((first.min(time), last.max(time)));
        }
        if *walks && let Some(caller) = user_caller(&sample) {
            statistics.stacks += 1;
            statistics.broken_stacks += u64::from(!caller.is_some_and(|at| self.code.holds(at)));
        }
    }
}

/// `None` if the callchain has no user part; else the frame above its innermost, if there is one.
fn user_caller(sample: &Sample) -> Option<Option<u64>> {
    let mut words = sample.callchain()?.iter();
    words.find(|word| context(*word) == Some(Context::Enters(CpuMode::User)))?;
    words.next()?;
    Some(words.next())
}

/// The addresses at which any process has had code. Without frame pointers the kernel follows
/// whatever the register holds, and what it finds there is seldom among them.
#[derive(Default)]
struct Code(BTreeMap<u64, u64>);

impl Code {
    fn add(&mut self, mut start: u64, mut end: u64) {
        while let Some((&other_start, &other_end)) = self.0.range(..=end).next_back()
            && other_end >= start
        {
            self.0.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.0.insert(start, end);
    }

    fn holds(&self, address: u64) -> bool {
        self.0.range(..=address).next_back().is_some_and(|(_, end)| address < *end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_mapping_does_not_hide_the_large_one_around_it() {
        let mut code = Code::default();
        for (start, end) in [(100, 900), (200, 300), (2000, 2100)] {
            code.add(start, end);
        }
        let held = [99, 100, 500, 900, 2050].map(|address| code.holds(address));
        assert_eq!(held, [false, true, true, false, true]);
    }
}
