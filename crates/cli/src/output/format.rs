//! The choices of `--format` that several commands share.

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
