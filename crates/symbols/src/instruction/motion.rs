//! How an access's address moves as the loop around it runs, judging by the code alone.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::expr::{Expr, Terms};
use super::induction::Induction;
use super::insn::Flow;
use super::loops::Loop;
use super::{Address, Function, Site, blocks};
use crate::ElfAddress;

/// Compilers unroll a loop at most this many times.
const MOST_UNROLLED: i64 = 16;
/// Larger loops are an interpreter's or an event loop, and have no one pattern.
const LONGEST_LOOP: usize = 2000;

/// A stride is looked for in every hot sample's loop, and so only in those up to this long.
const LONGEST_TIGHT_LOOP: usize = 100;

/// How an address changes from one iteration to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// It does not.
    Fixed,
    /// By a constant. An unrolled loop's step is divided among its copies.
    Steps {
        /// The bytes from one element to the next.
        stride: u64,
        /// How many of those the loop accesses.
        used: u64,
    },
    /// By an amount that is known only at run time, such as the length of a row.
    Strides,
    /// It is at one offset in each of an array of pointers, as in `rows[k][j]` over `k`.
    AcrossRows,
    /// It comes from what the iteration before loaded.
    Chain {
        /// The load that leads on from the same object, unless there are several, as in a tree.
        link: Option<ElfAddress>,
    },
    /// It is loaded or computed afresh, as an index from a table or a hash is.
    Irregular,
}

/// An access in a loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Movement {
    /// Its address's.
    pub motion: Motion,
    /// The instructions that the loop runs for each cache line that it steps onto, if that is known.
    pub work_per_line: Option<f64>,
}

impl Function {
    /// The code of the innermost loop around `pc`, block by block and in order.
    pub fn loop_at(&self, pc: ElfAddress) -> Option<Vec<RangeInclusive<ElfAddress>>> {
        let body =
            Loop::around(&self.blocks, blocks::containing(&self.blocks, self.insn_at(pc.0)?))?;
        Some(body.blocks().map(|block| self.addresses_of(block)).collect())
    }

    /// How a sample at `pc` gives the step of the access that `site` blames, if only a register has it.
    pub fn stride(&mut self, pc: ElfAddress, site: &Site) -> Option<Address> {
        let access = site.accesses.get(site.blamed.ok()?).filter(|it| !it.in_frame)?;
        let (at, insn) = (self.insn_at(pc.0)?, self.insn_at(access.instruction.0)?);
        let earliest = self.insns[insn.saturating_sub(LONGEST_TIGHT_LOOP)].address;
        let repeats = |flow| matches!(flow, Flow::Branch(to) | Flow::Jump(to) if (earliest..=access.instruction.0).contains(&to));
        self.insns[insn..].iter().take(LONGEST_TIGHT_LOOP).find(|later| repeats(later.flow))?;
        let address = self.address_of(insn, 0)?;
        let step = Induction::new(self, insn)?.step(&address).filter(|it| !it.terms.is_empty())?;
        let state = self.state_before(at);
        self.readable(&state, at).express(&step, &self.dataflow.table)
    }

    /// From a block's first instruction to its last.
    fn addresses_of(&self, block: usize) -> RangeInclusive<ElfAddress> {
        let insns = &self.blocks[block].insns;
        ElfAddress(self.insns[insns.start].address)..=ElfAddress(self.insns[insns.end - 1].address)
    }

    /// How the access at `pc` moves in the innermost loop around it, if there is one and it is clear.
    pub fn movement(&mut self, pc: ElfAddress, line_size: u64) -> Option<Movement> {
        let at = self.insn_at(pc.0)?;
        let address = self.address_of(at, 0)?;
        let mut body = Induction::new(self, at).filter(|body| body.insns.len() <= LONGEST_LOOP)?;
        let streams = body.streams();
        let motion = match body.step(&address) {
            Some(step) if !step.terms.is_empty() => Motion::Strides,
            Some(step) if step.constant == 0 => Motion::Fixed,
            Some(step) => {
                let (stride, used) = element(step.constant, streams.get(&address.terms)?);
                Motion::Steps { stride, used }
            }
            None => body.irregular(at, &address)?,
        };
        Some(Movement { motion, work_per_line: body.work_per_line(&streams, line_size) })
    }
}

/// The offset and the size of each access through one pointer.
type Offsets = Vec<(i64, u16)>;

impl Induction<'_> {
    fn streams(&self) -> BTreeMap<Terms, Offsets> {
        let mut streams: BTreeMap<Terms, Offsets> = BTreeMap::new();
        for &at in &self.insns {
            for (index, operand) in self.function.insns[at].operands.iter().enumerate() {
                if let Some(Expr { terms, constant }) = self.function.address_of(at, index) {
                    streams.entry(terms).or_default().push((constant, operand.size));
                }
            }
        }
        streams
    }

    fn irregular(&mut self, at: usize, address: &Expr) -> Option<Motion> {
        let found = self.dependences(address);
        let mut links = found.loads.clone();
        links.retain(|&load| {
            let from = self.function.address_of(load, 0).filter(|it| it.terms == address.terms);
            from.is_some()
        });
        let link = |insn: usize| Some(ElfAddress(self.function.insns[insn].address));
        Some(match links[..] {
            [only] => Motion::Chain { link: link(only) },
            [_, _, ..] => Motion::Chain { link: None },
            [] if found.is_unclear => return None,
            [] if self.is_across_rows(at, address) => Motion::AcrossRows,
            [] => Motion::Irregular,
        })
    }

    /// A byte's index is not scaled, so there a loaded index cannot be told from a loaded pointer.
    fn is_across_rows(&mut self, at: usize, address: &Expr) -> bool {
        let ([one, other], 2..) = (&address.terms[..], self.function.insns[at].operands[0].size)
        else {
            return false;
        };
        [(one, other), (other, one)].into_iter().any(|(&(row, scale), &(column, _))| {
            let step = self.loaded_from(row).and_then(|from| self.step(&from));
            scale == 1 && step.is_some() && self.step(&Expr::of(column)) == Some(Expr::default())
        })
    }

    fn work_per_line(&mut self, streams: &BTreeMap<Terms, Offsets>, line: u64) -> Option<f64> {
        let calls = self.insns.iter().any(|at| self.function.insns[*at].flow == Flow::Call);
        (!calls && !self.body.has_inner(&self.function.blocks)).then_some(())?;
        let lines = streams.iter().filter_map(|(terms, offsets)| {
            let step = self.step(&Expr { terms: terms.clone(), constant: 0 })?;
            if !step.terms.is_empty() || step.constant == 0 {
                return (!step.terms.is_empty()).then_some(1.0);
            }
            let (stride, used) = element(step.constant, offsets);
            let fetched = stride.min(used.next_multiple_of(line)) as f64 / stride as f64;
            Some(fetched * step.constant.unsigned_abs() as f64 / line as f64)
        });
        let lines: f64 = lines.sum();
        (lines > 0.0).then(|| self.insns.len() as f64 / lines)
    }
}

/// The stride and the bytes used of each element, for a pointer that moves by `step`, which is not 0.
fn element(step: i64, offsets: &Offsets) -> (u64, u64) {
    let step = step.saturating_abs();
    let mut sizes: BTreeMap<i64, u16> = BTreeMap::new();
    for &(offset, size) in offsets {
        let widest = sizes.entry(offset.rem_euclid(step)).or_default();
        *widest = size.max(*widest);
    }
    let repeats = |copies: &i64| {
        let later = |offset: &i64| offset.wrapping_add(step / copies).rem_euclid(step);
        step % copies == 0 && sizes.keys().all(|offset| sizes.contains_key(&later(offset)))
    };
    let copies = (2..=MOST_UNROLLED).rev().find(repeats).unwrap_or(1);
    let used: u64 = sizes.values().copied().map(u64::from).sum();
    let stride = (step / copies) as u64;
    (stride, (used / copies as u64).min(stride))
}

#[cfg(test)]
mod tests;
