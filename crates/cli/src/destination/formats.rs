//! The choices of `--format` for reports on recordings. A new one is one more entry in a list here.

use std::io;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use hwtally_analysis::samples::Samples;
#[cfg(feature = "export")]
use hwtally_export::{firefox, page, parquet, pprof};
use hwtally_view::{About, View};

use super::{Destination, folded};
use crate::output::Output;

pub(crate) type ViewWriter = fn(&[View], &About, &mut Output) -> io::Result<()>;
type SampleWriter = fn(&mut Samples, &mut Output) -> io::Result<()>;

/// `None` in a build without the `export` feature.
macro_rules! exported {
    ($writer:expr) => {{
        #[cfg(feature = "export")]
        let writer = Some($writer);
        #[cfg(not(feature = "export"))]
        let writer = None;
        writer
    }};
}

/// These serve every report.
#[rustfmt::skip]
const FORMATS: &[Format] = &[
    Format::new("json", "One document, with every row", Some(Destination::Json)),
    Format::new("csv", "One line for each row, under a header", Some(Destination::Csv)),
    Format::new("html", "One self-contained page",
        exported!(Destination::Page(|views, about, out| page::write(views, about, out)))),
];

/// These are made of a profile's samples.
#[rustfmt::skip]
const PROFILE_FORMATS: &[Format] = &[
    Format::new("folded", "One line for each stack, for flamegraph.pl, inferno and speedscope",
        Some(Destination::Export(Export { write_counts: Some(folded::write_counts), ..Export::text(folded::write) }))),
    Format::new("pprof", "A profile for pprof, Pyroscope and Parca",
        exported!(Destination::Export(Export::binary(|samples, out| pprof::write(samples, out))))),
    Format::new("firefox", "A profile for the Firefox Profiler",
        exported!(Destination::Export(Export { needs_times: true, ..Export::text(|samples, out| firefox::write(samples, out)) }))),
    Format::new("parquet", "One row for each sample, for DuckDB and other engines",
        exported!(Destination::Export(Export::binary(|samples, out| parquet::write(samples, out))))),
];

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub(crate) name: &'static str,
    help: &'static str,
    pub(crate) destination: Option<Destination>,
}

#[derive(Clone, Copy)]
pub(crate) struct Export {
    pub(crate) write: SampleWriter,
    /// What `-n` makes of it, if that flag applies.
    pub(crate) write_counts: Option<SampleWriter>,
    /// It is never written to a terminal.
    pub(crate) is_binary: bool,
    pub(crate) needs_times: bool,
}

impl Export {
    const fn text(write: SampleWriter) -> Self {
        Self { write, write_counts: None, is_binary: false, needs_times: false }
    }

    #[cfg(feature = "export")]
    const fn binary(write: SampleWriter) -> Self {
        Self { is_binary: true, ..Self::text(write) }
    }
}

impl Format {
    const fn new(name: &'static str, help: &'static str, destination: Option<Destination>) -> Self {
        Self { name, help, destination }
    }

    /// Takes the formats that are made of samples only for a report that `is_profile`.
    pub(crate) fn parser(is_profile: bool) -> impl TypedValueParser<Value = Self> {
        let fitting = FORMATS.iter().chain(if is_profile { PROFILE_FORMATS } else { &[] }).copied();
        let values =
            fitting.clone().map(|format| PossibleValue::new(format.name).help(format.help));
        PossibleValuesParser::new(values).try_map(move |name| {
            fitting.clone().find(|format| format.name == name).ok_or("no such format")
        })
    }
}
