//! Loops whose counts are known by construction. Only assembly fixes what a loop executes.

#![allow(unsafe_code, reason = "inline assembly, on registers and one borrowed buffer")]

use std::io;
use std::ops::Range;
use std::time::Duration;

use memmap2::{Advice, MmapMut};
use rustix::param::page_size;
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

/// In each iteration of [`Kind::Loop`], one of which is a branch.
pub(super) const LOOP_INSTRUCTIONS: u64 = 4;
/// 4 MiB is far more than any L1 cache holds, and few enough pages for most TLBs.
const BUFFER_BITS: u32 = 22;
/// No function in `native` is longer, even unoptimised.
const FUNCTION_BYTES: u64 = 256;

/// What each iteration does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Three additions and a predictable branch.
    Loop,
    /// A branch on a random bit, which is mispredicted every other time.
    RandomBranches,
    /// A load from a random address, which misses the L1 cache.
    RandomLoads,
    /// The first write to a page, which faults.
    PageTouches,
}

/// A loop, ready to run once.
pub(super) struct Workload {
    kind: Kind,
    pub(super) iterations: u64,
    buffer: MmapMut,
}

impl Workload {
    /// At least one iteration runs.
    pub(super) fn new(kind: Kind, iterations: u64) -> io::Result<Self> {
        let iterations = iterations.max(1);
        let mut buffer = MmapMut::map_anon(match kind {
            Kind::PageTouches => iterations as usize * page_size(),
            Kind::RandomLoads => 1 << BUFFER_BITS,
            Kind::Loop | Kind::RandomBranches => 1,
        })?;
        if kind != Kind::PageTouches && !native::EXISTS {
            return Err(io::Error::other("it is written only for x86-64, arm64 and ppc64le"));
        }
        // One huge page would take one fault. A kernel that refuses this has no such pages.
        let _ = buffer.advise(Advice::NoHugePage);
        if kind == Kind::RandomLoads {
            // Each byte is the generator's increment, so that a load depends on the one before.
            buffer.fill(1);
        }
        Ok(Self { kind, iterations, buffer })
    }

    /// With enough iterations to take about this much CPU time.
    pub(super) fn lasting(kind: Kind, time: Duration) -> io::Result<Self> {
        let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let (mut trial, mut fastest) = (Self::new(kind, 200_000)?, Duration::MAX);
        for _ in 0..3 {
            let start = now();
            trial.run();
            fastest = fastest.min(now() - start);
        }
        let factor = time.div_duration_f64(fastest.max(Duration::from_micros(20)));
        Ok(Self { iterations: 1 + (trial.iterations as f64 * factor) as u64, ..trial })
    }

    pub(super) fn run(&mut self) {
        match self.kind {
            Kind::Loop => native::spin(self.iterations),
            Kind::RandomBranches => native::branch(self.iterations),
            Kind::RandomLoads => {
                self.buffer
                    .first_chunk()
                    .into_iter()
                    .for_each(|all| native::load(self.iterations, all));
            }
            Kind::PageTouches => self.buffer.chunks_mut(page_size()).for_each(|page| page[0] = 1),
        }
    }

    /// The addresses of its data.
    pub(super) fn data(&self) -> Range<u64> {
        let Range { start, end } = self.buffer.as_ptr_range();
        start as u64..end as u64
    }

    /// The addresses of its loop, for those that are written in assembly.
    pub(super) fn code(&self) -> Range<u64> {
        let start = match self.kind {
            Kind::Loop => native::spin as *const (),
            Kind::RandomBranches => native::branch as *const (),
            Kind::RandomLoads => native::load as *const (),
            Kind::PageTouches => return 0..0,
        };
        start as u64..start as u64 + FUNCTION_BYTES
    }
}

/// Defines the three loops from one architecture's instructions. Each counts `n` down to 0; `x` is
/// the generator's state, `m` its multiplier, `t` a temporary and `base` the buffer.
#[allow(unused_macros, reason = "other architectures have no loops")]
macro_rules! loops {
    (
        class: $class:ident, clobbers: [$($clobber:tt)*],
        spin: [$($spin:literal),*], branch: [$($branch:literal),*], load: [$($load:literal),*],
    ) => {
        use std::arch::asm;

        use super::BUFFER_BITS;

        /// Of a linear congruential generator (Knuth's, for MMIX). Its high bits pass for random.
        const MULTIPLIER: u64 = 6_364_136_223_846_793_005;

        pub(super) const EXISTS: bool = true;

        #[inline(never)]
        pub(super) fn spin(iterations: u64) {
            // SAFETY: it changes only its operands and the flags.
            unsafe {
                asm!("2:", $($spin,)* n = inout($class) iterations => _, x = inout($class) 0u64 => _,
                     t = inout($class) 0u64 => _, $($clobber)* options(nostack));
            }
        }

        #[inline(never)]
        pub(super) fn branch(iterations: u64) {
            // SAFETY: it changes only its operands and the flags.
            unsafe {
                asm!("2:", $($branch,)* n = inout($class) iterations => _, x = inout($class) 1u64 => _,
                     t = inout($class) 0u64 => _, m = in($class) MULTIPLIER, $($clobber)* options(nostack));
            }
        }

        #[inline(never)]
        pub(super) fn load(iterations: u64, buffer: &[u8; 1 << BUFFER_BITS]) {
            let base = std::ptr::from_ref(buffer);
            // SAFETY: it reads one byte at a time, at offsets of `BUFFER_BITS` bits from `base`.
            unsafe {
                asm!("2:", $($load,)* n = inout($class) iterations => _, x = inout($class) 1u64 => _,
                     t = out($class) _, m = in($class) MULTIPLIER, base = in($class) base,
                     shift = const 64 - BUFFER_BITS, $($clobber)* options(nostack));
            }
        }
    };
}

// Each random branch skips three instructions: POWER8 turns a branch over one into a predicate.

#[cfg(target_arch = "x86_64")]
mod native {
    loops! {
        class: reg, clobbers: [],
        spin: ["add {x}, 1", "add {t}, 1", "sub {n}, 1", "jnz 2b"],
        branch: ["imul {x}, {m}", "add {x}, 1", "js 3f", "add {t}, 1", "add {t}, 1", "add {t}, 1",
                 "3: sub {n}, 1", "jnz 2b"],
        load: ["imul {x}, {m}", "mov {t}, {x}", "shr {t}, {shift}",
               "movzx {t:e}, byte ptr [{base} + {t}]", "add {x}, {t}", "sub {n}, 1", "jnz 2b"],
    }
}

#[cfg(target_arch = "aarch64")]
mod native {
    loops! {
        class: reg, clobbers: [],
        spin: ["add {x}, {x}, 1", "add {t}, {t}, 1", "subs {n}, {n}, 1", "b.ne 2b"],
        branch: ["mul {x}, {x}, {m}", "adds {x}, {x}, 1", "b.mi 3f", "add {t}, {t}, 1",
                 "add {t}, {t}, 1", "add {t}, {t}, 1", "3: subs {n}, {n}, 1", "b.ne 2b"],
        load: ["mul {x}, {x}, {m}", "lsr {t}, {x}, {shift}", "ldrb {t:w}, [{base}, {t}]",
               "add {x}, {x}, {t}", "subs {n}, {n}, 1", "b.ne 2b"],
    }
}

#[cfg(all(target_arch = "powerpc64", target_endian = "little"))]
mod native {
    loops! {
        class: reg_nonzero, clobbers: [out("cr0") _, out("xer") _,],
        spin: ["addi {x}, {x}, 1", "addi {t}, {t}, 1", "addic. {n}, {n}, -1", "bne 2b"],
        branch: ["mulld {x}, {x}, {m}", "addic. {x}, {x}, 1", "blt 3f", "addi {t}, {t}, 1",
                 "addi {t}, {t}, 1", "addi {t}, {t}, 1", "3: addic. {n}, {n}, -1", "bne 2b"],
        load: ["mulld {x}, {x}, {m}", "srdi {t}, {x}, {shift}", "lbzx {t}, {base}, {t}",
               "add {x}, {x}, {t}", "addic. {n}, {n}, -1", "bne 2b"],
    }
}

/// [`Workload::new`] refuses these loops here.
#[cfg(not(any(
    target_arch = "x86_64",
    target_arch = "aarch64",
    all(target_arch = "powerpc64", target_endian = "little")
)))]

mod native {
    pub(super) const EXISTS: bool = false;
    pub(super) fn spin(_: u64) {}
    pub(super) fn branch(_: u64) {}
    pub(super) fn load(_: u64, _: &[u8; 1 << super::BUFFER_BITS]) {}
}
