//! Goes on with a walk that needs a register which was not sampled.
//!
//! `/proc` gives only the stack pointer and the program counter of a blocked thread. The frame
//! pointer is then sought on the stack: it points at a frame record, which is the caller's frame
//! pointer and a return address. A stack is also littered with the records of calls that have
//! returned, so a candidate has to be confirmed by the code.

use std::ops::Range;

use super::calls::{Call, call_before, x86_frame_size};
use super::walk::Walk;
use super::{Locate, Unwinder, WalkEnd};
use crate::address::{ElfAddress, RuntimeAddress};
use crate::cfi::{Abi, Kind};
use crate::object::Object;

/// At most this many candidates are followed to their ends.
const MOST_TRIALS: usize = 16;

/// A place that has a return address where a frame record would.
struct Candidate {
    record: u64,
    /// The runtime address of the function that was called, if the call was direct.
    callee: Option<u64>,
}

impl Unwinder {
    /// `walk` is at the last of `frames`, and could not step from it.
    pub(super) fn recover<'o>(
        &mut self,
        walk: &Walk,
        locate: &mut impl Locate<'o>,
        frames: &mut Vec<RuntimeAddress>,
    ) -> Option<WalkEnd> {
        let here = *frames.last()?;
        let (object, offset) = locate(here)?;
        let is_leaf = self.rule(object, offset, !walk.interrupted)?.kind == Kind::Leaf;
        if self.abi == Abi::Ppc64le {
            // The stack pointer heads the chain of frames. Only a leaf's own caller may be missed.
            let mut walk = walk.clone();
            walk.step_by_frame_pointer().ok()?;
            return Some(self.follow(&mut walk, locate, frames));
        }
        let address = object.elf_address(offset)?;
        let (function, bias) = (object.function_range(address)?, here.0.wrapping_sub(address.0));
        let code = function.start.0.wrapping_add(bias)..function.end.0.wrapping_add(bias);
        let expected = self.expected_record(walk, object, function);
        // The prologue's size may include a word that aligns the arguments of a call.
        let lowest = expected.map_or(0, |record| record.saturating_sub(16));
        let others = walk.words_in_frame().filter(|it| *it >= lowest && Some(*it) != expected);
        let (start, mut trials) = (frames.len(), 0);
        for record in expected.into_iter().chain(others) {
            let Some(candidate) = self.candidate(walk, record, locate) else { continue };
            frames.truncate(start - 1);
            frames.push(here);
            let end = self.try_record(walk, &candidate, is_leaf, locate, frames);
            // The record of a call that this function made earlier leads back to this function.
            let is_stale = frames.iter().skip(start).any(|frame| code.contains(&frame.0));
            let is_own = candidate.callee == Some(code.start) || !is_stale;
            let is_expected = Some(record) == expected && !is_stale;
            match end {
                Some(WalkEnd::Complete) if is_own => return end,
                Some(_) if is_expected => return end,
                _ if trials == MOST_TRIALS => break,
                _ => trials += 1,
            }
        }
        frames.truncate(start - 1);
        frames.push(here);
        None
    }

    fn expected_record(
        &self,
        walk: &Walk,
        object: &Object,
        function: Range<ElfAddress>,
    ) -> Option<u64> {
        (self.abi == Abi::X86_64).then_some(())?;
        let size = x86_frame_size(object, function.start, function.end)?;
        walk.words_in_frame().next()?.checked_add(size)
    }

    fn candidate<'o>(
        &self,
        walk: &Walk,
        record: u64,
        locate: &mut impl Locate<'o>,
    ) -> Option<Candidate> {
        let returns_to = walk.return_address_in(record)?;
        let (object, offset) = locate(RuntimeAddress(returns_to.checked_sub(1)?))?;
        let after = ElfAddress(object.elf_address(offset)?.0.checked_add(1)?);
        let callee = match call_before(self.abi, object, after)? {
            Call::To(target) => Some(returns_to.wrapping_add(target.0.wrapping_sub(after.0))),
            Call::Indirect => None,
        };
        Some(Candidate { record, callee })
    }

    /// Appends the frames that `candidate` leads to.
    fn try_record<'o>(
        &mut self,
        walk: &Walk,
        candidate: &Candidate,
        is_leaf: bool,
        locate: &mut impl Locate<'o>,
        frames: &mut Vec<RuntimeAddress>,
    ) -> Option<WalkEnd> {
        let mut walk = walk.clone();
        walk.assume_frame_pointer(candidate.record);
        if is_leaf {
            // Its caller was only in the link register, and the record is that caller's. A direct
            // call shows which function that is, though not where in it.
            frames.extend(candidate.callee.map(RuntimeAddress));
            walk.step_by_frame_pointer().ok()?;
        } else {
            frames.pop();
        }
        // A zero ends some real stacks, but far more walks that have gone astray.
        Some(self.follow(&mut walk, locate, frames)).filter(|_| walk.pc != 0)
    }
}
