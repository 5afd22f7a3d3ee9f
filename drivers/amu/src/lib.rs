//! A `no_std` driver for the Arm Activity Monitors Unit (AMUv1 and AMUv1p1), in AArch64 and
//! AArch32.
//!
//! **Tested against a model only.** No emulator has an AMU, and this crate has not run on a core
//! that has one. Its instructions are checked by disassembly.
//!
//! The crate has two halves, and neither allocates:
//!
//! - **Encodings and arithmetic**, for any host: [`Counter`]s, each [`Register`]'s encoding, the
//!   controls that [trap](traps) or offset an access, known [errata](Erratum), and the
//!   [`Interval`] between two [`Snapshot`]s as frequency, time awake, IPC and memory stalls.
//! - **Register access**: an [`Amu`] drives anything that implements [`Registers`], which is
//!   `Hardware` on an Arm core and [`model::Model`] in a test. Any level may read. Only the
//!   highest gets a [`Control`], and only EL2 and above get [`Offsets`].
//!
//! It leaves CPTR, HCR and SCR to the firmware that owns them; [`traps`] has their AMU bits. The
//! counters are per core, so keep each [`Amu`] and its snapshots on one core.
//!
//! # Example
//!
//! ```
//! use hwtally_amu::model::{Core, Model, Work};
//! use hwtally_amu::{Amu, CounterSet, Privilege};
//!
//! // On an Arm core, pass `unsafe { Hardware::new(Privilege::El3) }` in place of the model.
//! let mut amu = Amu::detect(Model::new(Core::V1, Privilege::El3))?;
//! amu.control()?.enable(CounterSet::GROUP0)?;
//!
//! let before = amu.snapshot();
//! // A quarter of a second's work at 2 GHz, then sleep, by a 1 GHz system counter.
//! let work = Work { ticks: 250_000_000, cycles: 500_000_000, instructions: 750_000_000, stalls: 0 };
//! amu.registers_mut().run(work);
//! amu.registers_mut().sleep(750_000_000);
//! let interval = amu.snapshot().since(&before)?;
//!
//! assert_eq!(interval.frequency_hz(), Some(2_000_000_000));
//! assert_eq!(interval.awake().map(f64::from), Some(0.25));
//! assert_eq!(interval.instructions_per_cycle().map(f64::from), Some(1.5));
//! # Ok::<(), hwtally_amu::Error>(())
//! ```
#![no_std]

mod amu;
mod control;
mod counter;
mod errata;
mod error;
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
#[expect(unsafe_code, reason = "system registers are reached by inline assembly")]
mod hardware;
mod interval;
pub mod model;
mod offsets;
mod register;
pub mod traps;

pub use amu::{Amu, Version};
pub use control::{Context, Control};
pub use counter::{Counter, CounterSet, Group};
pub use errata::Erratum;
pub use error::Error;
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
pub use hardware::Hardware;
pub use interval::{Interval, Ratio, Snapshot};
pub use offsets::Offsets;
pub use register::{A32Encoding, A64Encoding, ExecutionState, Privilege, Register, Registers};
