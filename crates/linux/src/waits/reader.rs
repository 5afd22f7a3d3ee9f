//! Reads why a thread is blocked, and its stack, without disturbing it.

#![expect(unsafe_code, reason = "process_vm_readv")]

use std::fs::{self, File};
use std::io::{self, Read};

use hwtally_format::off_cpu::{Blocked, Futex, Subject};
use zerocopy::IntoBytes;

use super::calls::{Call, Class};
use super::descriptors::{Descriptors, MOST_POLLED};
use super::futex;
use super::reading::{Reading, STACK_BYTES};
use super::threads::{Block, Threads};

/// Once the stacks of threads that are still blocked take this much, less of each is read.
const MOST_HELD_BYTES: usize = 64 << 20;
const LEAST_STACK_BYTES: usize = 2 << 10;

#[derive(Default)]
pub(super) struct Reader {
    descriptors: Descriptors,
    stack: Vec<u8>,
}

impl Reader {
    /// `None` if the thread has woken.
    pub(super) fn read(&mut self, block: Block, threads: &Threads) -> io::Result<Option<Reading>> {
        let Block { pid, tid, .. } = block;
        let mut line = [0; 256];
        let length = File::open(format!("/proc/{pid}/task/{tid}/syscall"))?.read(&mut line)?;
        let Some(call) = str::from_utf8(&line[..length]).ok().and_then(Call::parse) else {
            return Ok(None);
        };
        let is_short = threads.held_bytes > MOST_HELD_BYTES;
        self.stack.resize(if is_short { LEAST_STACK_BYTES } else { STACK_BYTES }, 0);
        let length = read_memory(tid, call.sp, &mut self.stack);
        let (sp, pc, stack) = (call.sp, call.pc, self.stack[..length].to_vec());
        let (blocked, owner) = match call.identify() {
            Some((name, Class::Futex)) => in_futex(name, &call, block, threads),
            Some((name, class)) => (self.in_call(name, class, &call, block), None),
            None => (in_other(&call, block), None),
        };
        Ok(Some(Reading { blocked, sp, pc, stack, owner }))
    }

    fn in_call(&mut self, name: &str, class: Class, call: &Call, block: Block) -> Blocked {
        let ([first, second, ..], tid) = (call.arguments, block.tid);
        let subject = match class {
            Class::Always(subject) => subject,
            Class::Reads | Class::Writes => self.descriptors.kind(tid, first as u32),
            Class::Epoll => self.descriptors.kind_in_epoll(block.pid, tid, first as u32),
            Class::Poll => self.descriptors.kind_of_several(tid, polled(tid, call)),
            Class::Select => self.descriptors.kind_of_several(tid, selected(tid, call)),
            Class::Fcntl if matches!(second as i32, libc::F_SETLKW | libc::F_OFD_SETLKW) => {
                Subject::FILE_LOCK
            }
            Class::Fcntl | Class::Futex => Subject::UNKNOWN,
        };
        // A poll of nothing with no timeout is how `pause` is done where there is no such call.
        let never_ends = name == "ppoll" && call.arguments[2] == 0;
        let subject =
            if subject == Subject::TIME && never_ends { Subject::SIGNAL } else { subject };
        let polls = matches!(class, Class::Poll | Class::Select | Class::Epoll);
        Blocked { polls, writes: class == Class::Writes, ..Blocked::new(name, subject) }
    }
}

fn in_futex(
    name: &str,
    call: &Call,
    block: Block,
    threads: &Threads,
) -> (Blocked, Option<(Futex, u64)>) {
    let (address, mut words) = (call.arguments[0], futex::Words::default());
    if read_memory(block.tid, address.wrapping_sub(futex::BEFORE), words.as_mut_bytes()) == 0 {
        // The futex is at the start of its mapping.
        read_memory(block.tid, address, &mut words.as_mut_bytes()[futex::BEFORE as usize..]);
    }
    let found = futex::recognise(call, &words, |tid| threads.process_of(tid).is_some());
    let blocked = Blocked { futex: Some(found.futex), ..Blocked::new(name, found.subject) };
    (blocked, found.owner_at.map(|address| (found.futex, address)))
}

/// A thread that is blocked outside any system call has faulted, unless it was stopped.
fn in_other(call: &Call, Block { pid, tid, .. }: Block) -> Blocked {
    let status = fs::read(format!("/proc/{pid}/task/{tid}/stat")).unwrap_or_default();
    let state = status.iter().rposition(|byte| *byte == b')').and_then(|end| status.get(end + 2));
    match (call.number, state) {
        (_, Some(b'T' | b't')) => Blocked::new("stopped", Subject::UNKNOWN),
        (None, _) if waits_for_a_page(pid, tid) => Blocked::new("page fault", Subject::FILE),
        (None, _) => Blocked::new("page fault", Subject::UNKNOWN),
        (Some(number), _) => Blocked::new(&format!("system call {number}"), Subject::UNKNOWN),
    }
}

/// A fault may also wait for the lock on its address space.
fn waits_for_a_page(pid: u32, tid: u32) -> bool {
    let function = fs::read_to_string(format!("/proc/{pid}/task/{tid}/wchan")).unwrap_or_default();
    !["rwsem", "mmap", "vma"].iter().any(|part| function.contains(part))
}

/// The first descriptors of an array of `struct pollfd`.
fn polled(tid: u32, call: &Call) -> impl Iterator<Item = u32> {
    let mut entries = [[-1_i32; 2]; MOST_POLLED];
    let count = (call.arguments[1] as u32 as usize).min(MOST_POLLED);
    read_memory(tid, call.arguments[0], entries[..count].as_mut_bytes());
    entries.into_iter().filter_map(|[fd, _]| fd.try_into().ok())
}

/// The descriptors in the sets for reading and for writing.
fn selected(tid: u32, call: &Call) -> impl Iterator<Item = u32> {
    const BITS: usize = usize::BITS as usize;
    let count = (call.arguments[0] as u32 as usize).min(libc::FD_SETSIZE);
    let sets = [1, 2].map(|argument| {
        let mut set = [0_usize; libc::FD_SETSIZE / BITS];
        read_memory(tid, call.arguments[argument], set[..count.div_ceil(BITS)].as_mut_bytes());
        set
    });
    let is_set = move |fd: &usize| sets.iter().any(|set| set[fd / BITS] >> (fd % BITS) & 1 == 1);
    (0..count).filter(is_set).map(|fd| fd as u32)
}

/// The thread that the word at `address` names as a lock's owner.
pub(super) fn read_owner(tid: u32, address: u64) -> u32 {
    let mut word = 0_u32;
    read_memory(tid, address, word.as_mut_bytes());
    futex::owner_in(word)
}

/// Returns how many bytes were read, which is fewer where the mapping ends.
fn read_memory(tid: u32, address: u64, buffer: &mut [u8]) -> usize {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as usize as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`, within its length. The other address is only
    // ever used in the other process.
    let length = unsafe { libc::process_vm_readv(tid as libc::pid_t, &local, 1, &remote, 1, 0) };
    length.try_into().unwrap_or(0)
}
