//! A `no_std` driver for the DDR controller's performance monitor in NXP's i.MX91, i.MX93, i.MX94
//! and i.MX95.
//!
//! **Tested against a model only.** No emulator has this block, and this crate has not run on a
//! board. Its register layout and events are those that Linux uses; NXP's reference manuals were
//! not consulted.
//!
//! The crate has two halves, and neither allocates:
//!
//! - **Encodings and constraints**, for any host: [`Event`]s by name, [`AxiFilter`]s and the
//!   [`Master`]s that they select, a [`Group`] that gives each event a counter or says why it
//!   cannot, [`Traffic`] from counts, and both of Linux's perf [`Encoding`]s.
//! - **Register access**: a [`Monitor`] drives anything that implements [`Registers`], which is
//!   [`Mmio`] on a board and [`model::Model`] in a test.
//!
//! It leaves to the caller the mapping of the registers, the routing of the interrupt, and the
//! rest of the DDR controller. On the i.MX91 and i.MX93 the bandwidth events read zero until the
//! boot loader or [`enable_reference_events`] has turned them on.
//!
//! # Example
//!
//! Measure what the GPU of an i.MX95 reads:
//!
//! ```
//! use hwtally_imx9_ddr::model::{Model, Signal};
//! use hwtally_imx9_ddr::{AxiFilter, Event, Group, Monitor, Overflow, Request, Soc};
//!
//! let soc = Soc::Imx95;
//! let read_beats = Event::named(soc, "eddrtq_pm_rd_beat_filt0").ok_or("no such event")?;
//! let mut group = Group::new(soc);
//! let gpu = group.add(Request::new(read_beats).with_filter(AxiFilter::new(0x020, 0x3f0)))?;
//!
//! // On a board, pass `Mmio::new(pointer)` in place of the model.
//! let mut monitor = Monitor::new(Model::new(soc), group, Overflow::Poll);
//! monitor.start();
//! monitor.registers_mut().signal(Signal::ReadBeat { id: 0x020 }, 1000);
//! monitor.registers_mut().signal(Signal::ReadBeat { id: 0x010 }, 7); // The NPU.
//! monitor.stop();
//!
//! assert_eq!(monitor.read().get(gpu), Some(1000));
//! # Ok::<(), Box<dyn core::error::Error>>(())
//! ```
#![no_std]

mod bandwidth;
mod error;
mod event;
mod filter;
mod group;
mod master;
mod mmio;
pub mod model;
mod monitor;
mod perf;
mod registers;
mod request;
mod soc;

pub use bandwidth::{Direction, MemoryBus, Term, Traffic};
pub use error::{Conflict, Error};
pub use event::{Counter, Event};
pub use filter::{AxiFilter, FilterStyle};
pub use group::Group;
pub use master::Master;
pub use mmio::{Mmio, RegisterBlock, enable_reference_events};
pub use monitor::{Counts, Monitor, Overflow};
pub use perf::{Config, Encoding, Opening};
pub use registers::{Pmgc0, Pmlca, Register, Registers};
pub use request::Request;
pub use safe_mmio::UniqueMmioPointer;
pub use soc::Soc;
