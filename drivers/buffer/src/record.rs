//! The records that follow the header.
//!
//! Each is a byte for its kind, two little-endian bytes for the length of its body, and the body.
//! Every number in a body is unsigned LEB128. No record depends on another.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use crate::{Event, Level, Source};

/// The most callers in a sample. With the sampled instruction that makes perf's usual 127 frames.
pub const MOST_CALLERS: usize = 126;
/// The most bytes in a region's name.
pub const LONGEST_NAME: usize = 255;
pub(crate) const PREFIX: usize = 3;

const EXACT: u64 = 1 << 0;
const HAS_ACCESS: u64 = 1 << 1;
const HAS_STACK: u64 = 1 << 2;

/// A record's first byte.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kind(u8);

impl Kind {
    pub(crate) const SAMPLE: Self = Self(1);
    pub(crate) const REGION: Self = Self(2);
    pub(crate) const READINGS: Self = Self(3);
}

/// One sample, apart from its callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// When it was taken, by the buffer's clock.
    pub time: u64,
    /// What was counted.
    pub event: Event,
    /// How many of those events it stands for.
    pub period: u64,
    /// The level at which the instruction ran.
    pub level: Level,
    /// The instruction's address.
    pub pc: u64,
    /// Whether that very instruction caused the event, with no skid.
    pub exact: bool,
    /// The load or store that it made.
    pub access: Option<Access>,
    /// The link register, if the stack was walked. In a leaf function only it holds the caller.
    pub link: Option<u64>,
}

/// A sampled load or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The data's address; 0 if it is not known.
    pub address: u64,
    /// Where the data came from, as Linux's `perf_mem_data_src`.
    pub source: u64,
    /// How long it took, as Linux's `perf_sample_weight`.
    pub weight: u64,
}

/// Writes one record into the free part of a buffer.
pub(crate) struct Encoder<'a> {
    room: &'a [AtomicU8],
    length: usize,
}

impl<'a> Encoder<'a> {
    /// Returns the record's size, if it fits.
    pub(crate) fn record(
        room: &'a [AtomicU8],
        kind: Kind,
        fill: &mut dyn FnMut(&mut Self),
    ) -> Option<u32> {
        let mut out = Self { room, length: PREFIX };
        fill(&mut out);
        let [low, high] = u16::try_from(out.length - PREFIX).ok()?.to_le_bytes();
        for (place, byte) in room.get(..out.length)?.iter().zip([kind.0, low, high]) {
            place.store(byte, Relaxed);
        }
        Some(out.length as u32)
    }

    fn byte(&mut self, byte: u8) {
        if let Some(place) = self.room.get(self.length) {
            place.store(byte, Relaxed);
        }
        self.length = self.length.saturating_add(1);
    }

    fn numbers(&mut self, numbers: &[u64]) {
        for mut number in numbers.iter().copied() {
            while number >= 0x80 {
                self.byte(number as u8 | 0x80);
                number >>= 7;
            }
            self.byte(number as u8);
        }
    }

    pub(crate) fn sample(&mut self, sample: &Sample, callers: &mut dyn Iterator<Item = u64>) {
        let Sample { time, event, period, level, pc, exact, access, link } = *sample;
        let flag = |flag, set| if set { flag } else { 0 };
        let flags = flag(EXACT, exact)
            | flag(HAS_ACCESS, access.is_some())
            | flag(HAS_STACK, link.is_some());
        self.numbers(&[time, event.source.0.into(), event.code, period, level.0.into(), pc, flags]);
        if let Some(Access { address, source, weight }) = access {
            self.numbers(&[address, source, weight]);
        }
        // Callers share their upper bits with the instruction, so these numbers are short.
        for address in link.into_iter().chain(callers.take(MOST_CALLERS)) {
            self.numbers(&[address ^ pc]);
        }
    }

    pub(crate) fn counts(
        &mut self,
        time: u64,
        name: &[u8],
        counts: &mut dyn Iterator<Item = (Event, Option<u64>)>,
    ) {
        let name = name.get(..LONGEST_NAME).unwrap_or(name);
        self.numbers(&[time, name.len() as u64]);
        name.iter().for_each(|byte| self.byte(*byte));
        for (event, count) in counts {
            self.numbers(&[event.source.0.into(), event.code, count.is_some().into()]);
            self.numbers(count.as_slice());
        }
    }
}

/// A record, read back.
#[derive(Clone, Debug)]
pub enum Record<'a> {
    /// From [`Buffer::sample`](crate::Buffer::sample).
    Sample(Sample, Callers<'a>),
    /// From [`Buffer::region`](crate::Buffer::region).
    Region {
        /// When it ended.
        time: u64,
        /// Its name, which need not be UTF-8.
        name: &'a [u8],
        /// What it counted.
        counts: Counts<'a>,
    },
    /// From [`Buffer::readings`](crate::Buffer::readings).
    Readings {
        /// When they were taken.
        time: u64,
        /// The totals.
        totals: Counts<'a>,
    },
}

/// Splits the first record from `bytes`, if all of it is there.
pub fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let [_, low, high] = *bytes.first_chunk()?;
    bytes.split_at_checked(PREFIX + usize::from(u16::from_le_bytes([low, high])))
}

impl<'a> Record<'a> {
    /// Reads one record, as [`split`] gives it. `None` if it is damaged, or of an unknown kind.
    pub fn parse(record: &'a [u8]) -> Option<Self> {
        let (&[kind, _, _], body) = record.split_first_chunk()?;
        let mut body = Decoder(body);
        let time = body.number()?;
        if Kind(kind) == Kind::SAMPLE {
            return body.sample(time);
        }
        let name_length = body.number()?.try_into().ok().filter(|it| *it <= LONGEST_NAME)?;
        let (name, rest) = body.0.split_at_checked(name_length)?;
        let counts = Counts(Decoder(rest));
        let mut check = counts.clone();
        while !check.0.0.is_empty() {
            check.next()?;
        }
        match Kind(kind) {
            Kind::REGION => Some(Self::Region { time, name, counts }),
            Kind::READINGS => Some(Self::Readings { time, totals: counts }),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Some(number);
            }
        }
        None
    }

    fn event(&mut self) -> Option<Event> {
        Some(Event { source: Source(self.number()?.try_into().ok()?), code: self.number()? })
    }

    fn sample(mut self, time: u64) -> Option<Record<'a>> {
        let (event, period) = (self.event()?, self.number()?);
        let (level, pc) = (Level(self.number()?.try_into().ok()?), self.number()?);
        let flags = self.number().filter(|flags| flags & !(EXACT | HAS_ACCESS | HAS_STACK) == 0)?;
        let exact = flags & EXACT != 0;
        let mut sample = Sample { time, event, period, level, pc, exact, access: None, link: None };
        if flags & HAS_ACCESS != 0 {
            let (address, source, weight) = (self.number()?, self.number()?, self.number()?);
            sample.access = Some(Access { address, source, weight });
        }
        if flags & HAS_STACK != 0 {
            sample.link = Some(self.number()? ^ pc);
        }
        let mut check = self.clone();
        for _ in 0..MOST_CALLERS {
            if !check.0.is_empty() {
                check.number()?;
            }
        }
        check.0.is_empty().then_some(Record::Sample(sample, Callers { rest: self, pc }))
    }
}

/// A sample's return addresses, innermost first.
#[derive(Clone, Debug)]
pub struct Callers<'a> {
    rest: Decoder<'a>,
    pc: u64,
}

impl Iterator for Callers<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        Some(self.rest.number()? ^ self.pc)
    }
}

/// Events, each with its count if that is known.
#[derive(Clone, Debug)]
pub struct Counts<'a>(Decoder<'a>);

impl Iterator for Counts<'_> {
    type Item = (Event, Option<u64>);

    fn next(&mut self) -> Option<Self::Item> {
        let event = self.0.event()?;
        match self.0.number()? {
            0 => Some((event, None)),
            1 => Some((event, Some(self.0.number()?))),
            _ => None,
        }
    }
}
