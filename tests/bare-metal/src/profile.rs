//! The planted workload, and the buffer that its samples go in. `cargo xtask` imports the buffer
//! from the console, and checks the reports.

use hwtally_buffer::{Buffer, Level, Setup, Stack, Storage};

use crate::machine::spin;
use crate::report;

/// A prime, so that samples do not keep step with the workload.
pub(crate) const PERIOD: u32 = 4001;
const CORES: usize = 1;

static BUFFERS: [Storage<32768>; CORES] = [const { Storage::new() }; CORES];

unsafe extern "C" {
    static TEXT_START: u8;
    static TEXT_END: u8;
    static STACK_BOTTOM: u8;
    static STACK_TOP: u8;
    /// Routes the PMU's interrupt to `on_interrupt`, and unmasks it.
    pub(crate) safe fn enable_interrupts();
}

pub(crate) const fn this_core() -> usize {
    0
}

pub(crate) fn buffer() -> Buffer<'static> {
    BUFFERS[this_core()].buffer()
}

pub(crate) fn set_up_buffer(level: Level, clock_hz: u64, time: u64) {
    let (start, end) = (&raw const TEXT_START, &raw const TEXT_END);
    // SAFETY: the linker script puts these symbols around the code, which never changes.
    let fingerprint = unsafe { core::slice::from_raw_parts(start, end.addr() - start.addr()) };
    buffer().init(&Setup { core: this_core() as u32, level, clock_hz, time, fingerprint });
}

pub(crate) fn stack() -> Stack {
    let bounds = (&raw const STACK_BOTTOM).expose_provenance()..(&raw const STACK_TOP).addr();
    // SAFETY: the linker script puts these symbols around the stack.
    unsafe { Stack::new(bounds) }
}

/// Prints the buffer, in lines that the host tells apart by `word`.
pub(crate) fn drain(word: &str) {
    buffer().drain(|line| report::line(format_args!("@{word} {line}")));
}

/// Two million instructions, of which three quarters are in one function.
#[unsafe(no_mangle)]
#[inline(never)]
pub(crate) extern "C" fn planted_work() {
    for _ in 0..core::hint::black_box(5) {
        planted_hot();
        planted_warm();
    }
    // A tail call would take this function off the stack.
    core::hint::black_box(());
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn planted_hot() {
    spin(150_000);
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn planted_warm() {
    spin(50_000);
}
