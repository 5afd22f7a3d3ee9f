//! Turns firmware's sample buffers into a recording. Internal to hwtally: there is no stable API.
//!
//! `hwtally-buffer` owns the format. This crate finds buffers in memory dumps and console logs,
//! checks them against the firmware's ELF file, and writes ordinary perf.data. In that, each
//! privilege level is a process, each core is a CPU, and each region is a thread.
//!
//! ```no_run
//! use hwtally_import::{Dump, Images};
//!
//! let images = Images::open("bl31.elf".as_ref())?;
//! let mut dump = Dump::default();
//! dump.read("console.log".as_ref())?;
//! let imported = hwtally_import::import(&dump, &images)?;
//! println!("{} events were sampled", imported.summary.samples.len());
//! # Ok::<(), hwtally_import::Error>(())
//! ```

#![forbid(unsafe_code)]

mod convert;
mod dump;
mod error;
mod image;
mod run;
mod summary;

pub use convert::Imported;
pub use dump::Dump;
pub use error::{Error, Warning};
pub use hwtally_buffer::Level;
pub use image::Images;
pub use summary::{Interval, Readings, Region, Sampled, Summary};

/// Converts the buffers that `images`' firmware wrote in the dump's last run.
pub fn import(dump: &Dump, images: &Images) -> Result<Imported, Error> {
    convert::convert(run::Run::last(dump, images)?, images)
}
