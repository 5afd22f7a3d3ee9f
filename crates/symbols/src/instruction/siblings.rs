//! The accesses that a function makes through one pointer, and so to one object.

use super::loops::Loop;
use super::{Direction, Function, blocks};
use crate::ElfAddress;

const MOST_SIBLINGS: usize = 128;

/// An access at a fixed distance from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sibling {
    /// The instruction that makes it.
    pub instruction: ElfAddress,
    /// From the other's address, in bytes.
    pub distance: i64,
    /// In bytes.
    pub size: u16,
    /// Whether it reads, writes or does both.
    pub direction: Direction,
    /// It is made whenever the other is: on every path to it, or on every way round its loop.
    pub is_certain: bool,
}

impl Function {
    /// The accesses through the same pointer as the one at `pc`, which is among them, in order.
    pub fn siblings(&self, pc: ElfAddress) -> Vec<Sibling> {
        let own = self.insn_at(pc.0).and_then(|at| Some((at, self.address_of(at, 0)?)));
        let Some((at, address)) = own else { return Vec::new() };
        let block = blocks::containing(&self.blocks, at);
        let body = Loop::around(&self.blocks, block);
        let all = self.insns.iter().zip(&self.dataflow.addresses).enumerate();
        let siblings = all.filter_map(|(index, (insn, addresses))| {
            let distance = addresses.first()?.as_ref()?.distance_from(&address)?;
            let (operand, other) =
                (insn.operands.first()?, blocks::containing(&self.blocks, index));
            Some(Sibling {
                instruction: ElfAddress(insn.address),
                distance,
                size: operand.size,
                direction: operand.direction,
                is_certain: other == block || !self.avoids(block, other, body.as_ref()),
            })
        });
        siblings.take(MOST_SIBLINGS).collect()
    }

    /// Whether `block` can be reached without `other`: from itself within `body`, or from an entry.
    fn avoids(&self, block: usize, other: usize, body: Option<&Loop>) -> bool {
        let (mut seen, mut pending) = (vec![false; self.blocks.len()], vec![block]);
        while let Some(at) = pending.pop() {
            if body.is_none() && self.blocks[at].open {
                return true;
            }
            for &from in &self.blocks[at].predecessors {
                if from != other
                    && body.is_none_or(|it| it.holds(from))
                    && !std::mem::replace(&mut seen[from], true)
                {
                    pending.push(from);
                }
            }
        }
        body.is_some() && seen[block]
    }
}
