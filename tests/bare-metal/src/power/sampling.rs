//! Sampling through the real interrupt at 0xf00.

use core::arch::{asm, global_asm};
use core::cell::UnsafeCell;

use hwtally_buffer::{Interrupted, Level};
use hwtally_power::{Code, Core, Hardware, Overflow, Refusal, Registers, Solution, Spr};

use super::Pmu;
use crate::profile::{self, PERIOD, buffer, stack};
use crate::report::expect;

global_asm!(include_str!("interrupt.s"));

const TIME_BASE_HZ: u64 = 512_000_000;
/// Cycles, with the mark bit. QEMU counts them, and never touches the sample registers.
const MARKED_CYCLES: Code = Code(0x11e);

/// What the planted loads read.
#[unsafe(no_mangle)]
static mut PLANTED_TABLE: [u64; 32] = [0; 32];

struct Shared(UnsafeCell<Option<Pmu>>);

// SAFETY: there is one hardware thread, and `with_pmu` keeps its handler out.
unsafe impl Sync for Shared {}

static PMU: Shared = Shared(UnsafeCell::new(None));

fn with_pmu<T>(work: impl FnOnce(&mut Option<Pmu>) -> T) -> T {
    const EE: u64 = 1 << 15;
    let msr: u64;
    // SAFETY: the value is borrowed only while MSR[EE] is clear, and no caller nests these calls.
    unsafe {
        asm!("mfmsr {}", out(reg) msr, options(nostack));
        asm!("mtmsrd {}, 1", in(reg) msr & !EE, options(nostack));
        let result = work(&mut *PMU.0.get());
        asm!("mtmsrd {}, 1", in(reg) msr, options(nostack));
        result
    }
}

fn mfspr<const NUMBER: u16>() -> u64 {
    let value;
    // SAFETY: it only reads.
    unsafe { asm!("mfspr {}, {}", out(reg) value, const NUMBER, options(nostack)) };
    value
}

fn now() -> u64 {
    mfspr::<268>()
}

pub(super) fn run(core: Core) -> Result<(), Refusal> {
    profile::set_up_buffer(Level::PRIVILEGED, TIME_BASE_HZ, now());
    let instructions = core.solve(&[Code::INSTRUCTIONS.into()])?;
    // SAFETY: the image runs in supervisor state, alone on one thread.
    let mut pmu = Pmu::new(unsafe { Hardware::new() }, &instructions);
    let count = pmu.measure(|| profile::planted_work()).1[instructions.placements()[0].counter];
    buffer().region(now(), "planted", [(Code::INSTRUCTIONS, Some(count))]);
    pmu.release();

    profile::enable_interrupts();
    for _ in 0..2 {
        let total = sample(&core.solve(&[Code::CYCLES.into()])?, || profile::planted_work());
        expect("millions of cycles counted while sampling", total / 1_000_000, 2);
    }
    sample(&core.solve(&[MARKED_CYCLES.into()])?, planted_loads);
    Ok(())
}

/// Samples `work`, prints the buffer and returns the counter's total.
fn sample(solution: &Solution, work: fn()) -> u64 {
    let counter = solution.placements()[0].counter;
    // SAFETY: as in `run`, and the handler is installed.
    let mut pmu = Pmu::new(unsafe { Hardware::new() }, solution);
    pmu.set_period(counter, Some(PERIOD)).expect("the period fits");
    with_pmu(|shared| shared.insert(pmu).start(Overflow::Interrupt));
    work();
    let total = with_pmu(|shared| {
        let mut pmu = shared.take().expect("it was put there above");
        let totals = pmu.stop();
        pmu.release();
        totals[counter]
    });
    profile::drain("log");
    total
}

/// Writes the sample registers as a processor would for loads from `PLANTED_TABLE`: three quarters
/// of them from L2, and the rest from L3.
#[unsafe(no_mangle)]
#[inline(never)]
fn planted_loads() {
    const VALID_LOAD: u64 = 0x60_8000;
    // SAFETY: as in `run`. Nothing else writes these three registers.
    let mut registers = unsafe { Hardware::new() };
    registers.write(Spr::Siar, planted_loads as *const () as u64 + 8);
    registers.write(Spr::Sdar, (&raw const PLANTED_TABLE).addr() as u64);
    for (cache, turns) in [(2, 450_000), (3, 150_000)] {
        registers.write(Spr::Sier, VALID_LOAD | cache << 1);
        super::spin(turns);
    }
}

#[unsafe(no_mangle)]
extern "C" fn on_interrupt(r1: usize, lr: usize) {
    let (srr0, srr1) = (mfspr::<26>(), mfspr::<27>());
    let interrupted =
        Interrupted::new(now(), srr0, Level::from_srr1(srr1)).with_stack(stack(), r1, lr);
    with_pmu(|pmu| pmu.as_mut().map(|pmu| buffer().on_power_alert(pmu, &interrupted)));
}
