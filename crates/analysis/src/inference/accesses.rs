//! What one sample says about memory, with nothing left of its registers but addresses.
//!
//! [`SampleAccesses::evaluate`] is the only code that reads a sample's registers. A raw sample goes
//! through it at report time; a resolved one went through it while recording, and holds the result.

use hwtally_format::record::CpuMode;
use hwtally_format::sample::Registers;
use hwtally_recording::Sample;
use hwtally_symbols::instruction::{Direction, NoBlame, Snapshot};
use smallvec::SmallVec;

use super::sites::DecodedSite;

const ABI_64: u64 = 2;
/// A register that holds more than this is no stride, and its value is not kept.
const LONGEST_STRIDE: u64 = 1 << 24;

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

/// The registers and the stack of a raw sample.
pub(super) struct UserState<'a>(Registers<'a>, &'a [u8]);

impl<'a> UserState<'a> {
    pub(super) fn of(sample: &Sample<'a>) -> Option<Self> {
        let registers = sample.user_registers().filter(|registers| registers.abi == ABI_64)?;
        (sample.mode() == CpuMode::User)
            .then(|| Self(registers, sample.user_stack().unwrap_or(&[])))
    }
}

impl Snapshot for UserState<'_> {
    fn register(&self, number: u8) -> Option<u64> {
        self.0.get(number.into())
    }

    fn stack(&self) -> &[u8] {
        self.1
    }
}

/// An access that is certain to be made around a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NearbyAccess {
    /// From the sampled instruction to the one that makes it, in bytes.
    pub(super) distance: i64,
    pub(super) size: u16,
    pub(super) direction: Direction,
    pub(super) atomic: bool,
    pub(super) swaps: bool,
    pub(super) in_frame: bool,
    pub(super) thread_local: bool,
    /// Nothing if the sample no longer held, or did not yet hold, what it is made from.
    pub(super) address: Option<u64>,
    /// Stands for one pointer of one function, throughout the recording.
    pub(super) pointer: u32,
    /// From that pointer to the address.
    pub(super) offset: i64,
    /// How far its loop moves it each time, where the code alone does not say.
    pub(super) stride: Option<u32>,
}

/// The accesses around one sample.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SampleAccesses {
    pub(super) all: SmallVec<[NearbyAccess; 8]>,
    /// The index of the one that the thread was waiting for.
    pub(super) blamed: Result<usize, NoAddress>,
    /// The sample is in a loop that only waits for memory to change.
    pub(super) spins: bool,
}

impl SampleAccesses {
    pub(super) fn none(why: NoAddress) -> Self {
        Self { all: SmallVec::new(), blamed: Err(why), spins: false }
    }

    /// An address is kept only if it `is_address`: a wrong guess at the path to a sample would make
    /// one out of whatever a register holds.
    pub(super) fn evaluate(
        decoded: &DecodedSite,
        state: &UserState,
        is_address: impl Fn(u64) -> bool,
    ) -> Self {
        let site = &decoded.site;
        let why = match site.blamed {
            Err(NoBlame::NoAccess) => NoAddress::NoAccess,
            Err(NoBlame::NoInstruction) => NoAddress::NoCode,
            Ok(_) | Err(NoBlame::UnknownPath) => NoAddress::UnknownPath,
        };
        let mut found = Self { spins: site.spins, ..Self::none(why) };
        for (index, (access, &pointer)) in site.accesses.iter().zip(&decoded.pointers).enumerate() {
            let address = access.address.as_ref().and_then(|address| address.evaluate(state));
            if !site.confirms(access, state) || address.is_some_and(|it| !is_address(it)) {
                continue;
            }
            if site.blamed == Ok(index) {
                found.blamed = Ok(found.all.len());
            }
            found.all.push(NearbyAccess {
                distance: access.instruction.0.wrapping_sub(decoded.pc.0) as i64,
                size: access.size,
                direction: access.direction,
                atomic: access.atomic,
                swaps: access.swaps,
                in_frame: access.in_frame,
                thread_local: access.thread_local,
                address,
                pointer,
                offset: access.offset,
                stride: (decoded
                    .stride
                    .as_ref()
                    .filter(|_| site.blamed == Ok(index) && address.is_some()))
                .and_then(|step| Some((step.evaluate(state)? as i64).unsigned_abs()))
                .and_then(|bytes| (1..=LONGEST_STRIDE).contains(&bytes).then_some(bytes as u32)),
            });
        }
        found
    }
}
