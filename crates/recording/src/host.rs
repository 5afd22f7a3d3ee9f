//! Where and when a recording was made, which decides whether a file here can be one that it names.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use hwtally_format::attr::{Attr, AttrFlags};
use hwtally_symbols::RecordedHost;

use crate::Recording;

impl Recording {
    /// What is known of the recorded machine.
    pub fn host(&self) -> RecordedHost<'_> {
        let last_sample = self.time_span().and_then(|span| self.wall_time(*span.end()));
        RecordedHost {
            architecture: self.architecture(),
            release: self.header.features.os_release.as_deref(),
            owner: self.file.as_ref().map(Metadata::uid),
            ended: last_sample.or_else(|| self.file.as_ref()?.modified().ok()),
        }
    }

    /// A time of day at which process `pid` had not yet started.
    pub fn process_started_after(&self, pid: u32) -> Option<SystemTime> {
        let span = self.time_span()?;
        // A process that was running already is dated 0, which is the boot.
        let start = self.timeline.first_seen(pid)?;
        self.wall_time(start).or_else(|| {
            // The file was created before the first record, unless it is a copy. A copy took less
            // time to write than its samples span.
            let file = self.file.as_ref()?;
            let created = file.created().ok()?;
            let writing = file.modified().ok()?.duration_since(created).ok()?;
            if writing < Duration::from_nanos(span.end().saturating_sub(*span.start())) {
                return None;
            }
            let earliest = shifted(created, *span.start(), start)?;
            Some(if start > 0 { earliest.max(created) } else { earliest })
        })
    }

    /// Whether the samples' times are on `CLOCK_MONOTONIC`, as a jitdump's are.
    pub fn has_monotonic_times(&self) -> bool {
        const CLOCK_MONOTONIC: i32 = 1;
        let is_monotonic = |attr: &Attr| {
            attr.flags.contains(AttrFlags::USE_CLOCKID) && attr.clockid == CLOCK_MONOTONIC
        };
        self.timed && self.events().iter().all(|event| is_monotonic(&event.attr))
    }

    /// The time of day at a timestamp, if the recorder noted both clocks.
    fn wall_time(&self, time: u64) -> Option<SystemTime> {
        let (wall, clock) = self.header.features.wall_clock?;
        shifted(SystemTime::UNIX_EPOCH + Duration::from_nanos(wall), clock, time)
    }
}

/// The time of day at timestamp `to`, given that at `from`.
fn shifted(wall: SystemTime, from: u64, to: u64) -> Option<SystemTime> {
    wall.checked_add(Duration::from_nanos(to))?.checked_sub(Duration::from_nanos(from))
}
