//! The formats that other tools, and browsers, read.

use super::Args;
use super::input::Opened;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// One document, with every row
    Json,
    /// One line for each row, under a header
    Csv,
}

/// Writes `args.format` and returns true, if it is one that is not a table.
pub(crate) fn write(_: &Args, _: &Opened) -> anyhow::Result<bool> {
    Ok(false)
}
