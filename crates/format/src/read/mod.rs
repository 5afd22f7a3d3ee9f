//! Reads perf.data in its file, pipe and directory forms.
//!
//! [`Header::parse`] reads what describes a recording and finds its records; [`Scanner`] walks
//! them, stepping over damage; [`Inflater`] unpacks the compressed ones; and [`SideBand`] decodes
//! those that say which program was where.

mod event_name;
mod events;
mod features;
mod header;
mod inflate;
mod scan;
mod side_band;

pub use events::{Event, Events};
pub use features::{Features, Group, NumaNode, ObjectBuildId};
pub use header::{Header, NoteKind};
pub use inflate::Inflater;
pub use scan::{Damage, Scanned, Scanner};
pub use side_band::{Mmap, SideBand};

/// The most events that one recording may describe. Every tracepoint of a kernel is some 3,000.
pub const MOST_EVENTS: usize = 16_384;

/// Why a recording cannot be read at all. Damage among its records is [`Damage`] instead.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// There are no bytes.
    #[error("it is empty; record again")]
    Empty,
    /// It does not start with perf's magic number.
    #[error("it is not a perf.data recording; make one with `hwtally record` or `perf record`")]
    NotARecording,
    /// The part that says how to read the rest is cut or damaged.
    #[error("its {0} is cut short or damaged, so no record can be read; copy or record it again")]
    BadHeader(&'static str),
    /// It describes more than [`MOST_EVENTS`].
    #[error("it describes more than the limit of {MOST_EVENTS} events; record fewer")]
    TooManyEvents,
    /// Its compressed data grows beyond anything that a recorder writes.
    #[error(
        "its compressed data expands past the limit of {} MiB plus {} times its size; \
         record again without -z",
        inflate::FREE_BYTES >> 20,
        inflate::HIGHEST_RATIO
    )]
    ExpandsTooFar,
    /// The decompressed records could not be stored.
    #[error("cannot store its decompressed records; point TMPDIR at a folder with more room")]
    Store(#[source] std::io::Error),
}
