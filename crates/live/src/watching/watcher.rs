//! The thread that watches suspects one after another, within a budget of CPU time.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use hwtally_format::watch::Watch;
use hwtally_linux::Errno;
use hwtally_linux::target::time_and_turns;
use rustix::time::{ClockId, clock_gettime};

use super::bursts::Bursts;
use super::suspects::Suspect;

/// Watching takes one part in this many of one CPU's time, its own and the traps' together.
const BUDGET: u32 = 100;
/// It may be this far ahead of the budget, so that a short program is watched at all.
const ADVANCE: Duration = Duration::from_millis(400);
/// What a hit costs its thread in a virtual machine. Real hardware is quicker.
const TRAP: Duration = Duration::from_micros(15);
/// The pause grows to this part of the time so far, which bounds what a long recording stores.
const SLOWING: u32 = 500;
/// A line is watched this often before the next one, and once less each time that it shows no company.
const TURNS: u32 = 3;
/// When all have had their turns they get more, since the other threads may have been preempted.
const MOST_TURNS: u32 = 12;
/// After this long, lines may be used differently, and get their turns again.
const MEMORY: Duration = Duration::from_secs(2);
/// x86 has four debug registers, and Arm from two up.
const MOST_REGISTERS: usize = 4;
/// After this many refusals in a row, the kernel is not asked again.
const MOST_REFUSALS: u32 = 8;

/// A thread that has had a watchpoint no longer hands its timers to the next thread, and each switch
/// then restarts them, which takes 10 to 20 µs in a virtual machine. So threads are watched only if
/// their turns on a CPU last this long on average.
const SHORTEST_TURN: Duration = Duration::from_millis(1);
/// These are not counted, since a thread may block often while it starts.
const FIRST_TURNS: u32 = 50;

/// Dropping it ends the thread, which removes any watchpoints within a few milliseconds.
pub(super) struct Watcher {
    suspects: Sender<Arc<[Suspect]>>,
    watches: Receiver<Watch>,
}

impl Watcher {
    pub(super) fn spawn() -> io::Result<Self> {
        let ((suspects, offered), (finished, watches)) = (channel(), channel());
        let thread = std::thread::Builder::new().name("watchpoints".to_owned());
        thread.spawn(move || Turns::new().run(&offered, &finished))?;
        Ok(Self { suspects, watches })
    }

    /// Replaces the suspects, of which the first are watched first.
    pub(super) fn offer(&self, suspects: Arc<[Suspect]>) {
        // The thread has ended if the kernel refuses watchpoints.
        let _ = self.suspects.send(suspects);
    }

    /// The watches since the last call.
    pub(super) fn finished(&self) -> impl Iterator<Item = Watch> {
        self.watches.try_iter()
    }
}

struct Turns {
    started: Instant,
    /// The budget is spent until then.
    spent_until: Instant,
    /// The turns that each thread and line have used since `remembered_from`.
    used: HashMap<(u32, u64), u32>,
    remembered_from: Instant,
    registers: usize,
    refusals: u32,
}

fn own_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// `suspect` without the threads that switch too often, if it then still has two.
fn affordable(suspect: &Suspect) -> Option<Suspect> {
    let is_calm = |tid: &u32| {
        let counted = time_and_turns(suspect.pid, *tid);
        counted.is_none_or(|(ran, turns)| ran >= SHORTEST_TURN * turns.saturating_sub(FIRST_TURNS))
    };
    let others = Vec::from_iter(suspect.others.iter().copied().filter(is_calm));
    (!others.is_empty() && is_calm(&suspect.tid)).then_some(Suspect { others, ..*suspect })
}

impl Turns {
    fn new() -> Self {
        let now = Instant::now();
        Self {
            started: now,
            spent_until: now,
            used: HashMap::new(),
            remembered_from: now,
            registers: MOST_REGISTERS,
            refusals: 0,
        }
    }

    fn run(mut self, offered: &Receiver<Arc<[Suspect]>>, finished: &Sender<Watch>) {
        let mut suspects: Arc<[Suspect]> = Arc::default();
        while self.refusals < MOST_REFUSALS {
            let rounds = suspects.iter().map(|it| self.turns_used(it) / TURNS).zip(0..);
            let next: Option<usize> =
                rounds.min().filter(|(round, _)| *round < MOST_TURNS / TURNS).map(|it| it.1);
            let ahead = self.spent_until.saturating_duration_since(Instant::now());
            let pause = next.map_or(Duration::MAX, |_| ahead.saturating_sub(ADVANCE));
            match (offered.recv_timeout(pause), next) {
                (Ok(newer), _) => {
                    suspects = newer;
                    self.forget_old_turns();
                }
                (Err(RecvTimeoutError::Timeout), Some(next)) => {
                    self.watch(&suspects[next]).into_iter().for_each(|it| drop(finished.send(it)));
                }
                (Err(_), _) => return,
            }
        }
    }

    fn turns_used(&self, suspect: &Suspect) -> u32 {
        self.used.get(&(suspect.tid, suspect.address)).copied().unwrap_or(0)
    }

    fn forget_old_turns(&mut self) {
        if self.remembered_from.elapsed() > MEMORY {
            self.used.clear();
            self.remembered_from = Instant::now();
        }
    }

    fn watch(&mut self, suspect: &Suspect) -> Option<Watch> {
        let Some(suspect) = &affordable(suspect) else {
            self.used.insert((suspect.tid, suspect.address), MOST_TURNS);
            return None;
        };
        let (before, mut bursts) = (own_cpu_time(), Bursts::new(suspect, self.registers));
        let result = bursts.watch();
        let cost = own_cpu_time().saturating_sub(before) + TRAP * bursts.traps;
        let pause = (cost * BUDGET).max(self.started.elapsed() / SLOWING);
        self.spent_until = self.spent_until.max(Instant::now()) + pause;
        let turns = match &result {
            Ok(Some(watch)) if !watch.hits.is_empty() => 1,
            Ok(_) => 2,
            Err(Errno::NOSPC) if self.registers > 2 => 0,
            Err(_) => MOST_TURNS,
        };
        *self.used.entry((suspect.tid, suspect.address)).or_default() += turns;
        match result {
            Ok(_) => self.refusals = 0,
            Err(Errno::SRCH) => {}
            Err(Errno::NOSPC) if self.registers > 2 => self.registers -= 1,
            Err(_) => self.refusals += 1,
        }
        result.ok().flatten()
    }
}
