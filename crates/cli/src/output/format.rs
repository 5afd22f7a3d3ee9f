//! The choices of `--format` that several commands share.

use std::path::PathBuf;

/// `--format` and `-o`, for a result that is one document.
#[derive(clap::Args)]
pub(crate) struct Destination {
    /// Write for people, or one JSON document
    #[arg(long, value_enum, default_value_t = Document::Text)]
    pub(crate) format: Document,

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
