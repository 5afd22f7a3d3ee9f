//! Finds the cache lines that threads fight over, and tells false sharing from true.
//!
//! Hardware samples say which accesses another core's cache served. Timer samples do not, so there
//! the addresses come from the sampled instructions, and the contention from their timing.

mod describe;
mod footprint;
mod functions;
mod hardware;
mod inferred;
mod libc;
mod line;
mod names;
mod result;
mod surroundings;
mod wording;

use std::cmp::Reverse;

use hwtally_format::attr::SampleType;
use hwtally_format::data_source::C2cCounters;
pub use inferred::{Inference, Touch, Unaddressed};
pub use names::DataNames;
pub use result::{
    Access, Basis, Code, Counts, Evidence, Frame, Line, Sharing, Source, Stack, Timed, Total,
    Verdict,
};
pub use wording::percent;

use self::describe::Describer;
use self::hardware::Survey;
use self::line::Contended;
use self::surroundings::RowId;
use crate::symbols::Symbols;
use hwtally_recording::Sample;

/// Why a recording cannot say anything about sharing.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It has no samples at all.
    #[error("it has no samples")]
    NoSamples,
    /// It has neither hardware memory samples nor registers.
    #[error("its samples have neither data addresses nor the registers to infer them from")]
    NoAddresses,
    /// It has registers, but not the rest of what inference needs.
    #[error("it has registers, but inference also needs {0}")]
    Lacks(&'static str),
    /// Its instructions cannot be decoded.
    #[error("addresses can be inferred only for 64-bit x86 and Arm code")]
    Architecture,
    /// The code that ran is not to be had.
    #[error("the binaries that ran are missing or have changed, and inference reads their code")]
    NoBinaries,
}

/// Which transfers rank the lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rank {
    /// What all of them cost.
    #[default]
    Cost,
    /// The number of HITM loads.
    Hitm,
    /// The number of those from the same node.
    LocalHitm,
    /// The number of those from another node.
    RemoteHitm,
    /// The number of peer loads.
    Peer,
}

impl Rank {
    /// The transfers that it goes by.
    pub fn transfers(self, counts: &Counts) -> u64 {
        match self {
            Self::Cost => counts.waits.samples,
            Self::Hitm => counts.local_hitm.samples + counts.remote_hitm.samples,
            Self::LocalHitm => counts.local_hitm.samples,
            Self::RemoteHitm => counts.remote_hitm.samples,
            Self::Peer => counts.local_peer.samples + counts.remote_peer.samples,
        }
    }
}

/// What to look for, and how much to describe.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Lists only this many of the worst lines, and this many of those that a layout could mend.
    pub most_lines: usize,
    /// Also lists any line with this fraction of the transfers.
    pub also_above: Option<f64>,
    /// The order of the lines.
    pub rank: Rank,
    /// Takes aligned pairs of lines as one, as a prefetcher of adjacent lines makes them.
    pub double_lines: bool,
    /// Whether to look up source lines and inlined functions.
    pub source_lines: bool,
    /// Whether to gather call stacks, where they were recorded.
    pub stacks: bool,
}

impl Default for Options {
    fn default() -> Self {
        let rank = Rank::default();
        Self {
            most_lines: usize::MAX,
            also_above: None,
            rank,
            double_lines: false,
            source_lines: true,
            stacks: true,
        }
    }
}

/// Finds the contended lines: from hardware samples if there are any, else by inference.
pub fn analyse(symbols: &Symbols, options: Options) -> Result<Sharing, Error> {
    let recording = symbols.recording();
    recording.sampled_events().next().ok_or(Error::NoSamples)?;
    let line_size =
        recording.cache_line_size().next_power_of_two() << u8::from(options.double_lines);
    let fields = SampleType::ADDR | SampleType::DATA_SRC;
    let survey = recording.has_fields(fields).then(|| Survey::new(recording, line_size));
    let Some(survey) = survey.filter(|survey| survey.totals.samples > survey.unaddressed.samples)
    else {
        return inferred::analyse(symbols, line_size, options);
    };
    let lines = survey.contended(symbols);
    let mut contended = C2cCounters::default();
    lines.iter().flat_map(|line| &line.counters).for_each(|own| contended.add(own, 1));
    let events = recording.sampled_events().map(|event| &recording.events()[event]);
    let events = events.filter(|event| event.attr.sample_type.contains(fields));
    let (basis, whole) = match survey.cycles {
        0 => (Basis::Samples, survey.totals.samples),
        cycles => (Basis::Latency, cycles),
    };
    let mut sharing = Sharing {
        source: Source::Hardware,
        line_size,
        events: events.map(|event| event.name.clone()).collect(),
        basis,
        totals: survey.totals,
        unaddressed: survey.unaddressed,
        counters: Some(survey.counters),
        contended_counters: Some(contended),
        evidence: None,
        by_verdict: Default::default(),
        lines: Vec::new(),
    };
    sharing
        .list(symbols, options, (lines, whole), |sample, rows| rows.extend(survey.row_of(sample)));
    Ok(sharing)
}

impl Sharing {
    /// Ranks and totals the lines, whose costs are parts of `whole`, and describes the worst.
    fn list(
        &mut self,
        symbols: &Symbols,
        options: Options,
        (mut lines, whole): (Vec<Contended>, u64),
        rows_of: impl Fn(&Sample, &mut Vec<RowId>) + Sync,
    ) {
        for line in lines.iter_mut().filter(|line| line.verdict.blames_layout()) {
            if libc::is_bookkeeping(symbols, line) {
                (line.verdict, line.in_libc) = (Verdict::TrueSharing, true);
            }
        }
        let basis = self.basis;
        let cost = |counts: Counts| match basis {
            Basis::Samples => counts.waits.samples,
            Basis::Latency => counts.waits.cycles,
        };
        let share = |line: &Contended| cost(line.counts()) as f64 / whole.max(1) as f64;
        lines.sort_by_cached_key(|line| {
            let counts = line.counts();
            let first = if options.rank == Rank::Cost { cost(counts) } else { 0 };
            (Reverse((first, options.rank.transfers(&counts), cost(counts))), line.number)
        });
        let all = options.rank.transfers(&self.totals).max(1) as f64;
        let least = options.also_above.map(|fraction| fraction * all);
        let (mut seen, mut avoidable) = (0, 0);
        lines.retain(|line| {
            let total = &mut self.by_verdict[line.verdict as usize];
            *total = Total { lines: total.lines + 1, share: total.share + share(line) };
            seen += 1;
            avoidable += usize::from(line.verdict.blames_layout());
            let place = if line.verdict.blames_layout() { avoidable } else { seen };
            let transfers = options.rank.transfers(&line.counts()) as f64;
            place <= options.most_lines || least.is_some_and(|least| transfers >= least)
        });
        let numbers = lines.iter().filter(|_| options.stacks).map(|line| line.number).collect();
        let around = surroundings::gather(symbols, &numbers, rows_of);
        let mut describer = Describer::new(symbols, self.line_size, options.source_lines, around);
        let described = lines.into_iter().filter_map(|line| {
            let share = share(&line);
            describer.line(line, share)
        });
        self.lines = described.collect();
    }
}
