//! Rewrites the spellings that perf accepts and clap cannot express.

use std::ffi::OsString;

pub(crate) fn normalise(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    arguments.collect()
}
