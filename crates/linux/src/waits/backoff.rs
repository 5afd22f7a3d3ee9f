//! Decides when switches come too fast to record them all.
//!
//! Recording a switch costs the program one to four microseconds. Past the limit, they are recorded in
//! short windows, until one of those finds that the rate has fallen.

/// How many switches are recorded in full.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limit {
    /// In each second that a thread is on a CPU, or in each second if less than one CPU is busy.
    pub(super) a_second: u64,
    /// So many more are let through, as a burst of them costs only milliseconds.
    burst: u64,
}

impl Limit {
    /// Where the waits are what the recording is for.
    pub(super) const THOROUGH: Self = Self { a_second: 11_000, burst: 8_000 };
    /// Where the timer takes its part of the same 5% of the program's time.
    pub(super) const BESIDE_SAMPLES: Self = Self { a_second: 7_000, burst: 2_000 };
}

const WINDOW_NS: u64 = 10_000_000;
const PAUSE_NS: u64 = 19 * WINDOW_NS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Pause,
    Resume,
}

#[derive(Debug)]
pub(super) struct Backoff {
    pub(super) limit: Limit,
    /// How far the switches are ahead of what the time allows, in nanoseconds.
    debt: u64,
    paused_until: Option<u64>,
    window_end: Option<u64>,
    last: u64,
}

impl Backoff {
    pub(super) fn new(limit: Limit) -> Self {
        Self { limit, debt: 0, paused_until: None, window_end: None, last: 0 }
    }

    /// `switches` and `running_ns` are since the last call.
    pub(super) fn step(&mut self, now: u64, switches: u64, running_ns: u64) -> Option<Action> {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.last, now));
        if let Some(until) = self.paused_until {
            (now >= until).then_some(())?;
            *self = Self { window_end: Some(now + WINDOW_NS), last: now, ..Self::new(self.limit) };
            return Some(Action::Resume);
        }
        let ns_a_switch = 1_000_000_000 / self.limit.a_second;
        self.debt = (self.debt + switches * ns_a_switch).saturating_sub(elapsed.max(running_ns));
        let window_is_over = self.window_end.take_if(|end| now >= *end).is_some();
        let allowed = if window_is_over { WINDOW_NS / 4 } else { self.limit.burst * ns_a_switch };
        (self.debt > allowed && self.window_end.is_none()).then(|| {
            self.paused_until = Some(now + PAUSE_NS);
            Action::Pause
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// For how many milliseconds of each second switches are recorded.
    fn recorded(limit: Limit, rates: &[u64], busy_cpus: u64) -> Vec<u64> {
        let (mut backoff, mut is_on, mut now) = (Backoff::new(limit), true, 0);
        let second = |rate: &u64| {
            let millisecond = |_| {
                let on = u64::from(is_on);
                now += MS;
                let action = backoff.step(now, on * rate / 1000, on * busy_cpus * MS);
                is_on = action.map_or(is_on, |action| action == Action::Resume);
                on
            };
            (0..1000).map(millisecond).sum()
        };
        rates.iter().map(second).collect()
    }

    #[test]
    fn it_pauses_only_while_switches_come_too_fast_for_the_busy_cpus() {
        assert_eq!(recorded(Limit::THOROUGH, &[5_000, 10_000], 0), [1000, 1000]);
        let times = recorded(Limit::BESIDE_SAMPLES, &[6_000, 10_000, 10_000], 0);
        assert!(times[0] == 1000 && times[1] < 700 && times[2] == 50, "{times:?}");
        assert_eq!(recorded(Limit::THOROUGH, &[80_000], 8), [1000]);
        let times = recorded(Limit::THOROUGH, &[350_000, 350_000, 5_000, 5_000], 1);
        assert!(times[0] < 80 && times[1] == 50 && times[2] > 800 && times[3] == 1000, "{times:?}");
    }
}
