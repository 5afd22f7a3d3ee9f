//! The choices of `--format` that several commands share.

use std::path::PathBuf;

/// `--format`, with the choices `F`, and `-o`.
#[derive(clap::Args)]
pub(crate) struct Destination<F: clap::ValueEnum + Send + Sync + 'static> {
    /// Write text for people, or another format
    #[arg(long, value_enum, default_value = "text")]
    pub(crate) format: F,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
}

/// For a result that is one document.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Document {
    Text,
    Json,
}

/// For a result that also fits in rows.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Rows {
    Text,
    Json,
    Csv,
}
