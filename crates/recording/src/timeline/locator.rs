//! Finds the mappings of a stack's addresses, whose neighbours mostly share one.

use std::ops::Range;

use hwtally_format::record::CpuMode;

use super::{Mapping, SpaceId, Timeline};

/// Addresses that are in `mapping` from when it was made until the end.
struct LastHit<'a> {
    space: SpaceId,
    addresses: Range<u64>,
    mapping: &'a Mapping,
}

/// Gives the answers of [`Timeline::code_mapping`], without a search while they are near the last one.
pub struct Locator<'a> {
    timeline: &'a Timeline,
    last: Option<LastHit<'a>>,
}

impl<'a> Locator<'a> {
    /// A locator with nothing cached.
    pub fn new(timeline: &'a Timeline) -> Self {
        Self { timeline, last: None }
    }

    /// As [`Timeline::code_mapping`].
    #[inline]
    pub fn mapping(
        &mut self,
        space: SpaceId,
        moment: u64,
        mode: CpuMode,
        address: u64,
    ) -> Option<&'a Mapping> {
        let timeline = self.timeline;
        let owner = match mode {
            CpuMode::User => space,
            CpuMode::Kernel => SpaceId::KERNEL,
            _ => return timeline.code_mapping(space, moment, mode, address),
        };
        if !self
            .last
            .as_ref()
            .is_some_and(|at| at.space == owner && at.addresses.contains(&address))
        {
            let around = timeline.spaces[owner.0 as usize].history.last_around(address);
            self.last = around.map(|(addresses, index)| LastHit {
                space: owner,
                addresses,
                mapping: &timeline.mappings[index as usize],
            });
        }
        match &self.last {
            Some(at) if at.mapping.moment <= moment => Some(at.mapping),
            _ => timeline.code_mapping(space, moment, mode, address),
        }
    }
}
