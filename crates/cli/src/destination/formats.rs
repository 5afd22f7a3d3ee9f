//! The choices of `--format` for reports on recordings. A new one is one more entry in `FORMATS`.

use std::io;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use hwtally_analysis::samples::Samples;
#[cfg(feature = "export")]
use hwtally_export::{firefox, page, parquet, pprof};
use hwtally_view::{About, View};

use super::folded;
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

#[rustfmt::skip]
const FORMATS: &[Format] = &[
    Format::new("json", "One document, with every row", Kind::Json),
    Format::new("csv", "One line for each row, under a header", Kind::Csv),
    Format::new("html", "One self-contained page",
        Kind::Views(exported!((|views, about, out| page::write(views, about, out)) as ViewWriter))),
    Format::new("folded", "One line for each stack, for flamegraph.pl, inferno and speedscope",
        Kind::Samples(Some(Export { write_counts: Some(folded::write_counts), ..Export::text(folded::write) }))),
    Format::new("pprof", "A profile for pprof, Pyroscope and Parca",
        Kind::Samples(exported!(Export::binary(|samples, out| pprof::write(samples, out))))),
    Format::new("firefox", "A profile for the Firefox Profiler",
        Kind::Samples(exported!(Export { needs_times: true, ..Export::text(|samples, out| firefox::write(samples, out)) }))),
    Format::new("parquet", "One row for each sample, for DuckDB and other engines",
        Kind::Samples(exported!(Export::binary(|samples, out| parquet::write(samples, out))))),
];

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub(crate) name: &'static str,
    help: &'static str,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Json,
    Csv,
    /// It draws any view, and so serves every report.
    Views(Option<ViewWriter>),
    /// It is made of a profile's samples.
    Samples(Option<Export>),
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
    const fn new(name: &'static str, help: &'static str, kind: Kind) -> Self {
        Self { name, help, kind }
    }

    pub(crate) fn is_json(self) -> bool {
        matches!(self.kind, Kind::Json)
    }

    /// Takes the formats that are made of samples only for a report that `is_profile`.
    pub(crate) fn parser(is_profile: bool) -> impl TypedValueParser<Value = Self> {
        let fitting =
            FORMATS.iter().filter(|at| is_profile || !matches!(at.kind, Kind::Samples(_)));
        let values = fitting.map(|format| PossibleValue::new(format.name).help(format.help));
        PossibleValuesParser::new(values).try_map(|name| {
            FORMATS.iter().copied().find(|format| format.name == name).ok_or("no such format")
        })
    }
}
