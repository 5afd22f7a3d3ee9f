//! POWER8 to Power11, by the rules of `hwtally-power`.

use std::rc::Rc;

use hwtally_events::{CpuId, Design, Event, Pmu};
use hwtally_power::{
    BranchFilter, Code, Core, Event as PowerEvent, Generation, Group, Pmc, Pvr, Refusal, Solution,
};

use super::power_codes::{equivalents, interference, pmc4_partner};
use crate::Counter;
use crate::clash::Clash;
use crate::constraints::{AddedEvent, Assignment, Changes, Origin, PmuContext, Rules, take_turns};

const COUNTERS: usize = Pmc::ALL.len();
const PROGRAMMABLE: u8 = 4;

/// Bits of `branch_sample_type`, in the order in which the kernel looks at them.
const BRANCH_TYPES: [(u64, Option<BranchFilter>); 6] = [
    (1 << 3, Some(BranchFilter::Any)),
    (1 << 5, None),
    (1 << 6, Some(BranchFilter::IndirectCalls)),
    (1 << 10, Some(BranchFilter::Conditional)),
    (1 << 13, None),
    (1 << 4, Some(BranchFilter::Calls)),
];

/// The generation of a POWER core PMU whose rules are known.
pub fn power_generation(pmu: &Pmu) -> Option<Generation> {
    match pmu.core.as_ref()?.design {
        Design::Power(8) => Some(Generation::Power8),
        Design::Power(9) => Some(Generation::Power9),
        Design::Power(10) => Some(Generation::Power10),
        Design::Power(11) => Some(Generation::Power11),
        _ => None,
    }
}

pub(crate) struct Power<'a> {
    context: PmuContext<'a>,
    core: Core,
    hypervisor: bool,
    programmable: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct Demand {
    event: PowerEvent,
    /// The event's code, then those that count the same.
    codes: Rc<[Code]>,
}

/// A member of a group that is being tried.
type Entry<'d> = (Origin, &'d Demand);

impl<'a> Power<'a> {
    pub(super) fn new(context: PmuContext<'a>) -> Option<Self> {
        let PmuContext { machine, pmu, options } = context;
        let generation = power_generation(pmu)?;
        let own_pvr = match (machine.cpu, &machine.origin) {
            // A model stands for every revision, so no revision's errata apply.
            (_, hwtally_events::Origin::Model(_)) => None,
            (CpuId::Power { pvr }, _) => Some(pvr),
            _ => None,
        };
        // A guest in compatibility mode has a newer PVR than the PMU that it sees.
        let revision = options.pvr.or(own_pvr).and_then(|pvr| Core::from_pvr(Pvr(pvr)));
        let core = revision.filter(|core| core.generation() == generation);
        let hypervisor = options.hypervisor.unwrap_or(machine.power_hv);
        let core = core.unwrap_or(Core::new(generation));
        Some(Self {
            context,
            core: core.hypervisor(hypervisor).per_task(!options.system_wide),
            hypervisor,
            programmable: context.free_counters().unwrap_or(PROGRAMMABLE).min(PROGRAMMABLE),
        })
    }

    /// Opens the events one after another, as `perf_event_open` would, leaving each with the code
    /// that the kernel keeps for it. That may yet be swapped whenever the group is scheduled.
    fn open(&self, events: &mut [PowerEvent]) -> Result<Solution, Clash> {
        let mut group = Group::new(self.core);
        for event in events {
            event.code = group.add(*event).map_err(|refusal| self.clash(refusal))?;
        }
        self.within_limit(group.solve())
    }

    fn within_limit(&self, solved: Result<Solution, Refusal>) -> Result<Solution, Clash> {
        let solution = solved.map_err(|refusal| self.clash(refusal))?;
        let used = solution.placements().iter().filter(|place| place.counter.is_programmable());
        if used.count() > self.programmable.into() { Err(self.full()) } else { Ok(solution) }
    }

    /// Tries each combination of equivalent codes for the events from `from` on.
    fn recode(
        &self,
        entries: &[Entry],
        events: &mut [PowerEvent],
        from: usize,
    ) -> Result<Solution, Clash> {
        let Some(free) = (from..entries.len()).find(|&index| entries[index].1.codes.len() > 1)
        else {
            // The kernel's own alternatives may move a code: opening that one keeps it there.
            return self.within_limit(self.core.solve(events));
        };
        let mut outcome = Err(self.full());
        for &code in entries[free].1.codes.iter() {
            events[free].code = code;
            outcome = self.recode(entries, events, free + 1);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// On POWER9, an event to put on PMC4 for L2/L3 events that have none there.
    fn missing_partner(&self, demands: &[&Demand]) -> Option<Demand> {
        let on_bus = || demands.iter().filter(|demand| demand.event.code.is_l2_l3());
        if self.core.generation() != Generation::Power9 || on_bus().any(|d| selects_bus(d)) {
            return None;
        }
        let sibling = on_bus().next()?.event;
        let mut event = PowerEvent::new(pmc4_partner(sibling.code)?);
        event.exclude_user = sibling.exclude_user;
        event.exclude_kernel = sibling.exclude_kernel;
        event.exclude_hv = sibling.exclude_hv;
        event.exclude_idle = sibling.exclude_idle;
        Some(Demand { event, codes: [event.code].into() })
    }

    /// The first pair in which one event would silently alter the other's setting.
    fn interference(&self, events: &[PowerEvent]) -> Option<(usize, usize, &'static str)> {
        let mut pairs = (0..events.len()).flat_map(|a| (0..events.len()).map(move |b| (a, b)));
        pairs.find_map(|(intruder, victim)| {
            let field = interference(self.core.generation(), &events[intruder], &events[victim])?;
            Some((intruder, victim, field.name()))
        })
    }

    fn full(&self) -> Clash {
        Clash::Full { counters: self.programmable, kind: "programmable counter" }
    }

    fn clash(&self, refusal: Refusal) -> Clash {
        match refusal {
            Refusal::SameCounter { counter, .. } => Clash::Counter(Counter::Pmc(counter.number())),
            Refusal::SharedField { field, .. } => Clash::Setting(field.name()),
            Refusal::NeedsPmc4 { .. } => Clash::NeedsPmc4,
            Refusal::NoAlternatives { .. } => Clash::NoAlternatives,
            Refusal::TooMany => Clash::Full { counters: COUNTERS as u8, kind: "counter" },
            _ => self.full(),
        }
    }
}

fn selects_bus(demand: &Demand) -> bool {
    demand.event.code.is_l2_l3() && demand.event.code.counter() == Some(Pmc::Pmc4)
}

fn events_of<'s>(assignments: impl IntoIterator<Item = &'s Assignment<Demand>>) -> Vec<PowerEvent> {
    assignments.into_iter().map(|assignment| assignment.demand.event).collect()
}

fn branch_filter(types: u64) -> Result<BranchFilter, String> {
    let filter = BRANCH_TYPES.iter().find(|(bit, _)| types & bit != 0).and_then(|(_, kept)| *kept);
    filter.ok_or_else(|| "the branch history has no filter for that type of branch".into())
}

impl Rules for Power<'_> {
    type Demand = Demand;

    fn describe(&self) -> String {
        format!(
            "{} {}, counting {}",
            self.core.generation(),
            if self.hypervisor { "on bare metal" } else { "under a hypervisor" },
            if self.context.options.system_wide { "system-wide" } else { "per task" },
        )
    }

    fn kind(&self) -> Option<u32> {
        Some(self.context.pmu.kind)
    }

    fn demand(&self, asked: &Event, leader: &Event) -> Result<Demand, String> {
        let placement = asked.encoding().and_then(|code| self.context.machine.placement(code));
        let placement =
            placement.ok_or_else(|| format!("{} has no such event", self.core.generation()))?;
        let mut event = PowerEvent::new(Code(placement.config));
        event.threshold = placement.config1;
        event.exclude_user = asked.modifiers.exclude_user;
        event.exclude_kernel = asked.modifiers.exclude_kernel;
        event.exclude_hv = asked.modifiers.exclude_hv;
        event.exclude_idle = asked.modifiers.exclude_idle;
        let branch_types = asked.terms.branch_type.filter(|&types| types != 0);
        event.branches = branch_types.map(branch_filter).transpose()?;
        event.sampled = self.context.is_sampled(asked);
        event.owns_pmu = leader.modifiers.pinned && leader.modifiers.exclusive;
        self.core.validate(&event).map_err(|fault| fault.to_string())?;

        let mut codes = equivalents(self.core, event.code, !self.context.options.system_wide);
        codes.retain(|&code| code == event.code || self.core.validate(&code.into()).is_ok());
        Ok(Demand { event, codes: codes.into() })
    }

    fn fit(&self, demands: &[&Demand], changes: Changes) -> Result<Vec<Assignment<Demand>>, Clash> {
        if changes != Changes::AsWritten && demands.len() > COUNTERS {
            return Err(self.clash(Refusal::TooMany));
        }
        let mut entries: Vec<Entry> = demands
            .iter()
            .enumerate()
            .map(|(index, &demand)| (Origin::Requested(index), demand))
            .collect();
        let partner = self.missing_partner(demands).filter(|_| changes != Changes::AsWritten);
        if let Some(partner) = &partner {
            let why = "POWER9 counts L2/L3 events only beside the one of their set on PMC4";
            entries.push((
                Origin::Added(AddedEvent { name: None, code: partner.event.code.0, why, like: 0 }),
                partner,
            ));
        }
        if changes != Changes::AsWritten && self.core.generation() == Generation::Power9 {
            entries.sort_by_key(|(_, demand)| !selects_bus(demand));
        }
        let mut events: Vec<PowerEvent> = entries.iter().map(|(_, demand)| demand.event).collect();
        let solution = match changes {
            Changes::Recode => self.recode(&entries, &mut events, 0)?,
            _ => self.open(&mut events)?,
        };
        if let (Changes::Recode, Some((.., field))) = (changes, self.interference(&events)) {
            return Err(Clash::Setting(field));
        }
        let placed = entries.iter().zip(events).zip(solution.placements());
        let assignments = placed.map(|((&(origin, asked), mut event), place)| {
            if changes == Changes::Recode {
                event.code = place.code;
            }
            let is_new = matches!(origin, Origin::Added(_))
                || (changes == Changes::Recode && event.code != asked.event.code);
            let demand = Demand { event, ..asked.clone() };
            Assignment {
                origin,
                open: is_new.then_some([place.code.0, demand.event.threshold, 0]),
                demand,
                code: Some(place.code.0),
                counter: Some(Counter::Pmc(place.counter.number())),
            }
        });
        Ok(assignments.collect())
    }

    fn coexist(&self, assignments: &[&Assignment<Demand>]) -> bool {
        self.within_limit(self.core.solve(&events_of(assignments.iter().copied()))).is_ok()
    }

    fn choices(&self, demand: &Demand) -> u32 {
        demand.codes.iter().map(|code| if code.counter().is_some() { 1 } else { 4 }).sum()
    }

    fn are_equivalent(&self, first: &Demand, second: &Demand) -> bool {
        first.event.threshold == second.event.threshold
            && first.codes.iter().any(|code| second.codes.contains(code))
    }

    fn registers(&self, assignments: &[Assignment<Demand>]) -> Vec<(String, u64)> {
        let Ok(solution) = self.core.solve(&events_of(assignments)) else { return Vec::new() };
        let controls = solution.controls();
        let registers = [
            ("mmcr0", controls.mmcr0),
            ("mmcr1", controls.mmcr1),
            ("mmcr2", controls.mmcr2),
            ("mmcr3", controls.mmcr3),
            ("mmcra", controls.mmcra),
        ];
        registers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn keep_apart(&self, groups: &mut [&mut Vec<Assignment<Demand>>]) -> Vec<usize> {
        let generation = self.core.generation();
        let alters = |a: &Assignment<Demand>, b: &Assignment<Demand>| {
            interference(generation, &a.demand.event, &b.demand.event).is_some()
        };
        take_turns(groups.len(), |first, later| {
            let (first, later) = (&groups[first], &groups[later]);
            first.len() + later.len() <= COUNTERS
                && first.iter().any(|a| later.iter().any(|b| alters(a, b) || alters(b, a)))
                && self.coexist(&first.iter().chain(later.iter()).collect::<Vec<_>>())
        })
    }

    fn caveats(
        &self,
        assignments: &[Assignment<Demand>],
        name_of: impl Fn(&Assignment<Demand>) -> String,
        _: impl Fn() -> bool,
    ) -> Vec<String> {
        let name = |index: usize| name_of(&assignments[index]);
        let caveat = self.interference(&events_of(assignments)).map(|(intruder, victim, field)| {
            format!(
                "the kernel accepts {} beside {}, but the first alters the second's {field}",
                name(intruder),
                name(victim)
            )
        });
        let demands: Vec<_> = assignments.iter().map(|assignment| &assignment.demand).collect();
        let unselected = self.missing_partner(&demands).map(|partner| {
            format!(
                "the kernel accepts the group of {}, but nothing on PMC4 selects its L2/L3 events; \
                 put r{:x} first",
                name(0),
                partner.event.code.0
            )
        });
        caveat.into_iter().chain(unselected).collect()
    }
}
