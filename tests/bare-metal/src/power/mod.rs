//! The POWER driver on QEMU's `pseries` machine, in supervisor state.

mod sampling;

use core::arch::{asm, global_asm};

use hwtally_power::{
    Code, Core, Counts, Event, Hardware, Overflow, Pmc, Refusal, Registers, Solution, Spr,
};

use crate::report::{self, expect};

type Pmu = hwtally_power::Pmu<Hardware>;

global_asm!(include_str!("start.s"), include_str!("string.s"));

/// A loop of this many turns takes `SPIN_INSTRUCTIONS` more than a loop of one.
const SPIN_TURNS: usize = 100_001;
const SPIN_INSTRUCTIONS: u64 = 200_000;

pub(crate) fn put_byte(byte: u8) {
    const H_PUT_TERM_CHAR: u64 = 0x58;
    // SAFETY: the hypervisor call prints the top byte of r6, and changes only volatile registers.
    unsafe {
        asm!("sc 1", in("r3") H_PUT_TERM_CHAR, in("r4") 0, in("r5") 1,
            in("r6") u64::from(byte) << 56, clobber_abi("C"));
    }
}

/// Runs two instructions `turns` times.
#[inline(always)]
pub(crate) fn spin(turns: usize) {
    // SAFETY: it touches only the registers named.
    unsafe {
        asm!("mtctr {}", "2: nop", "bdnz 2b", in(reg) turns, out("ctr") _, options(nostack));
    }
}

pub(crate) fn run_checks() -> Result<(), Refusal> {
    // SAFETY: the image runs in supervisor state, alone on one thread.
    let hardware = unsafe { Hardware::new() };
    let Some(core) = Core::from_pvr(hardware.pvr()) else {
        report::state(format_args!("unknown processor {:#x}", hardware.pvr().0));
        return Ok(());
    };
    report::state(format_args!("{:?}", core.generation()));

    let codes = [Code::CYCLES, Code::INSTRUCTIONS, Code::RUN_INSTRUCTIONS, Code::RUN_CYCLES];
    let mut pmu = Pmu::new(hardware, &core.solve(&[])?);
    pmu.set_run_latch(true);
    exact_counts(&mut pmu, &core.solve(&codes.map(Event::new))?);
    // These two name PMC1 and PMC2, which moves the other two along to PMC3 and PMC4.
    let named = [Code::INSTRUCTIONS, Code::CYCLES, Code(0x1_0002), Code(0x2_001e)];
    exact_counts(&mut pmu, &core.solve(&named.map(Event::new))?);
    stopping(&mut pmu, &core.solve(&codes.map(Event::new))?);

    let cycles = core.solve(&[Code::CYCLES.into()])?;
    alert(&mut pmu, &cycles);
    wrap(&mut pmu, &cycles);
    sharing(&mut pmu, &cycles, &core.solve(&named.map(Event::new))?);
    pmu.release();
    sampling::run(core)
}

/// An owner's count and its coming alert survive a second user of the monitor.
fn sharing(owner: &mut Pmu, cycles: &Solution, guests_group: &Solution) {
    let counter = cycles.placements()[0].counter;
    owner.program(cycles);
    owner.set_period(counter, Some(2 * SPIN_INSTRUCTIONS as u32)).expect("the period fits");
    owner.start(Overflow::Interrupt);
    spin(SPIN_TURNS);

    // SAFETY: the owner is not used until the guest has been released.
    let mut guest = Pmu::new(unsafe { Hardware::new() }, guests_group);
    let counted = measure(&mut guest, 5 * SPIN_TURNS)[counter] / SPIN_INSTRUCTIONS;
    guest.release();

    let early = (owner.read()[counter] / SPIN_INSTRUCTIONS, owner.alert_pending());
    spin(SPIN_TURNS);
    expect("a guest counts its own loops", counted, 5);
    expect("the owner's loops and alert after the guest", early, (1, false));
    expect("the owner's alert when it is due", owner.alert_pending(), true);
}

/// Both runs of a comparison must go through the very same instructions.
#[inline(never)]
fn measure(pmu: &mut Pmu, turns: usize) -> Counts {
    pmu.measure(|| spin(turns)).1
}

fn exact_counts(pmu: &mut Pmu, solution: &Solution) {
    pmu.program(solution);
    let solved = solution.controls();
    let found = [Spr::Mmcr1, Spr::Mmcra].map(|spr| pmu.registers_mut().read(spr));
    expect("MMCR1 and MMCRA hold the solution", found, [solved.mmcr1, solved.mmcra]);
    let [short, long] = [1, SPIN_TURNS].map(|turns| measure(pmu, turns));
    for placement in solution.placements() {
        let (code, counter) = (placement.code.0, placement.counter);
        let added = long[counter].checked_sub(short[counter]);
        expect(format_args!("{code:#x} on {counter:?}"), added, Some(SPIN_INSTRUCTIONS));
    }
}

fn stopping(pmu: &mut Pmu, solution: &Solution) {
    pmu.program(solution);
    let stopped = measure(pmu, 10);
    spin(SPIN_TURNS);
    expect("stopped counters stand still", pmu.read(), stopped);
}

/// Moves a running counter on to `value`, to save emulating billions of cycles.
fn skip_to(pmu: &mut Pmu, counter: Pmc, value: u64) {
    pmu.registers_mut().write(Spr::Pmc(counter), value);
}

fn alert(pmu: &mut Pmu, cycles: &Solution) {
    let counter = cycles.placements()[0].counter;
    pmu.program(cycles);
    pmu.start(Overflow::Interrupt);
    skip_to(pmu, counter, (1 << 31) - SPIN_INSTRUCTIONS);
    spin(99_000);
    expect("an alert short of 2^31", pmu.alert_pending(), false);
    spin(2_000);
    expect("an alert past 2^31", pmu.alert_pending(), true);
    let frozen = pmu.read()[counter];
    spin(SPIN_TURNS);
    expect("cycles counted while the alert is pending", pmu.read()[counter] - frozen, 0);
    expect("the alert is handled", (pmu.handle_alert(), pmu.alert_pending()), (true, false));
    spin(SPIN_TURNS);
    expect("the total goes on", (pmu.stop()[counter] - (1 << 31)) / SPIN_INSTRUCTIONS, 1);
}

fn wrap(pmu: &mut Pmu, cycles: &Solution) {
    let counter = cycles.placements()[0].counter;
    pmu.program(cycles);
    pmu.start(Overflow::Poll);
    skip_to(pmu, counter, (1 << 32) - 1000);
    pmu.read();
    spin(SPIN_TURNS);
    expect("the total carries past 32 bits", pmu.stop()[counter] >> 32, 1);
}
