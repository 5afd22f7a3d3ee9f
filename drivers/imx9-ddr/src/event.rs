//! Counters, and the events that they can count.

use core::fmt;

use crate::{Error, FilterStyle, Soc};

/// The number of counters, the cycle counter included.
pub(crate) const COUNTERS: usize = 11;
/// Codes from here up mean something different on each counter.
const FIRST_SPECIFIC_CODE: u8 = 64;
const HIGHEST_CODE: u8 = 127;
/// The one code to which the AXI filters apply.
pub(crate) const FILTERED_CODE: u8 = 73;

/// One of the eleven counters. Counter 0 has 64 bits and counts only cycles; the rest have 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counter(u8);

impl Counter {
    /// Counter 0.
    pub const CYCLES: Self = Self(0);

    /// Counter `number`, from 0 to 10.
    pub const fn new(number: u8) -> Result<Self, Error> {
        if (number as usize) < COUNTERS {
            Ok(Self(number))
        } else {
            Err(Error::NoSuchCounter(number))
        }
    }

    /// Every counter, in order.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..COUNTERS as u8).map(Self)
    }

    /// The counter's number, from 0 to 10.
    pub const fn number(self) -> u8 {
        self.0
    }

    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "counter {}", self.0)
    }
}

/// Something to count: cycles, a *reference* event that any of counters 1 to 10 can count, or a
/// *counter-specific* event, which is a code together with its counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    code: u8,
    counter: Option<Counter>,
}

impl Event {
    /// The DDR controller's clock cycles.
    pub const CYCLES: Self = Self { code: 0, counter: Some(Counter::CYCLES) };

    /// The event that `code` selects. `counter` matters only to codes from 64 up, which need it.
    pub const fn from_code(code: u8, counter: Option<Counter>) -> Result<Self, Error> {
        match (code, counter) {
            (0, _) => Ok(Self::CYCLES),
            (..FIRST_SPECIFIC_CODE, _) => Ok(Self::reference(code)),
            (..=HIGHEST_CODE, None | Some(Counter::CYCLES)) => Err(Error::NeedsCounter(code)),
            (..=HIGHEST_CODE, counter) => Ok(Self { code, counter }),
            _ => Err(Error::CodeTooLarge(code)),
        }
    }

    /// The event that Linux calls `name` on `soc`, in any letter case.
    pub fn named(soc: Soc, name: &str) -> Option<Self> {
        Self::all(soc).find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, event)| event)
    }

    /// Every event of `soc` that has a name.
    pub fn all(soc: Soc) -> impl Iterator<Item = (&'static str, Self)> + Clone {
        let filtered = match soc.filter_style() {
            FilterStyle::Shared => SHARED_FILTER_EVENTS,
            FilterStyle::PerCounter => PER_COUNTER_FILTER_EVENTS,
        };
        let families = FAMILIES.iter().flatten();
        COMMON_EVENTS.iter().chain(families).chain(filtered).copied()
    }

    /// The event's name on `soc`, if it has one.
    pub fn name(self, soc: Soc) -> Option<&'static str> {
        Self::all(soc).find(|(_, event)| *event == self).map(|(name, _)| name)
    }

    /// The 7-bit code that selects the event in PMLCA.
    pub const fn code(self) -> u8 {
        self.code
    }

    /// The only counter that can count the event; `None` for a reference event.
    pub const fn counter(self) -> Option<Counter> {
        self.counter
    }

    /// Whether an [`AxiFilter`](crate::AxiFilter) applies to the event on `soc`.
    pub const fn is_filterable(self, soc: Soc) -> bool {
        matches!(
            (self.code, self.counter, soc.filter_style()),
            (FILTERED_CODE, Some(Counter(2..=4)), _)
                | (FILTERED_CODE, Some(Counter(5)), FilterStyle::PerCounter)
        )
    }

    pub(crate) const fn reference(code: u8) -> Self {
        Self { code, counter: None }
    }

    pub(crate) const fn specific(counter: u8, code: u8) -> Self {
        Self { code, counter: Some(Counter(counter)) }
    }
}

type Named = (&'static str, Event);

const COMMON_EVENTS: &[Named] = &[
    ("cycles", Event::CYCLES),
    ("ddrc_ddrc1_rmw_for_ecc", Event::reference(12)),
    ("eddrtq_pmon_rreorder", Event::reference(13)),
    ("eddrtq_pmon_wreorder", Event::reference(14)),
    ("ddrc_pm_0", Event::reference(15)),
    ("ddrc_pm_1", Event::reference(16)),
    ("ddrc_pm_2", Event::reference(17)),
    ("ddrc_pm_3", Event::reference(18)),
    ("ddrc_pm_4", Event::reference(19)),
    ("ddrc_pm_5", Event::reference(22)),
    ("ddrc_pm_6", Event::reference(23)),
    ("ddrc_pm_7", Event::reference(24)),
    ("ddrc_pm_8", Event::reference(25)),
    ("ddrc_pm_9", Event::reference(26)),
    ("ddrc_pm_10", Event::reference(27)),
    ("ddrc_pm_11", Event::reference(28)),
    ("ddrc_pm_12", Event::reference(31)),
    ("ddrc_pm_13", Event::reference(59)),
    ("ddrc_pm_15", Event::reference(61)),
    ("ddrc_pm_29", Event::reference(63)),
    ("eddrtq_pmon_empty", Event::specific(2, 72)),
    ("eddrtq_pmon_full", Event::specific(3, 72)),
    ("eddrtq_pmon_ld_rdq2_rmw", Event::specific(4, 72)),
    ("eddrtq_pmon_ld_rdq1", Event::specific(5, 72)),
    ("ddrc_qx_valid_end_0", Event::specific(6, 64)),
    ("eddrtq_pmon_ld_rdq2", Event::specific(6, 72)),
    ("eddrtq_pmon_1_2_full", Event::specific(7, 64)),
    ("eddrtq_pmon_ld_wrq0", Event::specific(7, 65)),
    ("eddrtq_pmon_bias_switched", Event::specific(8, 64)),
    ("eddrtq_pmon_1_4_full", Event::specific(8, 65)),
    ("eddrtq_pmon_ld_wrq1", Event::specific(9, 65)),
    ("eddrtq_pmon_3_4_full", Event::specific(9, 66)),
    ("eddrtq_pmon_misc_mrk", Event::specific(10, 65)),
    ("eddrtq_pmon_ld_rdq0", Event::specific(10, 66)),
];

/// `STEM_0` to `STEM_7`: codes 64 to 71 of one counter.
macro_rules! family {
    ($stem:literal on $counter:literal) => {
        family!($stem, $counter, 0 1 2 3 4 5 6 7)
    };
    ($stem:literal, $counter:literal, $($n:literal)*) => {
        [$((concat!($stem, "_", $n), Event::specific($counter, FIRST_SPECIFIC_CODE + $n))),*]
    };
}

const FAMILIES: &[[Named; 8]] = &[
    family!("ddrc_ld_riq" on 1),
    family!("ddrc_ld_wiq" on 2),
    family!("ddrc_qx_row_collision" on 3),
    family!("ddrc_qx_row_open" on 4),
    family!("ddrc_qx_valid_start" on 5),
];

const SHARED_FILTER_EVENTS: &[Named] = &[
    ("eddrtq_pm_rd_trans_filt", Event::specific(2, FILTERED_CODE)),
    ("eddrtq_pm_wr_trans_filt", Event::specific(3, FILTERED_CODE)),
    ("eddrtq_pm_rd_beat_filt", Event::specific(4, FILTERED_CODE)),
];

const PER_COUNTER_FILTER_EVENTS: &[Named] = &[
    ("eddrtq_pm_wr_beat_filt", Event::specific(2, FILTERED_CODE)),
    ("eddrtq_pm_rd_beat_filt2", Event::specific(3, FILTERED_CODE)),
    ("eddrtq_pm_rd_beat_filt1", Event::specific(4, FILTERED_CODE)),
    ("eddrtq_pm_rd_beat_filt0", Event::specific(5, FILTERED_CODE)),
];
