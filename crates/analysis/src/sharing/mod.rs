//! Finds the cache lines that threads contend for, and tells false sharing from true.
//!
//! Hardware samples say which accesses another core's cache served. Timer samples do not, so there
//! the addresses come from the sampled instructions, and the contention from their timing.

mod blind_spot;
mod callers;
mod coverage;
mod describe;
mod findings;
mod footprint;
mod hardware;
mod inferred;
mod libc;
mod line;
mod result;

use std::cmp::Reverse;

pub use blind_spot::BlindSpot;
use hashbrown::{HashMap, HashSet};
use hwtally_format::attr::SampleType;
use hwtally_format::data_source::C2cCounters;
pub use result::{
    Access, Basis, Code, Conclusion, Counts, Evidence, Finding, Frame, Line, Sharing, Source,
    Stack, Timed, Total, Verdict,
};

use self::callers::RowId;
use self::describe::Describer;
use self::hardware::Transfers;
use self::line::Contended;
use crate::inference::Error;
use crate::symbols::Symbols;
use hwtally_recording::Sample;

/// Lines without a verdict are a blind spot if they have this share of the cost.
const MUCH_UNJUDGED: f64 = 0.01;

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
    /// The number of transfers of this kind.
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
    /// Lists only this many of the worst lines, and this many of the falsely shared ones.
    pub most_lines: usize,
    /// Also lists any line with this fraction of the transfers.
    pub also_above: Option<f64>,
    /// The order of the lines.
    pub rank: Rank,
    /// Takes aligned pairs of lines as one, as an adjacent-line prefetcher does.
    pub double_lines: bool,
    /// Whether to look up source lines and inlined functions.
    pub source_lines: bool,
    /// Whether to gather call stacks, where they were recorded.
    pub stacks: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            most_lines: usize::MAX,
            also_above: None,
            rank: Rank::Cost,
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
    let found = recording.has_fields(fields).then(|| Transfers::new(recording, line_size));
    let Some(found) = found.filter(|found| found.totals.samples > found.unaddressed.samples) else {
        return inferred::analyse(symbols, line_size, options);
    };
    let mut lines = found.contended(symbols);
    let mut contended = C2cCounters::default();
    lines.iter().flat_map(|line| &line.counters).for_each(|own| contended.add(own, 1));
    let events = recording.sampled_events().map(|event| &recording.events()[event]);
    let events = events.filter(|event| event.attr.sample_type.contains(fields));
    let (basis, whole) = match found.cycles {
        0 => (Basis::Samples, found.totals.samples),
        cycles => (Basis::Latency, cycles),
    };
    for line in &mut lines {
        let waits = line.counts().waits;
        line.cost = if basis == Basis::Samples { waits.samples } else { waits.cycles };
    }
    let (one_thread, blind_spots) = found.blind_spots(&lines);
    let mut sharing = Sharing {
        source: Source::Hardware,
        line_size,
        events: events.map(|event| event.name.clone()).collect(),
        basis,
        totals: found.totals,
        unaddressed: found.unaddressed,
        counters: Some(found.counters),
        contended_counters: Some(contended),
        one_thread,
        blind_spots,
        ..Sharing::default()
    };
    sharing
        .list(symbols, options, (lines, whole), |sample, rows| rows.extend(found.row_of(sample)));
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
            if libc::is_allocator_state(symbols, line) {
                (line.verdict, line.in_libc) = (Verdict::TrueSharing, true);
            }
        }
        let share = |line: &Contended| line.cost as f64 / whole.max(1) as f64;
        lines.sort_by_cached_key(|line| {
            let first = if options.rank == Rank::Cost { line.cost } else { 0 };
            (Reverse((first, options.rank.transfers(&line.counts()), line.cost)), line.number)
        });
        for line in &lines {
            let total = &mut self.by_verdict[line.verdict as usize];
            *total = Total {
                lines: total.lines + 1,
                share: total.share + share(line) + line.unseen as f64 / whole.max(1) as f64,
            };
        }
        let groups = findings::group(&lines, whole);
        self.keep_worst(&mut lines, &groups, options);
        let unjudged = self.total(Verdict::Unknown).share;
        if unjudged >= MUCH_UNJUDGED && !self.one_thread {
            self.blind_spots.push(BlindSpot::Unjudged { share: unjudged });
        }
        self.blind_spots.extend(coverage::missing_parts(symbols.recording(), self.one_thread));
        let numbers = lines.iter().filter(|_| options.stacks).map(|line| line.number).collect();
        let context = callers::gather(symbols, &numbers, rows_of);
        let mut describer = Describer::new(symbols, self.line_size, options.source_lines, context);
        let mut listed = HashMap::new();
        for line in lines {
            let (number, share) = (line.number, share(&line));
            if let Some(described) = describer.line(line, share) {
                listed.insert(number, self.lines.len());
                self.lines.push(described);
            }
        }
        self.findings = findings::merge(groups, &self.lines, &listed, self.source);
    }

    /// Keeps the worst of the ranked lines, and the first line of each of the worst groups.
    fn keep_worst(&self, lines: &mut Vec<Contended>, groups: &[findings::Group], options: Options) {
        let all = options.rank.transfers(&self.totals).max(1) as f64;
        let least = options.also_above.map(|fraction| fraction * all);
        let among_worst = || {
            let (mut seen, mut avoidable) = (0, 0);
            move |verdict: Verdict| {
                seen += 1;
                avoidable += usize::from(verdict.blames_layout());
                (if verdict.blames_layout() { avoidable } else { seen }) <= options.most_lines
            }
        };
        let (mut is_worst_group, mut is_worst_line) = (among_worst(), among_worst());
        // perf's tables know nothing of groups.
        let groups =
            groups.iter().filter(|it| least.is_none() && is_worst_group(it.finding.verdict));
        let examples: HashSet<usize> = groups.map(|group| group.numbers[0]).collect();
        lines.retain(|line| {
            let transfers = || options.rank.transfers(&line.counts()) as f64;
            is_worst_line(line.verdict)
                || examples.contains(&line.number)
                || least.is_some_and(|least| transfers() >= least)
        });
    }
}
