//! A sample's call stack, from whichever source its event recorded.

use hwtally_format::attr::{Attr, BranchSampleType, SampleType};
use hwtally_format::record::CpuMode;
use hwtally_format::resolved::StackEnd;
use hwtally_format::sample::{Context, Registers, context};
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, Locator, Mapping, ObjectId};
use hwtally_symbols::{Architecture, FileOffset, RuntimeAddress, Unwinder, UserRegisters, WalkEnd};

use super::quality::{KERNEL_DEPTH_LIMIT, LARGEST_COPY, StackQuality};
use crate::symbols::Symbols;

/// A record's size caps the kernel's stacks at about 8,000 frames, and a copied one likewise.
pub const MAX_DEPTH: usize = 8192;
const ABI_64: u64 = 2;

/// How an address on a stack was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryKind {
    /// It is where the CPU was interrupted, or a call's own address.
    Instruction,
    /// It is a return address, so the call is just before it.
    Return,
    /// It is an instruction that DWARF unwinding found.
    Unwound,
}

/// One address on a stack.
#[derive(Clone, Copy, Debug)]
pub struct StackEntry {
    /// The runtime address.
    pub address: u64,
    /// The same, in its object.
    pub location: Location,
    /// Its privilege level.
    pub mode: CpuMode,
    /// How it was found.
    pub kind: EntryKind,
    /// Whether it is a caller in a mapping that is not executable. Code without frame pointers
    /// leads the walk into arbitrary data.
    pub(super) in_data: bool,
}

/// Allocates nothing per sample.
pub(super) struct StackWalker<'a> {
    symbols: &'a Symbols<'a>,
    locator: Locator<'a>,
    architecture: Architecture,
    unwinder: Option<Unwinder>,
    entries: Vec<StackEntry>,
    registers: Vec<u64>,
    unwound: Vec<RuntimeAddress>,
    pub(super) quality: StackQuality,
}

impl<'a> StackWalker<'a> {
    pub(super) fn new(symbols: &'a Symbols<'a>) -> Self {
        Self::resuming(symbols, None)
    }

    /// With the rules that `unwinder` has cached from a stream's earlier batches.
    pub(super) fn resuming(symbols: &'a Symbols<'a>, unwinder: Option<Unwinder>) -> Self {
        // A recording that was cut short names no architecture. Its binaries are this machine's.
        let architecture = symbols.recording().architecture().unwrap_or_else(Architecture::host);
        let (entries, registers, unwound, quality) = Default::default();
        let unwinder = unwinder.or_else(|| Unwinder::new(architecture));
        let locator = Locator::new(symbols.recording().timeline());
        Self { symbols, locator, architecture, unwinder, entries, registers, unwound, quality }
    }

    pub(super) fn into_unwinder(self) -> Option<Unwinder> {
        self.unwinder
    }

    /// The stack, innermost first. It is empty if the event recorded none.
    pub(super) fn walk(&mut self, sample: &Sample) -> &[StackEntry] {
        let end = self.walk_to_end(sample);
        self.quality.count(end, depth_limit(sample.attr()));
        &self.entries
    }

    /// The stack that was walked last.
    pub(super) fn entries(&self) -> &[StackEntry] {
        &self.entries
    }

    #[inline]
    pub(super) fn walk_to_end(&mut self, sample: &Sample) -> StackEnd {
        self.entries.clear();
        let user_start = self.follow_callchain(sample);
        let attr = &self.symbols.recording().events()[sample.event].attr;
        let has_branch_calls = attr.sample_type.contains(SampleType::BRANCH_STACK)
            && attr.branch_sample_type.contains(BranchSampleType::CALL_STACK);
        let end = if let Some(end) = sample.stack_end() {
            self.entries[user_start..].iter_mut().for_each(|at| at.kind = EntryKind::Unwound);
            end
        } else if has_branch_calls {
            self.follow_branches(sample, user_start);
            StackEnd::Absent
        } else if user_start < self.entries.len() {
            self.check_frame_pointers(sample, attr, user_start)
        } else if let Some((registers, stack)) = sample.user_registers().zip(sample.user_stack()) {
            self.unwind(sample, attr, registers, stack)
        } else {
            StackEnd::Absent
        };
        self.entries.truncate(MAX_DEPTH);
        end
    }

    #[inline]
    fn check_frame_pointers(&mut self, sample: &Sample, attr: &Attr, start: usize) -> StackEnd {
        let is_cut = self.entries.len() == depth_limit(attr);
        self.fix_link_register(sample, start);
        let is_code = |at: &StackEntry| at.location.object != ObjectId::UNKNOWN && !at.in_data;
        let callers = &self.entries[start + 1..];
        if is_cut && callers.last().is_none_or(is_code) && !callers.iter().any(|at| at.in_data) {
            StackEnd::DepthLimit
        } else if callers.first().is_some_and(is_code) {
            StackEnd::FramePointers
        } else {
            StackEnd::BrokenFramePointers
        }
    }

    #[inline]
    fn push(&mut self, sample: &Sample, mode: CpuMode, address: u64, kind: EntryKind) {
        let mapping = mapping_at(self.symbols, &mut self.locator, sample, mode, address);
        let in_data = mode == CpuMode::User
            && mapping.is_some_and(|mapping| !mapping.executable)
            && self.entries.last().is_some_and(|callee| callee.mode == CpuMode::User);
        let location = self.symbols.at_moment(Location::within(mapping, address), sample.moment);
        self.entries.push(StackEntry { address, location, mode, kind, in_data });
    }

    /// Returns where the user's part starts.
    fn follow_callchain(&mut self, sample: &Sample) -> usize {
        let (mut mode, mut kind) = (CpuMode::User, EntryKind::Instruction);
        let mut words = sample.callchain().unwrap_or_default().iter();
        while let Some(word) = words.next() {
            match context(word) {
                Some(Context::Enters(entered)) => (mode, kind) = (entered, EntryKind::Instruction),
                Some(Context::Deferred) => {
                    let recording = self.symbols.recording();
                    let frames = words.next().and_then(|id| recording.deferred_callchain(id));
                    words = frames.unwrap_or_default().iter();
                    (mode, kind) = (CpuMode::User, EntryKind::Instruction);
                }
                None => {
                    self.push(sample, mode, word, std::mem::replace(&mut kind, EntryKind::Return))
                }
            }
        }
        self.entries
            .iter()
            .position(|entry| entry.mode == CpuMode::User)
            .unwrap_or(self.entries.len())
    }

    /// Intel's LBR can hold the user's call stack, which then replaces the frame pointers'.
    fn follow_branches(&mut self, sample: &Sample, user_start: usize) {
        for (index, call) in sample.branches().into_iter().flatten().enumerate() {
            if index == 0 {
                self.entries.truncate(user_start);
                self.push(sample, CpuMode::User, call.to, EntryKind::Instruction);
            }
            self.push(sample, CpuMode::User, call.from, EntryKind::Instruction);
        }
    }

    /// A leaf function's caller is only in the link register. POWER's kernel always includes that
    /// register, even when it is stale; Arm's never does.
    fn fix_link_register(&mut self, sample: &Sample, user_start: usize) {
        const ARM_LINK_REGISTER: u32 = 30;
        let leaf = self.entries[user_start];
        let is_caller = || {
            let (elf, address) = self.symbols.elf_address(leaf.location)?;
            elf.link_register_is_caller(address)
        };
        match self.architecture {
            Architecture::Ppc64 | Architecture::Ppc64le if self.entries.len() > user_start + 2 => {
                if let Some(is_caller) = is_caller() {
                    self.entries.remove(user_start + 1 + usize::from(is_caller));
                }
                // The register and the stack's slot for it may hold anything, with real callers after them.
                for index in [user_start + 2, user_start + 1] {
                    if self.entries.get(index).is_some_and(|entry| entry.in_data) {
                        self.entries.remove(index);
                    }
                }
            }
            Architecture::Aarch64 => {
                let link = sample.user_registers().and_then(|all| all.get(ARM_LINK_REGISTER));
                let listed = self.entries.get(user_start + 1).map(|caller| caller.address);
                if let Some(link) =
                    link.filter(|link| Some(*link) != listed && is_caller() == Some(true))
                {
                    self.push(sample, CpuMode::User, link, EntryKind::Return);
                    self.entries[user_start + 1..].rotate_right(1);
                }
            }
            _ => {}
        }
    }

    fn unwind(
        &mut self,
        sample: &Sample,
        attr: &Attr,
        registers: Registers,
        stack: &[u8],
    ) -> StackEnd {
        let Some(unwinder) = self.unwinder.as_mut().filter(|_| registers.abi == ABI_64) else {
            return StackEnd::Unsupported;
        };
        self.registers.clear();
        self.registers.extend(registers.values.iter());
        self.unwound.clear();
        let (symbols, locator) = (self.symbols, &mut self.locator);
        let binary_at = |RuntimeAddress(address)| {
            let location =
                mapping_at(symbols, locator, sample, CpuMode::User, address)?.location(address);
            let location = symbols.at_moment(location, sample.moment);
            Some((symbols.elf(location.object)?, FileOffset(location.offset)))
        };
        let registers = UserRegisters { mask: registers.mask, values: &self.registers };
        let end = unwinder.unwind(registers, stack, binary_at, &mut self.unwound);
        for index in 0..self.unwound.len() {
            self.push(sample, CpuMode::User, self.unwound[index].0, EntryKind::Unwound);
        }
        // A copy that is shorter than was asked for has reached the end of its stack.
        let could_grow =
            stack.len() >= attr.sample_stack_user as usize && stack.len() < LARGEST_COPY;
        match end {
            WalkEnd::Complete => StackEnd::Complete,
            WalkEnd::StackTruncated if could_grow => StackEnd::CopyTooSmall,
            WalkEnd::StackTruncated | WalkEnd::OtherStack => StackEnd::BeyondAnyCopy,
            _ => StackEnd::NoUnwindInfo,
        }
    }
}

/// The most addresses that the kernel puts in a callchain.
fn depth_limit(attr: &Attr) -> usize {
    if attr.sample_max_stack == 0 { KERNEL_DEPTH_LIMIT } else { attr.sample_max_stack.into() }
}

#[inline]
fn mapping_at<'a>(
    symbols: &Symbols<'a>,
    locator: &mut Locator<'a>,
    sample: &Sample,
    mode: CpuMode,
    address: u64,
) -> Option<&'a Mapping> {
    locator.mapping(sample.space, sample.moment, mode, address).or_else(|| {
        let timeline = symbols.recording().timeline();
        let space = timeline.before_exec(sample.space).filter(|_| sample.mode() == CpuMode::Kernel);
        timeline.code_mapping(space?, sample.moment, mode, address)
    })
}
