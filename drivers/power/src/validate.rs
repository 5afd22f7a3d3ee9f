//! The rules that one event must meet by itself.

use crate::CodeField::{
    Bhrb, CacheSel, Ebb, Ifm, SampleMode, ThreshCmp, ThreshSel, ThreshStart, ThreshStop,
};
use crate::Generation::{self, Power8, Power9};
use crate::{Code, CodeField, Core, Event, Fault, Pmc, Threshold};

const DD2_1_ERRATA: &[u64] = &[
    0x10134, 0x1f056, 0x100f4, 0x20112, 0x2d024, 0x3405e, 0x3e15c, 0x3f056, 0x3006c, 0x4e014,
    0x4003c,
];
const DD2_2_ERRATA: &[u64] = &[
    0x1c058, 0x1c05a, 0x1c05c, 0x1d15c, 0x2c056, 0x2c05a, 0x2d152, 0x2d156, 0x2d15e, 0x3c056,
    0x3d152, 0x3d156, 0x4003c, 0x4c056, 0x4c05a, 0x4c15e,
];

impl Core {
    /// Checks the rules that concern `event` alone, taking it as the first of its group.
    ///
    /// A valid L2/L3 event on POWER9 may still need another in its group: see [`Refusal::NeedsPmc4`].
    ///
    /// [`Refusal::NeedsPmc4`]: crate::Refusal::NeedsPmc4
    pub fn validate(self, event: &Event) -> Result<(), Fault> {
        self.validate_member(event, event)
    }

    pub(crate) fn validate_member(self, event: &Event, leader: &Event) -> Result<(), Fault> {
        let (generation, code) = (self.generation, event.code);
        let reserved = code.0 & !permitted_bits(generation);
        if reserved != 0 {
            return Err(Fault::ReservedBits(reserved));
        }
        check_counter(generation, code)?;
        self.check_event_based_branch(event, leader)?;
        if event.branches.is_some_and(|filter| !filter.exists_on(generation)) {
            return Err(Fault::BranchFilter);
        }
        if generation == Power8 {
            return check_power8(code);
        }
        check_reserved_values(generation, code)?;
        if generation == Power9 {
            if code.has(Power9, ThreshSel) {
                check_threshold(Power9, code)?;
            }
            self.check_errata(code)?;
        }
        Ok(())
    }

    fn check_event_based_branch(self, event: &Event, leader: &Event) -> Result<(), Fault> {
        let has = |field| event.code.has(self.generation, field);
        if !has(Ebb) {
            if has(Bhrb) { Err(Fault::BhrbWithoutEbb) } else { Ok(()) }
        } else if event.code.counter().is_none() {
            Err(Fault::EbbWithoutCounter)
        } else if event.sampled || event.branches.is_some() {
            Err(Fault::EbbSampled)
        } else if !(self.per_task && leader.owns_pmu) {
            Err(Fault::EbbShared)
        } else {
            Ok(())
        }
    }

    fn check_errata(self, code: Code) -> Result<(), Fault> {
        let Some(pvr) = self.pvr.filter(|pvr| pvr.is_scale_out()) else { return Ok(()) };
        let (major, minor) = pvr.revision();
        let errata = match (major, minor) {
            (2, 1) => DD2_1_ERRATA,
            (2, 2) => DD2_2_ERRATA,
            _ => &[],
        };
        if errata.contains(&code.0) { Err(Fault::Erratum { major, minor }) } else { Ok(()) }
    }
}

fn permitted_bits(generation: Generation) -> u64 {
    const fn of(generation: Generation) -> u64 {
        let (mut bits, mut index) = (0, 0);
        while index < CodeField::ALL.len() {
            bits |= CodeField::ALL[index].mask(generation);
            index += 1;
        }
        bits
    }
    match generation {
        Power8 => const { of(Power8) },
        Power9 => const { of(Power9) },
        _ => const { of(Generation::Power10) },
    }
}

fn check_counter(generation: Generation, code: Code) -> Result<(), Fault> {
    let (counter, only) = match code.value(generation, CodeField::Pmc) as u8 {
        0..=4 => return Ok(()),
        5 => (Pmc::Pmc5, Code::RUN_INSTRUCTIONS),
        6 => (Pmc::Pmc6, Code::RUN_CYCLES),
        number => return Err(Fault::NoSuchCounter(number)),
    };
    let delivery = Ifm.mask(generation) | Bhrb.mask(generation) | Ebb.mask(generation);
    if code.0 & !delivery == only.0 { Ok(()) } else { Err(Fault::FixedCounter { counter, only }) }
}

fn check_power8(code: Code) -> Result<(), Fault> {
    if code.is_l2_l3() && code.value(Power8, CacheSel) & 0b111 != 0 {
        return Err(Fault::CacheBank);
    }
    if code.is_fabric_match(Power8) { Ok(()) } else { check_threshold(Power8, code) }
}

fn check_threshold(generation: Generation, code: Code) -> Result<(), Fault> {
    let threshold = Threshold::from_bits(generation, code.value(generation, ThreshCmp));
    if threshold.is_malformed() { Err(Fault::MalformedThreshold) } else { Ok(()) }
}

fn check_reserved_values(generation: Generation, code: Code) -> Result<(), Fault> {
    let mode = code.value(generation, SampleMode);
    if mode & 0b11 == 0b11
        || matches!(mode, 0x05 | 0x09 | 0x0d | 0x19 | 0x1a | 0x1d | 0x1e)
        || mode == if generation == Power9 { 0x0c } else { 0x10 }
    {
        return Err(Fault::ReservedValue { field: SampleMode, value: mode });
    }
    for field in [ThreshStart, ThreshStop] {
        if code.value(generation, field) == 0xf {
            return Err(Fault::ReservedValue { field, value: 0xf });
        }
    }
    Ok(())
}
