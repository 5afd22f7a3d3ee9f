//! Records waits beside the samples: for `run`, `waits` and `record --off-cpu`.

use anyhow::anyhow;
use hwtally_format::attr::{AttrFlags, SampleType};
use hwtally_linux::record::{Recorder, Sampling};
use hwtally_linux::waits::{MONOTONIC, WaitOptions, WaitWatcher};
use hwtally_linux::{AttachPoints, Linux};

use super::Args;

/// How much the waits matter to a recording.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Waits {
    #[default]
    LeftOut,
    /// At the least cost, and only if they can be had.
    IfPossible,
    /// With the kernel's stacks where those are allowed.
    Required,
}

/// A recorder, and the watcher of waits on the same threads.
pub(super) type Opened = (Recorder<Linux>, Option<WaitWatcher>);

impl Args {
    pub(super) fn waits(&self) -> Waits {
        if self.contents.off_cpu { Waits::Required } else { self.file.waits }
    }

    /// Makes the other events fit beside those for waits.
    pub(super) fn beside_waits(&self, sampling: Sampling) -> Sampling {
        match self.waits() {
            Waits::LeftOut => sampling,
            _ => Sampling {
                fields: sampling.fields | SampleType::IDENTIFIER,
                clock: sampling.clock.or(Some(MONOTONIC)),
                switches: false,
                ..sampling
            },
        }
    }

    /// Opens the watcher if one is wanted, and then the recorder, which takes what memory is left.
    pub(super) fn open_with_waits(
        &self,
        places: &AttachPoints,
        mut open: impl FnMut(&AttachPoints) -> anyhow::Result<Recorder<Linux>>,
    ) -> anyhow::Result<Opened> {
        let is_required = match self.waits() {
            Waits::LeftOut => return Ok((open(places)?, None)),
            waits => waits == Waits::Required,
        };
        let clock = self.contents.clockid.unwrap_or(MONOTONIC);
        let options = WaitOptions {
            clock,
            kernel_stacks: is_required,
            is_thorough: is_required,
            no_inherit: self.no_inherit,
        };
        let mut watcher = WaitWatcher::open(places, options).map_err(|refusal| refusal.advice());
        let mut recorder = match open(places) {
            Err(_) if !is_required && watcher.is_ok() => {
                watcher = Err("they need as many open files again as the samples do".to_owned());
                open(places)?
            }
            recorder => recorder?,
        };
        // Only a recorder that samples the kernel describes where it lies.
        let sees_kernel = |events: &[hwtally_format::write::Event]| {
            events.iter().any(|event| !event.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL))
        };
        if watcher.as_ref().is_ok_and(|watcher| sees_kernel(watcher.events()))
            && !sees_kernel(&recorder.description().events)
        {
            let options = WaitOptions { kernel_stacks: false, ..options };
            watcher = WaitWatcher::open(places, options).map_err(|refusal| refusal.advice());
        }
        match watcher {
            Ok(watcher) => Ok((recorder, Some(watcher))),
            Err(why) if is_required => Err(anyhow!("cannot record context switches: {why}")),
            Err(why) => {
                recorder.note(format!("waits were not recorded: {why}"));
                Ok((recorder, None))
            }
        }
    }
}
