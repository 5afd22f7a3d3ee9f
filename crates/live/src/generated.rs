//! Copies the generated code that was sampled, as soon as the samples are read.
//!
//! The resolver may be seconds behind, and by then the code may be replaced or its process gone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use hwtally_analysis::inference::CodeBlock;
use hwtally_format::read::SideBand;
use hwtally_format::record::Record;
use hwtally_recording::timeline::may_hold_generated_code;

/// A block is copied again for a sample at a new place in it, and for any sample after this long.
const LIFETIME: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Process {
    /// The start and the end of each stretch of memory that has held code with no file behind it.
    stretches: BTreeMap<u64, u64>,
    /// The places that its latest copies are good for.
    copied: HashSet<u64>,
}

impl Process {
    fn add(&mut self, mut start: u64, mut end: u64) {
        while let Some((&first, &last)) =
            self.stretches.range(..=end).next_back().filter(|(_, last)| **last >= start)
        {
            self.stretches.remove(&first);
            (start, end) = (start.min(first), end.max(last));
        }
        self.stretches.insert(start, end);
    }

    fn is_generated(&self, address: u64) -> bool {
        self.stretches.range(..=address).next_back().is_some_and(|(_, end)| address < *end)
    }
}

pub(crate) struct CodeCopier {
    processes: HashMap<u32, Process>,
    /// The process and the instruction of this round's samples. Their mappings may be in a ring
    /// that is read later.
    sampled: Vec<(u32, u64)>,
    renewed: Instant,
}

impl CodeCopier {
    pub(crate) fn new() -> Self {
        Self { processes: HashMap::new(), sampled: Vec::new(), renewed: Instant::now() }
    }

    pub(crate) fn note_side_band(&mut self, record: &Record) {
        match SideBand::parse(record) {
            Some(SideBand::Mmap(it)) if it.executable && may_hold_generated_code(&it.path) => {
                let process = self.processes.entry(it.pid).or_default();
                process.add(it.start, it.start.saturating_add(it.length));
            }
            Some(SideBand::Exit { tid }) => _ = self.processes.remove(&tid),
            _ => {}
        }
    }

    pub(crate) fn note_sample(&mut self, pid: u32, pc: u64) {
        self.sampled.push((pid, pc));
    }

    /// The blocks that the round's samples need, of the processes that may be read.
    pub(crate) fn end_round(&mut self) -> Vec<CodeBlock> {
        if self.renewed.elapsed() > LIFETIME {
            self.renewed = Instant::now();
            self.processes.values_mut().for_each(|process| process.copied.clear());
        }
        let mut wanted = Vec::new();
        for (pid, pc) in self.sampled.drain(..) {
            let process = self.processes.get_mut(&pid);
            if process.is_some_and(|it| it.is_generated(pc) && it.copied.insert(pc)) {
                wanted.extend(CodeBlock::around(pc).map(|address| (pid, address)));
            }
        }
        wanted.sort_unstable();
        wanted.dedup();
        wanted.chunk_by(|one, other| one.0 == other.0).filter_map(read).flatten().collect()
    }
}

/// `wanted` are blocks of one process.
fn read(wanted: &[(u32, u64)]) -> Option<impl Iterator<Item = CodeBlock>> {
    let memory = File::open(format!("/proc/{}/mem", wanted.first()?.0)).ok()?;
    Some(wanted.iter().filter_map(move |&(pid, address)| {
        let mut bytes = vec![0; CodeBlock::SIZE as usize].into_boxed_slice();
        memory.read_exact_at(&mut bytes, address).ok()?;
        Some(CodeBlock { pid, address, bytes })
    }))
}
