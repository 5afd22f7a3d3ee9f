//! Checks the time that a timer's samples stand for against the CPU time that was counted.

use hwtally_format::attr::AttrFlags;
use hwtally_format::record::RecordKind;
use hwtally_recording::Flaw;

use super::{Profile, Totals};

/// What was counted while the samples were taken, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct CountedTime {
    /// By the `task-clock` event.
    pub task_clock: Option<u64>,
    /// In user code, by the scheduler. Most kernels split the time by sampling it at each tick.
    pub user: Option<u64>,
    /// In the kernel, likewise.
    pub kernel: Option<u64>,
}

/// Why some CPU time has no samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsampled {
    /// The event leaves the kernel out.
    Kernel,
    /// A thread's first sample comes a whole period after its start, and its last part has none.
    ShortThreads,
    /// A ring buffer was full.
    Lost,
    /// The recording ends before the program did.
    NotRecorded,
    /// None of those explains it.
    Other,
}

impl Unsampled {
    /// Its name in documents.
    pub fn key(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::ShortThreads => "short-threads",
            Self::Lost => "lost-samples",
            Self::NotRecorded => "not-recorded",
            Self::Other => "other",
        }
    }
}

/// All the CPU time of a run, in nanoseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuTime {
    /// What the samples stand for.
    pub sampled: u64,
    /// The rest, by cause. The sum is measured, and its division is an estimate.
    pub unsampled: Vec<(Unsampled, u64)>,
    /// The timer's mean period.
    pub period: u64,
    /// The recorder has sampled less often than usual, since it could not have kept up.
    pub is_rate_lowered: bool,
    /// How many threads there were, in all processes.
    pub threads: u64,
}

/// What limits a recording's coverage.
#[derive(Clone, Copy, Default)]
struct Coverage {
    is_user_only: bool,
    is_partial: bool,
    lost_samples: u64,
    cpus: u64,
}

impl CpuTime {
    /// That of a profile whose first event is a timer.
    pub fn of(profile: &Profile, counted: CountedTime) -> Self {
        let recording = profile.symbols().recording();
        let Some(timer) = recording.events().first().map(|event| &event.attr) else {
            return Self::default();
        };
        let nominal_period = match timer.flags.contains(AttrFlags::FREQ) {
            true => 1_000_000_000 / timer.sample_period.max(1),
            false => timer.sample_period,
        };
        let statistics = recording.statistics();
        let coverage = Coverage {
            is_user_only: timer.flags.contains(AttrFlags::EXCLUDE_KERNEL),
            is_partial: recording.flaws().contains(&Flaw::Unfinished),
            lost_samples: statistics.lost_records,
            cpus: recording.header().features.cpus_online.map_or(1, u64::from),
        };
        // Every thread has a FORK record, but for the first of a command that was started.
        let first = u64::from(timer.flags.contains(AttrFlags::ENABLE_ON_EXEC));
        let threads = first + statistics.records.get(&RecordKind::FORK).unwrap_or(&0);
        let Totals { period: sampled, samples, .. } = profile.total(0);
        let period = sampled.checked_div(samples).unwrap_or(nominal_period);
        let is_rate_lowered = period > nominal_period;
        Self { sampled, unsampled: Vec::new(), period, is_rate_lowered, threads }
            .checked(counted, coverage)
    }

    fn checked(mut self, counted: CountedTime, coverage: Coverage) -> Self {
        // The scheduler misses children that nobody waits for. The clock misses setuid programs and
        // the end of each exit, and includes the time that a hypervisor takes away.
        let scheduled = counted.user.zip(counted.kernel).map(|(user, kernel)| user + kernel);
        let both = [scheduled, counted.task_clock].into_iter().flatten();
        let (least, most) = (both.clone().min().unwrap_or(0), both.max().unwrap_or(0));
        let mut left = most.saturating_sub(self.sampled);
        let mut explain = |cause, time: u64| {
            let time = time.min(left);
            left -= time;
            self.unsampled.extend((time > 0).then_some((cause, time)));
        };
        if coverage.is_partial {
            explain(Unsampled::NotRecorded, u64::MAX);
        }
        let lost = coverage.lost_samples.saturating_mul(self.period);
        explain(Unsampled::Lost, lost);
        // Each thread leaves up to one period unfinished on each CPU that it ran on.
        let unfinished = |cpus: u64| (self.threads * cpus).saturating_mul(self.period);
        if coverage.is_user_only {
            // With few threads, the missing samples measure the kernel better than the ticks do.
            let others = [self.sampled, lost, unfinished(coverage.cpus)];
            let dropped = others.into_iter().fold(least, u64::saturating_sub);
            explain(Unsampled::Kernel, dropped.max(counted.kernel.unwrap_or(0)));
        }
        if self.threads > 1 {
            explain(Unsampled::ShortThreads, unfinished(coverage.cpus.min(2)));
        }
        explain(Unsampled::Other, u64::MAX);
        self
    }

    /// Sampled or not.
    pub fn total(&self) -> u64 {
        self.sampled + self.unsampled.iter().map(|(_, time)| time).sum::<u64>()
    }

    /// The whole that samples are a [share](Totals::percent_of) of.
    pub fn whole(&self) -> Totals {
        Totals { samples: 0, period: self.total(), cost: self.total() }
    }

    /// `time` as a percentage of the total.
    pub fn percent(&self, time: u64) -> f64 {
        100.0 * time as f64 / self.total().max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::Unsampled::*;
    use super::*;

    const MS: u64 = 1_000_000;
    const ROOT: Coverage =
        Coverage { is_user_only: false, is_partial: false, lost_samples: 0, cpus: 2 };
    const USER: Coverage = Coverage { is_user_only: true, ..ROOT };

    /// In milliseconds, with a period of one.
    fn causes(
        sampled: u64,
        threads: u64,
        counted: [u64; 3],
        by: Coverage,
    ) -> Vec<(Unsampled, u64)> {
        let [task_clock, user, kernel] = counted.map(|time| Some(time * MS));
        let time = CpuTime { sampled: sampled * MS, period: MS, threads, ..CpuTime::default() };
        let time = time.checked(CountedTime { task_clock, user, kernel }, by);
        time.unsampled.into_iter().map(|(cause, time)| (cause, time / MS)).collect()
    }

    #[test]
    fn one_thread_s_missing_samples_are_the_kernel_s_whatever_the_ticks_say() {
        assert_eq!(causes(10, 1, [600, 40, 560], USER), [(Kernel, 588), (Other, 2)]);
        assert_eq!(causes(598, 1, [600, 40, 560], ROOT), [(Other, 2)]);
    }

    #[test]
    fn short_threads_are_not_taken_for_the_kernel() {
        let counted = [480, 380, 100];
        assert_eq!(causes(80, 1000, counted, USER), [(Kernel, 100), (ShortThreads, 300)]);
        assert_eq!(causes(180, 1000, counted, ROOT), [(ShortThreads, 300)]);
    }

    #[test]
    fn lost_unrecorded_and_uncounted_time_is_not_the_kernel_s() {
        let lossy = Coverage { lost_samples: 400, ..USER };
        assert_eq!(causes(100, 1, [500, 500, 0], lossy), [(Lost, 400)]);
        let partial = Coverage { is_partial: true, ..USER };
        assert_eq!(causes(100, 1, [500, 500, 0], partial), [(NotRecorded, 400)]);
        assert_eq!(causes(100, 1, [100, 500, 0], USER), [(Other, 400)]);
    }

    #[test]
    fn samples_beyond_the_counts_leave_nothing_unsampled() {
        assert_eq!(causes(110, 4, [100, 90, 10], USER), []);
    }
}
