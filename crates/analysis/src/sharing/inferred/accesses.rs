//! Turns samples with registers into memory accesses.

use hashbrown::{HashMap, HashSet};
use hwtally_format::attr::SampleType;
use hwtally_format::record::CpuMode;
use hwtally_format::sample::Registers;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, ObjectId, SpaceId};
use hwtally_symbols::instruction::{
    self, Access, Base, Direction, Function, NoBlame, Site, Snapshot,
};
use hwtally_symbols::{ElfAddress, Object};
use rayon::prelude::*;

use crate::sharing::Error;
use crate::symbols::Symbols;

const ABI_64: u64 = 2;
/// A pointer that had one value in this many of a thread's samples, and never another, is fixed.
const SIGHTINGS: u32 = 3;

/// Why a sample has no data address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unaddressed {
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

impl Unaddressed {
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
pub struct Touch {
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

struct Known {
    site: Site,
    pc: ElfAddress,
    function: (ObjectId, ElfAddress),
}

/// A pointer of one function, in one thread.
type Pointer = (SpaceId, u32, (ObjectId, ElfAddress), Base);

/// The only value that a pointer was seen to have, and how often; nothing if it had others.
type Sighted = Option<(u64, u32)>;

struct Thread<'a>(Registers<'a>, &'a [u8]);

impl Snapshot for Thread<'_> {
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
    sites: HashMap<Location, Known>,
    pointers: HashMap<Pointer, Sighted>,
}

fn thread<'a>(sample: &Sample<'a>) -> Option<Thread<'a>> {
    let registers = sample.user_registers().filter(|registers| registers.abi == ABI_64)?;
    (sample.mode() == CpuMode::User).then(|| Thread(registers, sample.user_stack().unwrap_or(&[])))
}

impl<'a> Inference<'a> {
    /// Decodes every sampled instruction. This reads the samples twice.
    pub fn new(symbols: &'a Symbols<'a>) -> Result<Self, Error> {
        let recording = symbols.recording();
        if !recording.has_fields(SampleType::IP | SampleType::REGS_USER) {
            return Err(Error::NoAddresses);
        }
        if recording.architecture().is_some_and(|set| !instruction::is_supported(set)) {
            return Err(Error::Architecture);
        }
        let workers = recording.fold(HashSet::new, |sampled, sample| {
            sampled.extend(thread(sample).map(|_| recording.locate(sample)));
        });
        let sampled: HashSet<Location> = workers.into_iter().flatten().collect();
        let sites = decode(symbols, &sampled);
        if sites.is_empty() && !sampled.is_empty() {
            return Err(Error::NoBinaries);
        }
        let mut inference = Self { symbols, sites, pointers: HashMap::new() };
        let workers = recording.fold(HashMap::new, |seen, sample| inference.learn(seen, sample));
        for (pointer, sighted) in workers.into_iter().flatten() {
            note(&mut inference.pointers, pointer, sighted);
        }
        Ok(inference)
    }

    fn known<'s>(
        &self,
        sample: &Sample<'s>,
    ) -> Result<(&Known, Location, Thread<'s>), Unaddressed> {
        let thread = thread(sample).ok_or(Unaddressed::NoRegisters)?;
        let location = self.symbols.recording().locate(sample);
        Ok((self.sites.get(&location).ok_or(Unaddressed::NoCode)?, location, thread))
    }

    /// Where one sample has lost a pointer, the thread's other samples may show that it is fixed.
    fn learn(&self, seen: &mut HashMap<Pointer, Sighted>, sample: &Sample) {
        let Ok((known, _, thread)) = self.known(sample) else { return };
        let accesses = &known.site.accesses;
        for (index, access) in accesses.iter().enumerate().filter(|(_, access)| !access.in_frame) {
            let repeated =
                accesses[..index].iter().any(|a| a.base == access.base && a.address.is_some());
            let counts = !repeated && known.site.confirms(access, &thread);
            if let Some(address) = evaluate(access, &thread).filter(|_| counts) {
                let pointer = (sample.space, sample.task.tid, known.function, access.base);
                note(seen, pointer, Some((address.wrapping_sub(access.offset as u64), 1)));
            }
        }
    }

    /// Every access with a known address that is certain to be made around the sample.
    pub fn touches(&self, sample: &Sample, mut each: impl FnMut(Touch)) {
        let Ok((known, location, thread)) = self.known(sample) else { return };
        let indices = 0..known.site.accesses.len();
        indices
            .filter_map(|index| self.touch(sample, (known, location, &thread), index))
            .for_each(&mut each);
    }

    /// The access that the sample was waiting for.
    pub fn blamed(&self, sample: &Sample) -> Result<Touch, Unaddressed> {
        let (known, location, thread) = self.known(sample)?;
        let index = known.site.blamed.map_err(|refusal| match refusal {
            NoBlame::NoAccess => Unaddressed::NoAccess,
            NoBlame::UnknownPath => Unaddressed::UnknownPath,
            NoBlame::NoInstruction => Unaddressed::NoCode,
        })?;
        self.touch(sample, (known, location, &thread), index).ok_or_else(|| {
            match &known.site.accesses[index] {
                access if !known.site.confirms(access, &thread) => Unaddressed::UnknownPath,
                access if access.thread_local => Unaddressed::ThreadLocal,
                _ => Unaddressed::Overwritten,
            }
        })
    }

    /// The blamed access and its offset from the thread pointer, if it is to a thread-local.
    pub(crate) fn blamed_thread_local(&self, sample: &Sample) -> Option<(Direction, i64)> {
        let (Known { site, .. }, _, thread) = self.known(sample).ok()?;
        let access = &site.accesses[site.blamed.ok()?];
        (access.thread_local && site.confirms(access, &thread))
            .then_some((access.direction, access.offset))
    }

    /// Whether the sample is in a loop that only waits for memory to change.
    pub(super) fn polls(&self, sample: &Sample) -> bool {
        self.known(sample).is_ok_and(|(known, ..)| known.site.spins)
    }

    fn touch(
        &self,
        sample: &Sample,
        (known, location, thread): (&Known, Location, &Thread),
        index: usize,
    ) -> Option<Touch> {
        let access = &known.site.accesses[index];
        known.site.confirms(access, thread).then_some(())?;
        let address = evaluate(access, thread).or_else(|| {
            let pointer = (sample.space, sample.task.tid, known.function, access.base);
            let (value, sightings) = (*self.pointers.get(&pointer)?)?;
            (sightings >= SIGHTINGS).then(|| value.wrapping_add_signed(access.offset))
        })?;
        let from_pc = access.instruction.0.wrapping_sub(known.pc.0);
        Some(Touch {
            address,
            size: access.size,
            direction: access.direction,
            atomic: access.atomic,
            swaps: access.swaps,
            instruction: Location { offset: location.offset.wrapping_add(from_pc), ..location },
            ip: sample.ip()?.wrapping_add(from_pc),
            blamed: known.site.blamed == Ok(index),
        })
    }
}

fn evaluate(access: &Access, thread: &Thread) -> Option<u64> {
    access.address.as_ref()?.evaluate(thread)
}

fn note(seen: &mut HashMap<Pointer, Sighted>, pointer: Pointer, new: Sighted) {
    let merge = |old: &mut Sighted| {
        let agreed = old.zip(new).filter(|(old, new)| old.0 == new.0);
        *old = agreed.map(|(old, new)| (old.0, old.1.saturating_add(new.1)));
    };
    seen.entry(pointer).and_modify(merge).or_insert(new);
}

fn decode(symbols: &Symbols, sampled: &HashSet<Location>) -> HashMap<Location, Known> {
    let placed = sampled.iter().filter_map(|&location| {
        let (elf, pc) = symbols.elf_address(location)?;
        Some(((location.object, elf.function_range(pc)?.start), pc, location, elf))
    });
    let mut placed: Vec<((ObjectId, ElfAddress), ElfAddress, Location, &Object)> = placed.collect();
    placed.sort_unstable_by_key(|(function, pc, ..)| (*function, *pc));
    let by_function = placed.par_chunk_by(|one, other| one.0 == other.0);
    let sites = by_function.flat_map_iter(|same| {
        let mut decoded = Function::containing(same[0].3, same[0].1);
        same.iter().filter_map(move |&(function, pc, location, _)| {
            Some((location, Known { site: decoded.as_mut()?.site(pc), pc, function }))
        })
    });
    sites.collect::<Vec<_>>().into_iter().collect()
}
