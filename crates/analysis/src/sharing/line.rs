//! What makes two addresses the same cache line, and the samples gathered for one.

use hwtally_format::data_source::C2cCounters;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, Mapping, SpaceId, Task};
use smallvec::SmallVec;

use super::{Counts, Verdict};

/// Whose memory an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Owner {
    Kernel,
    /// The pid is needed because all processes with no recorded mappings have the same space.
    Process(SpaceId, u32),
    File {
        device: u64,
        inode: u64,
    },
    /// A shared mapping with no inode, which only a fork can pass on.
    Inherited(SpaceId, u64),
}

/// A cache line, as far as virtual addresses can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct LineId {
    owner: Owner,
    start: u64,
}

impl LineId {
    /// The line of `address` in the sample's process, where `mapping` lies over it.
    pub(super) fn of(sample: &Sample, mapping: Option<&Mapping>, address: u64, size: u64) -> Self {
        let start = address - address % size;
        let Some(shared) = mapping.filter(|mapping| mapping.shared == Some(true)) else {
            let process = Owner::Process(sample.space, sample.task.pid);
            return Self { owner: if address >> 63 == 1 { Owner::Kernel } else { process }, start };
        };
        match shared.inode.filter(|identity| *identity != (0, 0)) {
            Some((device, inode)) => Self {
                owner: Owner::File { device, inode },
                start: start.wrapping_sub(shared.addresses.start).wrapping_add(shared.page_offset),
            },
            None => Self { owner: Owner::Inherited(shared.space, shared.moment), start },
        }
    }

    /// Whether another process may use it.
    pub(super) fn is_in_shared_mapping(self) -> bool {
        matches!(self.owner, Owner::File { .. } | Owner::Inherited(..))
    }

    /// Whether it may have another address elsewhere.
    pub(super) fn is_in_file(self) -> bool {
        matches!(self.owner, Owner::File { .. })
    }
}

/// One thread's use of one offset, from one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct RowKey {
    pub(super) offset: u16,
    pub(super) tid: u32,
    pub(super) code: Location,
}

/// The fields of one sample that are needed to name a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SampleInfo {
    pub(super) moment: u64,
    pub(super) task: Task,
    pub(super) space: SpaceId,
    pub(super) address: u64,
    pub(super) ip: u64,
    /// The instruction at `ip` made the access, and is not just near it.
    pub(super) exact: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    /// The latest sample, because a thread is often renamed after it starts.
    pub(super) latest: SampleInfo,
    pub(super) counts: Counts,
    pub(super) cpus: SmallVec<[u32; 4]>,
    pub(super) size: Option<u16>,
    pub(super) writes: bool,
}

impl Row {
    pub(super) fn new(latest: SampleInfo, counts: Counts, cpu: Option<u32>) -> Self {
        let writes = counts.stores > 0;
        Self { latest, counts, cpus: cpu.into_iter().collect(), size: None, writes }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.latest = self.latest.max(other.latest);
        self.counts.add(&other.counts);
        self.size = self.size.max(other.size);
        self.writes |= other.writes;
        for cpu in &other.cpus {
            if let Err(at) = self.cpus.binary_search(cpu) {
                self.cpus.insert(at, *cpu);
            }
        }
    }
}

/// A thread, and the offset at which it contends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Contender {
    pub(super) tid: u32,
    pub(super) offset: u16,
}

/// A contended line before anything in it has a name.
#[derive(Default)]
pub(super) struct Contended {
    /// Identifies it in later passes.
    pub(super) number: usize,
    pub(super) verdict: Verdict,
    /// What its waits cost, and what is spent polling it, in the unit of the basis.
    pub(super) cost: u64,
    pub(super) polling: u64,
    /// An estimate of the cost of its pool's lines that have no verdict for lack of samples.
    pub(super) unseen: u64,
    /// The lines that it was judged with.
    pub(super) pool: Option<usize>,
    /// It has so few samples that others like it must have had none.
    pub(super) is_thin: bool,
    pub(super) is_confirmed: bool,
    pub(super) in_libc: bool,
    pub(super) rivals: Option<[Contender; 2]>,
    pub(super) physical: Vec<u64>,
    pub(super) counters: Option<Box<C2cCounters>>,
    /// Sorted, and never empty.
    pub(super) rows: Vec<(RowKey, Row)>,
}

impl Contended {
    /// Sorts the rows, and merges those with the same key.
    pub(super) fn merge_rows(&mut self) {
        self.rows.sort_unstable_by_key(|(key, _)| *key);
        self.rows.dedup_by(|(key, row), (kept_key, kept)| {
            let same = key == kept_key;
            if same {
                kept.absorb(row);
            }
            same
        });
    }

    /// The indices of the rivals' rows, in order: each at its offset, and where it waits most.
    pub(super) fn rival_rows(&self) -> Option<[usize; 2]> {
        let [one, other] = self.rivals?.map(|rival| {
            let own = self.rows.iter().enumerate().filter(|(_, (key, _))| key.tid == rival.tid);
            let best = own.max_by_key(|(_, (key, row))| {
                (key.offset == rival.offset, row.counts.waits.samples, row.counts.samples)
            });
            best.map(|(index, _)| index)
        });
        Some([one?.min(other?), one?.max(other?)])
    }

    pub(super) fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        self.rows.iter().for_each(|(_, row)| counts.add(&row.counts));
        counts
    }
}
