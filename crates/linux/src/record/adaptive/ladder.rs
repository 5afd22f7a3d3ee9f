//! One timer, opened at several rates.

use std::ops::Range;

use hwtally_format::attr::{Attr, AttrFlags};

/// The rung for a recorder that gets almost no CPU time. It also reports mappings and forks.
pub(super) const SLOW: usize = 0;
/// The rung with the rate that was asked for.
pub(super) const USUAL: usize = 1;

// Primes, so that no rung keeps step with another or with the program's own timers.
const SLOW_HZ: u64 = 97;
const BRISK_HZ: u64 = 2999;
const FAST_HZ: u64 = 9973;
/// The fastest rung copies no more stack than this, so that a ring lasts longer.
const FAST_STACK: u32 = 16 << 10;
/// A thousand runnable threads can keep the recorder from a CPU for four seconds. With copies of
/// this size, a ring of the slow rung's samples lasts for five.
const SLOW_STACK: u32 = 8 << 10;

/// What makes an event report mappings, names, forks and switches.
const SIDE_BAND: AttrFlags = AttrFlags::MMAP
    .union(AttrFlags::MMAP2)
    .union(AttrFlags::MMAP_DATA)
    .union(AttrFlags::BUILD_ID)
    .union(AttrFlags::TASK)
    .union(AttrFlags::COMM)
    .union(AttrFlags::COMM_EXEC)
    .union(AttrFlags::CONTEXT_SWITCH);

#[derive(Clone, Debug)]
pub(in crate::record) struct Rates {
    /// The rungs' frequencies, from the lowest.
    hertz: Vec<u64>,
    /// How many samples to take at the starting rung.
    first_samples: u64,
}

impl Rates {
    /// `None` if `usual` is so low that no ladder is needed.
    pub(in crate::record) fn around(
        usual: u64,
        max_sample_rate: Option<u64>,
        first_samples: u64,
    ) -> Option<Self> {
        // The kernel counts interrupts tick by tick, and throttles an event that comes near.
        let highest = max_sample_rate.map_or(FAST_HZ, |most| FAST_HZ.min(most / 4 * 3));
        let mut rates = vec![SLOW_HZ, usual];
        for rate in [BRISK_HZ.min(highest), highest] {
            if rates.last().is_some_and(|last| rate >= 2 * last) {
                rates.push(rate);
            }
        }
        (usual >= 2 * SLOW_HZ).then_some(Self { hertz: rates, first_samples })
    }

    pub(in crate::record) fn len(&self) -> usize {
        self.hertz.len()
    }

    /// The rung of the first moments, which are all that a short program has.
    pub(super) fn start(&self) -> usize {
        self.hertz.iter().rposition(|rate| *rate <= BRISK_HZ).unwrap_or(USUAL).max(USUAL)
    }

    /// The CPU time that the starting rung's samples stand for.
    pub(super) fn starting_ns(&self) -> u64 {
        self.first_samples * self.periods()[self.start()]
    }

    /// In nanoseconds.
    pub(super) fn periods(&self) -> Vec<u64> {
        self.hertz.iter().map(|rate| 1_000_000_000 / rate).collect()
    }

    /// The attr of a rung, given that of the event.
    pub(in crate::record) fn attr(&self, level: usize, event: &Attr) -> Attr {
        let mut attr = Attr { sample_period: self.hertz[level], ..*event };
        if level == SLOW {
            attr.sample_stack_user = attr.sample_stack_user.min(SLOW_STACK);
        } else {
            attr.flags -= SIDE_BAND;
        }
        if self.is_standby(level) {
            attr.sample_stack_user = attr.sample_stack_user.min(FAST_STACK);
            attr.flags -= AttrFlags::ENABLE_ON_EXEC;
        }
        attr
    }

    /// Whether the rung is off at the start.
    pub(in crate::record) fn is_standby(&self, level: usize) -> bool {
        level > self.start()
    }
}

/// The rungs of the first event. The first sampler is the slow one.
pub(in crate::record) struct Ladder {
    pub(in crate::record) rates: Rates,
    /// The event as readers are told of it.
    pub(in crate::record) attr: Attr,
    /// The indices of the other rungs, which are the last samplers.
    pub(in crate::record) upper: Range<usize>,
}
