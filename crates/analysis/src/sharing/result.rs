//! What the search for sharing found, as plain values.

use std::sync::Arc;

use hwtally_format::data_source::C2cCounters;

use super::blind_spot::BlindSpot;
use crate::inference::NoAddress;

/// Where the data addresses came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// The processor sampled loads and stores, and said where each was served from.
    Hardware,
    /// They were worked out from timer samples. There are no transfer counts and no latencies.
    #[default]
    Inferred,
}

/// Why a line moves between caches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    /// The threads use different bytes of it.
    FalseSharing,
    /// Some bytes are really shared, and others only happen to lie beside them.
    Mixed,
    /// The threads use the same bytes.
    TrueSharing,
    /// The samples do not say.
    #[default]
    Unknown,
}

impl Verdict {
    /// Every verdict.
    pub const ALL: [Self; 4] = [Self::FalseSharing, Self::Mixed, Self::TrueSharing, Self::Unknown];

    /// Whether moving data to another line would help.
    pub fn blames_layout(self) -> bool {
        matches!(self, Self::FalseSharing | Self::Mixed)
    }

    /// Its spelling in machine formats.
    pub fn key(self) -> &'static str {
        match self {
            Self::FalseSharing => "false-sharing",
            Self::Mixed => "mixed",
            Self::TrueSharing => "true-sharing",
            Self::Unknown => "unknown",
        }
    }

    /// As a heading.
    pub fn title(self) -> &'static str {
        match self {
            Self::FalseSharing => "False sharing",
            Self::Mixed => "False and true sharing",
            Self::TrueSharing => "True sharing",
            Self::Unknown => "Unknown",
        }
    }
}

/// A number of samples and their summed latency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timed {
    /// How many.
    pub samples: u64,
    /// 0 where the recording has no latencies.
    pub cycles: u64,
}

impl Timed {
    /// The mean latency, if there is any.
    pub fn mean(self) -> Option<u64> {
        let rounded = self.cycles.saturating_add(self.samples / 2).checked_div(self.samples);
        rounded.filter(|_| self.cycles > 0)
    }

    pub(super) fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.cycles = self.cycles.saturating_add(other.cycles);
    }
}

/// Samples by kind. Inference fills in only `samples`, `loads`, `stores`, `atomics`, `waits` and
/// `watched`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// All of them.
    pub samples: u64,
    /// An inferred read-modify-write is both a load and a store.
    pub loads: Timed,
    /// See `loads`.
    pub stores: u64,
    /// Locked or exclusive accesses.
    pub atomics: u64,
    /// Accesses that another core's cache served or, by inference, samples that were waiting for
    /// the line while another thread was using it.
    pub waits: Timed,
    /// Watches that caught an access which no timer sample shows. These are not samples.
    pub watched: u64,
    /// Loads of a line that a core of the same node had modified.
    pub local_hitm: Timed,
    /// The same, from another node.
    pub remote_hitm: Timed,
    /// Arm's loads from another core's cache on the same node, modified or not.
    pub local_peer: Timed,
    /// The same, from another node.
    pub remote_peer: Timed,
    /// Stores that hit the L1 cache.
    pub store_hits: u64,
    /// Stores that missed it.
    pub store_misses: u64,
}

impl Counts {
    /// Adds `other` to these.
    pub fn add(&mut self, other: &Self) {
        self.samples += other.samples;
        self.loads.add(other.loads);
        self.stores += other.stores;
        self.atomics += other.atomics;
        self.waits.add(other.waits);
        self.watched += other.watched;
        self.local_hitm.add(other.local_hitm);
        self.remote_hitm.add(other.remote_hitm);
        self.local_peer.add(other.local_peer);
        self.remote_peer.add(other.remote_peer);
        self.store_hits += other.store_hits;
        self.store_misses += other.store_misses;
    }
}

/// One function on the way to an access. It may have been inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Demangled.
    pub function: Option<String>,
    /// The source file's path and the line in it.
    pub source: Option<(String, u32)>,
    /// Part of the system's libraries or the language's, not of the program.
    pub library: bool,
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// The short name of its binary.
    pub object: String,
    /// Its offset in that file.
    pub offset: u64,
    /// In the kernel or a module.
    pub kernel: bool,
    /// Made at run time.
    pub generated: bool,
    /// The demangled symbol that holds it.
    pub symbol: Option<String>,
    /// The functions that are running there, innermost first. Never empty.
    pub frames: Vec<Frame>,
}

/// One way in which an access's function was called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stack {
    /// How many of the access's samples had it.
    pub samples: u64,
    /// The calls, innermost first.
    pub callers: Vec<Arc<Code>>,
}

/// What one thread does to one place in a line, from one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// From the start of the line.
    pub offset: u16,
    /// In bytes, where the instruction could be decoded.
    pub size: Option<u16>,
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// The thread's name.
    pub comm: String,
    /// The variable, or the type and member: `stats.tx`, `Queue.head`.
    pub data: Option<String>,
    /// The instruction's runtime address.
    pub ip: u64,
    /// The instruction.
    pub code: Arc<Code>,
    /// The commonest call stacks, commonest first.
    pub stacks: Vec<Stack>,
    /// The CPUs that it ran on, in order.
    pub cpus: Vec<u32>,
    /// Their NUMA nodes, in order.
    pub nodes: Vec<u32>,
    /// Whether it reads.
    pub reads: bool,
    /// Whether it writes. Hardware reports a read-modify-write as a load.
    pub writes: bool,
    /// Its samples.
    pub counts: Counts,
}

impl Access {
    /// The innermost place in the program's own code that leads here: not the code of a lock or an
    /// atomic type, if its caller is known.
    pub fn origin(&self) -> (&Code, &Frame) {
        let callers = self.stacks.first().into_iter().flat_map(|stack| &stack.callers);
        let codes = std::iter::once(&self.code).chain(callers);
        let mut frames =
            codes.flat_map(|code| code.frames.iter().map(move |frame| (&**code, frame)));
        frames.find(|(_, frame)| !frame.library).unwrap_or((&self.code, &self.code.frames[0]))
    }
}

/// A contended cache line.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// Its virtual address, in the process that used it most.
    pub address: u64,
    /// Its physical addresses, where they were recorded. A page that moved has several.
    pub physical: Vec<u64>,
    /// The NUMA nodes of those.
    pub nodes: Vec<u32>,
    /// The binary whose data it is, or else the name of its mapping, such as `[heap]`.
    pub region: Option<String>,
    /// Why it is contended.
    pub verdict: Verdict,
    /// The threads use different bytes, but of the C library's own state, which the program cannot pad.
    pub in_libc: bool,
    /// The indices of two accesses, by different threads, that show the verdict best.
    pub rivals: Option<[usize; 2]>,
    /// What its waits cost, as a fraction of the [`Sharing::basis`].
    pub share: f64,
    /// Its samples.
    pub counts: Counts,
    /// The same as perf counts them, for hardware samples.
    pub counters: Option<Box<C2cCounters>>,
    /// By offset, then thread, then instruction.
    pub accesses: Vec<Access>,
}

/// The lines that have one cause: an array, or the objects of one type, and the same code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    /// Never `Unknown`.
    pub verdict: Verdict,
    /// Those of its lines that are in [`Sharing::lines`]. The first stands for all, and has rivals.
    pub listed: Vec<usize>,
    /// How many lines it has, listed or not.
    pub lines: u64,
    /// What their waits cost, as a fraction of the [`Sharing::basis`].
    pub share: f64,
    /// The number of those waits.
    pub waits: u64,
    /// The further fraction that only polls them, which is no cost.
    pub polling: f64,
    /// Watchpoints saw the same.
    pub is_confirmed: bool,
    /// Plain stores move the lines. They stall later instructions, so the share may be far off.
    pub has_plain_stores: bool,
    /// The share includes an estimate for further lines, on which only one thread was sampled.
    pub has_unseen_lines: bool,
}

/// What a share is a fraction of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// All samples.
    #[default]
    Samples,
    /// The summed latency of all samples.
    Latency,
}

/// All the lines with one verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Total {
    /// How many.
    pub lines: u64,
    /// Their shares, summed, with those of their findings' unseen lines.
    pub share: f64,
}

/// What an inferred result is based on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    /// Samples whose access has a known address.
    pub addressed: u64,
    /// The others, by cause, commonest first.
    pub unaddressed: Vec<(NoAddress, u64)>,
    /// Threads with samples.
    pub threads: u64,
    /// Samples taken while some other thread was running too.
    pub concurrent: u64,
    /// Lines that several threads use, with some writing, but never from two CPUs at once.
    pub never_together: u64,
    /// Such lines, which threads that run at once use in turns.
    pub taken_in_turns: u64,
    /// Such lines, which one side touches too seldom to matter or to judge.
    pub seldom_touched: u64,
    /// Such lines, which cost little but the time of a thread that polls them.
    pub only_polled: u64,
    /// Lines that watchpoints were set on, contended or not.
    pub watched: u64,
}

/// What a recording says about false sharing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// It was found.
    FalseSharing,
    /// None was found, and it would have been.
    NoFalseSharing,
    /// None was found, but there are blind spots.
    CannotTell,
}

impl Conclusion {
    /// Its spelling in machine formats.
    pub fn key(self) -> &'static str {
        match self {
            Self::FalseSharing => "false-sharing",
            Self::NoFalseSharing => "no-false-sharing",
            Self::CannotTell => "cannot-tell",
        }
    }
}

/// The contended lines of a recording.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sharing {
    /// Where the addresses came from.
    pub source: Source,
    /// The bytes in a line.
    pub line_size: u64,
    /// The names of the events that were used.
    pub events: Vec<String>,
    /// What shares are fractions of.
    pub basis: Basis,
    /// Every sample of those events.
    pub totals: Counts,
    /// Those of them that have no data address.
    pub unaddressed: Counts,
    /// All of them as perf counts them, for hardware samples.
    pub counters: Option<C2cCounters>,
    /// The same for the contended lines alone, listed or not.
    pub contended_counters: Option<C2cCounters>,
    /// For inference.
    pub evidence: Option<Evidence>,
    /// No two threads that can share memory both did much work, so none can contend.
    pub one_thread: bool,
    /// Why contention may have been missed.
    pub blind_spots: Vec<BlindSpot>,
    /// In the order of [`Verdict::ALL`], listed or not.
    pub by_verdict: [Total; 4],
    /// Costliest first.
    pub lines: Vec<Line>,
    /// The same by cause, costliest first.
    pub findings: Vec<Finding>,
}

impl Sharing {
    /// The lines with this verdict.
    pub fn total(&self, verdict: Verdict) -> Total {
        self.by_verdict[verdict as usize]
    }

    /// The line that stands for all of a finding's.
    pub fn example(&self, finding: &Finding) -> &Line {
        &self.lines[finding.listed[0]]
    }

    /// How many lines are contended, listed or not.
    pub fn contended_lines(&self) -> u64 {
        self.by_verdict.iter().map(|total| total.lines).sum()
    }

    /// Whether false sharing costs at least the fraction `limit`. With 0, whether there is any.
    pub fn conclusion(&self, limit: f64) -> Conclusion {
        let found = self.avoidable();
        let hidden: f64 = self.blind_spots.iter().map(|spot| spot.share().unwrap_or(1.0)).sum();
        if found.lines > 0 && found.share >= limit {
            Conclusion::FalseSharing
        } else if !self.blind_spots.is_empty() && found.share + hidden >= limit {
            Conclusion::CannotTell
        } else {
            Conclusion::NoFalseSharing
        }
    }

    /// The lines with false sharing, alone or mixed with true sharing.
    pub fn avoidable(&self) -> Total {
        let [one, other] = [Verdict::FalseSharing, Verdict::Mixed].map(|kind| self.total(kind));
        Total { lines: one.lines + other.lines, share: one.share + other.share }
    }
}
