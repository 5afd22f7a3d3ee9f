//! From counts to bytes, and from bytes to a share of the memory bus.

use core::time::Duration;

use crate::event::FILTERED_CODE;
use crate::{Counts, Event, FilterStyle, Group, Request, Soc};

/// Which way data moves, as the masters see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From memory.
    Read,
    /// To memory.
    Write,
}

/// One term of a sum that gives bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Term {
    /// What to count.
    pub event: Event,
    /// What each occurrence adds. Some terms take away.
    pub bytes: i32,
}

const fn reference(code: u8, bytes: i32) -> Term {
    Term { event: Event::reference(code), bytes }
}

const fn beats(counter: u8) -> Term {
    Term { event: Event::specific(counter, FILTERED_CODE), bytes: 32 }
}

/// 16 × `ddrc_pm_0`.
const REFERENCE_READS: &[Term] = &[reference(15, 16)];
/// 32 × (`ddrc_pm_3` − `_2` + `_5` − `_4` + `_7` − `_6` + `_9` − `_8`).
const REFERENCE_WRITES: &[Term] = &[
    reference(18, 32),
    reference(17, -32),
    reference(22, 32),
    reference(19, -32),
    reference(24, 32),
    reference(23, -32),
    reference(26, 32),
    reference(25, -32),
];
const READ_BEATS: &[Term] = &[beats(5), beats(4), beats(3)];
const WRITE_BEATS: &[Term] = &[beats(2)];

impl Soc {
    /// The terms whose sum is all the bytes that move in `direction`, as in NXP's metrics.
    pub fn bandwidth_terms(self, direction: Direction) -> &'static [Term] {
        match (self.filter_style(), direction) {
            (FilterStyle::Shared, Direction::Read) => REFERENCE_READS,
            (FilterStyle::Shared, Direction::Write) => REFERENCE_WRITES,
            (FilterStyle::PerCounter, _) => &self.filtered_terms(direction)[..1],
        }
    }

    /// Terms that each give the bytes that pass one filter: as many as there are filters for
    /// `direction`. None on the i.MX91 and i.MX93, for which NXP gives no such metric.
    pub const fn filtered_terms(self, direction: Direction) -> &'static [Term] {
        match (self.filter_style(), direction) {
            (FilterStyle::Shared, _) => &[],
            (FilterStyle::PerCounter, Direction::Read) => READ_BEATS,
            (FilterStyle::PerCounter, Direction::Write) => WRITE_BEATS,
        }
    }

    /// The memory of NXP's evaluation board. Other boards with the same SoC may differ.
    pub const fn evaluation_board(self) -> MemoryBus {
        let (megatransfers_per_second, width_bits) = match self {
            Self::Imx91 => (2400, 16),
            Self::Imx93 => (3733, 16),
            Self::Imx94 => (4266, 32),
            Self::Imx95 => (6400, 32),
        };
        MemoryBus { megatransfers_per_second, width_bits }
    }
}

impl Group {
    /// The group that [`Counts::traffic`] needs, with `cycles` as request 0. More may be added.
    pub fn bandwidth(soc: Soc) -> Self {
        let terms = [Direction::Read, Direction::Write].map(|way| soc.bandwidth_terms(way));
        let mut group = Self::new(soc);
        for event in [Event::CYCLES].into_iter().chain(terms.into_iter().flatten().map(|t| t.event))
        {
            let added = group.add(event.into());
            debug_assert!(added.is_ok(), "every SoC can count its own bandwidth");
        }
        group
    }
}

impl Counts {
    /// The bytes that all masters moved.
    ///
    /// `None` if the group lacks one of the [terms](Soc::bandwidth_terms), or if a sum is negative,
    /// as the i.MX93's can be when its counters are read while running.
    pub fn traffic(&self) -> Option<Traffic> {
        Some(Traffic { read: self.bytes(Direction::Read)?, written: self.bytes(Direction::Write)? })
    }

    fn bytes(&self, direction: Direction) -> Option<u64> {
        let mut sum = 0;
        for term in self.group().soc().bandwidth_terms(direction) {
            let wanted = Request::new(term.event);
            let index = self.group().assignments().position(|(request, _)| {
                request.event() == wanted.event() && request.filter() == wanted.filter()
            })?;
            sum += i128::from(self.get(index)?) * i128::from(term.bytes);
        }
        sum.try_into().ok()
    }
}

/// Bytes moved to and from memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Bytes read.
    pub read: u64,
    /// Bytes written.
    pub written: u64,
}

impl Traffic {
    /// The bandwidth in `direction` if this traffic took `elapsed`; `None` if that is no time.
    pub fn bytes_per_second(self, direction: Direction, elapsed: Duration) -> Option<f64> {
        let bytes = match direction {
            Direction::Read => self.read,
            Direction::Write => self.written,
        };
        (!elapsed.is_zero()).then(|| bytes as f64 / elapsed.as_secs_f64())
    }

    /// The share of the bus's peak that was used, where 1 is all of it.
    pub fn utilisation(self, bus: MemoryBus, elapsed: Duration) -> Option<f64> {
        let possible = bus.peak_bytes_per_second() as f64 * elapsed.as_secs_f64();
        (possible > 0.0).then(|| (self.read as f64 + self.written as f64) / possible)
    }
}

/// The link between the controller and the memory, which the board's maker chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryBus {
    /// The data rate: 6400 for LPDDR5-6400.
    pub megatransfers_per_second: u32,
    /// The number of data lines.
    pub width_bits: u16,
}

impl MemoryBus {
    /// The most that the bus can carry, reads and writes together.
    pub const fn peak_bytes_per_second(self) -> u128 {
        self.megatransfers_per_second as u128 * 1_000_000 * self.width_bits as u128 / 8
    }
}
