//! Intel's and AMD's core PMUs. Which counters an event may use comes from the event catalogue.

use hwtally_events::{Arch, Design, Event, IntelCore, Placement};
use hwtally_format::text::counted;

use crate::Counter;
use crate::clash::Clash;
use crate::constraints::{AddedEvent, Assignment, Changes, Origin, PmuContext, Rules};

/// Counters are bits of one mask, at the places that [`Counter::number`] gives.
const FIRST_FIXED: u32 = 32;
const FIRST_METRIC: u32 = 48;
const GENERAL: u64 = (1 << FIRST_FIXED) - 1;
const EVEN: u64 = 0x5555_5555;
const CYCLE_COUNTER: u64 = 1 << (FIRST_FIXED + 1);
const SLOT_COUNTER: u64 = 1 << (FIRST_FIXED + 3);

/// What every Intel core with fixed counters has, apart from the early Atoms.
const ASSUMED_COUNTERS: u8 = 4;

const SLOTS: u64 = 0x0400;
/// `mem-loads-aux`, which the kernel demands beside an event that otherwise counts alone.
const LOAD_AUXILIARY: u64 = 0x8203;

pub(crate) struct X86<'a> {
    context: PmuContext<'a>,
    /// `None` for a CPU that is not on record and could not be probed.
    general: Option<u8>,
    fixed: u8,
    /// Whether it is known which events are limited to which counters.
    knows_constraints: bool,
    /// The counters that the NMI watchdog's event may use, if it is on.
    watchdog: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    /// `None` for a generic event whose code only the kernel knows.
    code: Option<u64>,
    counters: u64,
    /// For `:P`, the counters at the next precise level, which it takes if these are not free.
    less_precise: Option<u64>,
    /// For `slots` and the metrics, whether user space and the kernel are left out.
    filter: Option<[bool; 2]>,
    alone: bool,
    /// It also takes the odd counter above its own.
    paired: bool,
    /// The registers of which one must hold `extra_value`.
    extra_registers: Vec<u32>,
    extra_value: u64,
}

impl Demand {
    fn is_metric(&self) -> bool {
        self.counters >> FIRST_METRIC != 0
    }
}

fn lowest_bits(count: u8) -> u64 {
    (1 << u32::from(count).min(FIRST_FIXED)) - 1
}

impl<'a> X86<'a> {
    pub(super) fn new(context: PmuContext<'a>) -> Option<Self> {
        let core = context.pmu.core?;
        let is_intel = matches!(core.design, Design::Intel(_));
        let (known, free) = (core.counters.as_ref(), context.free_counters());
        let general = free.or(known.map(|counters| counters.general));
        // Intel's rules are needed even without a number, to put `slots` first.
        if context.machine.arch != Arch::X86 || (general.is_none() && !is_intel) {
            return None;
        }
        let architectural = || 3 + u8::from(context.pmu.event("slots").is_some());
        let fixed = known.map(|counters| counters.fixed).or_else(|| is_intel.then(architectural));
        let watchdog = match fixed {
            Some(2..) => Some(CYCLE_COUNTER),
            _ => general.filter(|_| free.is_none()).map(lowest_bits),
        };
        Some(Self {
            context,
            general,
            fixed: fixed.unwrap_or(0),
            knows_constraints: !matches!(
                core.design,
                Design::Unknown | Design::Intel(IntelCore::Other)
            ),
            watchdog: watchdog.filter(|_| context.has_watchdog()),
        })
    }

    /// The general counters. If their number is unknown, braces are left for the kernel to refuse.
    fn present(&self) -> u64 {
        self.general.map_or(GENERAL, lowest_bits)
    }

    fn full(&self) -> Clash {
        Clash::Full { counters: self.general.unwrap_or(ASSUMED_COUNTERS), kind: "general counter" }
    }

    fn counters_of(&self, placement: &Placement) -> u64 {
        match placement.needs_slots {
            true => 1 << (u64::from(FIRST_METRIC) + (placement.config >> 8 & 0b111)),
            // A pseudo-code of a core that is not on record.
            false if placement.general | placement.fixed == 0 => self.present(),
            false if placement.paired => placement.general & self.present() & EVEN,
            false => placement.general & self.present() | placement.fixed << FIRST_FIXED,
        }
    }

    /// Assigns counters, with each `:P` event as precise as those before it leave room for.
    fn assign_most_precisely(&self, demands: &mut [Demand]) -> Result<Vec<Counter>, Clash> {
        loop {
            let assigned = self.assign_beside_watchdog(&demands.iter().collect::<Vec<_>>());
            let last = demands.iter_mut().rfind(|demand| demand.less_precise.is_some());
            match last.filter(|_| assigned.is_err()) {
                Some(demand) => demand.counters |= demand.less_precise.take().unwrap_or(0),
                None => return assigned,
            }
        }
    }

    /// Gives out counters as the kernel does: the events with the fewest choices first, and to each
    /// a fixed counter if it can have one.
    fn assign(&self, demands: &[&Demand], watchdog: Option<u64>) -> Result<Vec<Counter>, Clash> {
        let watchdog = watchdog.map(|counters| Demand { counters, ..Demand::default() });
        let all = watchdog.iter().map(|demand| (None, demand));
        let mut all: Vec<_> = all.chain((0..).map(Some).zip(demands.iter().copied())).collect();
        all.sort_by_key(|(_, demand)| demand.counters.count_ones());
        let mut counters = vec![Counter::General(0); demands.len()];
        let mut taken = 0;
        for (index, demand) in all {
            let mut free = demand.counters & !taken;
            if demand.paired {
                free &= (self.present() & !taken) >> 1;
            }
            let bit = if free & !GENERAL != 0 { free & !GENERAL } else { free }.trailing_zeros();
            if free == 0 {
                return Err(self.exhausted(demand));
            }
            taken |= if demand.paired { 0b11 } else { 0b1 } << bit;
            if let Some(index) = index {
                counters[index] = counter_at(bit, demand.paired);
            }
        }
        Ok(counters)
    }

    fn exhausted(&self, demand: &Demand) -> Clash {
        let general = demand.counters & GENERAL;
        if demand.paired || general == self.present() || demand.counters == 0 {
            self.full()
        } else if demand.counters.is_power_of_two() {
            Clash::Counter(counter_at(demand.counters.trailing_zeros(), false))
        } else {
            Clash::Restricted(general)
        }
    }

    fn assign_beside_watchdog(&self, demands: &[&Demand]) -> Result<Vec<Counter>, Clash> {
        self.assign(demands, self.watchdog).map_err(|clash| {
            let is_to_blame = self.watchdog.is_some() && self.assign(demands, None).is_ok();
            if is_to_blame { Clash::Watchdog } else { clash }
        })
    }
}

fn counter_at(bit: u32, paired: bool) -> Counter {
    match bit {
        FIRST_METRIC.. => Counter::Metric((bit - FIRST_METRIC) as u8),
        FIRST_FIXED.. => Counter::Fixed((bit - FIRST_FIXED) as u8),
        _ if paired => Counter::Pair(bit as u8),
        _ => Counter::General(bit as u8),
    }
}

/// The value of each extra register. Events that want the same value share one.
fn extra_registers<'d>(
    demands: impl IntoIterator<Item = &'d Demand>,
) -> Result<Vec<(u32, u64)>, Clash> {
    let mut held: Vec<(u32, u64)> = Vec::new();
    for Demand { extra_registers: choices, extra_value, .. } in demands {
        let Some(&first) = choices.iter().min() else { continue };
        if choices.iter().any(|&msr| held.contains(&(msr, *extra_value))) {
            continue;
        }
        let free = choices.iter().find(|&&msr| held.iter().all(|&(taken, _)| taken != msr));
        let clash = Clash::ExtraRegister { msr: first, copies: choices.len() as u8 };
        held.push((*free.ok_or(clash)?, *extra_value));
    }
    Ok(held)
}

/// Whether an event that should have the general counters to itself shares them.
fn is_crowded<'d>(placed: impl Iterator<Item = (&'d Demand, &'d Counter)> + Clone) -> bool {
    let on_general = placed.filter(|(demand, counter)| {
        matches!(counter, Counter::General(_)) && demand.code != Some(LOAD_AUXILIARY)
    });
    on_general.clone().any(|(demand, _)| demand.alone) && on_general.count() > 1
}

impl Rules for X86<'_> {
    type Demand = Demand;

    fn describe(&self) -> String {
        let mut text = counted(self.general.unwrap_or(ASSUMED_COUNTERS).into(), "general counter");
        text.extend(self.general.is_none().then_some(" (assumed)"));
        if self.fixed > 0 {
            text += &format!(" and {} fixed", self.fixed);
        }
        text.extend(
            (!self.knows_constraints).then_some("; this CPU's constraints are not on record"),
        );
        text + match self.watchdog {
            Some(CYCLE_COUNTER) => "; the NMI watchdog holds fixed counter 1",
            Some(_) => "; the NMI watchdog holds one",
            None => "",
        }
    }

    /// Constraints that are not on record can only take time away.
    fn is_sure_of(&self, share: f64) -> bool {
        self.general.is_some() && (self.knows_constraints || share < 1.0)
    }

    fn kind(&self) -> Option<u32> {
        Some(self.context.pmu.kind)
    }

    fn demand(&self, event: &Event, _: &Event) -> Result<Demand, String> {
        let at_level = |level| self.context.machine.precise_placement(event.encoding()?, level);
        let modifiers = &event.modifiers;
        let Some(mut placement) = at_level(modifiers.precise) else {
            return Ok(Demand { counters: self.present(), ..Demand::default() });
        };
        let is_possible = |placement: &Placement| placement.general | placement.fixed != 0;
        if modifiers.precise == 3
            && !is_possible(&placement)
            && at_level(2).as_ref().is_some_and(is_possible)
        {
            return Err("it cannot use the counters that offer `ppp`; use `pp`".into());
        }
        let mut less_precise = None;
        if modifiers.precise_max
            && self.context.is_sampled(event)
            && let Some(most_precise) = at_level(3).filter(is_possible)
        {
            less_precise = Some(self.counters_of(&std::mem::replace(&mut placement, most_precise)));
        }
        let is_topdown =
            placement.needs_slots || (placement.config == SLOTS && placement.fixed != 0);
        Ok(Demand {
            code: Some(placement.config),
            counters: self.counters_of(&placement),
            less_precise,
            filter: is_topdown.then_some([modifiers.exclude_user, modifiers.exclude_kernel]),
            alone: placement.taken_alone,
            paired: placement.paired,
            extra_registers: placement.extra_registers,
            extra_value: placement.config1,
        })
    }

    fn fit(&self, demands: &[&Demand], changes: Changes) -> Result<Vec<Assignment<Demand>>, Clash> {
        let mut origins: Vec<Origin> = (0..demands.len()).map(Origin::Requested).collect();
        let mut demands: Vec<Demand> = demands.iter().copied().cloned().collect();
        // As perf does, even between braces.
        if let Some(metric) = demands.iter().position(Demand::is_metric) {
            // The metrics divide up what `slots` counted, whatever their own filters say.
            let filter = demands[metric].filter;
            if demands.iter().any(|demand| demand.filter.is_some() && demand.filter != filter) {
                return Err(Clash::SlotsFilter);
            }
            if let Some(asked) = demands.iter().position(|demand| demand.code == Some(SLOTS)) {
                origins[..=asked].rotate_right(1);
                demands[..=asked].rotate_right(1);
            } else {
                let why = "top-down events are fractions of the slots, which must lead their group";
                let name = Some(match filter {
                    Some([false, true]) => "slots:u",
                    Some([true, false]) => "slots:k",
                    _ => "slots",
                });
                origins
                    .insert(0, Origin::Added(AddedEvent { name, code: SLOTS, why, like: metric }));
                let slots =
                    Demand { code: Some(SLOTS), counters: SLOT_COUNTER, ..Demand::default() };
                demands.insert(0, slots);
            }
        }
        extra_registers(&demands)?;
        let counters = self.assign_most_precisely(&mut demands)?;
        if changes != Changes::AsWritten {
            // Linux does not enforce this one, so braces get a warning instead.
            if is_crowded(demands.iter().zip(&counters)) {
                return Err(Clash::Alone);
            }
            if self.general.is_none() && counters.contains(&Counter::General(ASSUMED_COUNTERS)) {
                return Err(self.full());
            }
        }
        let members = origins.into_iter().zip(demands).zip(counters);
        let members = members.map(|((origin, demand), counter)| Assignment {
            origin,
            open: matches!(origin, Origin::Added(_)).then_some([SLOTS, 0, 0]),
            code: demand.code,
            counter: Some(counter),
            demand,
        });
        Ok(members.collect())
    }

    fn coexist(&self, assignments: &[&Assignment<Demand>]) -> bool {
        let demands: Vec<_> = assignments.iter().map(|assignment| &assignment.demand).collect();
        extra_registers(demands.iter().copied()).is_ok()
            && self.assign(&demands, self.watchdog).is_ok()
    }

    fn choices(&self, demand: &Demand) -> u32 {
        let is_awkward = demand.alone || !demand.extra_registers.is_empty();
        if is_awkward { 0 } else { demand.counters.count_ones() }
    }

    fn are_equivalent(&self, first: &Demand, second: &Demand) -> bool {
        first.code.is_some() && first == second
    }

    fn registers(&self, assignments: &[Assignment<Demand>]) -> Vec<(String, u64)> {
        let held = extra_registers(assignments.iter().map(|assignment| &assignment.demand))
            .unwrap_or_default();
        held.into_iter().map(|(msr, value)| (format!("msr_{msr:x}"), value)).collect()
    }

    fn caveats(
        &self,
        assignments: &[Assignment<Demand>],
        name_of: impl Fn(&Assignment<Demand>) -> String,
        shares_pmu: impl Fn() -> bool,
    ) -> Vec<String> {
        if !assignments.iter().any(|assignment| assignment.demand.alone) {
            return Vec::new();
        }
        let placed = assignments
            .iter()
            .filter_map(|assignment| Some((&assignment.demand, assignment.counter.as_ref()?)));
        let danger = if is_crowded(placed) {
            "but its braces hold other events"
        } else if !self.context.options.sampling && shares_pmu() {
            "but the kernel may run other groups beside it"
        } else {
            return Vec::new();
        };
        let solitary = assignments.iter().filter(|assignment| assignment.demand.alone).map(name_of);
        solitary.map(|name| format!("Intel says to count {name} on its own, {danger}")).collect()
    }
}
