//! What POWER codes count, beyond what the kernel checks.

use hwtally_power::CodeField::{
    CacheSel, Combine, Pmc as PmcField, Pmcxsel, ThreshCmp, ThreshSel, ThreshStart, ThreshStop,
    Unit,
};
use hwtally_power::{Code, CodeField, Core, Event, Generation, Pmc};

/// The ISA's own cycle and instruction events, which exist on PMC1 only.
const ARCHITECTED: [(Code, Code); 2] =
    [(Code(0x100f0), Code::CYCLES), (Code(0x100fe), Code::INSTRUCTIONS)];
/// The programmable counters' run-latch events, and the counters that do nothing else.
const RUN_LATCH: [(Code, Code); 2] =
    [(Code(0x200f4), Code::RUN_CYCLES), (Code(0x400fa), Code::RUN_INSTRUCTIONS)];

/// `code`, then the codes that count the same and might fit where it does not.
///
/// The kernel knows only some of these, and does not follow one pair to the next.
pub(super) fn equivalents(core: Core, code: Code, per_task: bool) -> Vec<Code> {
    let mut codes = vec![code];
    let mut next = 0;
    while let Some(&known) = codes.get(next) {
        let wider = wider_code(core.generation(), known, per_task);
        for &other in core.candidates(known).iter().chain(&wider) {
            if !codes.contains(&other) {
                codes.push(other);
            }
        }
        next += 1;
    }
    codes
}

fn wider_code(generation: Generation, code: Code, per_task: bool) -> Option<Code> {
    let on_any_counter = code.with(generation, PmcField, 0).ok()?;
    let is_programmable = code.counter().is_some_and(Pmc::is_programmable);
    if is_programmable && [Code::CYCLES, Code::INSTRUCTIONS].contains(&on_any_counter) {
        return Some(on_any_counter);
    }
    let architected = ARCHITECTED.iter().filter(|_| generation >= Generation::Power9);
    // From POWER10 on, PMC5 and PMC6 also count while the thread is idle. A task never is.
    let run_latch = RUN_LATCH.iter().filter(|_| per_task);
    architected.chain(run_latch).find(|(narrow, _)| *narrow == code).map(|(_, wide)| *wide)
}

/// On POWER9, the event on PMC4 that selects the set of L2/L3 events that `code` belongs to.
pub(super) fn pmc4_partner(code: Code) -> Option<Code> {
    let generation = Generation::Power9;
    let mut partner = Code(0).with(generation, PmcField, 4).ok()?;
    for field in [Unit, Combine, Pmcxsel] {
        partner = partner.with(generation, field, code.get(generation, field)?).ok()?;
    }
    Some(partner)
}

/// A setting of `victim` that `intruder` would alter, though the kernel lets them share a group.
pub(super) fn interference(
    generation: Generation,
    intruder: &Event,
    victim: &Event,
) -> Option<CodeField> {
    if generation == Generation::Power8
        || victim.code.counter().is_some_and(|c| !c.is_programmable())
    {
        return None;
    }
    let value = |event: &Event, field| event.code.get(generation, field).unwrap_or(0);
    let adds_to = |field| value(intruder, field) & !value(victim, field) != 0;
    if intruder.code.is_l2_l3() && !victim.code.is_l2_l3() {
        let qualifier = |event| value(event, CacheSel) & 0b11;
        if qualifier(intruder) & !qualifier(victim) != 0 {
            return Some(CacheSel);
        }
    }
    if value(victim, ThreshSel) == 0 || value(intruder, ThreshSel) != 0 {
        return None;
    }
    let has_other_threshold =
        generation >= Generation::Power10 && ![0, victim.threshold].contains(&intruder.threshold);
    let altered = [ThreshStart, ThreshStop, ThreshCmp].into_iter().find(|&field| adds_to(field));
    altered.or(has_other_threshold.then_some(ThreshCmp))
}
