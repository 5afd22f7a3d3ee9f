//! The instruction that a sample waited for.
//!
//! An interrupt is taken when the oldest instruction in flight retires, and reports the first one
//! that has not. So a sample lands after the slow instruction: at once, or some instructions later
//! if those had finished meanwhile and retired with it.

use smallvec::SmallVec;

use super::insn::{Extend, Flow, Insn, Operand, Timing, Value};
use super::{Motion, Outline};
use crate::ElfAddress;

/// A store leaves the pipeline before it completes, and loads retire in groups with what follows
/// them, so a sample may land this many instructions after the access that it waited for.
const ACCESS_SKID: usize = 4;
/// More has finished behind a division or a fence, which are never quick, as an access may be.
const SLOW_SKID: usize = 6;
/// The most instructions in a loop that is tested for walking a list.
const LONGEST_WALK: usize = 96;

/// What a sample waited for, by its place in the path that led to the sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stall {
    Arithmetic(usize),
    /// The instruction and its operand.
    Access(usize, usize),
}

/// The rule that names both a sample's instruction and its access. `path` is latest first.
pub(super) fn stall<'a>(
    path: impl Iterator<Item = &'a Insn> + Clone,
    is_local: impl Fn(&Operand) -> bool,
) -> Option<Stall> {
    for (at, insn) in path.clone().take(SLOW_SKID).enumerate() {
        let access = insn.operands.iter().position(|operand| !is_local(operand));
        match (insn.timing, access) {
            (Timing::Slow, _) => return Some(Stall::Arithmetic(at)),
            (_, Some(operand)) if at < ACCESS_SKID => return Some(Stall::Access(at, operand)),
            (_, Some(_)) => break,
            (Timing::Several, None) if at == 0 => return Some(Stall::Arithmetic(at)),
            _ => {}
        }
    }
    // Spills and locals nearly always hit the cache, so they come last.
    path.take(ACCESS_SKID).enumerate().find_map(|(at, insn)| match insn.timing {
        _ if !insn.operands.is_empty() => Some(Stall::Access(at, 0)),
        Timing::Several => Some(Stall::Arithmetic(at)),
        _ => None,
    })
}

/// How likely an instruction is to hold up retirement.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cost {
    Cheap,
    /// It may miss the cache.
    Access,
    Slow,
}

/// Indices of instructions, latest first.
type Path = SmallVec<[usize; SLOW_SKID]>;

impl Outline<'_> {
    /// The instruction to blame for a sample at `pc` that is not precise. It is `pc` itself where
    /// what ran before is not known, as at the function's entry. The time of a callee's return goes
    /// to the call.
    pub fn blamed(&self, pc: ElfAddress) -> ElfAddress {
        let blamed = self.index_of(pc.0).and_then(|at| self.blamed_index(at));
        blamed.map_or(pc, |index| self.link(index).unwrap_or(ElfAddress(self.flows[index].0)))
    }

    /// In a walk along a list, the first access to each node takes the miss. But the load of the
    /// link would wait as long without it, and so is to blame, as it is in `mem`.
    fn link(&self, access: usize) -> Option<ElfAddress> {
        let insn = self.insn(access).filter(|insn| insn.timing != Timing::Slow)?;
        let base = insn.operands.first()?.address.base()?;
        let mut later = (access..self.flows.len()).take(LONGEST_WALK);
        let body = later.find_map(|end| {
            let (Flow::Branch(to) | Flow::Jump(to)) = self.flows[end].1 else { return None };
            Some(self.index_of(to)?..end + 1)
                .filter(|it| it.contains(&access) && it.len() <= LONGEST_WALK)
        })?;
        // Following values is slow, and few loops load through a pointer that they change.
        let insns = self.lift(&(self.address(body.start)..self.address(body.end)));
        let may_link = |insn: &Insn| {
            insn.address != self.flows[access].0
                && insn
                    .assigns
                    .iter()
                    .any(|(_, value)| matches!(value, Value::Loaded(Extend::Whole)))
                && insn.operands.iter().any(|operand| operand.address.base() == Some(base))
        };
        let moves = insns.iter().any(|insn| insn.clobbers >> base & 1 == 1);
        (moves && insns.iter().any(may_link)).then_some(())?;
        let mut part = self.decode_part(body.start.saturating_sub(1)..body.end);
        // The size of a cache line has no bearing on a chain.
        match part.movement(ElfAddress(self.flows[access].0), 64)?.motion {
            Motion::Chain { link } => link,
            _ => None,
        }
    }

    fn blamed_index(&self, at: usize) -> Option<usize> {
        if self.insn(at)?.timing == Timing::Repeats {
            return None;
        }
        let mut trunk = Path::new();
        let forks = self.extend(&mut trunk, at);
        let certain = self.judge(&trunk);
        if certain.is_some_and(|(cost, _)| cost > Cost::Cheap) {
            return certain.map(|(_, index)| index);
        }
        let verdicts = forks.iter().filter_map(|&fork| {
            let mut path = trunk.clone();
            path.push(fork);
            self.extend(&mut path, fork);
            let (cost, index) = self.judge(&path)?;
            // A loop is repeated more often than it is entered, and a branch may be mispredicted.
            let branches = matches!(self.flows[fork].1, Flow::Branch(_));
            Some(((cost, branches && fork >= at, branches), index))
        });
        let mut verdicts = Vec::from_iter(verdicts);
        verdicts.sort_unstable();
        verdicts.dedup();
        let likeliest = match verdicts[..] {
            [.., (second, _), (first, _)] if first == second => None,
            _ => verdicts.last().filter(|((cost, ..), _)| trunk.is_empty() || *cost == Cost::Slow),
        };
        likeliest.map(|(_, index)| *index).or(certain.map(|(_, index)| index))
    }

    /// Adds what must have run before `from`. If paths join there, returns their last instructions.
    fn extend(&self, path: &mut Path, mut from: usize) -> Path {
        while path.len() < SLOW_SKID
            && path.last().is_none_or(|last| self.flows[*last].1 != Flow::Call)
        {
            match self.predecessors(from)[..] {
                [only] => from = only,
                ref several => return Path::from_slice(several),
            }
            path.push(from);
        }
        Path::new()
    }

    fn predecessors(&self, at: usize) -> Path {
        let jumps = self.jumps_to(at);
        let is_straight = |end: usize| {
            let mut flows = self.flows[at..end].iter();
            flows.all(|(_, flow)| matches!(flow, Flow::Next | Flow::Call))
        };
        // A block that repeats itself is the same path whichever way it was entered.
        if let Some(end) = jumps.clone().find(|from| *from >= at && is_straight(*from)) {
            return Path::from_slice(&[end]);
        }
        let mut all = Path::from_iter(jumps.chain(self.falls_into(at).then(|| at - 1)));
        if self.cases.binary_search(&self.flows[at].0).is_ok() {
            let computed = |index: &usize| self.flows[*index].1 == Flow::Computed;
            all.extend((0..self.flows.len()).filter(computed).take(2));
        }
        all
    }

    fn jumps_to(&self, at: usize) -> impl Iterator<Item = usize> + Clone {
        let address = self.flows[at].0;
        let jumps = self.jumps[self.jumps.partition_point(|(to, _)| *to < address)..].iter();
        jumps.take_while(move |(to, _)| *to == address).filter_map(|(_, from)| self.index_of(*from))
    }

    /// Padding after a jump or a return never runs.
    fn falls_into(&self, at: usize) -> bool {
        let is_padding = |index| self.insn(index).is_some_and(|it| it.timing == Timing::Padding);
        let live = (0..at).rfind(|at| !is_padding(*at) || self.jumps_to(*at).next().is_some());
        live.map_or(at > 0, |index| {
            matches!(self.flows[index].1, Flow::Next | Flow::Call | Flow::Branch(_))
        })
    }

    /// The instruction to blame on one path.
    fn judge(&self, path: &[usize]) -> Option<(Cost, usize)> {
        let insns: Vec<Insn> = path.iter().map(|index| self.insn(*index)).collect::<Option<_>>()?;
        let is_local = |operand: &Operand| {
            let in_frame = |base| self.frame_registers >> base & 1 == 1;
            operand.address.base().is_some_and(in_frame) && !operand.atomic
        };
        let is_far = |insn: &Insn| !insn.operands.iter().all(is_local);
        // These wait for earlier accesses, and so a `Site` looks past them for the data.
        let waits =
            |insn: &Insn| matches!(insn.timing, Timing::Fence | Timing::Pause | Timing::Repeats);
        let nearest =
            insns.iter().position(|it| waits(it) || is_far(it) || it.timing == Timing::Slow);
        let (cost, at) =
            match (nearest.filter(|at| waits(&insns[*at])), stall(insns.iter(), is_local)) {
                (Some(at), _) => (Cost::Slow, at),
                (_, Some(Stall::Arithmetic(at))) if insns[at].timing == Timing::Slow => {
                    (Cost::Slow, at)
                }
                (_, Some(Stall::Access(at, operand))) => match &insns[at].operands[operand] {
                    operand if operand.atomic => (Cost::Slow, at),
                    operand if is_local(operand) => (Cost::Cheap, at),
                    _ => (Cost::Access, at),
                },
                (_, Some(Stall::Arithmetic(at))) => (Cost::Cheap, at),
                (_, None) => {
                    (Cost::Cheap, insns.iter().position(|it| it.timing != Timing::Padding)?)
                }
            };
        Some((cost, path[at]))
    }

    fn index_of(&self, address: u64) -> Option<usize> {
        self.flows.binary_search_by_key(&address, |(at, _)| *at).ok()
    }

    fn insn(&self, index: usize) -> Option<Insn> {
        self.lift(&(self.address(index)..self.address(index + 1))).pop()
    }
}

#[cfg(test)]
mod tests;
