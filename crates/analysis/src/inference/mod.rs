//! Infers memory accesses from timer samples, by decoding the instructions around each sample and
//! evaluating their addresses with its registers. That may have been done while recording: raw and
//! resolved samples get the same answers.

mod accesses;
mod generated;
mod live;
mod names;
mod saved_registers;
mod sites;
mod stored;

use hashbrown::HashMap;
use hwtally_format::attr::SampleType;
use hwtally_format::resolved;
use hwtally_recording::timeline::{Location, SpaceId};
use hwtally_recording::{Recording, Sample};
use hwtally_symbols::instruction::{self, Direction};

pub use self::accesses::NoAddress;
use self::accesses::{SampleAccesses, UserState};
pub use self::generated::CodeBlock;
pub(crate) use self::live::LiveInference;
pub use self::names::DataNames;
pub(crate) use self::saved_registers::SavedRegisters;
use self::sites::DecodedSite;
use crate::summed;
use crate::symbols::Symbols;

/// A pointer that had one value in this many of a thread's samples, and never another, is fixed.
const FEWEST_OBSERVATIONS: u32 = 3;

/// Why a recording has no data addresses, recorded or inferred.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It has no samples at all.
    #[error("it has no samples")]
    NoSamples,
    /// It has neither hardware memory samples nor registers.
    #[error("its samples have neither data addresses nor the registers to infer them from")]
    NoAddresses,
    /// It has registers, but not the rest of what inference needs.
    #[error("it has registers, but inference also needs {0}")]
    Lacks(&'static str),
    /// Its instructions cannot be decoded.
    #[error("addresses can be inferred only for 64-bit x86 and Arm code")]
    Architecture,
    /// The code that ran cannot be found.
    #[error(
        "none of the code that ran can be read: its binaries are missing or have changed, or it was generated at run time"
    )]
    NoBinaries,
    /// Its samples were resolved by a later release.
    #[error("its accesses are in version {0} of their format, which needs a newer hwtally")]
    NewerFormat(u8),
}

/// How a recording's data addresses are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addresses {
    /// The hardware or the kernel wrote them.
    Recorded,
    /// They were worked out from timer samples' registers. There are no levels or latencies.
    Inferred,
}

impl Addresses {
    /// Those of `recording`, supposing that it has any.
    pub fn of(recording: &Recording) -> Self {
        if recording.statistics().addressed > 0 || !is_possible(recording) {
            Self::Recorded
        } else {
            Self::Inferred
        }
    }
}

fn is_possible(recording: &Recording) -> bool {
    recording.sampled_events().any(|event| recording.events()[event].attr.infers_accesses())
}

/// Whether a recording has addresses of its own to report on.
pub fn check(recording: &Recording) -> Result<(), Error> {
    match recording.sampled_events().next() {
        None => Err(Error::NoSamples),
        Some(_) if recording.has_fields(SampleType::ADDR) => Ok(()),
        Some(_) => Err(Error::NoAddresses),
    }
}

/// An access that a thread had just made, or was about to make, when it was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InferredAccess {
    /// The data's runtime address.
    pub address: u64,
    /// In bytes.
    pub size: u16,
    /// Whether it reads, writes or does both.
    pub direction: Direction,
    /// Whether it is locked or exclusive.
    pub atomic: bool,
    /// Whether it is an atomic of the kind that takes locks.
    pub swaps: bool,
    /// The instruction that makes it.
    pub instruction: Location,
    /// That instruction's runtime address.
    pub ip: u64,
    /// The thread was waiting for this one.
    pub blamed: bool,
    /// How many bytes its loop moves it each time, where the code alone does not say.
    pub stride: Option<u32>,
}

/// The address and size of the access that a resolved sample waited for, from its `RAW` field.
/// Nothing for one in the stack frame.
pub fn stored_blame(raw: &[u8]) -> Option<(u64, u16)> {
    let around = stored::read(raw);
    let access = around.all[around.blamed.ok()?];
    Some((access.address.filter(|_| !access.in_frame || access.atomic)?, access.size))
}

/// A pointer of one function, in one thread.
type Pointer = (SpaceId, u32, u32);

/// The only value that a pointer was seen to have, and how often; nothing if it had others.
type Observed = Option<(u64, u32)>;

/// The decoded instructions of a recording. It is shared by all workers.
pub struct Inference<'a> {
    symbols: &'a Symbols<'a>,
    /// For raw samples.
    sites: HashMap<Location, DecodedSite>,
    pointers: HashMap<Pointer, Observed>,
}

/// What the pass over all samples' accesses finds.
#[derive(Default)]
struct Observations {
    pointers: HashMap<Pointer, Observed>,
    has_registers: bool,
    has_code: bool,
}

impl<'a> Inference<'a> {
    /// As [`new`](Self::new), unless the recording has addresses of its own.
    pub(crate) fn if_needed(symbols: &'a Symbols<'a>) -> Result<Option<Self>, Error> {
        match Addresses::of(symbols.recording()) {
            Addresses::Inferred => Self::new(symbols).map(Some),
            Addresses::Recorded => check(symbols.recording()).map(|()| None),
        }
    }

    /// Decodes every instruction that has a raw sample. This reads the samples up to twice.
    pub fn new(symbols: &'a Symbols<'a>) -> Result<Self, Error> {
        let recording = symbols.recording();
        if !recording.has_fields(SampleType::IP) || !is_possible(recording) {
            return Err(Error::NoAddresses);
        }
        if recording.architecture().is_some_and(|set| !instruction::is_supported(set)) {
            return Err(Error::Architecture);
        }
        let marks = recording.events().iter().filter_map(|event| event.attr.resolved());
        if let Some(newer) = marks.map(|it| it.version).find(|it| *it > resolved::VERSION) {
            return Err(Error::NewerFormat(newer));
        }
        let sites = sites::decode_all(symbols, &raw_samples(recording));
        let mut inference = Self { symbols, sites, pointers: HashMap::new() };
        let workers =
            recording.fold(Observations::default, |seen, sample| inference.observe(seen, sample));
        if workers.iter().any(|it| it.has_registers) && !workers.iter().any(|it| it.has_code) {
            return Err(Error::NoBinaries);
        }
        for (pointer, observed) in workers.into_iter().flat_map(|seen| seen.pointers) {
            observe(&mut inference.pointers, pointer, observed);
        }
        Ok(inference)
    }

    /// What the sample holds or, if it is raw, what its registers give.
    fn around(&self, sample: &Sample) -> SampleAccesses {
        if sample.attr().resolved().is_some_and(|mark| mark.has_accesses) {
            return stored::read(sample.raw().unwrap_or_default());
        }
        let Some(state) = UserState::of(sample) else {
            return SampleAccesses::none(NoAddress::NoRegisters);
        };
        match self.sites.get(&self.symbols.recording().locate(sample)) {
            Some(decoded) => SampleAccesses::evaluate(decoded, &state, |_| true),
            None => SampleAccesses::none(NoAddress::NoCode),
        }
    }

    /// Notes pointers' values. One that never changes can stand in where a load overwrote it.
    fn observe(&self, seen: &mut Observations, sample: &Sample) {
        let SampleAccesses { all, blamed, .. } = self.around(sample);
        seen.has_registers |= blamed != Err(NoAddress::NoRegisters);
        seen.has_code |= !matches!(blamed, Err(NoAddress::NoRegisters | NoAddress::NoCode));
        for (index, access) in all.iter().enumerate().filter(|(_, access)| !access.in_frame) {
            let repeated =
                all[..index].iter().any(|it| it.pointer == access.pointer && it.address.is_some());
            if let Some(address) = access.address.filter(|_| !repeated) {
                let pointer = (sample.space, sample.task.tid, access.pointer);
                let value = address.wrapping_sub(access.offset as u64);
                observe(&mut seen.pointers, pointer, Some((value, 1)));
            }
        }
    }

    /// Every access with a known address that is certain to be made around the sample.
    pub fn accesses(&self, sample: &Sample, each: impl FnMut(InferredAccess)) {
        let around = self.around(sample);
        let location = self.symbols.recording().locate(sample);
        let indices = 0..around.all.len();
        indices.filter_map(|index| self.access(sample, location, &around, index)).for_each(each);
    }

    /// The access that the sample was waiting for.
    pub fn blamed(&self, sample: &Sample) -> Result<InferredAccess, NoAddress> {
        let around = self.around(sample);
        let (index, location) = (around.blamed?, self.symbols.recording().locate(sample));
        self.access(sample, location, &around, index).ok_or(match around.all[index].thread_local {
            true => NoAddress::ThreadLocal,
            false => NoAddress::Overwritten,
        })
    }

    /// The instruction whose access the sample was waiting for, whether or not it has an address.
    pub(crate) fn blamed_instruction(&self, sample: &Sample) -> Option<Location> {
        let (around, location) = (self.around(sample), self.symbols.recording().locate(sample));
        let distance = around.all[around.blamed.ok()?].distance;
        Some(Location { offset: location.offset.wrapping_add_signed(distance), ..location })
    }

    /// The blamed access and its offset from the thread pointer, if it is to a thread-local.
    pub(crate) fn blamed_thread_local(&self, sample: &Sample) -> Option<(Direction, i64)> {
        let around = self.around(sample);
        let access = around.all[around.blamed.ok()?];
        access.thread_local.then_some((access.direction, access.offset))
    }

    /// Whether the sample is in a loop that only waits for memory to change.
    pub(crate) fn spins(&self, sample: &Sample) -> bool {
        self.around(sample).spins
    }

    fn access(
        &self,
        sample: &Sample,
        location: Location,
        around: &SampleAccesses,
        index: usize,
    ) -> Option<InferredAccess> {
        let access = &around.all[index];
        let address = access.address.or_else(|| {
            let pointer = (sample.space, sample.task.tid, access.pointer);
            let (value, observations) = (*self.pointers.get(&pointer)?)?;
            (observations >= FEWEST_OBSERVATIONS).then(|| value.wrapping_add_signed(access.offset))
        })?;
        let offset = location.offset.wrapping_add_signed(access.distance);
        Some(InferredAccess {
            address,
            size: access.size,
            direction: access.direction,
            atomic: access.atomic,
            swaps: access.swaps,
            instruction: Location { offset, ..location },
            ip: sample.ip()?.wrapping_add_signed(access.distance),
            blamed: around.blamed == Ok(index),
            stride: access.stride,
        })
    }
}

/// The number of raw samples at each instruction.
fn raw_samples(recording: &Recording) -> HashMap<Location, u64> {
    if !recording.has_fields(SampleType::REGS_USER) {
        return HashMap::new();
    }
    let workers = recording.fold(HashMap::<Location, u64>::new, |sampled, sample| {
        if UserState::of(sample).is_some() {
            *sampled.entry(recording.locate(sample)).or_default() += 1;
        }
    });
    summed(workers.into_iter().flatten())
}

fn observe(seen: &mut HashMap<Pointer, Observed>, pointer: Pointer, new: Observed) {
    let merge = |old: &mut Observed| {
        let agreed = old.zip(new).filter(|(old, new)| old.0 == new.0);
        *old = agreed.map(|(old, new)| (old.0, old.1.saturating_add(new.1)));
    };
    seen.entry(pointer).and_modify(merge).or_insert(new);
}
