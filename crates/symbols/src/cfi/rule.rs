//! How to get from one instruction's frame to its caller's, compiled from DWARF once.

use gimli::{
    BaseAddresses, CfaRule, FrameDescriptionEntry, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection,
};
use smallvec::SmallVec;

use super::abi::{Abi, Slot};
use crate::bytes::Reader;

/// A DWARF expression's bytes. Stubs, signal frames and realigned stacks need them.
pub(crate) type Expression = Box<[u8]>;

/// The canonical frame address: the stack pointer as it was in the caller.
pub(crate) enum FrameAddress {
    Offset(Slot, i64),
    Computed(Expression),
}

/// The uncommon ways to recover a caller's register.
pub(crate) enum Recovery {
    Lost,
    InRegister(Slot),
    FrameAddressPlus(i64),
    StoredAt(Expression),
    Computed(Expression),
}

pub(crate) struct Rule {
    pub(crate) frame: FrameAddress,
    /// Registers on the stack, each at an offset from the frame address.
    pub(crate) saved: SmallVec<[(Slot, i32); 8]>,
    pub(crate) others: Vec<(Slot, Recovery)>,
    pub(crate) return_address: Slot,
    pub(crate) kind: Kind,
    /// Whether Arm's pointer authentication has put a signature in the return address.
    pub(crate) signed: bool,
    /// Whether it is a signal trampoline's that was known by its instructions.
    pub(crate) is_bare_trampoline: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The return address has been saved, and the rule says where.
    Saved,
    /// The return address is still in the link register.
    Leaf,
    /// The "caller" was interrupted by a signal, at any instruction.
    Signal,
    /// The thread's first function.
    Outermost,
}

impl Rule {
    pub(crate) fn compile<'a, S: UnwindSection<Reader<'a>>>(
        abi: Abi,
        section: &S,
        bases: &BaseAddresses,
        function: &FrameDescriptionEntry<Reader<'a>>,
        address: u64,
        scratch: &mut UnwindContext<usize>,
    ) -> Option<Self> {
        let row = function.unwind_info_for_address(section, bases, scratch, address).ok()?;
        let bytes = |it: &UnwindExpression<usize>| Some(it.get(section).ok()?.0.slice().into());
        let mut rule = Self::leaf(abi);
        rule.frame = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                FrameAddress::Offset(abi.slot(*register)?, *offset)
            }
            CfaRule::Expression(expression) => FrameAddress::Computed(bytes(expression)?),
        };
        for (register, how) in row.registers() {
            let Some(slot) = abi.slot(*register) else { continue };
            let recovery = match how {
                RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset) => {
                    rule.saved.push((slot, i32::try_from(*offset).ok()?));
                    continue;
                }
                RegisterRule::Register(other) => {
                    abi.slot(*other).map_or(Recovery::Lost, Recovery::InRegister)
                }
                RegisterRule::ValOffset(offset) => Recovery::FrameAddressPlus(*offset),
                RegisterRule::Expression(expression) => Recovery::StoredAt(bytes(expression)?),
                RegisterRule::ValExpression(expression) => Recovery::Computed(bytes(expression)?),
                _ => Recovery::Lost,
            };
            rule.others.push((slot, recovery));
        }
        let column = function.cie().return_address_register();
        rule.return_address = abi.slot(column)?;
        rule.kind = match row.register(column) {
            Some(RegisterRule::Undefined) => Kind::Outermost,
            _ if function.is_signal_trampoline() => Kind::Signal,
            None | Some(RegisterRule::SameValue) => Kind::Leaf,
            Some(_) => Kind::Saved,
        };
        rule.signed =
            row.register(gimli::AArch64::RA_SIGN_STATE) == Some(RegisterRule::Constant(1));
        Some(rule)
    }

    /// The rule at a function's first instruction.
    pub(crate) fn on_entry(abi: Abi) -> Self {
        Self::with_stack_used(abi, 0)
    }

    /// The rule once the stack pointer has come down by `bytes` since entry. Where there is a link
    /// register, it has then been saved at the stack pointer, as Go does it.
    pub(crate) fn with_stack_used(abi: Abi, bytes: i32) -> Self {
        let (size, return_address_at) = match abi {
            Abi::X86_64 => (i64::from(bytes) + 8, -8),
            _ if bytes == 0 => return Self::leaf(abi),
            _ => (bytes.into(), bytes.wrapping_neg()),
        };
        Self {
            frame: FrameAddress::Offset(abi.stack_pointer(), size),
            saved: SmallVec::from_slice(&[(abi.return_address(), return_address_at)]),
            kind: Kind::Saved,
            ..Self::leaf(abi)
        }
    }

    pub(super) fn leaf(abi: Abi) -> Self {
        Self {
            frame: FrameAddress::Offset(abi.stack_pointer(), 0),
            saved: SmallVec::new(),
            others: Vec::new(),
            return_address: abi.return_address(),
            kind: Kind::Leaf,
            signed: false,
            is_bare_trampoline: false,
        }
    }

    pub(crate) fn frame_address(&self) -> Option<(u16, i64)> {
        match self.frame {
            FrameAddress::Offset(register, offset) => Some((register.into(), offset)),
            FrameAddress::Computed(_) => None,
        }
    }

    pub(crate) fn saved_at(&self, register: Slot) -> Option<i64> {
        self.saved.iter().find(|&&(slot, _)| slot == register).map(|&(_, offset)| offset.into())
    }
}
