//! Why an import fails, and what the reader of a successful one should know.

use std::io;
use std::path::PathBuf;

use hwtally_buffer::record::MOST_CALLERS;
use hwtally_buffer::{Level, header};
use hwtally_format::text::counted;
use hwtally_symbols::OpenError;

/// Why nothing was imported.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{0}; give the file that the linker wrote, not the binary that is flashed")]
    Elf(OpenError),
    #[error("{0} is larger than 1 GiB; dump only the memory that holds the buffers")]
    TooLarge(PathBuf),
    #[error(
        "{0} holds no sample buffer; give a console log with its `hwtally:` lines, or a binary \
         dump of its memory"
    )]
    NoBuffer(PathBuf),
    #[error("{0} is UTF-16 text; save it as UTF-8")]
    Utf16(PathBuf),
    #[error("the sample buffer in {0} has no whole header; capture it again")]
    NoHeader(PathBuf),
    #[error(
        "the sample buffer in {path} is of version {version}, and this hwtally reads version {}; \
         use a newer one",
        header::VERSION
    )]
    Version { path: PathBuf, version: u32 },
    #[error(
        "{0} has no sample buffer's code in it; give the ELF file of the image that wrote the buffer"
    )]
    NotTheWriter(PathBuf),
    #[error(
        "{0} does not match the buffer's fingerprint, so its names would be wrong; give the build \
         that ran, or if the fingerprinted bytes change at run time, fingerprint the build id note"
    )]
    OtherBuild(PathBuf),
    #[error(
        "the sample buffer is empty; check that the counter was started, that its interrupt \
         reaches the handler, and that counting is permitted at that level"
    )]
    Empty,
    #[error("none of the sample buffer's records is whole; capture it again")]
    NoWholeRecord,
    #[error("a buffer's core number is {0} or more; number the cores from 0, rather than by MPIDR")]
    CoreNumber(usize),
    #[error("the dump names more than {limit} {what}, which is more than can be imported")]
    TooMany { what: &'static str, limit: usize },
}

/// Something that affects the result. Each is also stored in the recording, for reports to repeat.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Warning {
    #[error(
        "core {core}'s buffer filled up and dropped {}, so the end of the run is missing; use a \
         larger buffer or a longer period, or drain it sooner",
        counted((*records).into(), "record")
    )]
    Full { core: u32, records: u32 },
    #[error(
        "core {core} dropped {} that came while its buffer was being written or drained",
        counted((*records).into(), "record")
    )]
    Busy { core: u32, records: u32 },
    #[error(
        "the dump of core {core}'s buffer is cut short or damaged, and lacks {}; every whole \
         record is used",
        counted(*bytes, "byte")
    )]
    Damaged { core: u32, bytes: u64 },
    #[error(
        "the dump lacks {} of core {core}'s buffer, and so a part of the run",
        counted(*drains, "earlier drain")
    )]
    MissingDrains { core: u32, drains: u64 },
    #[error("skipped {} with no whole header", counted(*.0, "buffer"))]
    Headerless(u64),
    #[error("skipped {} that another image or build wrote", counted(*.0, "buffer"))]
    OtherImages(u64),
    #[error(
        "the dump holds {0} runs, since a buffer was set up again; only the last is imported. \
         Split the log to import another"
    )]
    SeveralRuns(u64),
    #[error(
        "the firmware gave its buffer no fingerprint, so the ELF file may be of another build, \
         whose names would be wrong"
    )]
    Unchecked,
    #[error("the firmware gave no clock rate, so the recording has no times")]
    NoClock,
    #[error(
        "no names for {} at {level}; import with --level {level}=FILE",
        counted(*samples, "sample")
    )]
    NoImage { level: Level, samples: u64 },
    #[error("no names for {} at {level}, outside that level's image", counted(*samples, "sample"))]
    OutsideImage { level: Level, samples: u64 },
    #[error(
        "the limit of {MOST_CALLERS} callers was reached by {}, whose outermost may be missing",
        counted(*.0, "call stack")
    )]
    DeepStacks(u64),
    #[error(
        "left out {} in which a counter overflowed; count them with 64 bits",
        counted(*.0, "region count")
    )]
    UnknownCounts(u64),
    #[error("left out {} in which a reading went backwards, as after a reset", counted(*.0, "interval"))]
    Resets(u64),
    #[error(
        "the DDR monitor counted cycles but no traffic; on this SoC that also happens while bit 21 \
         of DEBUG19 ({0:#x}) is clear, which enable_reference_events sets"
    )]
    NoTraffic(usize),
}
