//! Divides each moment equally among the threads that hold the program up.

use crate::waits::{Reason, State, Waits};

/// A program is oversubscribed while more than this many of its threads queue for each CPU.
const QUEUE_PER_CPU: u32 = 2;
/// A thread that competes for a CPU loses it for a time slice, which is longer than this.
const BRIEF_NS: u64 = 1_000_000;

/// What a thread's state means for the program's progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Running,
    Preempted,
    /// It has not run yet, or has only made way for a thread that it woke. Neither is a lack of CPUs.
    Brief,
    Queued,
    /// It sleeps or waits for a disk, which no other thread can shorten.
    Delayed,
    /// It waits for a peer, which may be another of the program's threads.
    Dependent,
    Unplaced,
    Idle,
}

const ROLES: usize = Role::Idle as usize + 1;

impl Role {
    fn of(waits: &Waits, state: State, is_brief: bool) -> Self {
        match state {
            State::Running => Self::Running,
            State::Runnable if is_brief => Self::Brief,
            State::Runnable => Self::Preempted,
            State::Blocked(None) => Self::Unplaced,
            State::Blocked(Some(index)) => match &waits.waits[index] {
                wait if wait.idle => Self::Idle,
                wait if wait.reason == Reason::Lock => Self::Queued,
                wait if matches!(wait.reason, Reason::Sleep | Reason::Disk) => Self::Delayed,
                _ => Self::Dependent,
            },
        }
    }
}

/// The fraction of a moment that goes to each role, given how many threads have it.
fn divide(threads: [u32; ROLES], cpus: u32) -> [f64; ROLES] {
    let [running, preempted, _, queued, delayed, ..] = threads;
    let mut parts = [0.0; ROLES];
    // Threads that would find no CPU anyway lose nothing by waiting.
    let spare = cpus.saturating_sub(running);
    let queued = queued.min(spare.saturating_sub(preempted));
    let preempted = if spare > 0 { preempted } else { 0 };
    let holders = f64::from(running + delayed + preempted);
    // The holder's time counts towards its lock too, as that is what the queue waits for.
    let held = if queued > 0 { holders.min(1.0) } else { 0.0 };
    let free = 1.0 - held / holders.max(1.0);
    parts[Role::Running as usize] = f64::from(running) * free;
    parts[Role::Delayed as usize] = f64::from(delayed) * free;
    parts[Role::Queued as usize] = f64::from(queued) + held;
    parts[Role::Preempted as usize] = f64::from(preempted) * free;
    let total: f64 = parts.iter().sum();
    if total > 0.0 {
        return parts.map(|part| part / total);
    }
    let mut others = [Role::Brief, Role::Dependent, Role::Unplaced].into_iter();
    parts[others.find(|role| threads[*role as usize] > 0).unwrap_or(Role::Idle) as usize] = 1.0;
    parts
}

/// What a thread that ran from the start would have been charged.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Charge {
    /// Its CPU time.
    pub(super) cpu: f64,
    /// Its part of the elapsed time.
    pub(super) elapsed: f64,
    /// Of that, what it owes to far more threads wanting a CPU than there are.
    pub(super) crowded: f64,
    /// Of that, the time in which no other thread ran.
    pub(super) alone: f64,
}

impl Charge {
    pub(super) fn scaled(self, by: f64) -> Self {
        let Self { cpu, elapsed, crowded, alone } = self;
        Self { cpu: cpu * by, elapsed: elapsed * by, crowded: crowded * by, alone: alone * by }
    }

    /// Removes up to `cpu` nanoseconds of CPU time, with the same part of the rest.
    pub(super) fn take(&mut self, cpu: f64) -> Self {
        let part = if self.cpu > 0.0 { (cpu / self.cpu).clamp(0.0, 1.0) } else { 0.0 };
        let taken = self.scaled(part);
        *self = self.scaled(1.0 - part);
        taken
    }
}

impl std::ops::AddAssign for Charge {
    fn add_assign(&mut self, other: Self) {
        self.cpu += other.cpu;
        self.elapsed += other.elapsed;
        self.crowded += other.crowded;
        self.alone += other.alone;
    }
}

/// The elapsed time by what held the program up, in nanoseconds.
#[derive(Default)]
pub(super) struct Shares {
    /// By wait.
    pub(super) waits: Vec<f64>,
    pub(super) unplaced: f64,
    pub(super) runnable: f64,
    /// The part of that which shows a lack of CPUs.
    pub(super) denied: f64,
    pub(super) idle: f64,
    /// The time in which several threads ran.
    pub(super) parallel: f64,
    /// The charge at each switch.
    running: Vec<(u64, Charge)>,
}

impl Shares {
    pub(super) fn of(waits: &Waits, cpus: u32) -> Self {
        let mut edges = Vec::new();
        for thread in &waits.threads {
            for interval in &thread.intervals {
                let is_brief = interval.start == thread.start || interval.ns() < BRIEF_NS;
                let role = Role::of(waits, interval.state, is_brief);
                edges.push((interval.start, true, role, interval.state));
                edges.push((interval.end, false, role, interval.state));
            }
        }
        edges.sort_unstable_by_key(|(time, begins, _, state)| (*time, *begins, *state));
        let mut shares = Self { waits: vec![0.0; waits.waits.len()], ..Self::default() };
        // What one thread in each role would have been given so far.
        let (mut threads, mut each) = ([0; ROLES], [0.0; ROLES]);
        let (mut now, mut charge) = (waits.coverage.whole.start, Charge::default());
        for (time, begins, role, state) in edges {
            if time > now && threads != [0; ROLES] {
                let ns = waits.coverage.weigh(now, time) as f64;
                let parts = divide(threads, cpus).map(|part| part * ns);
                (0..ROLES)
                    .for_each(|role| each[role] += parts[role] / f64::from(threads[role].max(1)));
                charge += shares.add(threads, parts, ns, cpus);
            }
            if shares.running.last().is_none_or(|(last, _)| *last < time) {
                shares.running.push((time, charge));
            }
            now = time;
            let count = &mut threads[role as usize];
            *count = if begins { *count + 1 } else { count.saturating_sub(1) };
            if let (State::Blocked(Some(wait)), true) = (state, role != Role::Idle) {
                shares.waits[wait] +=
                    if begins { -each[role as usize] } else { each[role as usize] };
            }
        }
        shares
    }

    /// Adds the `parts` of `ns` that are in no wait, and returns a running thread's charge.
    fn add(&mut self, threads: [u32; ROLES], parts: [f64; ROLES], ns: f64, cpus: u32) -> Charge {
        self.runnable += parts[Role::Preempted as usize] + parts[Role::Brief as usize];
        self.denied += parts[Role::Preempted as usize];
        self.unplaced += parts[Role::Unplaced as usize];
        self.idle += parts[Role::Idle as usize];
        let [running, preempted, ..] = threads;
        self.parallel += if running > 1 { ns } else { 0.0 };
        let elapsed = parts[Role::Running as usize] / f64::from(running.max(1));
        let is_crowded = running >= cpus && preempted > QUEUE_PER_CPU * cpus;
        let waiting = f64::from(preempted) / f64::from((running + preempted).max(1));
        Charge {
            cpu: ns,
            elapsed,
            crowded: if is_crowded { elapsed * waiting } else { 0.0 },
            alone: if running == 1 && preempted == 0 { elapsed } else { 0.0 },
        }
    }

    /// The charge to a thread that runs from `start` to `end`.
    pub(super) fn running(&self, start: u64, end: u64) -> Charge {
        let mut charge = self.until(end);
        charge += self.until(start).scaled(-1.0);
        charge
    }

    fn until(&self, time: u64) -> Charge {
        let later = self.running.partition_point(|(at, _)| *at <= time);
        let Some(&(start, before)) = later.checked_sub(1).and_then(|it| self.running.get(it))
        else {
            return Charge::default();
        };
        let Some(&(end, after)) = self.running.get(later) else { return before };
        let part = (time - start) as f64 / (end - start) as f64;
        let mut charge = before.scaled(1.0 - part);
        charge += after.scaled(part);
        charge
    }
}

#[cfg(test)]
mod tests {
    use super::Role::*;
    use super::*;

    /// In percent, for the same roles.
    fn divided<const N: usize>(counts: [(Role, u32); N], cpus: u32) -> [u32; N] {
        let mut threads = [0; ROLES];
        counts.iter().for_each(|(role, count)| threads[*role as usize] = *count);
        let parts = divide(threads, cpus);
        counts.map(|(role, _)| (100.0 * parts[role as usize]).round() as u32)
    }

    #[test]
    fn a_lock_has_its_queue_s_time_and_its_holder_s_but_only_while_a_cpu_is_spare() {
        assert_eq!(divided([(Running, 1), (Queued, 1)], 2), [0, 100]);
        assert_eq!(divided([(Delayed, 1), (Queued, 3)], 2), [0, 100]);
        assert_eq!(divided([(Preempted, 1), (Queued, 3)], 2), [0, 100]);
        assert_eq!(divided([(Running, 7), (Queued, 1)], 8), [75, 25]);
        assert_eq!(divided([(Running, 2), (Queued, 6)], 2), [100, 0]);
    }

    #[test]
    fn threads_lack_a_cpu_only_while_the_program_does_not_have_them_all() {
        assert_eq!(divided([(Running, 1), (Preempted, 3)], 2), [25, 75]);
        assert_eq!(divided([(Running, 2), (Preempted, 2)], 2), [100, 0]);
        assert_eq!(divided([(Running, 1), (Brief, 9)], 2), [100, 0]);
    }

    #[test]
    fn waiting_for_a_peer_counts_only_when_nothing_else_explains_the_moment() {
        assert_eq!(divided([(Running, 1), (Dependent, 1), (Idle, 8)], 2), [100, 0, 0]);
        assert_eq!(divided([(Delayed, 1), (Dependent, 1)], 2), [100, 0]);
        assert_eq!(divided([(Dependent, 1), (Unplaced, 1), (Idle, 1)], 2), [100, 0, 0]);
        assert_eq!(divided([(Running, 1), (Delayed, 9)], 2), [10, 90]);
    }
}
