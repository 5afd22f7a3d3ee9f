//! A `no_std` driver for the Arm PMUv3 performance monitors, on AArch64 and AArch32.
//!
//! It owns the PMU's encodings and rules, and the programming of one core's counters. It allocates
//! nothing, refuses a request that the core would count wrongly, and leaves another owner's running
//! counters alone. Routing the interrupt, and the MDCR bits with which EL2 and EL3 permit counting,
//! are left to the caller. `hwtally-buffer` keeps samples for `hwtally import`.
//!
//! ```
//! use hwtally_pmuv3::model::CoreModel;
//! use hwtally_pmuv3::{Event, Features, Identity, Levels, Pmu, Request, Version};
//!
//! // On hardware: `Pmu::new(unsafe { SystemRegisters::new() })`.
//! let core = CoreModel::new(Identity::new(Version::V3p1, Features::EL2 | Features::EL3), 6);
//! let mut pmu = Pmu::new(&core)?;
//!
//! let cycles = pmu.add(Event::CPU_CYCLES)?;
//! // This core's event counters have 32 bits, so two are chained.
//! let trusted_os = pmu.add(Request::new(Event::INST_RETIRED).at(Levels::SECURE_EL1).long())?;
//!
//! let measured = pmu.measure([&cycles, &trusted_os], || {
//!     core.happen(Event::INST_RETIRED, 100);
//!     core.enter(Levels::SECURE_EL1);
//!     core.happen(Event::INST_RETIRED, 5_000_000_000);
//!     core.happen(Event::CPU_CYCLES, 7_000_000_000);
//! });
//! assert_eq!(measured.counts, [Some(7_000_000_000), Some(5_000_000_000)]);
//! # Ok::<(), hwtally_pmuv3::Error>(())
//! ```
//!
//! | Part | Items |
//! |---|---|
//! | Encodings and rules, for any host | [`Event`], [`Levels`], [`Filter`], [`Request`], [`Allocator`], [`fields`], [`linux`] |
//! | The driver | [`Pmu`], over any [`Registers`]; [`Sampler`] for the overflow interrupt |
//! | Register access | [`SystemRegisters`] for the real core, [`model`] for tests |
//! | The Generic Timer's memory-mapped frame | [`timer`] |
//!
//! # What has been tested
//!
//! Discovery, counting, filters, overflow, sampling, sharing, EL0 access and save and restore run on
//! bare metal under QEMU. It has no CHAIN event, thresholds, freezing, instruction counter, per-counter EL0 access,
//! Secure EL2 or Realm filters, or timer frame: those were tested against the models and the
//! manual's tables only. AArch32's 64-bit access to the cycle counter has been assembled but not
//! run. Nothing has run on silicon.
#![no_std]

mod allocator;
mod capabilities;
mod error;
mod event;
pub mod fields;
mod filter;
mod identity;
pub mod linux;
pub mod model;
mod pmu;
mod registers;
mod request;
mod slot;
pub mod timer;

pub use allocator::Allocator;
pub use capabilities::Capabilities;
pub use error::Error;
pub use event::{Event, EventSpace, ImplementedEvents};
pub use filter::{Features, Filter, Levels};
pub use identity::{Identity, Version};
pub use pmu::{Context, Counter, Measurement, Overflows, Pmu, Sampler};
pub use registers::{Register, Registers, SystemRegisters};
pub use request::{Comparison, Request, Threshold};
pub use slot::{CounterMask, Index, Pair, Slot};
