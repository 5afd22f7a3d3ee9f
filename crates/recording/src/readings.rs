//! Turns a sample that read its group's counters into one sample for each counter that moved.

use hashbrown::HashMap;
use hwtally_format::attr::{Attr, AttrFlags, ReadFormat, SampleType};
use hwtally_format::read::Events;
use hwtally_format::sample::Sample;

/// Each counter's total at its last sample. A counter has one ring, so file order is time order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Baselines {
    totals: HashMap<(u64, Option<u32>), u64>,
}

impl Baselines {
    /// Calls `each` with the index and the period of every event that `sample` counts for.
    #[inline(always)]
    pub(crate) fn expand(
        &mut self,
        events: &Events,
        event: usize,
        sample: &Sample,
        mut each: impl FnMut(usize, u64),
    ) {
        let attr = &events[event].attr;
        if attr.sample_type.contains(SampleType::READ) && attr.read_format.contains(ReadFormat::ID)
        {
            self.increases(events, attr, sample, &mut each);
        } else {
            each(event, sample.period());
        }
    }

    #[cold]
    fn increases(
        &mut self,
        events: &Events,
        attr: &Attr,
        sample: &Sample,
        each: &mut dyn FnMut(usize, u64),
    ) {
        // An inherited counter has one id, but a total for each thread.
        let thread = sample.tid().filter(|_| attr.flags.contains(AttrFlags::INHERIT));
        for (id, total) in sample.readings().into_iter().flat_map(|readings| readings.iter()) {
            let Some(member) = events.with_id(id) else { continue };
            let before = self.totals.insert((id, thread), total).unwrap_or(0);
            // A total that fell belongs to a new thread with an old one's number.
            let period = total.checked_sub(before).unwrap_or(total);
            if period != 0 {
                each(member, period);
            }
        }
    }
}
