//! The part of a recording in which switches were recorded.

use std::ops::Range;

/// So much of the time before a gap is taken to show what happened in it.
const TYPICAL_NS: u64 = 10_000_000;

/// When switches were recorded. The recorder leaves gaps where they come so fast that recording
/// them all would slow the program, and so does a full ring buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// From the start of the recording to its end.
    pub whole: Range<u64>,
    /// The parts that have switch records, in order. Without gaps, that is `whole`.
    pub spans: Vec<Range<u64>>,
}

impl Coverage {
    /// `gaps` may overlap, and be in any order.
    pub(super) fn new(whole: Range<u64>, mut gaps: Vec<Range<u64>>) -> Self {
        gaps.sort_unstable_by_key(|gap| gap.start);
        let (mut spans, mut start) = (Vec::new(), whole.start);
        for gap in gaps.into_iter().filter(|gap| !gap.is_empty()).chain(Some(whole.end..u64::MAX)) {
            spans.extend(Some(start..gap.start.min(whole.end)).filter(|span| !span.is_empty()));
            start = start.max(gap.end);
        }
        Self { whole, spans }
    }

    /// The length of the recording.
    pub fn elapsed_ns(&self) -> u64 {
        self.whole.end.saturating_sub(self.whole.start)
    }

    /// The length of its spans.
    pub fn covered_ns(&self) -> u64 {
        self.spans.iter().map(|span| span.end - span.start).sum()
    }

    /// Whether there are no gaps.
    pub fn is_complete(&self) -> bool {
        self.covered_ns() == self.elapsed_ns()
    }

    /// `time` itself or, if it is in a gap, a moment of the time that stands for that gap.
    pub(super) fn typical_of(&self, time: u64) -> u64 {
        match self.spans[..self.spans.partition_point(|span| span.start <= time)].last() {
            Some(span) if time >= span.end => {
                span.end - 1 - (time - span.end) % (span.end - span.start).min(TYPICAL_NS)
            }
            _ => time,
        }
    }

    /// The time that `start..end`, which lies in one span, stands for: its own length and, if it
    /// is just before a gap, its share of that.
    pub fn weigh(&self, start: u64, end: u64) -> u64 {
        let length = end.saturating_sub(start);
        let index = self.spans.partition_point(|span| span.end <= start);
        let Some(span) = self.spans.get(index) else { return length };
        let gap = self.spans.get(index + 1).map_or(self.whole.end, |next| next.start) - span.end;
        let typical = (span.end - span.start).min(TYPICAL_NS);
        let within = end.min(span.end).saturating_sub(start.max(span.end - typical));
        length.saturating_add((u128::from(gap) * u128::from(within) / u128::from(typical)) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn only_the_time_just_before_a_gap_stands_for_it() {
        let gaps = vec![150 * MS..300 * MS, 100 * MS..200 * MS, 310 * MS..600 * MS];
        let coverage = Coverage::new(0..400 * MS, gaps);
        assert_eq!(coverage.spans, [0..100 * MS, 300 * MS..310 * MS]);
        assert_eq!(coverage.weigh(0, 90 * MS), 90 * MS);
        assert_eq!(coverage.weigh(95 * MS, 100 * MS), 105 * MS);
        let all = coverage.spans.iter().map(|span| coverage.weigh(span.start, span.end));
        assert_eq!(all.sum::<u64>(), coverage.elapsed_ns());
    }
}
