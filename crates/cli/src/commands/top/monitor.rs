//! Turns drained records into a profile of the recent past.

use std::time::{Duration, Instant};

use anyhow::ensure;
use hwtally_analysis::profile::{DecayingProfile, Profile};
use hwtally_analysis::symbols::{OpenBinaries, Symbols};
use hwtally_format::read::Header;
use hwtally_recording::{Flaw, Options, Recording, Stream};
use hwtally_symbols::Search;
use hwtally_view::number::counted;
use hwtally_view::profile::{Live, Settings};

use crate::sampling::live::Drained;

/// So that a batch stays in memory.
const BATCH_SIZE: usize = 4 << 20;

pub(super) struct Monitor<'a> {
    pub(super) settings: &'a Settings,
    pub(super) live: &'a Live,
    stream: Stream,
    binaries: OpenBinaries,
    recent: DecayingProfile,
    delay: Duration,
    /// When the current interval ends.
    due: Instant,
    /// Whether stripped functions get rows of their own, where perf's layout has addresses.
    has_placeholders: bool,
    dropped: u64,
}

fn symbols(recording: &Recording, has_placeholders: bool) -> Symbols<'_> {
    let symbols = Symbols::new(recording, Search::default());
    if has_placeholders { symbols } else { symbols.without_placeholders() }
}

impl<'a> Monitor<'a> {
    pub(super) fn new(
        header: Header,
        settings: &'a Settings,
        live: &'a Live,
        delay: Duration,
        has_placeholders: bool,
    ) -> Self {
        Self {
            settings,
            live,
            stream: Stream::new(header, Options::default()),
            binaries: OpenBinaries::default(),
            recent: DecayingProfile::default(),
            delay,
            due: Instant::now() + delay,
            has_placeholders,
            dropped: 0,
        }
    }

    /// The time until the profile next changes.
    pub(super) fn until_due(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    /// Returns whether an interval has ended.
    pub(super) fn read(&mut self, drained: Drained) -> anyhow::Result<bool> {
        let is_due = self.until_due().is_zero();
        if is_due {
            self.due = Instant::now() + self.delay;
        }
        if self.live.has_ended.get() {
            return Ok(false);
        }
        self.dropped += drained.dropped;
        let mut size = 0;
        for round in drained.rounds {
            self.stream.feed(&round)?;
            self.stream.end_round();
            size += round.len();
            if size >= BATCH_SIZE {
                size = 0;
                self.add_batch()?;
            }
        }
        if drained.is_last {
            self.stream.finish()?;
        }
        self.add_batch()?;
        self.live.has_ended.set(drained.is_last);
        let ends_interval = (is_due || drained.is_last) && !self.live.is_paused.get();
        if ends_interval {
            self.recent.end_interval(self.live.zeroes.get());
        }
        let (threads, objects) = (self.recent.threads(), self.recent.objects());
        self.stream.prune(|tid| threads.contains(&tid));
        self.binaries.close_unused(self.stream.recording().timeline(), |id| objects.contains(&id));
        Ok(ends_interval)
    }

    fn add_batch(&mut self) -> anyhow::Result<()> {
        ensure!(
            self.stream.suits_batches() != Some(false),
            "a hardware trace, or an event without times, cannot be read live; use `hwtally record`"
        );
        if self.stream.advance()? && !self.live.is_paused.get() {
            let symbols = symbols(self.stream.recording(), self.has_placeholders);
            self.binaries.lend(symbols, |symbols| {
                self.recent.add(&Profile::collect(symbols, &self.settings.query));
            });
        }
        Ok(())
    }

    /// Gives `show` the profile, and what may be wrong with it.
    pub(super) fn with_profile<T>(&mut self, show: impl FnOnce(Profile, Vec<String>) -> T) -> T {
        let recording = self.stream.recording();
        let mut warnings = Vec::from_iter(recording.flaws().iter().map(Flaw::to_string));
        if self.dropped > 0 {
            warnings.push(format!(
                "dropped {} that came faster than they could be read; lower -F",
                counted(self.dropped, "sample")
            ));
        }
        self.binaries.lend(symbols(recording, self.has_placeholders), |symbols| {
            let profile = self.recent.profile(symbols);
            warnings.extend(symbols.warnings());
            warnings.extend(profile.stack_quality().warnings());
            show(profile, warnings)
        })
    }
}
