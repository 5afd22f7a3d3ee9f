//! Arm's Activity Monitors.

use core::mem::MaybeUninit;

use ::hwtally_amu::{Amu, Context, Counter, CounterSet, Error, Group, Privilege, Version};

use crate::buffer::{hwtally_buffer, kept, open};
use crate::status::*;
use crate::storage::{Opaque, get, get_mut, put};
#[cfg(test)]
use crate::tests::{AmuRegisters as Registers, amu_registers as registers};

#[cfg(not(test))]
type Registers = ::hwtally_amu::Hardware;

#[cfg(not(test))]
fn registers(privilege: Privilege) -> Registers {
    // SAFETY: the C caller states its exception level, and keeps each AMU on its core.
    unsafe { Registers::new(privilege) }
}

/// One core's AMU. A counter is named by its group, 0 or 1, and its number there.
#[repr(C)]
pub struct hwtally_amu {
    opaque: [MaybeUninit<u64>; 6],
}

/// The AMU's counts, events, offsets and controls, from hwtally_amu_save.
#[repr(C)]
pub struct hwtally_amu_context {
    opaque: [MaybeUninit<u64>; 52],
}

/// What an AMU has. Each array has a mask of counters for group 0, then one for group 1.
#[repr(C)]
#[derive(Debug, PartialEq, Eq)]
pub struct hwtally_amu_info {
    /// 1 for AMUv1, and 2 for AMUv1p1.
    pub version: u8,
    /// The highest number in group 1, plus one. With gaps this exceeds the number of counters.
    pub group1_counters: u8,
    /// The counters that exist.
    pub present: [u16; 2],
    /// Those that are running.
    pub enabled: [u16; 2],
    /// Those that have a virtual offset.
    pub with_offsets: [u16; 2],
    /// Those that an erratum spoils on this core.
    pub faulty: [u16; 2],
}

// SAFETY: the struct is only its array, and the tag is its own.
unsafe impl Opaque for hwtally_amu {
    type Value = Amu<Registers>;
    const TAG: [u8; 8] = *b"hwt.amu.";
}

// SAFETY: the same.
unsafe impl Opaque for hwtally_amu_context {
    type Value = Context;
    const TAG: [u8; 8] = *b"hwt.amux";
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::Absent => HWTALLY_ERROR_ABSENT,
            Error::NoSuchCounter(_) => HWTALLY_ERROR_NO_SUCH_COUNTER,
            Error::NotPrivileged(_) | Error::Hidden(_) => HWTALLY_ERROR_PRIVILEGE,
            _ => HWTALLY_ERROR_UNSUPPORTED,
        })
    }
}

fn privilege(level: u32, is_highest: bool) -> Result<Privilege, Failure> {
    Ok(match (level, is_highest) {
        (0, false) => Privilege::El0,
        (1, false) => Privilege::El1,
        (1, true) => Privilege::HighestEl1,
        (2, false) => Privilege::El2,
        (2, true) => Privilege::HighestEl2,
        (3, _) => Privilege::El3,
        _ => return Err(BAD_ARGUMENT),
    })
}

fn counter(group: u32, number: u32) -> Result<Counter, Failure> {
    let group = [Group::Architected, Group::Auxiliary].get(group as usize).copied();
    let counter = group.and_then(|group| Counter::new(group, number.try_into().ok()?));
    counter.ok_or(Failure(HWTALLY_ERROR_NO_SUCH_COUNTER))
}

fn counters(group0: u16, group1: u16) -> Result<CounterSet, Failure> {
    let set = CounterSet::from_mask(Group::Architected, group0)
        | CounterSet::from_mask(Group::Auxiliary, group1);
    if set.mask(Group::Architected) == group0 {
        Ok(set)
    } else {
        Err(Failure(HWTALLY_ERROR_NO_SUCH_COUNTER))
    }
}

/// Finds the AMU, and changes nothing. `level` is the caller's exception level, and `is_highest`
/// says that the core has none above it. Only the highest may enable, write, save and restore.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_init(
    amu: Option<&mut hwtally_amu>,
    level: u32,
    is_highest: bool,
) -> hwtally_status {
    status(|| put(amu, || Ok(Amu::detect(registers(privilege(level, is_highest)?))?)))
}

/// The same, but uses only the counters of group 1 that are in the platform's `mask`.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_init_with_group1(
    amu: Option<&mut hwtally_amu>,
    level: u32,
    is_highest: bool,
    mask: u16,
) -> hwtally_status {
    status(|| put(amu, || Ok(Amu::with_group1(registers(privilege(level, is_highest)?), mask)?)))
}

/// Says what the AMU has.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_describe(
    amu: Option<&mut hwtally_amu>,
    info: Option<&mut MaybeUninit<hwtally_amu_info>>,
) -> hwtally_status {
    status(|| {
        let amu = get_mut(amu)?;
        let masks = |set: CounterSet| [set.mask(Group::Architected), set.mask(Group::Auxiliary)];
        non_null(info)?.write(hwtally_amu_info {
            version: if amu.version() == Version::V1 { 1 } else { 2 },
            group1_counters: amu.counters().extent(Group::Auxiliary),
            present: masks(amu.counters()),
            enabled: masks(amu.enabled()),
            with_offsets: masks(amu.counters_with_offsets()),
            faulty: masks(amu.faulty()),
        });
        Ok(())
    })
}

/// Starts the counters in two masks, and leaves the others as they are.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_enable(
    amu: Option<&mut hwtally_amu>,
    group0: u16,
    group1: u16,
) -> hwtally_status {
    status(|| Ok(get_mut(amu)?.control()?.enable(counters(group0, group1)?)?))
}

/// Stops the counters in two masks, and leaves the others as they are.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_disable(
    amu: Option<&mut hwtally_amu>,
    group0: u16,
    group1: u16,
) -> hwtally_status {
    status(|| Ok(get_mut(amu)?.control()?.disable(counters(group0, group1)?)?))
}

/// Reads a counter. If an erratum spoils it, `value` is set but the result is
/// HWTALLY_ERROR_UNKNOWN_COUNT.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_read(
    amu: Option<&mut hwtally_amu>,
    group: u32,
    number: u32,
    value: Option<&mut MaybeUninit<u64>>,
) -> hwtally_status {
    status(|| {
        let (amu, counter) = (get_mut(amu)?, counter(group, number)?);
        non_null(value)?.write(amu.read(counter)?);
        if amu.faulty().contains(counter) {
            Err(Failure(HWTALLY_ERROR_UNKNOWN_COUNT))
        } else {
            Ok(())
        }
    })
}

/// Sets a count. A running counter is paused meanwhile.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_write(
    amu: Option<&mut hwtally_amu>,
    group: u32,
    number: u32,
    value: u64,
) -> hwtally_status {
    status(|| Ok(get_mut(amu)?.control()?.set_count(counter(group, number)?, value)?))
}

/// Gives the PMU event number that a counter counts.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_event(
    amu: Option<&mut hwtally_amu>,
    group: u32,
    number: u32,
    event: Option<&mut MaybeUninit<u16>>,
) -> hwtally_status {
    status(|| {
        non_null(event)?.write(get_mut(amu)?.event(counter(group, number)?)?);
        Ok(())
    })
}

/// Sets a counter's event, where the core's manual allows that. A fixed one gives
/// HWTALLY_ERROR_UNSUPPORTED, or on some cores an exception.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_set_event(
    amu: Option<&mut hwtally_amu>,
    group: u32,
    number: u32,
    event: u16,
) -> hwtally_status {
    status(|| Ok(get_mut(amu)?.control()?.set_event(counter(group, number)?, event)?))
}

/// Gives a counter's virtual offset. It needs AMUv1p1, AArch64, and EL2 or above. Counter 1 of
/// group 0 has none.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_offset(
    amu: Option<&mut hwtally_amu>,
    group: u32,
    number: u32,
    offset: Option<&mut MaybeUninit<u64>>,
) -> hwtally_status {
    status(|| {
        non_null(offset)?.write(get_mut(amu)?.offsets()?.get(counter(group, number)?)?);
        Ok(())
    })
}

/// Sets a counter's virtual offset.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_set_offset(
    amu: Option<&mut hwtally_amu>,
    group: u32,
    number: u32,
    offset: u64,
) -> hwtally_status {
    status(|| Ok(get_mut(amu)?.offsets()?.set(counter(group, number)?, offset)?))
}

/// Lets EL0 read the AMU, or makes it trap.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_set_user_access(
    amu: Option<&mut hwtally_amu>,
    allowed: bool,
) -> hwtally_status {
    status(|| Ok(get_mut(amu)?.set_user_access(allowed)?))
}

/// Chooses whether group 1 reads as zero at the lower exception levels (AMUv1p1).
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_set_group1_hidden(
    amu: Option<&mut hwtally_amu>,
    hidden: bool,
) -> hwtally_status {
    status(|| Ok(get_mut(amu)?.control()?.set_group1_hidden(hidden)?))
}

/// Stops the counters and saves the AMU's state, before the core loses power.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_save(
    amu: Option<&mut hwtally_amu>,
    context: Option<&mut hwtally_amu_context>,
) -> hwtally_status {
    status(|| put(context, || Ok(get_mut(amu)?.control()?.save())))
}

/// Puts the state back, and restarts the counters that were running.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_amu_restore(
    amu: Option<&mut hwtally_amu>,
    context: Option<&hwtally_amu_context>,
) -> hwtally_status {
    status(|| {
        get_mut(amu)?.control()?.restore(get(context)?);
        Ok(())
    })
}

/// Adds a reading of the running counters to a buffer, whose clock must be CNTPCT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_amu_record(
    amu: Option<&mut hwtally_amu>,
    buffer: Option<&hwtally_buffer>,
) -> hwtally_status {
    // SAFETY: the C caller gives the buffer's memory.
    status(|| kept(unsafe { open(buffer) }?.amu_snapshot(&get_mut(amu)?.snapshot())))
}
