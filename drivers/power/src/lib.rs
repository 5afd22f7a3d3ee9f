//! A `no_std` driver for the core performance monitor of POWER8, POWER9, POWER10 and Power11.
//!
//! It owns event codes, the rules for which events may count together, the values of MMCR0 to
//! MMCRA, the meaning of a sampled load or store, and counting and sampling on the six counters.
//! It allocates nothing. Event names and the interrupt vector are left to the caller.
//! `hwtally-buffer` keeps samples for `hwtally import`.
//!
//! ```
//! use hwtally_power::model::{Model, State};
//! use hwtally_power::{Code, Core, Event, Generation, Overflow, Pmc, Pmu};
//!
//! let core = Core::new(Generation::Power10);
//! let solution = core.solve(&[Event::new(Code::RUN_CYCLES), Event::new(Code(0x400f0))])?;
//! assert_eq!(solution.placements()[1].counter, Pmc::Pmc4);
//!
//! // On the processor itself: `Pmu::new(unsafe { Hardware::new() }, &solution)`.
//! let mut pmu = Pmu::new(Model::new(Generation::Power10), &solution);
//! pmu.start(Overflow::Poll);
//! for _ in 0..3 {
//!     pmu.registers_mut().occur(State::Kernel, Code::RUN_CYCLES, 3_000_000_000);
//!     pmu.read();
//! }
//! assert_eq!(pmu.stop()[Pmc::Pmc6], 9_000_000_000);
//!
//! let clash = core.solve(&[Event::new(Code(0x1001e)), Event::new(Code(0x10002))]);
//! assert_eq!(clash.unwrap_err().to_string(), "events 0 and 1 both need PMC1");
//! # Ok::<(), hwtally_power::Refusal>(())
//! ```
//!
//! # Conventions
//!
//! Bit 0 is the least significant. IBM's manuals number from the other end: their bit is 63 − n.
//!
//! Verdicts, counters and register values are those of Linux 6.12, so that firmware and the kernel
//! agree about a group. That includes the kernel's oddities, which [`Core::solve`] lists.
//!
//! # How it was tested
//!
//! The solver and [`Sample`] are compared with the output of Linux's own code. [`Pmu`] runs against
//! [`model::Model`] and, with `Hardware`, under QEMU. It has not been run on a POWER processor.
#![no_std]

mod access;
mod alert;
mod alternatives;
mod claim;
mod code;
mod context;
mod cpu;
mod encode;
mod event;
mod field;
pub mod model;
mod pmu;
mod refusal;
pub mod register;
mod sample;
mod solve;
mod validate;

#[cfg(target_arch = "powerpc64")]
pub use access::Hardware;
pub use access::{Registers, Spr};
pub use alert::{Alert, Instruction, PeriodError, State};
pub use alternatives::Candidates;
pub use code::{Code, CodeField, FieldError, Threshold};
pub use context::Context;
pub use cpu::{Core, Generation, Pmc, Pvr};
pub use encode::Controls;
pub use event::{BranchFilter, Event};
pub use field::Field;
pub use pmu::{Counts, Overflow, Pmu};
pub use refusal::{Fault, Refusal};
pub use sample::{Sample, Weight};
pub use solve::{Group, Placement, Solution};
