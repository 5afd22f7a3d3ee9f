//! Which threads are blocked, and what has been read about them.

use std::collections::{HashMap, VecDeque};

use super::output::Output;
use super::reading::Reading;
use super::switches::{Change, Switch};

/// A wait that is this old is read ahead of younger ones, every other time.
const OLD_NS: u64 = 10_000_000;
/// A wait that is shorter than this might be missed between two slow ticks.
const SHORT_NS: u64 = 20_000_000;

/// One blocked interval of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) since: u64,
}

#[derive(Default)]
struct Tracked {
    pid: u32,
    /// The time of its last record. One ring can be read before another, so they come out of order.
    last: u64,
    is_running: bool,
    wants_cpu: bool,
    blocked_since: Option<u64>,
    /// With the time at which the read was over.
    reading: Option<(Reading, u64)>,
    kernel_stack: Vec<u64>,
}

/// What has happened since it was last taken.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Activity {
    pub(super) switches: u64,
    pub(super) running_ns: u64,
    pub(super) has_short_waits: bool,
}

#[derive(Default)]
pub(super) struct Threads {
    by_tid: HashMap<u32, Tracked>,
    /// Oldest first, roughly. Some have ended.
    unread: VecDeque<Block>,
    picks: u64,
    pub(super) activity: Activity,
    /// How many are running or preempted.
    pub(super) wanting_cpus: usize,
    /// The size of the stacks that wait for their threads to wake.
    pub(super) held_bytes: usize,
}

impl Threads {
    /// Takes a thread for blocked until a record says otherwise. A read will tell.
    pub(super) fn assume_blocked(&mut self, block: Block) {
        let (pid, blocked_since) = (block.pid, Some(block.since));
        self.forget(block.tid);
        self.by_tid.insert(block.tid, Tracked { pid, blocked_since, ..Tracked::default() });
        self.unread.push_back(block);
    }

    pub(super) fn apply(&mut self, switch: Switch, out: &mut Output) {
        let Switch { time, pid, tid, change } = switch;
        let thread = self.by_tid.entry(tid).or_default();
        if time < thread.last {
            return;
        }
        if let Change::KernelStack(stack) = change {
            thread.kernel_stack = stack;
            return;
        }
        if let Some(since) = thread.blocked_since {
            self.activity.has_short_waits |= time.saturating_sub(since) < SHORT_NS;
            self.held_bytes -= thread.end_wait(tid, time, out);
        } else if thread.is_running {
            self.activity.running_ns += time - thread.last;
        }
        (thread.pid, thread.last, thread.is_running) = (pid, time, change == Change::In);
        self.wanting_cpus -= usize::from(thread.wants_cpu);
        thread.wants_cpu = matches!(change, Change::In | Change::Preempted);
        self.wanting_cpus += usize::from(thread.wants_cpu);
        self.activity.switches += u64::from(change == Change::In);
        match change {
            Change::Blocked => {
                thread.blocked_since = Some(time);
                self.unread.push_back(Block { pid, tid, since: time });
            }
            Change::Exited => self.forget(tid),
            _ => {}
        }
        if self.unread.len() > 2 * self.by_tid.len() + 64 {
            let mut unread = std::mem::take(&mut self.unread);
            unread.retain(|block| self.is_blocked(block));
            self.unread = unread;
        }
    }

    pub(super) fn forget(&mut self, tid: u32) {
        if let Some(thread) = self.by_tid.remove(&tid) {
            self.wanting_cpus -= usize::from(thread.wants_cpu);
            self.held_bytes -= thread.reading.map_or(0, |(reading, _)| reading.stack.len());
        }
    }

    /// Ends every wait at `time`, because no record will say when they end.
    pub(super) fn end_all(&mut self, time: u64, out: &mut Output) {
        for (tid, thread) in &mut self.by_tid {
            self.held_bytes -= thread.end_wait(*tid, time, out);
            *thread = Tracked { pid: thread.pid, ..Tracked::default() };
        }
        self.unread.clear();
        self.wanting_cpus = 0;
    }

    /// After a gap, any thread may be blocked.
    pub(super) fn resume(&mut self, since: u64) {
        let all =
            self.by_tid.iter().map(|(tid, thread)| Block { pid: thread.pid, tid: *tid, since });
        Vec::from_iter(all).into_iter().for_each(|block| self.assume_blocked(block));
    }

    pub(super) fn is_blocked(&self, block: &Block) -> bool {
        self.by_tid.get(&block.tid).is_some_and(|it| it.blocked_since == Some(block.since))
    }

    pub(super) fn process_of(&self, tid: u32) -> Option<u32> {
        self.by_tid.get(&tid).map(|thread| thread.pid)
    }

    pub(super) fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Takes a wait that has not been read. The choice must not depend on what it is for.
    pub(super) fn next_unread(&mut self, now: u64) -> Option<Block> {
        loop {
            self.picks += 1;
            let is_old = now.saturating_sub(self.unread.front()?.since) > OLD_NS;
            let scattered = self.picks.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            let block = match is_old && self.picks.is_multiple_of(2) {
                true => self.unread.pop_front(),
                false => self.unread.swap_remove_back(scattered as usize % self.unread.len()),
            };
            if let Some(block) = block.filter(|block| self.is_blocked(block)) {
                return Some(block);
            }
        }
    }

    /// Keeps what was read of a blocked thread, by a read that was over at `time`.
    pub(super) fn hold(&mut self, tid: u32, reading: Reading, time: u64) {
        if let Some(thread) = self.by_tid.get_mut(&tid) {
            self.held_bytes += reading.stack.len();
            thread.reading = Some((reading, time));
        }
    }
}

impl Tracked {
    /// Writes the sample of a wait, unless the thread woke before the read was over. Returns the
    /// bytes of stack that are no longer held.
    fn end_wait(&mut self, tid: u32, time: u64, out: &mut Output) -> usize {
        let Some((since, (reading, read_at))) = self.blocked_since.take().zip(self.reading.take())
        else {
            return 0;
        };
        let held = reading.stack.len();
        if since.max(read_at) <= time {
            out.blocked((self.pid, tid), since, time, reading, &self.kernel_stack);
        }
        held
    }
}

#[cfg(test)]
mod tests {
    use hwtally_format::off_cpu::{Blocked, Subject};
    use hwtally_format::write::native_records;

    use super::*;

    /// How many samples come of a wait from 100 to 200 that is read at `read_at`.
    fn samples(read_at: u64) -> usize {
        let (mut threads, mut out) = (Threads::default(), Output::new(1, false));
        let switch = |time, change| Switch { time, pid: 7, tid: 8, change };
        threads.apply(switch(100, Change::Blocked), &mut out);
        assert_eq!(threads.next_unread(read_at), Some(Block { pid: 7, tid: 8, since: 100 }));
        assert_eq!(threads.next_unread(read_at), None);
        let blocked = Blocked::new("read", Subject::PIPE);
        threads.hold(8, Reading { blocked, sp: 1, pc: 2, stack: vec![0; 8], owner: None }, read_at);
        threads.apply(switch(200, Change::In), &mut out);
        assert_eq!(threads.held_bytes, 0);
        out.take().map_or(0, |records| native_records(records.as_bytes()).count())
    }

    #[test]
    fn a_read_that_raced_with_the_wake_up_is_dropped() {
        assert_eq!([samples(150), samples(201)], [1, 0]);
    }
}
