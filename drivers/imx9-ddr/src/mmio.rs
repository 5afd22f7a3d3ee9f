//! The real registers.

use safe_mmio::UniqueMmioPointer;
use safe_mmio::fields::ReadPureWrite;

use crate::{Register, Registers};

const BLOCK_BYTES: usize = 0x200;

/// The monitor's 0x200 bytes of registers. [`Register::offset`] gives the layout.
pub type RegisterBlock = [ReadPureWrite<u32>; BLOCK_BYTES / size_of::<u32>()];

/// Memory-mapped access to the monitor.
///
/// The caller vouches for the address once, in making the pointer; the rest is safe code.
///
/// ```no_run
/// use core::ptr::NonNull;
/// use hwtally_imx9_ddr::{Group, Mmio, Monitor, Overflow, Soc, UniqueMmioPointer};
///
/// let address = NonNull::new(Soc::Imx93.base_address().unwrap() as *mut _).unwrap();
/// // SAFETY: the block is identity-mapped as device memory, and nothing else uses it.
/// let registers = Mmio::new(unsafe { UniqueMmioPointer::new(address) });
/// let mut monitor = Monitor::new(registers, Group::bandwidth(Soc::Imx93), Overflow::Poll);
/// monitor.start();
/// ```
#[derive(Debug)]
pub struct Mmio<'a>(UniqueMmioPointer<'a, RegisterBlock>);

impl<'a> Mmio<'a> {
    /// Takes over the register block.
    pub const fn new(block: UniqueMmioPointer<'a, RegisterBlock>) -> Self {
        Self(block)
    }

    /// Every [`Register`] lies inside the block, so this is never `None`.
    fn word(&mut self, register: Register) -> Option<UniqueMmioPointer<'_, ReadPureWrite<u32>>> {
        self.0.get(register.offset() / size_of::<u32>())
    }
}

impl Registers for Mmio<'_> {
    fn read(&mut self, register: Register) -> u32 {
        self.word(register).map_or(0, |word| word.read())
    }

    fn write(&mut self, register: Register, value: u32) {
        if let Some(mut word) = self.word(register) {
            word.write(value);
        }
    }
}

/// Sets bit 21 of the controller's DEBUG19 register, without which reference events read zero.
/// [`Soc::debug19_address`](crate::Soc::debug19_address) says where it is.
pub fn enable_reference_events(mut debug19: UniqueMmioPointer<'_, ReadPureWrite<u32>>) {
    let others = debug19.read();
    debug19.write(others | 1 << 21);
}
