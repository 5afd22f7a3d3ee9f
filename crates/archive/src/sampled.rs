//! Which of a recording's objects a report may need.

use std::collections::BTreeSet;

use hashbrown::HashSet;
use hwtally_format::attr::SampleType;
use hwtally_format::record::CpuMode;
use hwtally_recording::Recording;
use hwtally_recording::timeline::{Locator, ObjectId, SpaceId};

/// Fields from which a report may reach any binary of the process: by a branch, or by the address
/// of a variable. So may it by unwinding and by inference.
const OPEN_ENDED: SampleType = SampleType::BRANCH_STACK.union(SampleType::ADDR);

/// The objects that samples or their call chains are in, and all the code of the sampled
/// processes if the samples hold more than those. No binary is opened.
pub fn sampled_objects(recording: &Recording) -> BTreeSet<ObjectId> {
    let timeline = recording.timeline();
    let start = || (Locator::new(timeline), HashSet::<ObjectId>::new(), HashSet::<SpaceId>::new());
    let workers = recording.fold(start, |(locator, objects, spaces), sample| {
        objects.insert(recording.locate(sample).object);
        for address in sample.callchain().unwrap_or_default().iter() {
            let mode = if address >> 63 == 1 { CpuMode::Kernel } else { CpuMode::User };
            let mapping = locator.mapping(sample.space, sample.moment, mode, address);
            objects.extend(mapping.map(|mapping| mapping.object));
        }
        let attr = &recording.events()[sample.event].attr;
        if attr.sample_type.intersects(OPEN_ENDED) || attr.infers_accesses() {
            spaces.insert(sample.space);
        }
    });
    let mut all = BTreeSet::new();
    for (_, objects, spaces) in workers {
        all.extend(objects);
        all.extend(spaces.into_iter().flat_map(|space| timeline.code_in(space)));
    }
    // A jitdump is mapped only to announce it.
    let dumps: Vec<_> = all.iter().flat_map(|&object| timeline.jitdumps_of(object)).collect();
    all.extend(dumps);
    all.remove(&ObjectId::UNKNOWN);
    all
}
