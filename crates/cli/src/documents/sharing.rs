//! The contended cache lines as JSON and CSV.

use std::io::{self, Write};

use hwtally_analysis::sharing::{
    Access, Basis, Code, Counts, Finding, Frame, Line, Sharing, Source, Stack,
};
use hwtally_view::sharing::{blind_spot, cost_caveat, explain, explain_finding};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::output::csv::{self, Cell};
use crate::output::json::Hex;

#[derive(Serialize)]
pub(crate) struct Document<'a> {
    source: &'static str,
    events: &'a [String],
    line_size: u64,
    percent_of: &'static str,
    totals: Figures,
    conclusion: &'static str,
    blind_spots: Vec<Value>,
    false_sharing_percent: f64,
    inference: Option<Value>,
    findings: Vec<FindingEntry<'a>>,
    lines: Vec<LineEntry<'a>>,
}

#[derive(Serialize)]
struct FindingEntry<'a> {
    verdict: &'static str,
    explanation: String,
    percent: f64,
    polling_percent: f64,
    cost_caveat: Option<&'static str>,
    evidence: Vec<&'static str>,
    /// The two rivals' data and code.
    data: Vec<Option<&'a str>>,
    places: Vec<Place<'a>>,
    /// Indices in the document's lines.
    lines: &'a [usize],
}

/// What only hardware knows is null for inference.
#[derive(Serialize)]
struct Figures {
    samples: u64,
    loads: u64,
    stores: u64,
    atomics: u64,
    waits: u64,
    local_hitm: Option<u64>,
    remote_hitm: Option<u64>,
    local_peer: Option<u64>,
    remote_peer: Option<u64>,
    mean_load_cycles: Option<u64>,
    mean_wait_cycles: Option<u64>,
}

#[derive(Serialize)]
struct LineEntry<'a> {
    address: Hex,
    physical_addresses: Vec<Hex>,
    nodes: &'a [u32],
    region: Option<&'a str>,
    verdict: &'static str,
    explanation: String,
    percent: f64,
    #[serde(flatten)]
    figures: Figures,
    accesses: Vec<AccessEntry<'a>>,
}

#[derive(Serialize)]
struct AccessEntry<'a> {
    offset: u16,
    size: Option<u16>,
    pid: u32,
    tid: u32,
    comm: &'a str,
    data: Option<&'a str>,
    ip: Hex,
    dso: &'a str,
    symbol: Option<&'a str>,
    /// Of the innermost place in the program's own code.
    #[serde(flatten)]
    origin: Place<'a>,
    writes: bool,
    watched: u64,
    #[serde(flatten)]
    figures: Figures,
    cpus: &'a [u32],
    nodes: &'a [u32],
    stacks: Vec<StackEntry<'a>>,
}

#[derive(Serialize)]
struct Place<'a> {
    function: Option<&'a str>,
    srcline: Option<String>,
}

#[derive(Serialize)]
struct StackEntry<'a> {
    samples: u64,
    callers: Vec<Place<'a>>,
}

fn source(sharing: &Sharing) -> &'static str {
    match sharing.source {
        Source::Hardware => "hardware",
        Source::Inferred => "inferred",
    }
}

impl<'a> Document<'a> {
    pub(crate) fn new(sharing: &'a Sharing) -> Self {
        let blind_spots = sharing.blind_spots.iter().map(|spot| {
            let percent = spot.share().map(|share| share * 100.0);
            json!({"kind": spot.key(), "percent": percent, "explanation": blind_spot(*spot)})
        });
        let inference = sharing.evidence.as_ref().map(|evidence| {
            let causes =
                evidence.unaddressed.iter().map(|(why, n)| (why.key().to_owned(), json!(n)));
            json!({
                "samples_with_address": evidence.addressed,
                "samples_without_address": causes.collect::<Map<_, _>>(),
                "threads": evidence.threads,
                "concurrent_samples": evidence.concurrent,
                "lines_never_used_at_once": evidence.never_together,
                "lines_used_in_turns": evidence.taken_in_turns,
                "lines_seldom_touched": evidence.seldom_touched,
                "lines_only_polled": evidence.only_polled,
                "lines_watched": evidence.watched,
            })
        });
        Self {
            source: source(sharing),
            events: &sharing.events,
            line_size: sharing.line_size,
            percent_of: match sharing.basis {
                Basis::Samples => "samples",
                Basis::Latency => "latency",
            },
            totals: Figures::new(&sharing.totals, sharing.source),
            conclusion: sharing.conclusion(0.0).key(),
            blind_spots: blind_spots.collect(),
            false_sharing_percent: sharing.avoidable().share * 100.0,
            inference,
            findings: sharing.findings.iter().map(|it| FindingEntry::new(sharing, it)).collect(),
            lines: sharing.lines.iter().map(|line| LineEntry::new(sharing, line)).collect(),
        }
    }
}

impl Figures {
    fn new(counts: &Counts, source: Source) -> Self {
        let measured = |samples| (source == Source::Hardware).then_some(samples);
        Self {
            samples: counts.samples,
            loads: counts.loads.samples,
            stores: counts.stores,
            atomics: counts.atomics,
            waits: counts.waits.samples,
            local_hitm: measured(counts.local_hitm.samples),
            remote_hitm: measured(counts.remote_hitm.samples),
            local_peer: measured(counts.local_peer.samples),
            remote_peer: measured(counts.remote_peer.samples),
            mean_load_cycles: counts.loads.mean(),
            mean_wait_cycles: counts.waits.mean(),
        }
    }
}

impl<'a> FindingEntry<'a> {
    fn new(sharing: &'a Sharing, finding: &'a Finding) -> Self {
        let line = sharing.example(finding);
        let rivals = || line.rivals.into_iter().flatten().map(|at| &line.accesses[at]);
        let samples = if sharing.source == Source::Hardware { "hardware" } else { "timer" };
        let watchpoints = finding.is_confirmed.then_some("watchpoints");
        Self {
            verdict: finding.verdict.key(),
            explanation: explain_finding(sharing, finding),
            percent: finding.share * 100.0,
            polling_percent: finding.polling * 100.0,
            cost_caveat: cost_caveat(finding),
            evidence: [samples].into_iter().chain(watchpoints).collect(),
            data: rivals().map(|access| access.data.as_deref()).collect(),
            places: rivals().map(|access| Place::new(access.origin().1)).collect(),
            lines: &finding.listed,
        }
    }
}

impl<'a> LineEntry<'a> {
    fn new(sharing: &Sharing, line: &'a Line) -> Self {
        Self {
            address: Hex(line.address),
            physical_addresses: line.physical.iter().copied().map(Hex).collect(),
            nodes: &line.nodes,
            region: line.region.as_deref(),
            verdict: line.verdict.key(),
            explanation: explain(sharing, line),
            percent: line.share * 100.0,
            figures: Figures::new(&line.counts, sharing.source),
            accesses: line.accesses.iter().map(|a| AccessEntry::new(a, sharing.source)).collect(),
        }
    }
}

impl<'a> AccessEntry<'a> {
    fn new(access: &'a Access, source: Source) -> Self {
        let stack = |stack: &'a Stack| {
            let frames = stack.callers.iter().flat_map(|code| &code.frames);
            StackEntry { samples: stack.samples, callers: frames.map(Place::new).collect() }
        };
        let Code { object, symbol, .. } = &*access.code;
        Self {
            offset: access.offset,
            size: access.size,
            pid: access.pid,
            tid: access.tid,
            comm: &access.comm,
            data: access.data.as_deref(),
            ip: Hex(access.ip),
            dso: object,
            symbol: symbol.as_deref(),
            origin: Place::new(access.origin().1),
            writes: access.writes,
            watched: access.counts.watched,
            figures: Figures::new(&access.counts, source),
            cpus: &access.cpus,
            nodes: &access.nodes,
            stacks: access.stacks.iter().map(stack).collect(),
        }
    }
}

impl<'a> Place<'a> {
    fn new(frame: &'a Frame) -> Self {
        let srcline = frame.source.as_ref().map(|(file, line)| format!("{file}:{line}"));
        Self { function: frame.function.as_deref(), srcline }
    }
}

fn number<'a>(value: Option<u64>) -> Cell<'a> {
    value.map_or(Cell::Unknown, Cell::Integer)
}

pub(crate) fn write_csv(out: &mut impl Write, sharing: &Sharing) -> io::Result<()> {
    let header = "source address verdict percent offset size pid tid comm data symbol srcline \
                  loads stores waits local_hitm remote_hitm mean_wait_cycles";
    let mut writer = csv::Writer::new(out, &header.split(' ').collect::<Vec<_>>())?;
    for line in &sharing.lines {
        let address = format!("{:#x}", line.address);
        for access in &line.accesses {
            let AccessEntry { figures, origin, data, symbol, .. } =
                AccessEntry::new(access, sharing.source);
            let of_line = [source(sharing), &address, line.verdict.key()].map(Cell::Text);
            let place = [Some(access.offset), access.size].map(|value| value.map(u64::from));
            let thread = [access.pid, access.tid].map(|id| Some(id.into()));
            let names = [Some(&*access.comm), data, symbol, origin.srcline.as_deref()];
            let counted = [figures.loads, figures.stores, figures.waits].map(Some);
            let measured = [figures.local_hitm, figures.remote_hitm, figures.mean_wait_cycles];
            let cells = of_line.into_iter().chain([Cell::Real(line.share * 100.0)]);
            let cells = cells.chain(place.into_iter().chain(thread).map(number));
            let cells = cells.chain(names.map(|name| name.map_or(Cell::Unknown, Cell::Text)));
            writer.row(cells.chain(counted.into_iter().chain(measured).map(number)))?;
        }
    }
    writer.flush()
}
