//! What a sample at one instruction says about memory.

use std::ops::Range;

use super::address::{Address, Places};
use super::blocks;
use super::form::{Form, Meaning};
use super::step::{Flow, Operand, Pace, Step, Value};
use super::{Direction, Function};
use crate::ElfAddress;

/// A store leaves the pipeline before it completes, and loads retire in groups with what follows
/// them, so a sample may land this many instructions after the access that it waited for.
const SKID: usize = 4;
/// How far from the sample, in instructions, an access still counts as being under way.
const REACH: usize = 24;
const MOST_ACCESSES: usize = 8;
const LONGEST_POLLING_LOOP: usize = 12;

/// Why a sample cannot be blamed on an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Refusal {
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
    /// Addressed by the stack pointer or the frame pointer.
    pub in_frame: bool,
    /// Nothing if the sample no longer holds, or does not yet hold, what it is made from.
    pub address: Option<Address>,
    /// The address is this pointer plus `offset`, which lets one sample stand in for another.
    pub base: Base,
    /// See `base`.
    pub offset: i64,
    /// The base is the thread pointer.
    pub thread_local: bool,
}

/// The accesses that a thread had just made, or was about to make, when it was sampled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// Only accesses with no branch between them and the sample that could have avoided them.
    pub accesses: Vec<Access>,
    /// The index of the one that the thread was waiting for.
    pub blamed: Result<usize, Refusal>,
    /// The sample is in a loop that only waits for memory to change.
    pub polls: bool,
}

/// An operand on the path through the sample.
struct Candidate {
    step: usize,
    operand: usize,
    /// Instructions between it and the sample.
    distance: usize,
    done: bool,
}

impl Function {
    /// What a sample with its program counter at `pc` says.
    pub fn site(&mut self, pc: ElfAddress) -> Site {
        let Some(at) = self.step_at(pc.0) else {
            return Site {
                accesses: Vec::new(),
                blamed: Err(Refusal::NoInstruction),
                polls: false,
            };
        };
        let (behind, ahead) = if self.steps[at].pace == Pace::Repeats {
            (vec![at], Vec::new())
        } else {
            (self.path_to(at), self.path_from(at))
        };
        let blamed = self.blame(&behind);
        let mut candidates: Vec<Candidate> =
            self.operands(&behind, true).chain(self.operands(&ahead, false)).collect();
        candidates.sort_by_key(|candidate| {
            let other = !candidate.done || Ok((candidate.step, candidate.operand)) != blamed;
            (other, self.is_local(self.operand(candidate)), candidate.distance)
        });
        let places = self.places(at);
        let mut accesses: Vec<Access> = Vec::new();
        for candidate in &candidates {
            if accesses.len() < MOST_ACCESSES {
                let access = self.access(candidate, at, &places);
                accesses.extend(access.filter(|access| !accesses.contains(access)));
            }
        }
        let blamed = blamed.and_then(|(step, _)| {
            let made_there = |access: &Access| access.instruction.0 == self.steps[step].address;
            accesses.iter().position(made_there).ok_or(Refusal::NoAccess)
        });
        Site { accesses, blamed, polls: self.polls(at) }
    }

    /// The steps that must have run just before `at`, latest first.
    fn path_to(&self, at: usize) -> Vec<usize> {
        let mut index = blocks::containing(&self.blocks, at);
        let mut range = self.blocks[index].steps.start..at;
        let mut path = Vec::new();
        let mut looped = false;
        while path.len() < REACH {
            if let Some(step) = range.next_back() {
                if !self.is_brief(step) {
                    break;
                }
                path.push(step);
                continue;
            }
            let block = &self.blocks[index];
            // A block that repeats itself makes the same accesses whichever way it was entered.
            let repeats = block.predecessors.contains(&index) && block.steps.contains(&at);
            range = match block.predecessors[..] {
                _ if looped => break,
                _ if repeats => at..block.steps.end,
                [only] if !block.open => {
                    index = only;
                    self.blocks[only].steps.clone()
                }
                _ => break,
            };
            looped = repeats;
        }
        path
    }

    /// The steps that must run next, from `at` itself.
    fn path_from(&self, at: usize) -> Vec<usize> {
        let end = self.blocks[blocks::containing(&self.blocks, at)].steps.end;
        (at..end).take(REACH).take_while(|step| self.is_brief(*step)).collect()
    }

    fn is_brief(&self, step: usize) -> bool {
        self.steps[step].flow != Flow::Call && self.steps[step].pace != Pace::Repeats
    }

    fn operands(&self, path: &[usize], done: bool) -> impl Iterator<Item = Candidate> {
        path.iter().enumerate().flat_map(move |(distance, &step)| {
            let operands = 0..self.steps[step].operands.len();
            operands.map(move |operand| Candidate { step, operand, distance, done })
        })
    }

    fn operand(&self, candidate: &Candidate) -> &Operand {
        &self.steps[candidate.step].operands[candidate.operand]
    }

    /// Spills and locals nearly always hit the cache, so any other access is the likelier wait.
    fn is_local(&self, operand: &Operand) -> bool {
        self.values.in_frame(operand) && !operand.atomic
    }

    /// The step and the operand that the thread waited for.
    fn blame(&self, behind: &[usize]) -> Result<(usize, usize), Refusal> {
        let slow = behind.iter().position(|step| self.steps[*step].pace == Pace::Slow);
        let recent = &behind[..behind.len().min(SKID).min(slow.unwrap_or(SKID))];
        let likeliest =
            self.operands(recent, true).min_by_key(|found| self.is_local(self.operand(found)));
        match likeliest {
            Some(found) => Ok((found.step, found.operand)),
            None if behind.is_empty() => Err(Refusal::UnknownPath),
            None => Err(Refusal::NoAccess),
        }
    }

    fn places(&mut self, at: usize) -> Places {
        let state = self.state_before(at);
        let bias = self.values.symbols.form(Meaning::LoadBias);
        let program_counter = Form { constant: self.steps[at].address as i64, ..bias };
        Places::new(self.set, &state, program_counter)
    }

    fn access(&mut self, candidate: &Candidate, at: usize, places: &Places) -> Option<Access> {
        let form = self.address_of(candidate.step, candidate.operand)?;
        let next = Base(self.bases.len() as u32);
        let base = *self.bases.entry(form.terms.clone()).or_insert(next);
        let symbols = &self.values.symbols;
        let operand = self.operand(candidate);
        let block = blocks::containing(&self.blocks, at);
        // Reached round a loop, an access with a moving address belongs to another iteration.
        let round_the_loop = candidate.done
            && (at..self.blocks[block].steps.end).contains(&candidate.step)
            && self.steps[at].pace != Pace::Repeats;
        let moving = form.terms.iter().any(|(symbol, _)| match symbols.meaning(*symbol) {
            Meaning::Entry { block: entered, .. } => *entered == block,
            Meaning::Result { step, .. } => self.blocks[block].steps.contains(step),
            _ => false,
        });
        let address = places.express(&form, symbols).filter(|_| !(round_the_loop && moving));
        Some(Access {
            instruction: ElfAddress(self.steps[candidate.step].address),
            size: operand.size,
            direction: operand.direction,
            atomic: operand.atomic,
            in_frame: self.values.in_frame(operand),
            address,
            base,
            offset: form.constant,
            thread_local: symbols.offset_from(&Meaning::ThreadPointer, &form).is_some(),
        })
    }

    fn polls(&self, at: usize) -> bool {
        self.short_loop_around(at).is_some_and(|range| {
            let steps = &self.steps[range];
            let operands = || steps.iter().flat_map(|step| &step.operands);
            let pauses = steps.iter().any(|step| step.pace == Pace::Pause);
            let writes = operands().any(|operand| operand.direction.writes());
            let works = writes || steps.iter().any(|step| step.flow == Flow::Call || counts(step));
            operands().any(|operand| !self.is_local(operand)) && (pauses || !works)
        })
    }

    fn short_loop_around(&self, at: usize) -> Option<Range<usize>> {
        let mut later = self.steps.iter().enumerate().skip(at).take(LONGEST_POLLING_LOOP);
        later.find_map(|(end, step)| {
            let (Flow::Branch(target) | Flow::Jump(target)) = step.flow else { return None };
            let start = self.step_at(target)?;
            (start <= at && end - start < LONGEST_POLLING_LOOP).then_some(start..end + 1)
        })
    }
}

/// Whether the step adds something to a register, as a loop that makes progress does.
fn counts(step: &Step) -> bool {
    step.assigns.iter().any(|(register, value)| match value {
        Value::Sum(sum, _) => {
            sum.registers().any(|source| source == *register)
                && (sum.constant != 0 || sum.terms.len() > 1)
        }
        Value::Loaded(_) => false,
    })
}
