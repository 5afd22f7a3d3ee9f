//! An owner's counters, controls and interrupt survive a second user of the PMU.

use hwtally_pmuv3::fields::{Pmcr, Pmuserenr};
use hwtally_pmuv3::{
    Capabilities, CounterMask, Error, Event, Index, Register, Registers, SystemRegisters,
};

use super::{Pmu, SPIN_INSTRUCTIONS, SPIN_TURNS, added_by_loop, cpu, interrupt_is_pending};
use crate::report::expect;

/// Counts at every level, EL2 included.
const EVERYWHERE: u64 = 1 << 27;
const CONTROLS: [Register; 4] =
    [Register::Pmcr, Register::Pmuserenr, Register::Pmcntenset, Register::Pmintenset];

type Guest = fn() -> Result<Option<u64>, Error>;

fn registers() -> cpu::Registers {
    // SAFETY: the image is alone on one core, and plays both the owner and its guest.
    cpu::registers(unsafe { SystemRegisters::new() })
}

pub(super) fn run_checks() -> Result<(), Error> {
    // Each guest, the owner's event counter, and whether the owner counts the guest's work.
    let guests: [(&str, Guest, u8, bool); 4] = [
        ("a guest on the free counters", || count_cycles(&mut Pmu::new(registers())?), 0, true),
        ("a guest with two counters", partitioned, 0, true),
        ("a guest with fewer capabilities", fewer_capabilities, 4, true),
        ("a world switch", world_switch, 0, false),
    ];
    for (name, guest, counter, owner_counts_it) in guests {
        let counter = Index::new(counter).expect("it is below 31");
        let mut owner = start_owner(counter);
        let before = CONTROLS.map(|register| owner.read(register));
        expect(format_args!("{name} counts"), guest()?, Some(SPIN_INSTRUCTIONS));
        let after = CONTROLS.map(|register| owner.read(register));
        expect(format_args!("{name} leaves the owner's controls"), after, before);

        let mut interrupt_after = |loops| {
            cpu::spin(loops * SPIN_TURNS);
            // QEMU notices an event counter's overflow only when the counter is next read.
            owner.read(Register::Pmevcntr(counter));
            (owner.read(Register::Pmccntr) / SPIN_INSTRUCTIONS, interrupt_is_pending())
        };
        let ((loops, early), (_, due)) = (interrupt_after(1), interrupt_after(3));
        expect(
            format_args!(
                "after {name}: the owner's cycles, and its interrupt before and after it is due"
            ),
            (loops, early, due),
            (1 + u64::from(owner_counts_it), false, true),
        );
    }
    Pmu::new(registers())?.take_over();
    Ok(())
}

/// An owner that knows nothing of the driver. It counts cycles, lets EL0 read them, and has a
/// 32-bit overflow due after three loops.
fn start_owner(counter: Index) -> cpu::Registers {
    let mut owner = registers();
    let mask = 1 << counter.get();
    for (register, value) in [
        (Register::Pmcntenclr, u64::MAX),
        (Register::Pmintenclr, u64::MAX),
        (Register::Pmovsclr, u64::MAX),
        (Register::Pmcr, Pmcr::new().with_e(true).with_lc(true).into()),
        (Register::Pmccfiltr, EVERYWHERE),
        (Register::Pmccntr, 0),
        (Register::Pmevtyper(counter), EVERYWHERE | u64::from(Event::INST_RETIRED.0)),
        (Register::Pmevcntr(counter), (1 << 32) - 3 * SPIN_INSTRUCTIONS),
        (Register::Pmuserenr, Pmuserenr::CR.bits()),
        (Register::Pmintenset, mask),
        (Register::Pmcntenset, 1 << 31 | mask),
    ] {
        owner.write(register, value);
    }
    owner.synchronize();
    owner
}

fn count_cycles(pmu: &mut Pmu) -> Result<Option<u64>, Error> {
    let cycles = pmu.add(Event::CPU_CYCLES)?;
    let [count] = added_by_loop(pmu, [&cycles], &cpu::spin);
    pmu.remove(cycles);
    Ok(count)
}

fn partitioned() -> Result<Option<u64>, Error> {
    count_cycles(&mut Pmu::with_counters(registers(), CounterMask(0b11_0000))?)
}

fn fewer_capabilities() -> Result<Option<u64>, Error> {
    let mut capabilities = Capabilities::discover(&mut registers())?;
    capabilities.event_counters = 2;
    count_cycles(&mut Pmu::with_capabilities(registers(), capabilities))
}

fn world_switch() -> Result<Option<u64>, Error> {
    let mut pmu = Pmu::new(registers())?;
    let normal_world = pmu.save();
    let count = count_cycles(&mut pmu);
    pmu.restore(&normal_world);
    count
}
