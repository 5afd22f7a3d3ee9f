//! Presents chosen samples of any events as the samples of one, each with a period of its own.
//!
//! What a sample stands for in blocked or elapsed time depends on the whole recording. Once that
//! is worked out, every report and export can show it as it shows any event.

use hashbrown::HashMap;
use hwtally_format::attr::Attr;
use hwtally_format::read::ReadError;

use crate::{Flaw, Recording, Sample};

/// New periods, by a sample's thread id, [moment](Sample::moment) and event.
pub type Periods = HashMap<(u32, u64, usize), u64>;

#[derive(Debug)]
pub(crate) struct Reweighed {
    event: usize,
    periods: Periods,
}

impl Reweighed {
    /// `None` if the sample is not among the chosen.
    pub(crate) fn apply<'a>(&self, sample: &Sample<'a>) -> Option<Sample<'a>> {
        let mut chosen = *sample;
        chosen.period = *self.periods.get(&(sample.task.tid, sample.moment, sample.event))?;
        chosen.event = self.event;
        Some(chosen)
    }
}

impl Recording {
    /// From now on, only the samples in `periods` are visited, as those of a new event.
    pub fn reweigh(&mut self, name: &str, attr: Attr, periods: Periods) -> Result<(), ReadError> {
        let event = self.header.events.add(attr, Vec::new())?;
        self.header.events.rename(event, name.to_owned());
        self.statistics.samples = vec![0; event];
        self.statistics.samples.push(periods.len() as u64);
        self.reweighed = Some(Reweighed { event, periods });
        Ok(())
    }

    /// Adds to its [flaws](Self::flaws).
    pub fn add_note(&mut self, note: String) {
        self.flaws.push(Flaw::Note(note));
    }

    /// Whether its one event was made by [`Self::reweigh`], and so is no CPU time.
    pub fn is_reweighed(&self) -> bool {
        self.reweighed.is_some()
    }
}
