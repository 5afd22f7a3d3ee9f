//! The thread that reads the switches, and looks at the threads that are still blocked.

#![expect(unsafe_code, reason = "clock_gettime")]

use std::collections::{BTreeSet, VecDeque};
use std::io::ErrorKind;
use std::time::Duration;

use hwtally_format::off_cpu::{Fact, Futex};
use hwtally_format::write::{Event, Records};

use super::WaitOptions;
use super::backoff::{Action, Backoff, Limit};
use super::output::Output;
use super::reader::{Reader, read_owner};
use super::switches::{Change, Switch, SwitchRings};
use super::threads::{Block, Threads};
use crate::{AttachPoints, Refusal, Subject, scheduler};

/// Every wait of a millisecond spans a tick.
const TICK: Duration = Duration::from_micros(700);
/// Used while the program is quiet, or has every CPU busy.
const SLOW_TICK: Duration = Duration::from_millis(4);
/// Used while the program is quiet and has every CPU busy, unless a thread waits for a lock.
const SLOWEST_TICK: Duration = Duration::from_millis(16);
/// A short slice gets this thread its CPU as soon as it wakes.
const SLICE: Duration = Duration::from_micros(300);
/// The program is quiet when no short wait has ended for this long.
const QUIET_NS: u64 = 300_000_000;
/// Reads take at most one part in this many of each CPU's time, of at most so many CPUs.
const SHARE: u64 = 100;
/// The same, while the program leaves a CPU to spare.
const SPARE_SHARE: u64 = 20;
const MOST_CPUS: usize = 16;
/// They may run so far ahead of that, which covers a thousand threads that all block at once.
const BURST_NS: u64 = 40_000_000;
/// About what it costs to unwind a stack afterwards.
const UNWIND_NS: u64 = 12_000;
/// Reading stops after so long in one tick, so that the rings are drained in time.
const MOST_IN_A_TICK_NS: u64 = 400_000;
/// The owner of some lock is read this often, while threads wait for one.
const OWNER_NS: u64 = 1_500_000;
/// In one wait, it is read about so many times as the wait's length doubles.
const OWNER_READS: u64 = 64;
const PROMPT_NS: u64 = 200_000;
/// Marks and facts about no thread have this id.
const NOBODY: (u32, u32) = (u32::MAX, u32::MAX);

/// A wait for a lock that names its owner.
struct Contended {
    block: Block,
    lock: Futex,
    owner_at: u64,
    read_at: u64,
}

pub(super) struct Poller {
    rings: SwitchRings,
    switches: Vec<Switch>,
    threads: Threads,
    reader: Reader,
    out: Output,
    backoff: Backoff,
    contended: VecDeque<Contended>,
    clock: i32,
    cpus: usize,
    is_thorough: bool,
    /// For each of the last ticks, whether the program wanted every CPU.
    saturated: u32,
    /// When the reads so far will have been paid for.
    paid_until: u64,
    owner_read_at: u64,
    busy_at: u64,
    paused_at: Option<u64>,
    has_paused: bool,
    has_lost: bool,
    /// Whether any read gave a stack; `None` before the first read.
    has_stacks: Option<bool>,
    /// The processes whose threads may not be read.
    refused: BTreeSet<u32>,
}

impl Poller {
    pub(super) fn open(places: &AttachPoints, options: WaitOptions) -> Result<Self, Refusal> {
        let rings = SwitchRings::open(places, options)?;
        let cpus = std::thread::available_parallelism().map_or(1, |cpus| cpus.get());
        Ok(Self {
            out: Output::new(options.clock, rings.has_kernel_stacks),
            rings,
            switches: Vec::new(),
            threads: Threads::default(),
            reader: Reader::default(),
            backoff: Backoff::new(if options.is_thorough {
                Limit::THOROUGH
            } else {
                Limit::BESIDE_SAMPLES
            }),
            contended: VecDeque::new(),
            clock: options.clock,
            cpus,
            is_thorough: options.is_thorough,
            saturated: 0,
            paid_until: 0,
            owner_read_at: 0,
            busy_at: 0,
            paused_at: None,
            has_paused: false,
            has_lost: false,
            has_stacks: None,
            refused: BTreeSet::new(),
        })
    }

    pub(super) fn events(&self) -> [Event; 2] {
        self.out.events()
    }

    pub(super) fn start(&mut self, places: &AttachPoints) {
        scheduler::set_slice(SLICE);
        if !places.awaits_exec {
            self.rings.enable();
            let since = self.now();
            self.out.fact(NOBODY, since, &Fact::Start);
            for subject in &places.subjects {
                if let Subject::Thread { pid, tid } = *subject {
                    self.threads.assume_blocked(Block { pid, tid, since });
                }
            }
        }
        self.busy_at = self.now();
    }

    /// Does what is due, and returns the time until the next tick.
    pub(super) fn tick(&mut self) -> Duration {
        self.drain();
        let (now, activity) = (self.now(), std::mem::take(&mut self.threads.activity));
        match self.backoff.step(now, activity.switches, activity.running_ns) {
            Some(Action::Pause) => self.pause(),
            Some(Action::Resume) => self.resume(),
            None => {}
        }
        if self.paused_at.is_some() {
            return SLOW_TICK;
        }
        self.saturated = self.saturated << 1 | u32::from(self.threads.wanting_cpus >= self.cpus);
        let has_room = self.is_thorough || self.saturated.count_ones() < u32::BITS / 4;
        self.read_threads(if has_room { SPARE_SHARE } else { SHARE });
        self.read_an_owner();
        if activity.has_short_waits || self.threads.has_unread() {
            self.busy_at = now;
        }
        match (has_room, now.saturating_sub(self.busy_at) < QUIET_NS) {
            (true, true) => TICK,
            (false, false) if self.contended.is_empty() => SLOWEST_TICK,
            _ => SLOW_TICK,
        }
    }

    pub(super) fn take_records(&mut self) -> Option<Records> {
        self.out.take()
    }

    fn drain(&mut self) {
        self.rings.drain(&mut self.switches);
        for switch in self.switches.drain(..) {
            self.out.switch(&switch);
            if let Change::Lost(since) = switch.change {
                self.has_lost = true;
                self.threads.end_all(since, &mut self.out);
                self.out.fact(NOBODY, switch.time, &Fact::Gap(since));
                self.threads.resume(switch.time);
            } else {
                self.threads.apply(switch, &mut self.out);
            }
        }
    }

    fn pause(&mut self) {
        let now = self.stop();
        (self.paused_at, self.has_paused) = (Some(now), true);
    }

    /// Returns the time until which the switches are complete.
    fn stop(&mut self) -> u64 {
        let now = self.now();
        self.rings.disable();
        self.drain();
        self.threads.end_all(now, &mut self.out);
        now
    }

    fn resume(&mut self) {
        self.rings.enable();
        let now = self.now();
        self.end_pause(now);
        self.threads.resume(now);
    }

    fn end_pause(&mut self, now: u64) {
        if let Some(since) = self.paused_at.take() {
            self.out.fact(NOBODY, now, &Fact::Gap(since));
        }
    }

    fn read_threads(&mut self, share: u64) {
        let cpus = self.cpus.clamp(2, MOST_CPUS) as u64;
        let start = self.now();
        let mut now = start;
        while now.saturating_sub(start) < MOST_IN_A_TICK_NS
            && self.paid_until < now + BURST_NS * SHARE / cpus
            && let Some(block) = self.threads.next_unread(now)
        {
            let (reading, before) = (self.reader.read(block, &self.threads), now);
            now = self.now();
            // A longer time was spent preempted.
            let cost = now.saturating_sub(before).min(MOST_IN_A_TICK_NS) + UNWIND_NS;
            self.paid_until = self.paid_until.max(now) + cost * share / cpus;
            match reading.map_err(|error| error.kind()) {
                Ok(Some(reading)) => {
                    self.has_stacks = self.has_stacks.max(Some(!reading.stack.is_empty()));
                    if let Some((lock, owner_at)) = reading.owner {
                        self.contended.push_back(Contended { block, lock, owner_at, read_at: 0 });
                    }
                    self.threads.hold(block.tid, reading, now);
                }
                Err(ErrorKind::PermissionDenied) if is_alive(block) => {
                    _ = self.refused.insert(block.pid)
                }
                Err(ErrorKind::NotFound) => self.threads.forget(block.tid),
                _ => {}
            }
        }
    }

    /// Waiters take turns, so each lock is read in proportion to the time that is lost to it.
    fn read_an_owner(&mut self) {
        let now = self.now();
        while now.saturating_sub(self.owner_read_at) >= OWNER_NS
            && let Some(mut wait) = self.contended.pop_front()
        {
            let Contended { block, lock, owner_at, read_at } = wait;
            if !self.threads.is_blocked(&block) {
                continue;
            }
            if now.saturating_sub(read_at) > now.saturating_sub(block.since) / OWNER_READS {
                let (owner, time) = (read_owner(block.tid, owner_at), self.now());
                // If this thread was preempted meanwhile, the time is not that of the read.
                let is_prompt = time.saturating_sub(now) < PROMPT_NS;
                if self
                    .threads
                    .process_of(owner)
                    .is_some_and(|pid| is_prompt && (lock.is_shared || pid == block.pid))
                {
                    self.out.fact((block.pid, block.tid), time, &Fact::Owner(lock, owner));
                }
                wait.read_at = now;
            }
            self.owner_read_at = now;
            self.contended.push_back(wait);
        }
    }

    /// Ends the waits that are still going on, and returns what the recording lacks.
    pub(super) fn finish(&mut self) -> Vec<String> {
        let now = self.stop();
        self.end_pause(now);
        self.out.fact(NOBODY, now, &Fact::End);
        let paused = self.has_paused.then(|| {
            let limit = self.backoff.limit.a_second;
            format!(
                "a CPU switched threads over {limit} times a second, so switches \
                 were recorded for only a twentieth of that time, to keep the cost down; waits are \
                 scaled up from that"
            )
        });
        let lost = "the recorder fell behind the switches, so waits are scaled up over the gaps";
        let lost = (self.has_lost && !self.has_paused).then(|| lost.to_owned());
        let stackless = "waits have no callers and locks no owners, as process_vm_readv is refused; \
                         a seccomp filter, such as a container's, must allow that call";
        let stackless = (self.has_stacks == Some(false)).then(|| stackless.to_owned());
        [paused, lost, stackless, refusal(&self.refused)].into_iter().flatten().collect()
    }

    fn now(&self) -> u64 {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes one timespec, and `time` is one.
        unsafe { libc::clock_gettime(self.clock, &mut time) };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }
}

/// The files of a thread that is exiting belong to root, which is no refusal.
fn is_alive(Block { pid, tid, .. }: Block) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/task/{tid}/status"));
    status.is_ok_and(|status| status.contains("VmSize:"))
}

fn refusal(pids: &BTreeSet<u32>) -> Option<String> {
    let first = pids.first()?;
    let others =
        if pids.len() > 1 { format!(" and {} more", pids.len() - 1) } else { String::new() };
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let why = match yama.trim() {
        "" | "0" => "it is not dumpable, or it is another user's; run as root",
        "1" => {
            "kernel.yama.ptrace_scope allows that only for a command that hwtally starts, and only \
             if it is dumpable; start it with `hwtally waits -- COMMAND`, or run as root"
        }
        "2" => "kernel.yama.ptrace_scope allows that only with CAP_SYS_PTRACE; run as root",
        _ => "kernel.yama.ptrace_scope allows that to nobody",
    };
    Some(format!(
        "the blocked time of process {first}{others} has no stacks or reasons, as its \
         /proc/PID/task/TID/syscall may not be read: {why}"
    ))
}
