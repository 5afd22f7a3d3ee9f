//! What `run`, `mem` and `c2c` share when they record and report in one step.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The flags of all three.
#[derive(clap::Args, Default)]
#[group(skip)]
pub(crate) struct Flags {
    /// Measure these running processes and all their descendants, until Ctrl-C or for as long as
    /// the command runs
    #[arg(short, long, value_name = "PID,...", value_delimiter = ',')]
    pub(crate) pid: Vec<u32>,

    /// Keep the samples in this file [default: perf.data]
    #[arg(long, value_name = "FILE")]
    pub(crate) recording: Option<PathBuf>,

    /// Keep no copies of the sampled binaries in the cache
    #[arg(short = 'N', long)]
    pub(crate) no_buildid_cache: bool,

    /// Do not switch on the perf support of Java, Node or Python
    #[arg(long)]
    pub(crate) no_runtime_support: bool,
}

/// What to record, and where the report on it will go.
pub(crate) struct OneStep<'a> {
    pub(crate) flags: Flags,
    /// With `-p`, it only sets the duration.
    pub(crate) command: Vec<OsString>,
    /// `-o`.
    pub(crate) result: Option<&'a Path>,
    /// The report is in a format for programs.
    pub(crate) is_document: bool,
}

impl OneStep<'_> {
    /// Whether the command's own output would spoil the report.
    pub(super) fn owns_stdout(&self) -> bool {
        self.is_document && self.result.is_none_or(|path| path == Path::new("-"))
    }
}
