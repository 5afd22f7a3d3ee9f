//! Copies of the generated code that was sampled, which the recorder takes while the process runs.

use hashbrown::HashMap;
use hwtally_recording::timeline::{Location, ObjectKind, Timeline};

/// This many bytes on each side of a sample show nearly all the branches that lead near it.
const REACH: u64 = 1024;
/// 32 MB. The copies start afresh at this many.
const MOST_BLOCKS: usize = 8192;

/// A piece of a process's memory.
pub struct CodeBlock {
    /// The process.
    pub pid: u32,
    /// One of [`Self::around`].
    pub address: u64,
    /// [`Self::SIZE`] of them.
    pub bytes: Box<[u8]>,
}

impl CodeBlock {
    /// No page is smaller, so a block can be read whole or not at all.
    pub const SIZE: u64 = 4096;

    /// The addresses of those that a sample at `pc` is decoded from.
    pub fn around(pc: u64) -> impl Iterator<Item = u64> {
        let last = pc.saturating_add(REACH - 1) / Self::SIZE;
        (pc.saturating_sub(REACH) / Self::SIZE..=last).map(|number| number * Self::SIZE)
    }
}

/// The latest copy of each block, since runtimes patch code and reuse its memory.
#[derive(Default)]
pub(super) struct GeneratedCode {
    blocks: HashMap<(u32, u64), Box<[u8]>>,
    window: Vec<u8>,
}

impl GeneratedCode {
    pub(super) fn add(&mut self, block: CodeBlock) {
        if self.blocks.len() >= MOST_BLOCKS {
            self.blocks.clear();
        }
        self.blocks.insert((block.pid, block.address), block.bytes);
    }

    /// The code around `location` and the address of its first byte, if it is generated code.
    pub(super) fn around(
        &mut self,
        timeline: &Timeline,
        location: Location,
    ) -> Option<(u64, &[u8])> {
        let Location { object, offset: pc } = location;
        let ObjectKind::Jit(pid) = timeline.object(object).kind else { return None };
        let (mut start, end) = (pc.saturating_sub(REACH), pc.checked_add(REACH)?);
        self.window.clear();
        for first in CodeBlock::around(pc) {
            let wanted = start.saturating_sub(first)..(end - first).min(CodeBlock::SIZE);
            let block = self.blocks.get(&(pid, first));
            match block.and_then(|bytes| bytes.get(wanted.start as usize..wanted.end as usize)) {
                Some(bytes) => self.window.extend_from_slice(bytes),
                None if pc.saturating_sub(first) >= CodeBlock::SIZE => {
                    start = first + CodeBlock::SIZE;
                }
                None => break,
            }
        }
        (start + self.window.len() as u64 > pc).then_some((start, &self.window))
    }
}
