//! Infers memory accesses from timer samples, by decoding the instructions around each sample and
//! evaluating their addresses with its registers.

mod functions;
mod names;

use hashbrown::HashMap;
use hwtally_format::attr::SampleType;
use hwtally_format::record::CpuMode;
use hwtally_format::sample::Registers;
use hwtally_recording::timeline::{Location, ObjectId, SpaceId};
use hwtally_recording::{Recording, Sample};
use hwtally_symbols::instruction::{
    self, Access, Base, Direction, NoBlame, Outline, Site, Snapshot,
};
use hwtally_symbols::{ElfAddress, Object};
use rayon::prelude::*;

pub(crate) use self::functions::FunctionCache;
pub use self::names::DataNames;
pub(crate) use self::names::SavedRegisters;
use crate::summed;
use crate::symbols::Symbols;

const ABI_64: u64 = 2;
/// A pointer that had one value in this many of a thread's samples, and never another, is fixed.
const FEWEST_OBSERVATIONS: u32 = 3;
/// A function with one in this many of the samples is decoded whole, and others near each sample.
const HOT: u64 = 400;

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
        if recording.statistics().addressed > 0 || !recording.has_fields(SampleType::REGS_USER) {
            Self::Recorded
        } else {
            Self::Inferred
        }
    }
}

/// Whether a recording has addresses of its own to report on.
pub fn check(recording: &Recording) -> Result<(), Error> {
    match recording.sampled_events().next() {
        None => Err(Error::NoSamples),
        Some(_) if recording.has_fields(SampleType::ADDR) => Ok(()),
        Some(_) => Err(Error::NoAddresses),
    }
}

/// Why a sample has no data address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NoAddress {
    /// The instructions just before it do not access memory.
    NoAccess,
    /// A branch, a call or a return may have led to it.
    UnknownPath,
    /// The access overwrote what its address was made from.
    Overwritten,
    /// The access is to a thread-local, and samples do not hold the thread pointer.
    ThreadLocal,
    /// Its code is not in a binary that can be read, or not in a known function.
    NoCode,
    /// It is of the kernel, or has no 64-bit registers.
    NoRegisters,
}

impl NoAddress {
    /// Its spelling in machine formats.
    pub fn key(self) -> &'static str {
        match self {
            Self::NoAccess => "no-access",
            Self::UnknownPath => "unknown-path",
            Self::Overwritten => "overwritten",
            Self::ThreadLocal => "thread-local",
            Self::NoCode => "no-code",
            Self::NoRegisters => "no-registers",
        }
    }

    /// In words that follow a number of samples.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::NoAccess => "not after an access",
            Self::UnknownPath => "after a branch",
            Self::Overwritten => "after a load that overwrote its own address",
            Self::ThreadLocal => "after an access to a thread-local",
            Self::NoCode => "in code that cannot be read",
            Self::NoRegisters => "without user registers",
        }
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
}

struct DecodedSite {
    site: Site,
    pc: ElfAddress,
    /// Identifies the code that was decoded with it, within which a [`Base`] has one meaning.
    scope: (ObjectId, ElfAddress),
}

/// A pointer of one function, in one thread.
type Pointer = (SpaceId, u32, (ObjectId, ElfAddress), Base);

/// The only value that a pointer was seen to have, and how often; nothing if it had others.
type Observed = Option<(u64, u32)>;

struct UserState<'a>(Registers<'a>, &'a [u8]);

impl Snapshot for UserState<'_> {
    fn register(&self, number: u8) -> Option<u64> {
        self.0.get(number.into())
    }

    fn stack(&self) -> &[u8] {
        self.1
    }
}

/// The decoded instructions of a recording. It is shared by all workers.
pub struct Inference<'a> {
    symbols: &'a Symbols<'a>,
    sites: HashMap<Location, DecodedSite>,
    pointers: HashMap<Pointer, Observed>,
}

fn user_state<'a>(sample: &Sample<'a>) -> Option<UserState<'a>> {
    let registers = sample.user_registers().filter(|registers| registers.abi == ABI_64)?;
    (sample.mode() == CpuMode::User)
        .then(|| UserState(registers, sample.user_stack().unwrap_or(&[])))
}

impl<'a> Inference<'a> {
    /// As [`new`](Self::new), unless the recording has addresses of its own.
    pub fn if_needed(symbols: &'a Symbols<'a>) -> Result<Option<Self>, Error> {
        match Addresses::of(symbols.recording()) {
            Addresses::Inferred => Self::new(symbols).map(Some),
            Addresses::Recorded => check(symbols.recording()).map(|()| None),
        }
    }

    /// Decodes every sampled instruction. This reads the samples twice.
    pub fn new(symbols: &'a Symbols<'a>) -> Result<Self, Error> {
        let recording = symbols.recording();
        if !recording.has_fields(SampleType::IP | SampleType::REGS_USER) {
            return Err(Error::NoAddresses);
        }
        if recording.architecture().is_some_and(|set| !instruction::is_supported(set)) {
            return Err(Error::Architecture);
        }
        let workers = recording.fold(HashMap::<Location, u64>::new, |sampled, sample| {
            if user_state(sample).is_some() {
                *sampled.entry(recording.locate(sample)).or_default() += 1;
            }
        });
        let sampled = summed(workers.into_iter().flatten());
        let sites = decode(symbols, &sampled);
        if sites.is_empty() && !sampled.is_empty() {
            return Err(Error::NoBinaries);
        }
        let mut inference = Self { symbols, sites, pointers: HashMap::new() };
        let workers =
            recording.fold(HashMap::new, |seen, sample| inference.observe_pointers(seen, sample));
        for (pointer, observed) in workers.into_iter().flatten() {
            observe(&mut inference.pointers, pointer, observed);
        }
        Ok(inference)
    }

    fn decoded<'s>(
        &self,
        sample: &Sample<'s>,
    ) -> Result<(&DecodedSite, Location, UserState<'s>), NoAddress> {
        let state = user_state(sample).ok_or(NoAddress::NoRegisters)?;
        let location = self.symbols.recording().locate(sample);
        Ok((self.sites.get(&location).ok_or(NoAddress::NoCode)?, location, state))
    }

    /// Notes pointers' values. One that never changes can stand in where a load overwrote it.
    fn observe_pointers(&self, seen: &mut HashMap<Pointer, Observed>, sample: &Sample) {
        let Ok((decoded, _, state)) = self.decoded(sample) else { return };
        let accesses = &decoded.site.accesses;
        for (index, access) in accesses.iter().enumerate().filter(|(_, access)| !access.in_frame) {
            let repeated =
                accesses[..index].iter().any(|a| a.base == access.base && a.address.is_some());
            let counts = !repeated && decoded.site.confirms(access, &state);
            if let Some(address) = evaluate(access, &state).filter(|_| counts) {
                let pointer = (sample.space, sample.task.tid, decoded.scope, access.base);
                observe(seen, pointer, Some((address.wrapping_sub(access.offset as u64), 1)));
            }
        }
    }

    /// Every access with a known address that is certain to be made around the sample.
    pub fn accesses(&self, sample: &Sample, mut each: impl FnMut(InferredAccess)) {
        let Ok((decoded, location, state)) = self.decoded(sample) else { return };
        let indices = 0..decoded.site.accesses.len();
        indices
            .filter_map(|index| self.access(sample, (decoded, location, &state), index))
            .for_each(&mut each);
    }

    /// The access that the sample was waiting for.
    pub fn blamed(&self, sample: &Sample) -> Result<InferredAccess, NoAddress> {
        let (decoded, location, state) = self.decoded(sample)?;
        let index = decoded.site.blamed.map_err(|why| match why {
            NoBlame::NoAccess => NoAddress::NoAccess,
            NoBlame::UnknownPath => NoAddress::UnknownPath,
            NoBlame::NoInstruction => NoAddress::NoCode,
        })?;
        self.access(sample, (decoded, location, &state), index).ok_or_else(|| {
            match &decoded.site.accesses[index] {
                access if !decoded.site.confirms(access, &state) => NoAddress::UnknownPath,
                access if access.thread_local => NoAddress::ThreadLocal,
                _ => NoAddress::Overwritten,
            }
        })
    }

    /// The blamed access and its offset from the thread pointer, if it is to a thread-local.
    pub(crate) fn blamed_thread_local(&self, sample: &Sample) -> Option<(Direction, i64)> {
        let (DecodedSite { site, .. }, _, state) = self.decoded(sample).ok()?;
        let access = &site.accesses[site.blamed.ok()?];
        (access.thread_local && site.confirms(access, &state))
            .then_some((access.direction, access.offset))
    }

    /// Whether the sample is in a loop that only waits for memory to change.
    pub(crate) fn spins(&self, sample: &Sample) -> bool {
        self.decoded(sample).is_ok_and(|(decoded, ..)| decoded.site.spins)
    }

    fn access(
        &self,
        sample: &Sample,
        (decoded, location, state): (&DecodedSite, Location, &UserState),
        index: usize,
    ) -> Option<InferredAccess> {
        let access = &decoded.site.accesses[index];
        decoded.site.confirms(access, state).then_some(())?;
        let address = evaluate(access, state).or_else(|| {
            let pointer = (sample.space, sample.task.tid, decoded.scope, access.base);
            let (value, observations) = (*self.pointers.get(&pointer)?)?;
            (observations >= FEWEST_OBSERVATIONS).then(|| value.wrapping_add_signed(access.offset))
        })?;
        let from_pc = access.instruction.0.wrapping_sub(decoded.pc.0);
        Some(InferredAccess {
            address,
            size: access.size,
            direction: access.direction,
            atomic: access.atomic,
            swaps: access.swaps,
            instruction: Location { offset: location.offset.wrapping_add(from_pc), ..location },
            ip: sample.ip()?.wrapping_add(from_pc),
            blamed: decoded.site.blamed == Ok(index),
        })
    }
}

fn evaluate(access: &Access, state: &UserState) -> Option<u64> {
    access.address.as_ref()?.evaluate(state)
}

fn observe(seen: &mut HashMap<Pointer, Observed>, pointer: Pointer, new: Observed) {
    let merge = |old: &mut Observed| {
        let agreed = old.zip(new).filter(|(old, new)| old.0 == new.0);
        *old = agreed.map(|(old, new)| (old.0, old.1.saturating_add(new.1)));
    };
    seen.entry(pointer).and_modify(merge).or_insert(new);
}

/// `sampled` has the number of samples at each instruction.
fn decode(symbols: &Symbols, sampled: &HashMap<Location, u64>) -> HashMap<Location, DecodedSite> {
    let all: u64 = sampled.values().sum();
    let placed = sampled.keys().filter_map(|&location| {
        let (elf, pc) = symbols.elf_address(location)?;
        Some(((location.object, elf.function_range(pc)?.start), pc, location, elf))
    });
    let mut placed: Vec<((ObjectId, ElfAddress), ElfAddress, Location, &Object)> = placed.collect();
    placed.sort_unstable_by_key(|(function, pc, ..)| (*function, *pc));
    let by_function = placed.par_chunk_by(|one, other| one.0 == other.0);
    let sites = by_function.flat_map_iter(|same| {
        let outline = Outline::containing(same[0].3, same[0].1);
        let samples: u64 = same.iter().map(|(_, _, location, _)| sampled[location]).sum();
        let mut whole = outline.as_ref().filter(|_| samples * HOT >= all).map(Outline::decode);
        same.iter().filter_map(move |&(function, pc, location, _)| {
            let (site, scope) = match &mut whole {
                Some(whole) => (whole.site(pc), function),
                None => (outline.as_ref()?.decode_near(pc).site(pc), (location.object, pc)),
            };
            Some((location, DecodedSite { site, pc, scope }))
        })
    });
    sites.collect::<Vec<_>>().into_iter().collect()
}
