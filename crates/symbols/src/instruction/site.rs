//! What a sample at one instruction says about memory.

use super::address::{Address, Readable};
use super::branch::Edge;
use super::dataflow::State;
use super::expr::{Definition, Expr};
use super::insn::{Operand, Timing};
use super::skid::{self, Stall};
use super::snapshot::Snapshot;
use super::{Direction, Function, blocks};
use crate::ElfAddress;

const MOST_ACCESSES: usize = 8;

/// Why a sample cannot be blamed on an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NoBlame {
    /// The instructions just before it do not access memory.
    NoAccess,
    /// A branch, a call or a return may have led to it, so what ran last is not known.
    UnknownPath,
    /// It is not at the start of an instruction: the code is not what ran.
    NoInstruction,
}

/// Names a pointer within one function. Accesses with equal bases lie a fixed distance apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Base(u32);

/// One memory access near a sampled instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// The instruction that makes it.
    pub instruction: ElfAddress,
    /// In bytes.
    pub size: u16,
    /// Whether it reads, writes or does both.
    pub direction: Direction,
    /// A locked instruction, an LSE atomic, or either half of an exclusive pair.
    pub atomic: bool,
    /// An atomic that exchanges or sets a bit, as taking a lock does, and does not count.
    pub swaps: bool,
    /// Addressed by the stack pointer or the frame pointer.
    pub in_frame: bool,
    /// Nothing if the sample no longer holds, or does not yet hold, what it is made from.
    pub address: Option<Address>,
    /// The address is this pointer plus `offset`, so another sample can supply the pointer.
    pub base: Base,
    /// See `base`.
    pub offset: i64,
    /// The base is the thread pointer.
    pub thread_local: bool,
    /// It is on only one of the paths to the sample: see [`Site::confirms`].
    pub conditional: bool,
}

/// The accesses that a thread had just made, or was about to make, when it was sampled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// No branch between one of them and the sample could have avoided it, unless it is conditional.
    pub accesses: Vec<Access>,
    /// The index of the one that the thread was waiting for.
    pub blamed: Result<usize, NoBlame>,
    /// The sample is in a spin loop, which only waits for memory to change.
    pub spins: bool,
    /// The edges that lead here and avoid the conditional accesses.
    bypasses: Vec<Edge>,
}

impl Site {
    /// Whether the sample shows that the access was made.
    pub fn confirms(&self, access: &Access, snapshot: &impl Snapshot) -> bool {
        !access.conditional || self.bypasses.iter().all(|edge| edge.is_ruled_out(snapshot))
    }
}

/// An operand on the path through the sample.
struct Candidate {
    insn: usize,
    operand: usize,
    /// Instructions between it and the sample.
    distance: usize,
    done: bool,
}

impl Function {
    /// What a sample with its program counter at `pc` says.
    pub fn site(&mut self, pc: ElfAddress) -> Site {
        let Some(at) = self.insn_at(pc.0) else {
            let (accesses, bypasses) = Default::default();
            return Site { accesses, blamed: Err(NoBlame::NoInstruction), spins: false, bypasses };
        };
        let (mut behind, ahead) = match self.insns[at].timing {
            Timing::Repeats => (vec![at], Vec::new()),
            _ => (self.path_to(at), self.path_from(at)),
        };
        let state = self.state_before(at);
        let readable = self.readable(&state, at);
        let (mut bypasses, mut readable_behind) = (Vec::new(), None);
        if let Some((from, edges)) = self.join(at).filter(|_| behind.is_empty()) {
            let end = self.blocks[from].insns.end;
            let state = self.dataflow.before(end, &self.insns, from, &self.blocks[from]);
            (behind, bypasses) = (self.path_back(from, end), edges);
            readable_behind = Some(self.readable(&state, at));
        }
        let blamed = self.blame(&behind);
        let mut accesses: Vec<Access> = Vec::new();
        for candidate in self.candidates(&behind, &ahead, blamed.ok()) {
            let own_readable = readable_behind.as_ref().filter(|_| candidate.done);
            let access = self.access(&candidate, at, own_readable.unwrap_or(&readable));
            let access =
                access.map(|access| Access { conditional: own_readable.is_some(), ..access });
            accesses.extend(access.filter(|access| !accesses.contains(access)));
            if accesses.len() == MOST_ACCESSES {
                break;
            }
        }
        let blamed = blamed.and_then(|(insn, _)| {
            let made_there = |access: &Access| access.instruction.0 == self.insns[insn].address;
            accesses.iter().position(made_there).ok_or(NoBlame::NoAccess)
        });
        Site { accesses, blamed, spins: self.spins(at), bypasses }
    }

    /// The blamed operand, then those outside the frame, then the rest; the nearer first.
    fn candidates(
        &self,
        behind: &[usize],
        ahead: &[usize],
        blamed: Option<(usize, usize)>,
    ) -> Vec<Candidate> {
        let mut candidates: Vec<Candidate> =
            self.operands(behind, true).chain(self.operands(ahead, false)).collect();
        candidates.sort_by_key(|candidate| {
            let other = !candidate.done || Some((candidate.insn, candidate.operand)) != blamed;
            (other, self.is_local(self.operand(candidate)), candidate.distance)
        });
        candidates
    }

    fn operands(&self, path: &[usize], done: bool) -> impl Iterator<Item = Candidate> {
        path.iter().enumerate().flat_map(move |(distance, &insn)| {
            let operands = 0..self.insns[insn].operands.len();
            operands.map(move |operand| Candidate { insn, operand, distance, done })
        })
    }

    fn operand(&self, candidate: &Candidate) -> &Operand {
        &self.insns[candidate.insn].operands[candidate.operand]
    }

    /// Spills and locals nearly always hit the cache, so any other access is the likelier wait.
    pub(super) fn is_local(&self, operand: &Operand) -> bool {
        self.dataflow.in_frame(operand) && !operand.atomic
    }

    /// The instruction and the operand that the thread waited for.
    fn blame(&self, behind: &[usize]) -> Result<(usize, usize), NoBlame> {
        let path = behind.iter().map(|insn| &self.insns[*insn]);
        match skid::stall(path, |operand| self.is_local(operand)) {
            Some(Stall::Access(at, operand)) => Ok((behind[at], operand)),
            _ if behind.is_empty() => Err(NoBlame::UnknownPath),
            _ => Err(NoBlame::NoAccess),
        }
    }

    pub(super) fn readable(&mut self, state: &State, at: usize) -> Readable {
        let bias = self.dataflow.table.expr(Definition::LoadBias);
        let program_counter = Expr { constant: self.insns[at].address as i64, ..bias };
        Readable::new(self.set, state, program_counter)
    }

    fn access(&mut self, candidate: &Candidate, at: usize, readable: &Readable) -> Option<Access> {
        let expr = self.address_of(candidate.insn, candidate.operand)?;
        let next = Base(self.bases.len() as u32);
        let base = *self.bases.entry(expr.terms.clone()).or_insert(next);
        let table = &self.dataflow.table;
        let block = &self.blocks[blocks::containing(&self.blocks, at)].insns;
        // Reached round a loop, an access with a moving address belongs to another iteration.
        let stale = candidate.done
            && (at..block.end).contains(&candidate.insn)
            && self.insns[at].timing != Timing::Repeats
            && self.varies_within(&expr, block);
        let address = readable.express(&expr, table).filter(|_| !stale);
        let thread_local = table.offset_from(&Definition::ThreadPointer, &expr).is_some();
        let address = match address {
            None if candidate.done => self.next_in_chain(candidate.insn, at),
            known => known,
        };
        let operand = self.operand(candidate);
        Some(Access {
            instruction: ElfAddress(self.insns[candidate.insn].address),
            size: operand.size,
            direction: operand.direction,
            atomic: operand.atomic,
            swaps: operand.swaps,
            in_frame: self.dataflow.in_frame(operand),
            address,
            base,
            offset: expr.constant,
            thread_local,
            conditional: false,
        })
    }
}
