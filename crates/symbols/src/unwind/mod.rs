//! Walking the stack that a sample copied, by DWARF call frame information.
//!
//! One walker serves x86-64, aarch64 and ppc64le. Rules are cached by object and file offset, so
//! every process that maps a binary shares them and none needs setting up.

mod calls;
mod recover;
mod walk;

use gimli::UnwindContext;
use hashbrown::HashMap;

use self::walk::Walk;
pub use self::walk::{UserRegisters, WalkEnd};
use crate::address::{ElfAddress, FileOffset, RuntimeAddress};
use crate::architecture::Architecture;
use crate::cfi::{Abi, Kind, Rule, signal_trampoline_rule, stub_rule};
use crate::object::Object;

/// As many frames as fit in the 64 KiB of stack that a sample can hold.
const MAX_FRAMES: usize = 8192;
/// The cache starts afresh at this many rules, which is about 20 MB.
const MAX_RULES: usize = 100_000;
/// A sample of a blocked thread has only the stack pointer and the program counter.
const FEW_REGISTERS: usize = 2;

/// Says what is mapped at an address.
trait Locate<'o>: FnMut(RuntimeAddress) -> Option<(&'o Object, FileOffset)> {}
impl<'o, F: FnMut(RuntimeAddress) -> Option<(&'o Object, FileOffset)>> Locate<'o> for F {}

/// Walks stacks. Each thread keeps its own, so nothing is locked.
pub struct Unwinder {
    abi: Abi,
    /// By object, and by whether the place is the last byte of a call.
    rules: HashMap<(u64, FileOffset), Option<Rule>>,
    scratch: Box<UnwindContext<usize>>,
}

impl Unwinder {
    /// An unwinder for recordings made on `architecture`, if that is supported.
    pub fn new(architecture: Architecture) -> Option<Self> {
        Some(Self { abi: Abi::of(architecture)?, rules: HashMap::new(), scratch: Box::default() })
    }

    /// Appends to `frames` the sampled instruction, and then an address within each call that led
    /// there: the return address less one, since a call may be its function's last instruction.
    ///
    /// `stack` starts at the stack pointer. `locate` says what is mapped at an address.
    pub fn unwind<'o>(
        &mut self,
        registers: UserRegisters<'_>,
        stack: &[u8],
        mut locate: impl FnMut(RuntimeAddress) -> Option<(&'o Object, FileOffset)>,
        frames: &mut Vec<RuntimeAddress>,
    ) -> WalkEnd {
        let Some(mut walk) = Walk::start(self.abi, registers, stack) else {
            return WalkEnd::MissingRegister;
        };
        match self.follow(&mut walk, &mut locate, frames) {
            end @ WalkEnd::MissingRegister if registers.values.len() <= FEW_REGISTERS => {
                self.recover(&walk, &mut locate, frames).unwrap_or(end)
            }
            end => end,
        }
    }

    /// Appends the frame that `walk` is at, and its callers.
    fn follow<'o>(
        &mut self,
        walk: &mut Walk,
        locate: &mut impl Locate<'o>,
        frames: &mut Vec<RuntimeAddress>,
    ) -> WalkEnd {
        // A frame pointer may be any stray value. The frames that it leads to are kept only once
        // the chain reaches code that has rules, or a function of a jitdump.
        let mut trusted = frames.len();
        let mut by_rule = true;
        for _ in 0..MAX_FRAMES {
            let address = RuntimeAddress(walk.pc - u64::from(!walk.interrupted));
            let place = locate(address);
            let rule =
                place.and_then(|(object, offset)| self.rule(object, offset, !walk.interrupted));
            // No call leads to a signal trampoline, so what lies before one is another function.
            let is_trampoline = rule.is_some_and(|rule| rule.is_bare_trampoline);
            frames.push(if is_trampoline { RuntimeAddress(walk.pc) } else { address });
            if by_rule || rule.is_some() || place.is_some_and(|(object, _)| object.elf().is_flat) {
                trusted = frames.len();
            }
            by_rule = rule.is_some();
            let on_other_stack = walk.has_left_stack();
            let step = match rule {
                Some(rule) => walk.step(rule),
                None => walk.step_by_frame_pointer().map_err(|_| WalkEnd::NoUnwindInfo),
            };
            if let Err(end) = step {
                frames.truncate(trusted);
                return if on_other_stack { WalkEnd::OtherStack } else { end };
            }
        }
        frames.truncate(trusted);
        WalkEnd::Corrupt
    }

    fn rule(&mut self, object: &Object, offset: FileOffset, is_call: bool) -> Option<&Rule> {
        if self.rules.len() >= MAX_RULES {
            self.rules.clear();
        }
        let compile = || {
            let address = object.elf_address(offset)?;
            // A 64-bit kernel also runs 32-bit programs.
            Abi::of(object.architecture()).filter(|&abi| abi == self.abi)?;
            let described = object.unwinding_rule(address, &mut self.scratch);
            if described.as_ref().is_some_and(|rule| rule.kind == Kind::Signal) {
                return described;
            }
            let pc = address.0.checked_add(is_call.into())?;
            signal_trampoline_rule(object.elf(), pc).or(described)
        };
        let key = (object.serial << 1 | u64::from(is_call), offset);
        self.rules.entry(key).or_insert_with(compile).as_ref()
    }
}

impl Object {
    /// Whether a kernel's frame-pointer callchain should take the link register for the caller of
    /// the function at `address`.
    ///
    /// On POWER the kernel records both the register and the stack's slot for it. `Some(true)`
    /// means that the slot is stale; `Some(false)`, that the register is, or repeats the slot.
    /// With `None` keep both: either the function has no frame, so that the slot is its caller's
    /// caller, or nothing is known.
    ///
    /// On aarch64 the kernel leaves the register out, and `Some(true)` means that it is missing.
    pub fn link_register_is_caller(&self, address: ElfAddress) -> Option<bool> {
        let abi = Abi::of(self.architecture())?;
        let rule = self.unwinding_rule(address, &mut UnwindContext::new())?;
        match abi {
            Abi::X86_64 => None,
            Abi::Aarch64 => (!rule.signed).then_some(rule.kind == Kind::Leaf),
            Abi::Ppc64le => {
                let has_frame = rule.frame_address()? != (abi.stack_pointer().into(), 0);
                has_frame.then(|| rule.saved_at(abi.return_address()).is_none())
            }
        }
    }

    fn unwinding_rule(
        &self,
        address: ElfAddress,
        scratch: &mut UnwindContext<usize>,
    ) -> Option<Rule> {
        let abi = Abi::of(self.architecture())?;
        if let Some(dump) = self.jitdump() {
            return dump.rule(address.0, scratch);
        }
        // Go's DWARF does not say where a stack ends, and its own table does.
        let in_go = self.go_table().and_then(|table| table.rule(abi, address.0));
        in_go.or_else(|| self.call_frames().rule(address, scratch)).or_else(|| {
            let symbol = self.symbol_at(address).map(|id| self.symbol(id).name);
            stub_rule(self.elf(), address.0, symbol.as_deref())
        })
    }
}
