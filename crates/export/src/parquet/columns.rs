//! The schema: each column's name, type and source. Every one is null where a sample does not say.

use std::borrow::Cow;

use hwtally_analysis::Symbols;
use hwtally_analysis::frames::NamedFrame;
use hwtally_analysis::samples::{ResolvedSample, Samples};
use hwtally_format::data_source::{DataSource, Level};
use hwtally_format::record::CpuMode;
use hwtally_recording::timeline::{MappedObject, ObjectId, Task};

/// A sample with what it refers to.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub(super) symbols: &'a Symbols<'a>,
    pub(super) host: Option<&'a str>,
    pub(super) row: &'a ResolvedSample,
    pub(super) code: &'a NamedFrame,
}

impl<'a> Cells<'a> {
    fn object(self, id: ObjectId) -> &'a MappedObject {
        self.symbols.recording().timeline().object(id)
    }

    /// perf's words for a part of the data source, unless they say that it is unknown.
    fn source(self, words: fn(DataSource) -> Cow<'static, str>) -> Option<Cow<'a, str>> {
        self.row.source.map(words).filter(|words| !words.starts_with("N/A"))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Text(for<'a> fn(Cells<'a>) -> Option<Cow<'a, str>>),
    Unsigned(fn(Cells) -> Option<u64>),
    /// Microseconds since 1970. Many engines refuse nanoseconds.
    Instant(fn(Cells) -> Option<i64>),
    /// The list of the stack's labels.
    Stack,
}

impl Kind {
    /// Its line of a schema in Parquet's own notation.
    pub(super) fn declare(self, name: &str) -> String {
        match self {
            Self::Text(_) => format!("optional binary {name} (STRING);"),
            Self::Unsigned(_) => format!("optional int64 {name} (INTEGER(64,false));"),
            Self::Instant(_) => format!("optional int64 {name} (TIMESTAMP(MICROS,true));"),
            Self::Stack => format!(
                "required group {name} (LIST) {{ \
                 repeated group list {{ required binary element (STRING); }} }}"
            ),
        }
    }
}

pub(super) const COLUMNS: &[(&str, Kind)] = &[
    ("host", Kind::Text(|at| at.host.map(Cow::from))),
    (
        "event",
        Kind::Text(|at| Some(Cow::from(&at.symbols.recording().events()[at.row.event].name))),
    ),
    ("time", Kind::Instant(|at| Some(Samples::wall_time(at.symbols, at.row.time?)? / 1000))),
    ("clock_ns", Kind::Unsigned(|at| at.row.time)),
    ("period", Kind::Unsigned(|at| Some(at.row.totals.period))),
    ("cpu", Kind::Unsigned(|at| at.row.cpu.map(u64::from))),
    ("pid", Kind::Unsigned(|at| id(at.row.task.pid))),
    ("tid", Kind::Unsigned(|at| id(at.row.task.tid))),
    ("comm", Kind::Text(|at| Some(at.symbols.recording().timeline().comm(at.row.task)))),
    ("mode", Kind::Text(|at| mode(at.code.frame.mode).map(Cow::from))),
    ("ip", Kind::Unsigned(|at| at.row.ip)),
    ("dso", Kind::Text(|at| at.code.object.as_deref().map(Cow::from))),
    (
        "build_id",
        Kind::Text(|at| Some(at.object(at.code.frame.object).build_id?.to_string().into())),
    ),
    ("symbol", Kind::Text(|at| at.code.name().map(Cow::from))),
    ("source_file", Kind::Text(|at| Some(Cow::from(&*at.code.frame.line.as_ref()?.path)))),
    ("source_line", Kind::Unsigned(|at| Some(at.code.frame.line.as_ref()?.number.into()))),
    ("stack", Kind::Stack),
    ("data_address", Kind::Unsigned(|at| at.row.access.address)),
    (
        "address_source",
        Kind::Text(|at| {
            let access = &at.row.access;
            access
                .address
                .map(|_| if access.inferred_at.is_some() { "inferred" } else { "recorded" }.into())
        }),
    ),
    ("physical_address", Kind::Unsigned(|at| at.row.physical_address)),
    ("data_symbol", Kind::Text(|at| at.row.variable.as_deref().map(Cow::from))),
    ("data_dso", Kind::Text(|at| Some(at.object(at.row.data_object?).name().into()))),
    (
        "operation",
        Kind::Text(|at| at.source(|source| source.operation_text().into()).filter(|op| op != "No")),
    ),
    (
        "level",
        Kind::Text(|at| {
            let level = at.row.source?.level();
            (level != Level::Unknown).then(|| level.name().into())
        }),
    ),
    ("snoop", Kind::Text(|at| at.source(|source| source.snoop_text().into()))),
    ("tlb", Kind::Text(|at| at.source(|source| source.tlb_text().into()))),
    ("locked", Kind::Text(|at| at.source(|source| source.lock_text().into()))),
    ("latency", Kind::Unsigned(|at| measured(at.row.latencies.access))),
    ("instruction_latency", Kind::Unsigned(|at| measured(at.row.latencies.instruction.into()))),
];

fn id(id: u32) -> Option<u64> {
    (id != Task::UNKNOWN).then_some(id.into())
}

/// Hardware writes 0 for a latency that it does not know.
fn measured(cycles: u64) -> Option<u64> {
    (cycles > 0).then_some(cycles)
}

fn mode(mode: CpuMode) -> Option<&'static str> {
    match mode {
        CpuMode::Unknown => None,
        CpuMode::Kernel => Some("kernel"),
        CpuMode::User => Some("user"),
        CpuMode::Hypervisor => Some("hypervisor"),
        CpuMode::GuestKernel => Some("guest-kernel"),
        CpuMode::GuestUser => Some("guest-user"),
    }
}
