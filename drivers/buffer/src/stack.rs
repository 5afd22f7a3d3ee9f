//! Following frame pointers, without ever reading outside one stack.

use core::ops::Range;

const WORD: usize = size_of::<usize>();

/// The bounds of a stack that may be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack {
    low: usize,
    high: usize,
}

#[expect(unsafe_code, reason = "it reads memory that the interrupted code owns")]
impl Stack {
    /// The stack that lies at `addresses`.
    ///
    /// # Safety
    ///
    /// Whenever the value is used, all of that memory can be read, with no side effect.
    pub const unsafe fn new(addresses: Range<usize>) -> Self {
        Self { low: addresses.start, high: addresses.end }
    }

    fn read(self, address: usize) -> Option<usize> {
        let inside = address >= self.low && address.checked_add(WORD)? <= self.high;
        let pointer = core::ptr::with_exposed_provenance::<usize>(address);
        // SAFETY: the word is aligned, and within the memory that the caller of `new` vouched for.
        (inside && pointer.is_aligned()).then(|| unsafe { pointer.read_volatile() })
    }

    /// The return addresses in a chain of Arm frame records, each of which is the next record's
    /// address and then a return address.
    pub(crate) fn arm_callers(self, frame_pointer: usize) -> impl Iterator<Item = u64> {
        let addresses = self.chain(frame_pointer).map_while(move |at| self.read(at + WORD));
        addresses.take_while(|address| *address != 0).map(strip_pointer_authentication)
    }

    /// The return addresses in a POWER back chain. A function saves its own in its caller's frame.
    pub(crate) fn power_callers(self, stack_pointer: usize) -> impl Iterator<Item = u64> {
        const LR_SAVE_OFFSET: usize = 16;
        let frames = self.chain(stack_pointer).skip(1);
        let addresses = frames.map_while(move |at| self.read(at.checked_add(LR_SAVE_OFFSET)?));
        addresses.map(|address| address as u64)
    }

    /// The frames that lie within the stack. Each must be above the last, so junk cannot loop.
    fn chain(self, first: usize) -> impl Iterator<Item = usize> {
        let next = move |frame: &usize| self.read(*frame).filter(|next| next > frame);
        core::iter::successors(Some(first), next).take_while(move |at| self.read(*at).is_some())
    }
}

/// A return address without the code that pointer authentication puts in its upper bits.
#[cfg_attr(target_arch = "aarch64", expect(unsafe_code, reason = "it needs an instruction"))]
pub(crate) fn strip_pointer_authentication(address: usize) -> u64 {
    #[cfg(target_arch = "aarch64")]
    let address = {
        let stripped: usize;
        // SAFETY: this is XPACLRI, which changes only x30, and does nothing on older cores.
        unsafe {
            core::arch::asm!("hint #7", inout("x30") address => stripped,
                options(nomem, nostack, preserves_flags));
        }
        stripped
    };
    address as u64
}
