//! Sampling through a real interrupt, at the image's own exception level and below it.

use core::arch::{asm, global_asm};
use core::cell::OnceCell;

use hwtally_buffer::{Interrupted, Level};
use hwtally_pmuv3::{Error, Event, Sampler, SystemRegisters};

use super::Pmu;
use super::cpu::{self, Below};
use crate::profile::{self, PERIOD, buffer, stack, this_core};

global_asm!(include_str!("interrupt.s"));

const GICC_IAR: *mut u32 = 0x0801_000c as _;
const GICC_EOIR: *mut u32 = 0x0801_0010 as _;
const CORES: usize = 1;

/// A value for each core, which only that core can reach.
struct PerCore<T>([T; CORES]);

// SAFETY: `get` gives each core its own value, and code never moves from one core to another.
unsafe impl<T> Sync for PerCore<T> {}

impl<T> PerCore<T> {
    fn get(&self) -> &T {
        &self.0[this_core()]
    }
}

/// Set before the interrupt is unmasked, and only read after that.
static SAMPLER: PerCore<OnceCell<Sampler>> = PerCore([const { OnceCell::new() }; CORES]);

macro_rules! mrs {
    ($register:literal) => {{
        let value: u64;
        // SAFETY: it only reads, at a level that has the register.
        unsafe { asm!(concat!("mrs {}, ", $register), out(reg) value, options(nostack)) };
        value
    }};
}

fn now() -> u64 {
    mrs!("CNTPCT_EL0")
}

pub(super) fn run(pmu: &mut Pmu) -> Result<(), Error> {
    profile::set_up_buffer(Level(cpu::exception_level() as u8), mrs!("CNTFRQ_EL0"), now());

    let counter = pmu.add(Event::INST_RETIRED)?;
    let [count] = pmu.measure([&counter], || profile::planted_work()).counts;
    buffer().region(now(), "planted", [(counter.event(), count)]);

    let sampler = pmu.add_sampler(Event::CPU_CYCLES, PERIOD.into())?;
    let sampler = SAMPLER.get().get_or_init(|| sampler);
    profile::enable_interrupts();
    for _ in 0..2 {
        pmu.start(&[sampler.counter()]);
        profile::planted_work();
        pmu.stop(&[sampler.counter()]);
        profile::drain("log");
    }
    if cpu::exception_level() == 3 {
        profile::set_up_buffer(Level::EL3, mrs!("CNTFRQ_EL0"), now());
        pmu.start(&[sampler.counter()]);
        Below { level: 1, secure: false }.spin(450_000);
        Below { level: 0, secure: true }.spin(150_000);
        pmu.stop(&[sampler.counter()]);
        profile::drain("below");
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn on_interrupt(x29: usize, x30: usize) {
    // SAFETY: `virt` has a GICv2 here.
    let acknowledged = unsafe { GICC_IAR.read_volatile() };
    let (elr, level) = match cpu::exception_level() {
        1 => (mrs!("ELR_EL1"), Level::from_spsr(mrs!("SPSR_EL1"))),
        2 => (mrs!("ELR_EL2"), Level::from_spsr(mrs!("SPSR_EL2"))),
        _ => (mrs!("ELR_EL3"), Level::from_spsr_el3(mrs!("SPSR_EL3"), mrs!("SCR_EL3"))),
    };
    let interrupted = Interrupted::new(now(), elr, level).with_stack(stack(), x29, x30);
    if let Some(sampler) = SAMPLER.get().get() {
        // SAFETY: a sampler touches only its own counter.
        let mut registers = unsafe { SystemRegisters::new() };
        buffer().on_pmuv3_overflow(sampler, &mut registers, &interrupted);
    }
    // SAFETY: `virt` has a GICv2 here.
    unsafe { GICC_EOIR.write_volatile(acknowledged) };
}
