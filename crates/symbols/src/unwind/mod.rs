//! Walking a copied stack.
use crate::{Architecture, ElfAddress, FileOffset, Object, RuntimeAddress, elf::Elf};
/// A sample's user registers.
#[derive(Clone, Copy, Debug)]
pub struct UserRegisters<'a> {
    /// The event's `sample_regs_user`.
    pub mask: u64,
    /// One value for each bit of the mask, lowest first.
    pub values: &'a [u64],
}
/// How a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WalkEnd {
    /// At the thread's first function.
    Complete,
    /// The stack is deeper than the part that was copied.
    StackTruncated,
    /// In code that has no unwinding rules and no frame pointer.
    NoUnwindInfo,
    /// A register that was needed is not in the sample.
    MissingRegister,
    /// The rules led somewhere that cannot be a caller.
    Corrupt,
}
/// Walks stacks.
pub struct Unwinder;
impl Unwinder {
    /// An unwinder, if the architecture is supported.
    pub fn new(_: Architecture) -> Option<Self> {
        None
    }
    /// Walks one stack.
    pub fn unwind<'o>(
        &mut self,
        _: UserRegisters<'_>,
        _: &[u8],
        _: impl FnMut(RuntimeAddress) -> Option<(&'o Object, FileOffset)>,
        _: &mut Vec<RuntimeAddress>,
    ) -> WalkEnd {
        WalkEnd::NoUnwindInfo
    }
}
impl Object {
    /// Whether POWER's link register holds the return address at `address`.
    pub fn link_register_is_caller(&self, _: ElfAddress) -> Option<bool> {
        None
    }
}
pub(crate) struct CallFrames;
impl CallFrames {
    pub(crate) fn load(_: &Elf, _: Option<&Elf>) -> Self {
        Self
    }
    pub(crate) fn function_range(&self, _: ElfAddress) -> Option<std::ops::Range<ElfAddress>> {
        None
    }
}
