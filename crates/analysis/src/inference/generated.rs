//! Copies of the generated code that was sampled, taken from the process while it runs.

use hashbrown::HashMap;
use hwtally_recording::timeline::{Location, ObjectId, ObjectKind};

use crate::symbols::{LiveTarget, Symbols};

/// No page is smaller, so a block can be read whole or not at all.
const BLOCK: u64 = 4096;
/// This many bytes on each side of a sample show nearly all the branches that lead near it.
const REACH: u64 = 1024;
/// 32 MB. The copies start afresh at this many.
const MOST_BLOCKS: usize = 8192;

struct Block {
    /// Empty if it could never be read.
    bytes: Vec<u8>,
    batch: u64,
}

/// A copy is renewed for each batch that needs it, since runtimes patch code and reuse its memory.
/// The last one serves for the samples that are resolved after their process has ended.
#[derive(Default)]
pub(super) struct GeneratedCode {
    blocks: HashMap<(ObjectId, u64), Block>,
    batch: u64,
    window: Vec<u8>,
}

impl GeneratedCode {
    pub(super) fn start_batch(&mut self) {
        self.batch += 1;
        if self.blocks.len() > MOST_BLOCKS {
            self.blocks.clear();
        }
    }

    /// The code around `location` and the address of its first byte, if it is generated code.
    pub(super) fn around(&mut self, symbols: &Symbols, location: Location) -> Option<(u64, &[u8])> {
        let Location { object, offset: pc } = location;
        let ObjectKind::Jit(pid) = symbols.recording().timeline().object(object).kind else {
            return None;
        };
        let (target, mut start) = (symbols.live_target()?, pc.saturating_sub(REACH));
        let end = pc.checked_add(REACH)?;
        self.window.clear();
        for first in (start / BLOCK..end.div_ceil(BLOCK)).map(|number| number * BLOCK) {
            let block = self.blocks.entry((object, first));
            let block = block.or_insert(Block { bytes: Vec::new(), batch: 0 });
            block.renew(self.batch, target, pid, first);
            let wanted = start.saturating_sub(first) as usize..(end - first).min(BLOCK) as usize;
            match block.bytes.get(wanted) {
                Some(bytes) => self.window.extend_from_slice(bytes),
                None if first + BLOCK <= pc => start = first + BLOCK,
                None => break,
            }
        }
        (start + self.window.len() as u64 > pc).then_some((start, &self.window))
    }
}

impl Block {
    fn renew(&mut self, batch: u64, target: &dyn LiveTarget, pid: u32, address: u64) {
        let mut bytes = [0; BLOCK as usize];
        if std::mem::replace(&mut self.batch, batch) != batch
            && target.read(pid, address, &mut bytes)
        {
            bytes[..].clone_into(&mut self.bytes);
        }
    }
}
