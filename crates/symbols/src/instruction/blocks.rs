//! A function's basic blocks, and their predecessors.

use std::ops::Range;

use smallvec::SmallVec;

use super::insn::{Flow, Insn, Timing};

/// A block is replayed for each sampled instruction in it, so long ones are cut.
const LONGEST_BLOCK: usize = 256;
const MOST_COMPUTED_JUMPS: usize = 4;

pub(super) struct Block {
    pub(super) insns: Range<usize>,
    pub(super) predecessors: SmallVec<[usize; 2]>,
    /// Also entered from somewhere unknown: a caller, a jump table or an unwinder.
    pub(super) open: bool,
}

/// Splits `insns`, which end at the address `end`. Computed jumps may lead to `table_targets`,
/// and other code to `entries`.
pub(super) fn split(
    insns: &[Insn],
    end: u64,
    table_targets: &[u64],
    entries: &[u64],
) -> Vec<Block> {
    let Some(first) = insns.first() else { return Vec::new() };
    // A branch into the middle of an instruction, past a `lock` prefix, rejoins at the next one.
    let insn_at = |address: u64| {
        let index = insns.partition_point(|insn| insn.address < address);
        ((first.address..end).contains(&address) && index < insns.len()).then_some(index)
    };
    let target = |insn: &Insn| match insn.flow {
        Flow::Branch(address) | Flow::Jump(address) => Some((address, insn_at(address)?)),
        _ => None,
    };
    let mut cases: Vec<usize> = table_targets.iter().filter_map(|to| insn_at(*to)).collect();
    cases.sort_unstable();
    cases.dedup();
    let mut open = vec![0];
    open.extend(entries.iter().filter_map(|to| insn_at(*to)));
    let mut starts = [&open[..], &cases].concat();
    let mut last_cut = 0;
    for (index, insn) in insns.iter().enumerate() {
        if let Some((address, to)) = target(insn) {
            starts.push(to);
            open.extend((insns[to].address != address).then_some(to));
        }
        if !matches!(insn.flow, Flow::Next | Flow::Call) || index - last_cut >= LONGEST_BLOCK {
            starts.push(index + 1);
            last_cut = index;
        }
    }
    starts.push(insns.len());
    starts.sort_unstable();
    starts.dedup();

    let block = |pair: &[usize]| Block {
        insns: pair[0]..pair[1],
        predecessors: SmallVec::new(),
        open: false,
    };
    let mut blocks: Vec<Block> = starts.windows(2).map(block).collect();
    for insn in open {
        let index = containing(&blocks, insn);
        blocks[index].open = true;
    }
    for from in 0..blocks.len() {
        if let Some((_, to)) = target(&insns[blocks[from].insns.end - 1]) {
            let to = containing(&blocks, to);
            blocks[to].predecessors.push(from);
        }
    }
    link_cases(&mut blocks, insns, &cases);
    link_fallthroughs(&mut blocks, insns);
    blocks
}

/// Lets every computed jump lead to every case or, if there are many jumps, opens the cases.
fn link_cases(blocks: &mut [Block], insns: &[Insn], cases: &[usize]) {
    let jumps =
        (0..blocks.len()).filter(|from| insns[blocks[*from].insns.end - 1].flow == Flow::Computed);
    let jumps: Vec<usize> = jumps.collect();
    for case in cases {
        let block = &mut blocks[containing(blocks, *case)];
        match jumps.len() {
            ..=MOST_COMPUTED_JUMPS => block.predecessors.extend_from_slice(&jumps),
            _ => block.open = true,
        }
    }
}

/// Adds the edges from each block to the next, and opens the blocks that nothing leads to.
fn link_fallthroughs(blocks: &mut [Block], insns: &[Insn]) {
    let mut falls_in = false;
    for (index, block) in blocks.iter_mut().enumerate() {
        if falls_in {
            block.predecessors.push(index - 1);
        }
        let own = &insns[block.insns.clone()];
        let unreached = !block.open && block.predecessors.iter().all(|from| *from == index);
        let dead = unreached && own.iter().all(|insn| insn.timing == Timing::Padding);
        block.open |= unreached;
        let continues =
            |insn: &Insn| matches!(insn.flow, Flow::Next | Flow::Call | Flow::Branch(_));
        falls_in = !dead && own.last().is_some_and(continues);
    }
}

/// The index of the block that holds `insn`.
pub(super) fn containing(blocks: &[Block], insn: usize) -> usize {
    blocks.partition_point(|block| block.insns.end <= insn)
}
