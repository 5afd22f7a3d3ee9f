//! Chooses a rung: a fast one while threads are short, and the slow one while the CPUs are swamped.

use std::time::Duration;

use super::filter::Seen;
use super::ladder::{Rates, SLOW, USUAL};

/// For this long, the rate is at least that of the starting rung.
const START: Duration = Duration::from_millis(150);
/// The share of CPU time that may go unsampled at the ends of threads.
const TOLERATED: f64 = 0.04;
/// Less in the long run, where what is missed may be the whole of one function.
const TOLERATED_IN_BURSTS: f64 = 0.02;
/// Fewer exits than this are a program's end, and not its way of working.
const FEWEST_EXITS: f64 = 4.0;
/// The half-lives of what is remembered, in nanoseconds of CPU time.
const RECENT: f64 = 100e6;
const LONG_RUN: f64 = 2e9;
/// With more runnable threads than this on each CPU, the recorder's share is too small to keep up.
const CROWD: u64 = 32;
/// So many are a crowd while their number rises, since the next look at it may come too late.
const GATHERING_CROWD: u64 = 8;
/// A fast rung fills a ring in milliseconds, so it is not used for this long after a crowd has gathered.
const CALM: Duration = Duration::from_millis(500);
/// So many threads for each CPU could all wake, and fill a ring before the recorder's next turn.
const POSSIBLE_CROWD: u64 = 256;
/// A fast rung is switched copy by copy, so it is not used with more copies than this.
const MOST_COPIES: u64 = 4096;
/// After a loss, the rung is avoided for this long, and twice as long after each further one.
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const MOST_DOUBLINGS: u32 = 8;

/// Sums that fade as CPU time passes.
#[derive(Clone, Copy, Default)]
struct Fading {
    exits: f64,
    /// Nanoseconds at the ends of threads that had no sample, as estimated.
    missed: f64,
    /// Nanoseconds in all.
    cpu: f64,
}

impl Fading {
    fn add(&mut self, new: Self, half_life: f64) {
        let left = 0.5f64.powf(new.cpu / half_life);
        self.exits = self.exits * left + new.exits;
        self.missed = self.missed * left + new.missed;
        self.cpu = self.cpu * left + new.cpu;
    }
}

pub(super) struct Policy {
    periods: Vec<u64>,
    cpus: u64,
    /// Those of the target, runnable or not.
    threads: u64,
    is_crowded: bool,
    /// The last round has added a gathering crowd to them.
    is_gathering: bool,
    /// No rung above the usual one is used before this.
    calm_at: Duration,
    recent: Fading,
    long_run: Fading,
    /// The lowest rung to use, until when.
    floor: (usize, Duration),
    /// The CPU time after which the start ends early, unless short threads have raised the floor.
    starting_ns: Option<u64>,
    /// The highest.
    ceiling: (usize, Duration),
    losses: u32,
}

impl Policy {
    pub(super) fn new(rates: &Rates, threads: usize, cpus: usize, now: Duration) -> Self {
        Self {
            periods: rates.periods(),
            cpus: cpus.max(1) as u64,
            threads: threads as u64,
            is_crowded: false,
            is_gathering: false,
            calm_at: Duration::ZERO,
            recent: Fading::default(),
            long_run: Fading::default(),
            floor: (rates.start(), now + START),
            starting_ns: Some(rates.starting_ns()),
            ceiling: (SLOW, Duration::ZERO),
            losses: 0,
        }
    }

    /// `runnable` gives the number of runnable threads on the whole machine.
    pub(super) fn check_crowding(&mut self, runnable: impl FnOnce() -> Option<u64>, now: Duration) {
        let most = self.cpus
            * match (self.is_gathering, self.is_crowded) {
                (true, _) => GATHERING_CROWD,
                (false, true) => CROWD / 2,
                (false, false) => CROWD,
            };
        // Other programs' threads are often in another scheduling group, where they take less.
        let few = GATHERING_CROWD * self.cpus;
        let competing =
            (self.threads > few).then(runnable).flatten().unwrap_or(0).min(self.threads);
        self.is_crowded = competing > most;
        if competing > few {
            self.calm_at = now + CALM;
        }
    }

    /// Takes in a round that was sampled at `level`.
    pub(super) fn observe(&mut self, seen: &Seen, level: usize, now: Duration) {
        self.is_gathering = seen.forks > seen.exits + GATHERING_CROWD * self.cpus;
        self.threads = (self.threads + seen.forks).saturating_sub(seen.exits);
        // A thread's timer starts with a whole period, and ends with half of one unfinished.
        let unfinished = (seen.exits * self.periods[level]) as f64 / 2.0;
        let is_avoidable = level != SLOW && level + 1 < self.periods.len();
        let new = Fading {
            exits: seen.exits as f64,
            missed: if is_avoidable { unfinished } else { 0.0 },
            cpu: seen.timer_ns as f64 + if level == SLOW { 0.0 } else { unfinished },
        };
        self.recent.add(new, RECENT);
        self.long_run.add(new, LONG_RUN);
        if seen.has_gaps && level > SLOW {
            let backoff = FIRST_BACKOFF * (1 << self.losses.min(MOST_DOUBLINGS));
            (self.ceiling, self.losses) = ((level - 1, now + backoff), self.losses + 1);
        }
        self.starting_ns = self.starting_ns.map(|left| left.saturating_sub(seen.timer_ns));
        if self.starting_ns.take_if(|left| *left == 0).is_some() {
            self.floor.1 = now;
        }
        let needed = self.needed();
        if needed > USUAL && (needed >= self.floor.0 || now >= self.floor.1) {
            (self.floor, self.starting_ns) = ((needed, now + START), None);
        }
    }

    /// The lowest rung that samples the threads fairly.
    fn needed(&self) -> usize {
        let Self { recent, long_run, periods, .. } = self;
        let top = periods.len() - 1;
        // Bursts of short threads that were over before the rate had risen.
        if long_run.exits >= FEWEST_EXITS && long_run.missed > TOLERATED_IN_BURSTS * long_run.cpu {
            return top;
        }
        let is_fair = |level: &usize| {
            let unfinished = recent.exits * periods[*level] as f64 / 2.0;
            recent.exits < FEWEST_EXITS || unfinished <= TOLERATED * recent.cpu
        };
        (USUAL..top).find(is_fair).unwrap_or(top)
    }

    /// The rung to use after `current`.
    pub(super) fn level(&self, current: usize, now: Duration) -> usize {
        let in_force = |(level, until): (usize, Duration)| (now < until).then_some(level);
        let most_threads = (CROWD * self.cpus).min(MOST_COPIES / self.cpus);
        let slack = if current > USUAL { 2 } else { 1 };
        let wanted = match in_force(self.floor) {
            _ if self.is_crowded || self.threads > POSSIBLE_CROWD * self.cpus => SLOW,
            Some(level) if self.threads <= most_threads * slack && now >= self.calm_at => level,
            _ => USUAL,
        };
        wanted.min(in_force(self.ceiling).unwrap_or(wanted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUND: Duration = Duration::from_millis(40);

    /// A busy CPU, and the rung that samples it.
    struct Model {
        policy: Policy,
        level: usize,
        now: Duration,
    }

    impl Model {
        fn new(threads: usize) -> Self {
            let rates = Rates::around(997, None, 450).unwrap();
            let now = Duration::ZERO;
            Self { policy: Policy::new(&rates, threads, 2, now), level: rates.start(), now }
        }

        /// Runs threads that live for `micros` each, and gives the share of time that was sampled.
        fn run(&mut self, rounds: u32, micros: u64) -> f64 {
            let (life, mut sampled) = (micros * 1000, 0);
            for _ in 0..rounds {
                let (period, round) = (self.policy.periods[self.level], ROUND.as_nanos() as u64);
                let exits = round / life;
                let timer_ns = if exits == 0 { round } else { exits * (life / period * period) };
                self.step(Seen { forks: exits, exits, timer_ns, ..Seen::default() });
                sampled += timer_ns;
            }
            sampled as f64 / (ROUND * rounds).as_nanos() as f64
        }

        fn step(&mut self, seen: Seen) {
            self.now += ROUND;
            self.policy.observe(&seen, self.level, self.now);
            self.level = self.policy.level(self.level, self.now);
        }
    }

    const LONG: u64 = 1_000_000;

    #[test]
    fn the_rate_is_high_while_threads_are_short_and_only_then() {
        let mut model = Model::new(1);
        model.run(100, LONG);
        assert_eq!(model.level, USUAL);
        assert!(model.run(50, 320) > 0.9);
        model.run(50, LONG);
        assert_eq!(model.level, USUAL);
        model.run(50, 20_000);
        assert_eq!(model.level, USUAL);
    }

    #[test]
    fn bursts_that_are_over_within_a_round_are_mostly_sampled() {
        let mut model = Model::new(1);
        let bursts = (0..20).map(|_| (model.run(1, 320), model.run(12, LONG)).0);
        assert!(bursts.sum::<f64>() / 20.0 > 0.6);
    }

    #[test]
    fn runnable_threads_lower_the_rate_and_sleeping_ones_only_if_very_many() {
        let mut model = Model::new(2000);
        model.run(1, LONG);
        assert_eq!(model.level, SLOW);
        let mut model = Model::new(400);
        for (runnable, level) in [(3, USUAL), (400, SLOW), (50, SLOW), (3, USUAL)] {
            model.policy.check_crowding(|| Some(runnable), model.now);
            model.run(1, LONG);
            assert_eq!(model.level, level);
        }
    }

    #[test]
    fn a_crowd_is_noticed_while_it_gathers() {
        let mut model = Model::new(1);
        for (forks, level) in [(24, SLOW), (0, USUAL)] {
            model.step(Seen { forks, ..Seen::default() });
            model.policy.check_crowding(|| Some(25), model.now);
            assert_eq!(model.policy.level(model.level, model.now), level);
        }
    }

    #[test]
    fn short_threads_get_a_fast_rung_only_once_a_crowd_has_been_gone_for_a_while() {
        let mut model = Model::new(30);
        model.policy.check_crowding(|| Some(30), model.now);
        model.run(10, 320);
        assert_eq!(model.level, USUAL);
        model.run(5, 320);
        assert!(model.level > USUAL);
    }

    #[test]
    fn a_rung_that_loses_samples_is_avoided_for_longer_each_time() {
        let mut model = Model::new(1);
        model.run(10, LONG);
        let mut rounds_avoided = || {
            model.step(Seen { has_gaps: true, ..Seen::default() });
            (1..).find(|_| (model.run(1, LONG), model.level).1 == USUAL)
        };
        assert_eq!([(); 4].map(|()| rounds_avoided().unwrap()), [2, 3, 5, 10]);
    }
}
