//! POWER's core PMU.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use ::hwtally_power::{Code, Context, Core, Event, Overflow, Pmc, Pmu, Refusal};

#[cfg(not(test))]
use self::hardware::{Registers, masked, registers};
use crate::buffer::{hwtally_buffer, hwtally_interrupted, open};
use crate::status::*;
use crate::storage::{Opaque, get, get_mut, put, take};
#[cfg(test)]
use crate::tests::{PowerRegisters as Registers, masked, power_registers as registers};

#[cfg(not(test))]
mod hardware {
    use core::arch::asm;
    use core::ffi::c_void;
    use core::ptr::NonNull;

    pub(super) use ::hwtally_power::Hardware as Registers;
    use ::hwtally_power::Pvr;

    pub(super) unsafe fn registers(vpa: *mut c_void) -> (Registers, Pvr) {
        // SAFETY: the header asks for privileged state, one hardware thread, and that thread's VPA.
        let registers = unsafe {
            match NonNull::new(vpa.cast()) {
                Some(vpa) => Registers::in_partition(vpa),
                None => Registers::new(),
            }
        };
        let pvr = registers.pvr();
        (registers, pvr)
    }

    /// Runs `work` with MSR.EE clear, so that the alert's handler never finds the driver in use.
    pub(super) fn masked<T>(work: impl FnOnce() -> T) -> T {
        const EE: u64 = 1 << 15;
        // SAFETY: the code is privileged, and this form of mtmsrd changes only EE and RI.
        let set = |msr: u64| unsafe { asm!("mtmsrd {}, 1", in(reg) msr, options(nostack)) };
        let msr: u64;
        // SAFETY: it only reads.
        unsafe { asm!("mfmsr {}", out(reg) msr, options(nostack)) };
        set(msr & !EE);
        let result = work();
        set(msr);
        result
    }
}

/// The event PM_CYC.
pub const HWTALLY_POWER_CYCLES: u64 = 0x1e;
/// The event PM_INST_CMPL.
pub const HWTALLY_POWER_INSTRUCTIONS: u64 = 0x2;

/// One hardware thread's performance monitor. Use it in privileged or hypervisor state.
#[repr(C)]
pub struct hwtally_power {
    opaque: [MaybeUninit<u64>; 64],
}

/// The monitor's registers, from hwtally_power_save.
#[repr(C)]
pub struct hwtally_power_context {
    opaque: [MaybeUninit<u64>; 20],
}

/// What to count. Every member but `code` may be left zero.
#[repr(C)]
#[derive(Debug, Default)]
pub struct hwtally_power_event {
    /// The raw event code, as Linux takes it.
    pub code: u64,
    /// From POWER10 on, the threshold.
    pub threshold: u64,
    /// Take a sample after this many events, up to 2^31; 0 only counts.
    pub period: u32,
    /// Do not count in problem state.
    pub exclude_problem: bool,
    /// Do not count in privileged state.
    pub exclude_privileged: bool,
    /// Do not count in hypervisor state.
    pub exclude_hypervisor: bool,
}

pub(crate) struct Driver {
    pub(crate) pmu: Pmu<Registers>,
    overflow: Overflow,
}

// SAFETY: the struct is only its array, and the tag is its own.
unsafe impl Opaque for hwtally_power {
    type Value = Driver;
    const TAG: [u8; 8] = *b"hwt.ppc.";
}

// SAFETY: the same.
unsafe impl Opaque for hwtally_power_context {
    type Value = Context;
    const TAG: [u8; 8] = *b"hwt.ppcx";
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(match refusal {
            Refusal::Invalid { .. } => HWTALLY_ERROR_EVENT,
            Refusal::TooMany | Refusal::NoFreeCounter { .. } => HWTALLY_ERROR_NO_FREE_COUNTER,
            _ => HWTALLY_ERROR_CONFLICT,
        })
    }
}

/// The handler may run until the mask is in place, so only then is a reference made.
unsafe fn with_driver(
    power: *mut hwtally_power,
    work: impl FnOnce(&mut Driver) -> Result<(), Failure>,
) -> hwtally_status {
    // SAFETY: the C caller gives its storage, or null.
    masked(|| status(|| work(get_mut(unsafe { power.as_mut() })?)))
}

/// Saves the monitor's state, sets the run latch and programs up to six events, stopped and at
/// zero. In a partition, `vpa` is this thread's Virtual Processor Area; otherwise it is null.
///
/// If an event has a period, counters raise the interrupt at 0xf00, whose handler must call
/// hwtally_power_on_alert. If none has, read them at least once in every 2^32 events.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_power_init(
    power: Option<&mut hwtally_power>,
    events: *const hwtally_power_event,
    count: usize,
    vpa: *mut c_void,
) -> hwtally_status {
    let make = || {
        // SAFETY: the C caller gives an array, and its VPA or null.
        let (given, (registers, pvr)) = unsafe { (array(events, count)?, registers(vpa)) };
        let core = Core::from_pvr(pvr).ok_or(Failure(HWTALLY_ERROR_ABSENT))?;
        let mut events = [Event::default(); Pmc::ALL.len()];
        let events = events.get_mut(..count).ok_or(Refusal::TooMany)?;
        for (event, given) in events.iter_mut().zip(given) {
            (event.code, event.threshold, event.sampled) =
                (Code(given.code), given.threshold, given.period != 0);
            event.exclude_user = given.exclude_problem;
            event.exclude_kernel = given.exclude_privileged;
            event.exclude_hv = given.exclude_hypervisor;
        }
        let solution = core.solve(events)?;
        let mut driver = Driver { pmu: Pmu::new(registers, &solution), overflow: Overflow::Poll };
        for (placement, given) in
            solution.placements().iter().zip(given).filter(|it| it.1.period != 0)
        {
            driver.overflow = Overflow::Interrupt;
            if driver.pmu.set_period(placement.counter, Some(given.period)).is_err() {
                driver.pmu.release();
                return Err(BAD_ARGUMENT);
            }
        }
        driver.pmu.set_run_latch(true);
        Ok(driver)
    };
    masked(|| status(|| put(power, make)))
}

/// Puts the monitor back as hwtally_power_init found it, and empties the storage.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_power_release(power: *mut hwtally_power) -> hwtally_status {
    masked(|| {
        status(|| {
            // SAFETY: the C caller gives its storage, or null.
            take(unsafe { power.as_mut() })?.pmu.release();
            Ok(())
        })
    })
}

/// Starts all the counters at the same instant. Their totals go on from where they stood.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_power_start(power: *mut hwtally_power) -> hwtally_status {
    let start = |driver: &mut Driver| {
        driver.pmu.start(driver.overflow);
        Ok(())
    };
    // SAFETY: the C caller gives its storage.
    unsafe { with_driver(power, start) }
}

/// Stops all the counters at the same instant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_power_stop(power: *mut hwtally_power) -> hwtally_status {
    let stop = |driver: &mut Driver| {
        driver.pmu.stop();
        Ok(())
    };
    // SAFETY: the C caller gives its storage.
    unsafe { with_driver(power, stop) }
}

/// Gives the 64-bit total of each event, in the order of the events. `totals` has room for `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_power_read(
    power: *mut hwtally_power,
    totals: *mut u64,
    count: usize,
) -> hwtally_status {
    // SAFETY: the C caller gives its storage and an array.
    unsafe {
        with_driver(power, |Driver { pmu, .. }| {
            let counts = pmu.read();
            fill(
                totals,
                count,
                &mut pmu.solution().placements().iter().map(|it| counts[it.counter]),
            )
        })
    }
}

/// Freezes the counters and copies the registers, as before a power-down.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_power_save(
    context: Option<&mut hwtally_power_context>,
) -> hwtally_status {
    status(|| {
        // SAFETY: there is no VPA to be wrong.
        let (mut registers, pvr) = unsafe { registers(core::ptr::null_mut()) };
        let generation = pvr.generation().ok_or(Failure(HWTALLY_ERROR_ABSENT))?;
        put(context, || Ok(masked(|| Context::save(&mut registers, generation))))
    })
}

/// Puts the registers back. The counters that were running run on.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_power_restore(context: Option<&hwtally_power_context>) -> hwtally_status {
    // SAFETY: there is no VPA to be wrong.
    let (mut registers, _) = unsafe { registers(core::ptr::null_mut()) };
    masked(|| status(|| get(context).map(|context| context.restore(&mut registers))))
}

/// For the handler at 0xf00. If there is an alert, it adds a sample for each event whose period has
/// ended, restarts the counters and returns 1; otherwise it returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_power_on_alert(
    power: Option<&mut hwtally_power>,
    buffer: Option<&hwtally_buffer>,
    interrupted: Option<&hwtally_interrupted>,
) -> hwtally_status {
    answer(|| {
        // SAFETY: the C caller gives the buffer's memory and the stack's bounds.
        let (buffer, interrupted) = unsafe { (open(buffer)?, non_null(interrupted)?.convert()) };
        Ok(buffer.on_power_alert(&mut get_mut(power)?.pmu, &interrupted))
    })
}
