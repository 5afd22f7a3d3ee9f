//! The PMUv3 and AMU drivers on QEMU's `virt` machine, in AArch64 or AArch32.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "aarch32.rs")]
mod cpu;
#[cfg(target_arch = "aarch64")]
mod levels;
#[cfg(target_arch = "aarch64")]
mod sampling;
mod sharing;

use hwtally_amu::{Amu, Hardware, Privilege};
use hwtally_pmuv3::{Counter, Error, Event, Levels, Request, SystemRegisters};

#[cfg(target_arch = "aarch64")]
pub(crate) use self::cpu::spin;
use crate::report::{self, expect};

type Pmu = hwtally_pmuv3::Pmu<cpu::Registers>;

const UART_DATA: *mut u32 = 0x0900_0000 as _;
const GICD_ISPENDR0: *const u32 = 0x0800_0200 as _;
const PMU_INTERRUPT: u32 = 23;

/// A loop of this many turns takes `SPIN_INSTRUCTIONS` more than a loop of one.
const SPIN_TURNS: usize = 100_001;
const SPIN_INSTRUCTIONS: u64 = 200_000;

pub(crate) fn put_byte(byte: u8) {
    // SAFETY: `virt` has a PL011 here, whose emulated queue is never full.
    unsafe { UART_DATA.write_volatile(byte.into()) }
}

fn interrupt_is_pending() -> bool {
    // SAFETY: `virt` has a GICv2 here, and the read changes nothing.
    unsafe { GICD_ISPENDR0.read_volatile() >> PMU_INTERRUPT & 1 == 1 }
}

pub(crate) fn run_checks() -> Result<(), Error> {
    // SAFETY: the image runs at EL1 or above, alone on one core.
    let amu = Amu::detect(unsafe { Hardware::new(Privilege::El1) });
    expect("the AMU is absent", amu.err(), Some(hwtally_amu::Error::Absent));

    // SAFETY: as above.
    let mut pmu = match Pmu::new(cpu::registers(unsafe { SystemRegisters::new() })) {
        Err(Error::NoPmu) => {
            report::state(format_args!("no PMUv3"));
            return Ok(());
        }
        found => found?,
    };
    let capabilities = *pmu.capabilities();
    report::state(format_args!(
        "{}, {} event counters of {} bits, at EL{}",
        capabilities.identity.version,
        capabilities.event_counters,
        if capabilities.identity.has_long_counters() { 64 } else { 32 },
        cpu::exception_level(),
    ));
    cpu::permit_counting();

    every_counter_counts_exactly(&mut pmu)?;
    software_increment(&mut pmu)?;
    width(&mut pmu)?;
    overflow(&mut pmu, Event::INST_RETIRED)?;
    save_and_restore(&mut pmu)?;
    refusals(&mut pmu);
    #[cfg(target_arch = "aarch64")]
    {
        cycles_carry(&mut pmu)?;
        overflow(&mut pmu, Event::CPU_CYCLES)?;
        levels::run_checks(&mut pmu)?;
    }
    sharing::run_checks()?;
    #[cfg(target_arch = "aarch64")]
    sampling::run(&mut pmu)?;
    Ok(())
}

/// What the long loop adds to each counter. The short loop accounts for starting and stopping.
fn added_by_loop<const N: usize>(
    pmu: &mut Pmu,
    counters: [&Counter; N],
    spin: &dyn Fn(usize),
) -> [Option<u64>; N] {
    // Both runs must go through the very same instructions.
    #[inline(never)]
    fn measure<const N: usize>(
        pmu: &mut Pmu,
        counters: [&Counter; N],
        spin: &dyn Fn(usize),
        turns: usize,
    ) -> [Option<u64>; N] {
        pmu.measure(counters, || spin(turns)).counts
    }
    let [short, long] = [1, SPIN_TURNS].map(|turns| measure(pmu, counters, spin, turns));
    core::array::from_fn(|i| long[i]?.checked_sub(short[i]?))
}

/// Each counter has instructions of its own, so each is tried.
fn every_counter_counts_exactly(pmu: &mut Pmu) -> Result<(), Error> {
    let cycles = pmu.add(Event::CPU_CYCLES)?;
    let mut held = [const { None }; 31];
    for place in held.iter_mut().take(pmu.capabilities().event_counters.into()) {
        let counter = pmu.add(Event::INST_RETIRED)?;
        expect(
            format_args!("instructions on counter {}, and cycles", counter.slot().number()),
            added_by_loop(pmu, [&counter, &cycles], &cpu::spin),
            [Some(SPIN_INSTRUCTIONS); 2],
        );
        *place = Some(counter);
    }
    expect("one counter too many", pmu.add(Event::INST_RETIRED), Err(Error::NoFreeCounter));
    held.into_iter().flatten().chain([cycles]).for_each(|counter| pmu.remove(counter));
    Ok(())
}

fn software_increment(pmu: &mut Pmu) -> Result<(), Error> {
    let (idle, busy) = (pmu.add(Event::SW_INCR)?, pmu.add(Event::SW_INCR)?);
    pmu.increment(&busy)?;
    pmu.start(&[&idle, &busy]);
    (0..42).try_for_each(|_| pmu.increment(&busy))?;
    expect("software increment", [pmu.read(&idle), pmu.read(&busy)], [0, 42]);
    pmu.remove(idle);
    pmu.remove(busy);
    Ok(())
}

/// Takes a counter across 2^32, where it may overflow only if it has 32 bits.
fn width(pmu: &mut Pmu) -> Result<(), Error> {
    let counter = pmu.add(Event::SW_INCR)?;
    pmu.write(&counter, 0xffff_fffe)?;
    pmu.start(&[&counter]);
    (0..5).try_for_each(|_| pmu.increment(&counter))?;
    expect(
        format_args!("a {}-bit counter crosses 2^32", counter.bits()),
        (pmu.read(&counter), pmu.overflows().contains(&counter)),
        if counter.bits() == 64 { (0x1_0000_0003, false) } else { (3, true) },
    );
    pmu.remove(counter);
    Ok(())
}

#[cfg(target_arch = "aarch64")]
fn cycles_carry(pmu: &mut Pmu) -> Result<(), Error> {
    let cycles = pmu.add(Event::CPU_CYCLES)?;
    pmu.write(&cycles, 0x7_ffff_fff0)?;
    pmu.start(&[&cycles]);
    cpu::spin(100);
    let crossed = (pmu.read(&cycles) >> 32, pmu.overflows().contains(&cycles));
    expect("the cycle counter carries into its upper half", crossed, (8, false));
    pmu.remove(cycles);
    Ok(())
}

fn overflow(pmu: &mut Pmu, event: Event) -> Result<(), Error> {
    let counter = pmu.add(event)?;
    pmu.overflow_after(&counter, SPIN_INSTRUCTIONS)?;
    pmu.set_interrupt(&counter, true);
    let mut after_spinning = |turns| {
        pmu.start(&[&counter]);
        cpu::spin(turns);
        pmu.stop(&[&counter]);
        (pmu.overflows().contains(&counter), interrupt_is_pending())
    };
    expect(format_args!("{event} short of its period"), after_spinning(99_000), (false, false));
    expect(format_args!("{event} overflows and interrupts"), after_spinning(2_000), (true, true));
    let taken = pmu.take_overflows().contains(&counter);
    expect(
        format_args!("{event}'s overflow is taken"),
        (taken, interrupt_is_pending()),
        (true, false),
    );
    pmu.remove(counter);
    Ok(())
}

fn save_and_restore(pmu: &mut Pmu) -> Result<(), Error> {
    let (running, stopped) = (pmu.add(Event::SW_INCR)?, pmu.add(Event::CPU_CYCLES)?);
    pmu.write(&running, 1000)?;
    pmu.write(&stopped, 123_456_789)?;
    pmu.start(&[&running]);
    let context = pmu.save();

    // SAFETY: `pmu` has been saved, and is not used until this one has gone.
    let mut other_world = Pmu::new(cpu::registers(unsafe { SystemRegisters::new() }))?;
    let theirs = [other_world.add(Event::INST_RETIRED)?, other_world.add(Event::CPU_CYCLES)?];
    other_world.start(&theirs.each_ref());
    cpu::spin(1000);

    pmu.restore(&context);
    pmu.increment(&running)?;
    expect("save and restore", [pmu.read(&running), pmu.read(&stopped)], [1001, 123_456_789]);
    pmu.remove(running);
    pmu.remove(stopped);
    Ok(())
}

/// QEMU would accept each of these and count nothing.
fn refusals(pmu: &mut Pmu) {
    let refill = Event::L1D_CACHE_REFILL;
    expect("an event that PMCEID lacks", pmu.add(refill), Err(Error::EventNotImplemented(refill)));
    let instructions = Request::new(Event::INST_RETIRED);
    expect(
        "a missing security state",
        pmu.add(instructions.at(Levels::REALM)),
        Err(Error::NoSuchLevel),
    );
    if !pmu.capabilities().identity.has_long_counters() {
        let no_chain = Err(Error::EventNotImplemented(Event::CHAIN));
        expect("64 bits without CHAIN", pmu.add(instructions.long()), no_chain);
    }
}
