//! Turns the hardware's counter into the recording's clock.

use crate::record::Record;

/// The fields of a ring's control page that relate the two, as a `TIME_CONV` record keeps them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeConversion {
    /// `time_shift`.
    pub shift: u16,
    /// `time_mult`.
    pub multiplier: u32,
    /// `time_zero`.
    pub zero: u64,
    /// `time_cycles` and `time_mask`, if the counter is narrower than 64 bits.
    pub short: Option<(u64, u64)>,
}

impl TimeConversion {
    /// Reads a `TIME_CONV` record, of either length.
    pub fn parse(record: &Record) -> Option<Self> {
        let mut cursor = record.cursor();
        let shift = u16::try_from(cursor.u64()?).ok().filter(|shift| *shift < 64)?;
        let (multiplier, zero) = (cursor.u64()? as u32, cursor.u64()?);
        let short = match (cursor.u64(), cursor.u64(), cursor.take(2)) {
            (Some(cycles), Some(mask), Some([_, 1..=u8::MAX])) => Some((cycles, mask)),
            _ => None,
        };
        Some(Self { shift, multiplier, zero, short })
    }

    /// The time at which the counter read `ticks`, by the formula in `linux/perf_event.h`.
    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        let ticks = match self.short {
            Some((base, mask)) => base.wrapping_add(ticks.wrapping_sub(base) & mask),
            None => ticks,
        };
        let scaled = (u128::from(ticks) * u128::from(self.multiplier)) >> self.shift.min(127);
        self.zero.wrapping_add(scaled as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_counter_is_followed_through_its_wrap() {
        let forty_ns = TimeConversion { shift: 21, multiplier: 40 << 21, zero: 7, short: None };
        assert_eq!(forty_ns.nanoseconds(25_000_000), 1_000_000_007);
        let narrow = TimeConversion { short: Some((0xfff0, 0xffff)), ..forty_ns };
        assert_eq!(narrow.nanoseconds(0x0010), 0x1_0010 * 40 + 7);
    }
}
