//! Tells what a futex is part of, from the call's arguments and the words around it. This needs
//! no symbols, so it holds for stripped and static programs too.

use hwtally_format::off_cpu::{Futex, Subject};

use super::calls::Call;

const WAIT: u64 = 0;
const LOCK_PI: u64 = 6;
const WAIT_BITSET: u64 = 9;
const LOCK_PI2: u64 = 13;
const PRIVATE: u64 = 128;
const CLOCK_REALTIME: u64 = 256;
/// In a futex that holds its owner's id.
const WAITERS: u32 = 1 << 31;
const TID_MASK: u32 = (1 << 30) - 1;
/// "Locked, and there are waiters", in glibc's, Rust's and Go's mutexes.
const CONTENDED: u32 = 2;
/// A futex this near above the stack pointer is the waiter's own, and so is no lock.
const OWN_FRAMES: u64 = 256;

/// How many bytes before the futex are read.
pub(super) const BEFORE: u64 = 12;
/// The futex is the fourth of these.
pub(super) type Words = [u32; 9];

/// What a futex is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Recognised {
    pub(super) subject: Subject,
    pub(super) futex: Futex,
    /// The address of the word that holds the id of the lock's owner.
    pub(super) owner_at: Option<u64>,
}

/// The thread that a lock's word names. It is 0 while nobody holds the lock.
pub(super) fn owner_in(word: u32) -> u32 {
    word & TID_MASK
}

/// `is_thread` says whether a number is the id of another thread of the program.
pub(super) fn recognise(call: &Call, words: &Words, is_thread: impl Fn(u32) -> bool) -> Recognised {
    let [address, operation, expected, ..] = call.arguments;
    let (command, expected) = (operation & 0x7f, expected as u32);
    let is_realtime = operation & CLOCK_REALTIME != 0;
    let word = |offset: isize| words[((BEFORE as isize + offset) / 4) as usize];
    let found = |subject, start: i64, owner: Option<i64>| Recognised {
        subject,
        futex: Futex {
            address: address.wrapping_add_signed(start),
            is_shared: operation & PRIVATE == 0,
        },
        owner_at: owner.map(|offset| address.wrapping_add_signed(offset)),
    };
    let has_waiters = expected & WAITERS != 0;
    // glibc's rwlock has two words of padding after its two futexes.
    let second = if address % 8 == 0 { 4 } else { 0 };
    let is_rwlock = word(second + 4) == 0 && word(second + 8) == 0 && word(second - 12) & 3 != 0;
    match (command, expected) {
        (LOCK_PI | LOCK_PI2, _) => found(Subject::MUTEX, 0, Some(0)),
        // A robust mutex, or one of musl's that checks its owner.
        _ if has_waiters && is_thread(owner_in(expected)) => found(Subject::MUTEX, 0, Some(0)),
        // musl's plain mutex is its second word, and holds EBUSY.
        (WAIT, _) if expected == WAITERS | libc::EBUSY as u32 => found(Subject::MUTEX, -4, None),
        // glibc's mutex: the futex, a count, the owner, the number of users and the kind.
        (WAIT | WAIT_BITSET, CONTENDED)
            if is_thread(word(8)) && word(12) > 0 && word(16) < 1024 =>
        {
            found(Subject::MUTEX, 0, Some(8))
        }
        (WAIT_BITSET, 2 | 3) if is_realtime && is_rwlock => {
            found(Subject::RWLOCK, second as i64 - 12, Some(second as i64 + 12))
        }
        // glibc joins on a thread's id, and musl on a state that follows it.
        (WAIT | WAIT_BITSET, 3..) if operation & PRIVATE == 0 && is_thread(expected) => {
            found(Subject::THREAD, 0, None)
        }
        (WAIT, 2 | 3) if is_thread(word(-8)) && word(-12) != 0 => found(Subject::THREAD, 0, None),
        (_, CONTENDED) if !is_realtime && address.wrapping_sub(call.sp) > OWN_FRAMES => {
            found(Subject::LIKELY_MUTEX, 0, None)
        }
        // Rust's RwLock: readers wait on its state, and writers on the word after that.
        (WAIT_BITSET, _) if !is_realtime && is_rust_rwlock(expected) => {
            found(Subject::RWLOCK, 0, None)
        }
        (WAIT_BITSET, _) if !is_realtime && is_rust_rwlock(word(-4)) && word(-4) & WAITERS != 0 => {
            found(Subject::RWLOCK, -4, None)
        }
        _ => found(Subject::FUTEX, 0, None),
    }
}

/// Its low 30 bits count readers or are all set for a writer, and the two above show waiters. All
/// 32 are also set in the futex of a parked thread.
fn is_rust_rwlock(state: u32) -> bool {
    const MOST_READERS: u32 = 4096;
    let holders = state & TID_MASK;
    state >> 30 != 0
        && state != u32::MAX
        && (holders == TID_MASK || (1..MOST_READERS).contains(&holders))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TID: u32 = 71_000;

    /// The subject, and the offsets of the lock and of its owner from a futex at 0x1000 + `offset`.
    fn of(offset: u64, operation: u64, expected: u32, words: Words) -> (Subject, u64, Option<u64>) {
        let arguments = [0x1000 + offset, operation, expected.into(), 0, 0, 0];
        let call = Call { number: None, arguments, sp: 0x8000, pc: 1 };
        let found = recognise(&call, &words, |tid| tid == TID);
        (found.subject, found.futex.address - 0x1000, found.owner_at.map(|at| at - 0x1000))
    }

    #[test]
    fn locks_are_told_by_their_layout() {
        let (glibc, rust) = (WAIT_BITSET | PRIVATE | CLOCK_REALTIME, WAIT_BITSET | PRIVATE);
        let mutex = [0, 0, 0, 2, 0, TID, 1, 0, 0];
        assert_eq!(of(0, PRIVATE, 2, mutex), (Subject::MUTEX, 0, Some(8)));
        assert_eq!(of(0, rust, 2, [0; 9]), (Subject::LIKELY_MUTEX, 0, None));
        assert_eq!(of(4, PRIVATE, 0x8000_0010, [0; 9]), (Subject::MUTEX, 0, None));
        assert_eq!(of(8, glibc, 3, [9, 11, 0, 3, 1, 0, 0, TID, 0]), (Subject::RWLOCK, 0, Some(24)));
        assert_eq!(of(12, glibc, 3, [3, 0, 1, 3, 0, 0, TID, 0, 0]), (Subject::RWLOCK, 0, Some(24)));
        assert_eq!(
            of(4, rust, 7, [0, 0, 0xbfff_ffff, 7, 0, 0, 0, 0, 0]),
            (Subject::RWLOCK, 0, None)
        );
    }

    #[test]
    fn joins_conditions_and_parked_threads_are_no_locks() {
        assert_eq!(of(0, WAIT_BITSET | CLOCK_REALTIME, TID, [0; 9]).0, Subject::THREAD);
        assert_eq!(of(0, WAIT_BITSET | PRIVATE | CLOCK_REALTIME, 0, [0; 9]).0, Subject::FUTEX);
        assert_eq!(of(0, WAIT_BITSET | PRIVATE, u32::MAX, [0; 9]).0, Subject::FUTEX);
        assert_eq!(of(0x7040, PRIVATE, 2, [0; 9]).0, Subject::FUTEX);
    }
}
