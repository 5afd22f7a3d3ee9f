//! Arm's PMUv3.

use core::mem::MaybeUninit;

use hwtally_pmuv3::fields::Pmuserenr;
use hwtally_pmuv3::{
    Comparison, Context, Counter, CounterMask, Error, Event, Levels, Pmu, Request, Sampler,
    Threshold,
};

use crate::buffer::{hwtally_buffer, hwtally_interrupted, open};
use crate::status::*;
use crate::storage::{Opaque, get, get_mut, put, take};
#[cfg(test)]
use crate::tests::{PmuRegisters as Registers, pmu_registers as registers};

#[cfg(not(test))]
type Registers = hwtally_pmuv3::SystemRegisters;

#[cfg(not(test))]
fn registers() -> Registers {
    // SAFETY: the header asks for EL1 or above, and for each PMU to stay on its core.
    unsafe { Registers::new() }
}

/// Count at Non-secure EL0. A core without EL3 has only the Non-secure levels.
pub const HWTALLY_PMU_AT_NS_EL0: u16 = 1 << 0;
/// Count at Non-secure EL1.
pub const HWTALLY_PMU_AT_NS_EL1: u16 = 1 << 1;
/// Count at Non-secure EL2.
pub const HWTALLY_PMU_AT_NS_EL2: u16 = 1 << 2;
/// Count at Secure EL0.
pub const HWTALLY_PMU_AT_S_EL0: u16 = 1 << 3;
/// Count at Secure EL1.
pub const HWTALLY_PMU_AT_S_EL1: u16 = 1 << 4;
/// Count at Secure EL2.
pub const HWTALLY_PMU_AT_S_EL2: u16 = 1 << 5;
/// Count at Realm EL0.
pub const HWTALLY_PMU_AT_R_EL0: u16 = 1 << 6;
/// Count at Realm EL1.
pub const HWTALLY_PMU_AT_R_EL1: u16 = 1 << 7;
/// Count at Realm EL2.
pub const HWTALLY_PMU_AT_R_EL2: u16 = 1 << 8;
/// Count at EL3.
pub const HWTALLY_PMU_AT_EL3: u16 = 1 << 9;

/// The event SW_INCR.
pub const HWTALLY_PMU_SW_INCR: u16 = 0x00;
/// The event INST_RETIRED.
pub const HWTALLY_PMU_INST_RETIRED: u16 = 0x08;
/// The event CPU_CYCLES.
pub const HWTALLY_PMU_CPU_CYCLES: u16 = 0x11;

/// Count only in cycles with any other number of events than the threshold.
pub const HWTALLY_PMU_NOT_EQUAL: u8 = 1;
/// Count only in cycles with exactly that many.
pub const HWTALLY_PMU_EQUAL: u8 = 2;
/// Count only in cycles with that many or more.
pub const HWTALLY_PMU_AT_LEAST: u8 = 3;
/// Count only in cycles with fewer.
pub const HWTALLY_PMU_BELOW: u8 = 4;

/// One core's PMUv3. Use it at EL1 or above.
#[repr(C)]
pub struct hwtally_pmu {
    opaque: [MaybeUninit<u64>; 12],
}

/// A counter, from hwtally_pmu_add or hwtally_pmu_add_sampler.
#[repr(C)]
pub struct hwtally_pmu_counter {
    opaque: [MaybeUninit<u64>; 6],
}

/// The PMU's registers, from hwtally_pmu_save.
#[repr(C)]
pub struct hwtally_pmu_context {
    opaque: [MaybeUninit<u64>; 80],
}

/// What to count. Every member but `event` may be left zero.
#[repr(C)]
#[derive(Debug, Default)]
pub struct hwtally_pmu_request {
    /// The event's number.
    pub event: u16,
    /// A sum of HWTALLY_PMU_AT_*, or 0 for every level.
    pub levels: u16,
    /// Use 64 bits, even if that takes two counters.
    pub wide: bool,
    /// Count for every thread of a multithreaded core.
    pub all_threads: bool,
    /// Count every 64th cycle.
    pub divided: bool,
    /// One of HWTALLY_PMU_NOT_EQUAL to HWTALLY_PMU_BELOW, or 0 for no threshold.
    pub comparison: u8,
    /// What each cycle's events are compared with.
    pub threshold: u16,
    /// Add one for a cycle that passes, rather than its events.
    pub count_cycles: bool,
}

pub(crate) enum AnyCounter {
    Counting(Counter),
    Sampling(Sampler),
}

// SAFETY: the struct is only its array, and the tag is its own.
unsafe impl Opaque for hwtally_pmu {
    type Value = Pmu<Registers>;
    const TAG: [u8; 8] = *b"hwt.pmu.";
}

// SAFETY: the same.
unsafe impl Opaque for hwtally_pmu_counter {
    type Value = AnyCounter;
    const TAG: [u8; 8] = *b"hwt.pmuc";
}

// SAFETY: the same.
unsafe impl Opaque for hwtally_pmu_context {
    type Value = Context;
    const TAG: [u8; 8] = *b"hwt.pmux";
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::NoPmu => HWTALLY_ERROR_ABSENT,
            Error::NoFreeCounter | Error::NoFreePair => HWTALLY_ERROR_NO_FREE_COUNTER,
            Error::EventNotImplemented(_) | Error::EventTooWide(_) => HWTALLY_ERROR_EVENT,
            Error::ChainAlone | Error::NotSoftwareIncrement => HWTALLY_ERROR_EVENT,
            Error::NoSuchLevel => HWTALLY_ERROR_LEVELS,
            Error::OutOfRange { .. } => HWTALLY_ERROR_ARGUMENT,
            Error::NotOwner | Error::OwnerSetting(_) => HWTALLY_ERROR_NOT_OWNER,
            _ => HWTALLY_ERROR_UNSUPPORTED,
        })
    }
}

fn convert(request: Option<&hwtally_pmu_request>) -> Result<Request, Failure> {
    let given = non_null(request)?;
    let mut request = Request::new(Event(given.event));
    if given.levels != 0 {
        request.levels = non_null(Levels::from_bits(given.levels))?;
    }
    (request.long, request.all_threads, request.divided) =
        (given.wide, given.all_threads, given.divided);
    let comparison = match given.comparison {
        0 => return Ok(request),
        HWTALLY_PMU_NOT_EQUAL => Comparison::NotEqual,
        HWTALLY_PMU_EQUAL => Comparison::Equal,
        HWTALLY_PMU_AT_LEAST => Comparison::AtLeast,
        HWTALLY_PMU_BELOW => Comparison::Below,
        _ => return Err(BAD_ARGUMENT),
    };
    Ok(request.when(Threshold {
        comparison,
        value: given.threshold,
        count_cycles: given.count_cycles,
    }))
}

fn counter_in(storage: Option<&hwtally_pmu_counter>) -> Result<&Counter, Failure> {
    Ok(match get(storage)? {
        AnyCounter::Counting(counter) => counter,
        AnyCounter::Sampling(sampler) => sampler.counter(),
    })
}

/// Starts or stops the counters of a C array, all at one instant.
unsafe fn switch(
    pmu: Option<&mut hwtally_pmu>,
    counters: *const hwtally_pmu_counter,
    count: usize,
    action: fn(&mut Pmu<Registers>, &[&Counter]),
) -> hwtally_status {
    const MOST_COUNTERS: usize = 33;
    status(|| {
        // SAFETY: the C caller gives an array.
        let counters = unsafe { array(counters, count) }?;
        let mut all = [counter_in(counters.first())?; MOST_COUNTERS];
        let chosen = non_null(all.get_mut(..count))?;
        for (place, counter) in chosen.iter_mut().zip(counters) {
            *place = counter_in(Some(counter))?;
        }
        action(get_mut(pmu)?, chosen);
        Ok(())
    })
}

/// Finds the PMU, and changes nothing. Counters that are running stay their owner's.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_init(pmu: Option<&mut hwtally_pmu>) -> hwtally_status {
    status(|| put(pmu, || Ok(Pmu::new(registers())?)))
}

/// The same, but only ever touches the counters in `mask`, which is laid out as PMCNTENSET.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_init_with_counters(
    pmu: Option<&mut hwtally_pmu>,
    mask: u64,
) -> hwtally_status {
    status(|| put(pmu, || Ok(Pmu::with_counters(registers(), CounterMask(mask))?)))
}

/// Stops every counter that it may use, whoever started it, and sets PMCR and PMUSERENR up.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_take_over(pmu: Option<&mut hwtally_pmu>) -> hwtally_status {
    status(|| get_mut(pmu).map(Pmu::take_over))
}

/// Stops the counters that were added, and empties the storage.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_release(pmu: Option<&mut hwtally_pmu>) -> hwtally_status {
    status(|| {
        take(pmu)?.release();
        Ok(())
    })
}

/// Sets up a counter, stopped and at zero.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_add(
    pmu: Option<&mut hwtally_pmu>,
    request: Option<&hwtally_pmu_request>,
    counter: Option<&mut hwtally_pmu_counter>,
) -> hwtally_status {
    status(|| put(counter, || Ok(AnyCounter::Counting(get_mut(pmu)?.add(convert(request)?)?))))
}

/// Sets up a stopped counter that asserts the PMU's interrupt after every `period` counts.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_add_sampler(
    pmu: Option<&mut hwtally_pmu>,
    request: Option<&hwtally_pmu_request>,
    period: u64,
    sampler: Option<&mut hwtally_pmu_counter>,
) -> hwtally_status {
    let add = || Ok(AnyCounter::Sampling(get_mut(pmu)?.add_sampler(convert(request)?, period)?));
    status(|| put(sampler, add))
}

/// Stops a counter and frees its hardware. For a sampler, mask the PMU's interrupt first.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_remove(
    pmu: Option<&mut hwtally_pmu>,
    counter: Option<&mut hwtally_pmu_counter>,
) -> hwtally_status {
    status(|| {
        get_mut(pmu)?.remove(match take(counter)? {
            AnyCounter::Counting(counter) => counter,
            AnyCounter::Sampling(sampler) => sampler.into_counter(),
        });
        Ok(())
    })
}

/// Starts an array of counters, all at the same instant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_pmu_start(
    pmu: Option<&mut hwtally_pmu>,
    counters: *const hwtally_pmu_counter,
    count: usize,
) -> hwtally_status {
    // SAFETY: the C caller gives an array.
    unsafe { switch(pmu, counters, count, Pmu::start) }
}

/// Stops an array of counters, all at the same instant. They keep their counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_pmu_stop(
    pmu: Option<&mut hwtally_pmu>,
    counters: *const hwtally_pmu_counter,
    count: usize,
) -> hwtally_status {
    // SAFETY: the C caller gives an array.
    unsafe { switch(pmu, counters, count, Pmu::stop) }
}

/// Reads a counter. If it has overflowed since it was added or written, `value` is only its low
/// bits, and the result is HWTALLY_ERROR_UNKNOWN_COUNT.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_read(
    pmu: Option<&mut hwtally_pmu>,
    counter: Option<&hwtally_pmu_counter>,
    value: Option<&mut MaybeUninit<u64>>,
) -> hwtally_status {
    status(|| {
        let (pmu, counter) = (get_mut(pmu)?, counter_in(counter)?);
        non_null(value)?.write(pmu.read(counter));
        if pmu.overflows().contains(counter) {
            Err(Failure(HWTALLY_ERROR_UNKNOWN_COUNT))
        } else {
            Ok(())
        }
    })
}

/// Sets a count, and clears the counter's overflow flag.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_write(
    pmu: Option<&mut hwtally_pmu>,
    counter: Option<&hwtally_pmu_counter>,
    value: u64,
) -> hwtally_status {
    status(|| Ok(get_mut(pmu)?.write(counter_in(counter)?, value)?))
}

/// Adds one to a running counter of SW_INCR.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_increment(
    pmu: Option<&mut hwtally_pmu>,
    counter: Option<&hwtally_pmu_counter>,
) -> hwtally_status {
    status(|| Ok(get_mut(pmu)?.increment(counter_in(counter)?)?))
}

/// Sets what EL0 may do, as in PMUSERENR.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_set_user_access(
    pmu: Option<&mut hwtally_pmu>,
    access: u64,
) -> hwtally_status {
    status(|| Ok(get_mut(pmu)?.set_user_access(non_null(Pmuserenr::from_bits(access))?)?))
}

/// Stops all counting and copies the registers. In a world switch, call it first.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_save(
    pmu: Option<&mut hwtally_pmu>,
    context: Option<&mut hwtally_pmu_context>,
) -> hwtally_status {
    status(|| put(context, || Ok(get_mut(pmu)?.save())))
}

/// Puts the registers back. The counters that were running run on.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_pmu_restore(
    pmu: Option<&mut hwtally_pmu>,
    context: Option<&hwtally_pmu_context>,
) -> hwtally_status {
    status(|| {
        get_mut(pmu)?.restore(get(context)?);
        Ok(())
    })
}

/// For the handler of the PMU's interrupt. If the sampler has overflowed, it adds a sample, begins
/// the next period and returns 1; otherwise it returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_pmu_on_overflow(
    sampler: Option<&hwtally_pmu_counter>,
    buffer: Option<&hwtally_buffer>,
    interrupted: Option<&hwtally_interrupted>,
) -> hwtally_status {
    answer(|| {
        let AnyCounter::Sampling(sampler) = get(sampler)? else { return Err(BAD_ARGUMENT) };
        // SAFETY: the C caller gives the buffer's memory and the stack's bounds.
        let (buffer, interrupted) = unsafe { (open(buffer)?, non_null(interrupted)?.convert()) };
        Ok(buffer.on_pmuv3_overflow(sampler, &mut registers(), &interrupted))
    })
}
