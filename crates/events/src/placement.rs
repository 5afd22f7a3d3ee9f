//! What the planner needs to know of a core event.

use crate::event::generic::{self, kind};
use crate::{Design, Encoding, Machine};

/// An event as the hardware sees it, and the counters that can take it.
///
/// On POWER the masks allow every counter, because the code itself holds the constraints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The code in the PMU's own format, also for a generic event.
    pub config: u64,
    /// Its extension, such as the value of an extra register.
    pub config1: u64,
    /// The general counters that can take it: bit n for counter n.
    pub general: u64,
    /// The same, when it is sampled precisely.
    pub precise_general: u64,
    /// The fixed counters that can take it. On Arm, bit 0 is the cycle counter.
    pub fixed: u64,
    /// Intel: no other event may use a general counter meanwhile.
    pub taken_alone: bool,
    /// Intel: it needs one of these MSRs to hold `config1`. Events with equal values can share.
    pub extra_registers: Vec<u32>,
    /// AMD: it takes an even counter and the one after it.
    pub paired: bool,
    /// Intel: a top-down metric, which takes no counter but needs `slots` to lead its group.
    pub needs_slots: bool,
}

impl Machine {
    /// `None` if `encoding` is not for a core PMU, or is a generic event that this CPU lacks.
    pub fn placement(&self, encoding: &Encoding) -> Option<Placement> {
        let pmu = self.pmu(encoding.pmu.as_ref()?)?;
        let core = pmu.core?;
        let low = encoding.config & 0xffff_ffff;
        let named = |name: &str| Some(self.encode_named(pmu, pmu.event(name)?).ok()?.config);
        let config = match encoding.kind {
            kind::HARDWARE if core.design == Design::Arm => {
                *[0x11, 0x08, 0x04, 0x03, 0x21, 0x10, 0x1d, 0x23, 0x24].get(low as usize)?
            }
            kind::HARDWARE => {
                generic::HARDWARE.get(low as usize)?.0.iter().find_map(|n| named(n))?
            }
            kind::CACHE => named(&generic::cache_events().iter().find(|event| event.1 == low)?.0)?,
            _ => encoding.config,
        };
        let general = (1 << core.counters.map_or(4, |counters| counters.general)) - 1;
        let fixed = match (core.design, config) {
            (Design::Arm, 0x11) | (Design::Intel(_), 0xc0) => 1,
            (Design::Intel(_), 0x3c) => 2,
            _ => 0,
        };
        let config1 = encoding.config1;
        Some(Placement {
            config,
            config1,
            general,
            precise_general: general,
            fixed,
            ..Placement::default()
        })
    }
}
