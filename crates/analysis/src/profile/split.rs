//! Ways to keep apart samples that agree in every sort key.

use std::ops::RangeInclusive;

use hwtally_recording::{Recording, Sample};

use super::{Totals, Weight};
use crate::filter::Window;

const SLICES: u8 = 200;
/// A profile has an entry for each stack in each slice, so a large one gets fewer slices.
const SLICES_OF_LARGE: u8 = 40;
const LARGE_SAMPLES: u64 = 2_000_000;

/// What keeps samples apart, besides the keys. A table has a row for each class.
#[derive(Clone, Debug, Default)]
pub enum Split {
    /// Nothing.
    #[default]
    None,
    /// When they were taken.
    Time(Slices),
    /// What each costs, to within a factor of two. The variance of a sum follows from that.
    Magnitude,
}

impl Split {
    pub(super) fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub(super) fn class(&self, sample: &Sample, weight: Weight) -> u8 {
        match self {
            Self::None => 0,
            Self::Time(slices) => sample.time().map_or(0, |time| slices.at(time)),
            Self::Magnitude => Totals::of(sample, weight).cost.leading_zeros() as u8,
        }
    }
}

/// A span of time in equal parts.
#[derive(Clone, Debug)]
pub struct Slices {
    /// The first and the last nanosecond, on the recording's clock.
    pub span: RangeInclusive<u64>,
    /// How many parts.
    pub count: u8,
}

impl Slices {
    /// Those of a window; `None` if the samples have no times.
    pub fn of(recording: &Recording, window: &Window) -> Option<Self> {
        let span = window.span(recording).filter(|span| span.start() < span.end())?;
        let is_large = recording.statistics().samples.iter().sum::<u64>() > LARGE_SAMPLES;
        Some(Self { span, count: if is_large { SLICES_OF_LARGE } else { SLICES } })
    }

    fn at(&self, time: u64) -> u8 {
        let (first, last) = (*self.span.start(), *self.span.end());
        let (offset, length) = (time.clamp(first, last) - first, u128::from(last - first) + 1);
        (u128::from(offset) * u128::from(self.count) / length) as u8
    }
}
