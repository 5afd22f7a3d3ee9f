//! A `no_std` sample buffer for firmware, which `hwtally import` turns into a recording.
//!
//! It owns the buffer's format, in memory and as text, and the steps from a driver's interrupt to
//! a record. It allocates nothing. The memory, the clock, the interrupt vector and the console are
//! left to the caller.
//!
//! ```
//! use hwtally_buffer::{Interrupted, Level, Setup, Storage};
//! use hwtally_pmuv3::model::CoreModel;
//! use hwtally_pmuv3::{Event, Features, Identity, Pmu, Version};
//!
//! static STORAGE: Storage<4096> = Storage::new();
//! let buffer = STORAGE.buffer();
//! buffer.init(&Setup { core: 0, level: Level::EL1, clock_hz: 24_000_000, time: 0, fingerprint: &[] });
//!
//! // On hardware, the registers are `unsafe { SystemRegisters::new() }`.
//! let core = CoreModel::new(Identity::new(Version::V3p1, Features::EL3), 6);
//! let mut pmu = Pmu::new(&core)?;
//! let sampler = pmu.add_sampler(Event::CPU_CYCLES, 10_000)?;
//! pmu.start(&[sampler.counter()]);
//! core.happen(Event::CPU_CYCLES, 10_000);
//!
//! // In the handler of the PMU's interrupt:
//! let (now, elr, spsr) = (240, 0x4000_1234, 0x5);
//! let interrupted = Interrupted::new(now, elr, Level::from_spsr(spsr));
//! assert!(buffer.on_pmuv3_overflow(&sampler, &mut &core, &interrupted));
//!
//! buffer.print(|line| println!("{line}"));
//! # Ok::<(), hwtally_pmuv3::Error>(())
//! ```
//!
//! | Part | Items |
//! |---|---|
//! | Memory | [`Storage`], [`Buffer`], [`Setup`] |
//! | Samples | [`Buffer::on_pmuv3_overflow`], [`Buffer::on_power_alert`], [`Interrupted`], [`Stack`] |
//! | Counts | [`Buffer::region`], [`Buffer::amu_snapshot`], [`Buffer::ddr_counts`] |
//! | Getting it out | [`Buffer::print`], [`Buffer::drain`], or a dump of the memory |
//! | Reading it back | [`header`], [`record`], [`text`] |
#![no_std]

mod buffer;
mod drivers;
mod event;
pub mod header;
mod level;
pub mod record;
mod stack;
pub mod text;

pub use buffer::{Buffer, Setup, Storage};
pub use drivers::Interrupted;
pub use event::{Event, Source};
pub use level::Level;
pub use record::{Access, Sample};
pub use stack::Stack;

/// The CRC-32 of zlib and Ethernet. It is computed without a table, to keep images small.
pub fn checksum(bytes: &[u8]) -> u32 {
    const CRC: crc::Crc<u32, crc::NoTable> =
        crc::Crc::<u32, crc::NoTable>::new(&crc::CRC_32_ISO_HDLC);
    CRC.checksum(bytes)
}
