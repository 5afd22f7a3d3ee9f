//! Cores whose counters are known to be wrong.

use core::ops::RangeInclusive;

use crate::Counter;

const IMPLEMENTER_ARM: u32 = 0x41;

/// A published fault in one counter of some revisions of a core.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Erratum {
    /// Arm's number for it.
    pub number: u32,
    /// The core's name.
    pub core: &'static str,
    /// The counter that cannot be trusted.
    pub counter: Counter,
    /// What the counter does, as a phrase that follows its name.
    pub fault: &'static str,
    part: u32,
    /// rXpY as 0xXY.
    revisions: RangeInclusive<u32>,
}

impl Erratum {
    /// The errata of the core with this MIDR, among those that Linux works around.
    pub fn affecting(midr: u32) -> impl Iterator<Item = &'static Self> + Clone {
        let revision = (midr >> 20 & 0xf) << 4 | midr & 0xf;
        ERRATA.iter().filter(move |erratum| {
            midr >> 24 == IMPLEMENTER_ARM
                && midr >> 4 & 0xfff == erratum.part
                && erratum.revisions.contains(&revision)
        })
    }
}

type Fault = (Counter, &'static str);

const TOO_FAST: Fault = (Counter::CONSTANT_CYCLES, "runs much too fast");
const SLEEP_ERROR: Fault = (Counter::CONSTANT_CYCLES, "has a large error around WFI and WFE");
const COUNTS_ASLEEP: Fault = (Counter::CYCLES, "may keep counting during WFE");

const fn erratum(
    number: u32,
    core: &'static str,
    part: u32,
    revisions: RangeInclusive<u32>,
    (counter, fault): Fault,
) -> Erratum {
    Erratum { number, core, counter, fault, part, revisions }
}

static ERRATA: [Erratum; 8] = [
    erratum(2457168, "Cortex-A510", 0xd46, 0x00..=0x11, TOO_FAST),
    erratum(2738462, "Cortex-A715", 0xd4d, 0x00..=0x13, COUNTS_ASLEEP),
    erratum(2738461, "Cortex-A720", 0xd81, 0x00..=0x01, COUNTS_ASLEEP),
    erratum(4689339, "Cortex-A720", 0xd81, 0x00..=0x02, SLEEP_ERROR),
    erratum(4689340, "Cortex-A720AE", 0xd89, 0x00..=0x01, SLEEP_ERROR),
    erratum(3821522, "Cortex-A725", 0xd87, 0x00..=0x02, SLEEP_ERROR),
    erratum(4689341, "Neoverse N3", 0xd8e, 0x00..=0x01, SLEEP_ERROR),
    erratum(4689344, "C1-Pro", 0xd8b, 0x00..=0x13, SLEEP_ERROR),
];
