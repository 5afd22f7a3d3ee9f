//! Arm's PMUv3, by the allocator of `hwtally-pmuv3`.

use hwtally_events::{CpuId, Design, Event};
use hwtally_format::text::counted;
use hwtally_pmuv3::linux::{self, Config1, Exclude};
use hwtally_pmuv3::{self as pmuv3, Allocator, Features, Filter, Index, Request};

use crate::Counter;
use crate::clash::Clash;
use crate::constraints::{Assignment, Changes, Origin, PmuContext, Rules};

/// What most cores have. sysfs does not give the number.
const USUAL_COUNTERS: u8 = 6;

pub(crate) struct Arm<'a> {
    context: PmuContext<'a>,
    counters: Option<u8>,
    /// Whether the event counters have 64 bits, so that `long` takes only one.
    long_counters: Option<bool>,
    kernel_at_el2: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    request: Request,
    /// False for a generic event whose number only the kernel knows.
    is_known: bool,
    /// `long` with `rdpmc`: user space cannot read a chained pair.
    never_chained: bool,
    filter: Filter,
    caveat: Option<&'static str>,
}

impl<'a> Arm<'a> {
    pub(super) fn new(context: PmuContext<'a>) -> Option<Self> {
        let core = context.pmu.core.filter(|core| core.design == Design::Arm)?;
        let known = core.counters.as_ref().map(|counters| counters.general);
        Some(Self {
            context,
            counters: context.free_counters().or(known).map(|count| count.min(Index::LIMIT)),
            long_counters: match core.id {
                CpuId::Arm { midr } => has_long_counters(midr.into()),
                _ => None,
            },
            kernel_at_el2: context.options.hypervisor.unwrap_or(false),
        })
    }

    fn counters(&self) -> u8 {
        self.counters.unwrap_or(USUAL_COUNTERS)
    }

    fn is_chained(&self, demand: &Demand) -> bool {
        demand.request.long && self.long_counters != Some(true)
    }

    fn allocate(
        &self,
        demands: &[&Demand],
        order: &[usize],
        watchdog: bool,
    ) -> Result<Vec<Assignment<Demand>>, Clash> {
        let counters = self.counters();
        let mut allocator =
            Allocator::new(counters).with_long_counters(self.long_counters == Some(true));
        if watchdog {
            allocator.reserve(pmuv3::Slot::Cycles);
        }
        let full = Clash::Full { counters, kind: "event counter" };
        let assignments = order.iter().map(|&index| {
            let demand = *demands[index];
            let counter = match allocator.allocate(&demand.request).map_err(|_| full)? {
                pmuv3::Slot::Cycles => Counter::Cycles,
                pmuv3::Slot::Chained(_) if demand.never_chained => {
                    return Err(Clash::Counter(Counter::Cycles));
                }
                pmuv3::Slot::Chained(pair) => Counter::Pair(pair.lower().get()),
                single => Counter::General(single.number()),
            };
            let code = demand.is_known.then_some(demand.request.event.0.into());
            Ok(Assignment {
                origin: Origin::Requested(index),
                demand,
                open: None,
                code,
                counter: Some(counter),
            })
        });
        assignments.collect()
    }

    /// The kernel's reasons to refuse one event.
    fn check(&self, event: &Event, request: &Request, config1: Config1) -> Result<(), String> {
        if let Err(error @ pmuv3::Error::ChainAlone) = Allocator::new(2).choose(request) {
            return Err(error.to_string());
        }
        if event.modifiers.exclude_idle {
            return Err("an Arm PMU cannot leave out idle time".into());
        }
        let largest = self.context.pmu.cap("threshold_max");
        let largest =
            largest.and_then(|text| u16::from_str_radix(text.strip_prefix("0x")?, 16).ok());
        if let Some(largest) = largest.filter(|&largest| config1.threshold() > largest) {
            return Err(format!("this core's largest threshold is {largest}"));
        }
        if config1.rdpmc() && self.context.options.system_wide {
            return Err("`rdpmc` works only when counting per task".into());
        }
        let is_cycles = request.event == pmuv3::Event::CPU_CYCLES;
        if config1.rdpmc() && config1.long() && !is_cycles && self.long_counters == Some(false) {
            return Err("`long` with `rdpmc` needs the 64-bit counters of PMUv3p5".into());
        }
        Ok(())
    }
}

/// Whether the core has PMUv3p5, which Linux does not say. Arm's cores have it from Armv9 on.
fn has_long_counters(midr: u64) -> Option<bool> {
    const ARM: u64 = 0x41;
    const EMULATED: u64 = 0;
    match (midr >> 24 & 0xff, midr >> 4 & 0xfff) {
        (ARM, 0xd46..=0xd49 | 0xd4d..=0xd4f | 0xd80..=0xd8f) | (EMULATED, 0x051) => Some(true),
        (ARM, 0xd01..=0xd0e | 0xd40..=0xd44 | 0xd4a..=0xd4c) => Some(false),
        _ => None,
    }
}

impl Rules for Arm<'_> {
    type Demand = Demand;

    fn describe(&self) -> String {
        format!(
            "{}{} and the cycle counter{}; filters for a kernel at EL{}",
            counted(self.counters().into(), "event counter"),
            if self.counters.is_none() { " (assumed)" } else { "" },
            if self.context.has_watchdog() { ", which the NMI watchdog holds" } else { "" },
            if self.kernel_at_el2 { 2 } else { 1 },
        )
    }

    fn is_sure_of(&self, _: f64) -> bool {
        self.counters.is_some()
    }

    fn demand(&self, event: &Event, _: &Event) -> Result<Demand, String> {
        let encoding = event.encoding();
        let placement = encoding.and_then(|encoding| self.context.machine.placement(encoding));
        let config1 = Config1::from_bits(encoding.map_or(0, |encoding| encoding.config1));
        let request = linux::request(placement.as_ref().map_or(0, |known| known.config), config1);
        self.check(event, &request, config1)?;
        let exclude = Exclude {
            user: event.modifiers.exclude_user,
            kernel: event.modifiers.exclude_kernel,
            hv: event.modifiers.exclude_hv,
            host: event.modifiers.exclude_host,
            guest: event.modifiers.exclude_guest,
        };
        Ok(Demand {
            request,
            is_known: placement.is_some(),
            never_chained: config1.rdpmc() && self.long_counters == Some(false),
            filter: exclude.filter(self.kernel_at_el2),
            caveat: placement.and_then(|placement| placement.caveat),
        })
    }

    fn fit(&self, demands: &[&Demand], changes: Changes) -> Result<Vec<Assignment<Demand>>, Clash> {
        let mut order: Vec<usize> = (0..demands.len()).collect();
        if changes != Changes::AsWritten {
            // The cycle counter saves most for a long event, and a single can break up a pair.
            order.sort_by_key(|&i| (!demands[i].never_chained, !self.is_chained(demands[i])));
        }
        let watchdog = self.context.has_watchdog();
        self.allocate(demands, &order, watchdog).map_err(|clash| {
            let is_to_blame = watchdog && self.allocate(demands, &order, false).is_ok();
            if is_to_blame { Clash::Watchdog } else { clash }
        })
    }

    fn choices(&self, demand: &Demand) -> u32 {
        let is_cycles = demand.request.event == pmuv3::Event::CPU_CYCLES;
        u32::from(!self.is_chained(demand)) + u32::from(is_cycles)
    }

    fn are_equivalent(&self, first: &Demand, second: &Demand) -> bool {
        first.is_known && second.is_known && first.request == second.request
    }

    fn registers(&self, assignments: &[Assignment<Demand>]) -> Vec<(String, u64)> {
        let event_type = |request: &Request, filter| {
            Some(request.event_type(Features::empty()).ok()?.with_filter(filter).into_bits())
        };
        let mut registers = Vec::new();
        for Assignment { demand, counter, .. } in
            assignments.iter().filter(|assignment| assignment.demand.is_known)
        {
            let own = event_type(&demand.request, demand.filter);
            let mut set = |number: u8, value: Option<u64>| {
                registers.extend(value.map(|value| (format!("pmevtyper{number}"), value)));
            };
            match *counter {
                Some(Counter::General(number)) => set(number, own),
                Some(Counter::Pair(lower)) => {
                    set(lower, own);
                    set(lower + 1, event_type(&pmuv3::Event::CHAIN.into(), Filter::NSH));
                }
                _ => registers.push(("pmccfiltr".into(), demand.filter.bits().into())),
            }
        }
        registers
    }

    fn caveats(
        &self,
        assignments: &[Assignment<Demand>],
        name_of: impl Fn(&Assignment<Demand>) -> String,
        _: impl Fn() -> bool,
    ) -> Vec<String> {
        let name = &self.context.pmu.name;
        let own = |assignment: &Assignment<Demand>| {
            Some(format!("{} {}", name_of(assignment), assignment.demand.caveat?))
        };
        let mut caveats: Vec<_> = assignments.iter().filter_map(own).collect();
        if self.counters.is_none() && assignments.len() > 2 {
            caveats.push(format!(
                "{name} does not say how many counters it has, so {USUAL_COUNTERS} were assumed"
            ));
        }
        let has_pair = assignments
            .iter()
            .any(|assignment| matches!(assignment.counter, Some(Counter::Pair(_))));
        if self.long_counters.is_none() && has_pair {
            caveats.push(format!(
                "{name} was assumed to have 32-bit counters, so a `long` event takes two"
            ));
        }
        caveats
    }
}
