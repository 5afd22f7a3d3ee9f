//! What hwtally's recorder stores about blocked threads: two events of its own, whose samples have
//! a [`Fact`] as their raw data.
//!
//! A fact is a version, a kind, a subject and flags of one byte each, a thread id of 32 bits, a
//! word of 64 bits, and a name of up to [`LONGEST_CALL`] bytes that ends with a zero. Integers are
//! little-endian. Facts of other versions and kinds are skipped.

use crate::attr::{Attr, kind};
use crate::constants::wire_constants;

const VERSION: u8 = 1;
const FIXED_SIZE: usize = 16;
/// The longest name of a system call that is stored.
pub const LONGEST_CALL: usize = 27;

/// `config1` of each event: "hwtwaits". The kernel's software events do not use that field.
const SIGNATURE: u64 = u64::from_be_bytes(*b"hwtwaits");
const PAGE_FAULTS: u64 = 2;
const CONTEXT_SWITCHES: u64 = 3;
const DUMMY: u64 = 9;

/// The events that show why a thread was not running its own code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitEvent {
    /// `off-cpu`. A sample ends a blocked interval, whose nanoseconds are its period.
    Blocked,
    /// `switches`, which owns the switch records. Its samples are the other facts.
    Switches,
    /// One page fault in several hundred. Its samples have no fact.
    Faults,
}

impl WaitEvent {
    /// The attr that selects it.
    pub fn attr(self) -> Attr {
        let config = match self {
            Self::Blocked => CONTEXT_SWITCHES,
            Self::Switches => DUMMY,
            Self::Faults => PAGE_FAULTS,
        };
        Attr { kind: kind::SOFTWARE, config, config1: SIGNATURE, ..Attr::default() }
    }

    /// Which of them `attr` is, if any.
    #[inline]
    pub fn of(attr: &Attr) -> Option<Self> {
        (attr.config1 == SIGNATURE && attr.kind == kind::SOFTWARE).then_some(match attr.config {
            DUMMY => Self::Switches,
            PAGE_FAULTS => Self::Faults,
            _ => Self::Blocked,
        })
    }
}

wire_constants! {
    /// What a system call waits for, as far as its arguments show.
    Subject(u8) {
        UNKNOWN = 0, TIME = 1, FILE = 2, PIPE = 3, TERMINAL = 4, EVENT = 5, CHILD = 6, SIGNAL = 7,
        SOCKET = 8, LISTENING_SOCKET = 9, ACCEPTED_SOCKET = 10, CONNECTED_SOCKET = 11,
        FILE_LOCK = 12, SEMAPHORE = 13, FUTEX = 14, LIKELY_MUTEX = 15, MUTEX = 16, RWLOCK = 17,
        THREAD = 18,
    }
}

/// Why a thread was blocked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Blocked {
    /// The system call, or `page fault`. It is empty if it is not known.
    pub call: String,
    /// What it waits for. Of several descriptors, the one that says most.
    pub subject: Subject,
    /// The call waits for any of several descriptors.
    pub polls: bool,
    /// It waits to write.
    pub writes: bool,
    /// The futex, or the lock that it is part of.
    pub futex: Option<Futex>,
}

impl Blocked {
    /// In `call`, for `subject`.
    pub fn new(call: &str, subject: Subject) -> Self {
        Self { call: call.to_owned(), subject, polls: false, writes: false, futex: None }
    }
}

/// Where a futex or a lock is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Futex {
    /// Its address.
    pub address: u64,
    /// Whether other processes may use it.
    pub is_shared: bool,
}

/// The raw data of a sample of a [`WaitEvent`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// The sample's thread was blocked until the sample's time.
    Blocked(Blocked),
    /// At the sample's time, a lock in the sample's process named this thread as its owner.
    Owner(Futex, u32),
    /// Switches of threads that were already running are recorded from the sample's time on.
    Start,
    /// Switches from this time until the sample's are missing.
    Gap(u64),
    /// The recording ends.
    End,
}

const POLLS: u8 = 1;
const WRITES: u8 = 2;
const HAS_FUTEX: u8 = 4;
const IS_SHARED: u8 = 8;

impl Fact {
    /// Its stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let none = Blocked::new("", Subject::UNKNOWN);
        let (kind, blocked, futex, tid, word) = match self {
            Self::Blocked(blocked) => (0, blocked, blocked.futex, 0, 0),
            Self::Owner(futex, tid) => (1, &none, Some(*futex), *tid, 0),
            Self::Start => (2, &none, None, 0, 0),
            Self::Gap(start) => (3, &none, None, 0, *start),
            Self::End => (4, &none, None, 0, 0),
        };
        let flags = [
            (blocked.polls, POLLS),
            (blocked.writes, WRITES),
            (futex.is_some(), HAS_FUTEX),
            (futex.is_some_and(|futex| futex.is_shared), IS_SHARED),
        ];
        let flags = flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, bit)| bit).sum();
        let mut bytes = vec![VERSION, kind, blocked.subject.0, flags];
        bytes.extend(tid.to_le_bytes());
        bytes.extend(futex.map_or(word, |futex| futex.address).to_le_bytes());
        bytes.extend(blocked.call.bytes().take(LONGEST_CALL).chain([0]));
        bytes
    }

    /// `None` if `raw` is too short, or of another version or kind.
    pub fn parse(raw: &[u8]) -> Option<Self> {
        let (fixed, name) = raw.split_first_chunk::<FIXED_SIZE>()?;
        let [VERSION, kind, subject, flags, ..] = *fixed else { return None };
        let tid = u32::from_le_bytes(*fixed[4..].first_chunk()?);
        let word = u64::from_le_bytes(*fixed.last_chunk()?);
        let futex = Futex { address: word, is_shared: flags & IS_SHARED != 0 };
        let name = name.iter().take(LONGEST_CALL).take_while(|byte| matches!(byte, b' '..=b'~'));
        Some(match kind {
            0 => Self::Blocked(Blocked {
                call: name.map(|byte| char::from(*byte)).collect(),
                subject: Subject(subject),
                polls: flags & POLLS != 0,
                writes: flags & WRITES != 0,
                futex: (flags & HAS_FUTEX != 0).then_some(futex),
            }),
            1 => Self::Owner(futex, tid),
            2 => Self::Start,
            3 => Self::Gap(word),
            4 => Self::End,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_version_stays_as_it_is() {
        let bytes = b"\x01\x00\x10\x04\0\0\0\0\x40\x30\x20\x10\0\0\0\0futex\0";
        let futex = Some(Futex { address: 0x1020_3040, is_shared: false });
        let fact = Fact::Blocked(Blocked { futex, ..Blocked::new("futex", Subject::MUTEX) });
        assert_eq!((Fact::parse(bytes).as_ref(), &fact.to_bytes()[..]), (Some(&fact), &bytes[..]));
        assert_eq!(Fact::parse(&bytes[..15]), None);
        assert_eq!(Fact::parse(&[&[2], &bytes[1..]].concat()), None);
    }

    #[test]
    fn every_kind_reads_back() {
        let futex = Futex { address: u64::MAX, is_shared: true };
        for fact in [Fact::Owner(futex, 71), Fact::Start, Fact::Gap(9), Fact::End] {
            assert_eq!(Fact::parse(&fact.to_bytes()), Some(fact));
        }
    }
}
