//! The Generic Timer's memory-mapped CNTBaseN frame: the clock to hold cycle counts against.
//!
//! ```
//! use core::time::Duration;
//! use hwtally_pmuv3::model::FrameModel;
//! use hwtally_pmuv3::timer::{Frame, Timer};
//!
//! let hardware = FrameModel::new(24_000_000); // On a board: `unsafe { Mmio::new(base) }`.
//! let mut frame = Frame::new(&hardware);
//! let ticks = frame.frequency().expect("firmware set it").ticks(Duration::from_millis(1));
//! frame.fire_after(Timer::Physical, ticks);
//! hardware.advance(24_000);
//! assert!(frame.has_fired(Timer::Physical));
//! ```

mod access;

use core::num::NonZeroU32;
use core::time::Duration;

use bitflags::bitflags;

pub use self::access::{FrameRegisters, Mmio, Word};

const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;

/// One of a frame's two timers, and the count that it compares with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// CNTP, on CNTPCT.
    Physical,
    /// CNTV, on CNTVCT, which is CNTPCT less CNTVOFF. A frame need not have it.
    Virtual,
}

/// Which half of a 64-bit register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    /// Bits 31:0, at the lower address.
    Lower,
    /// Bits 63:32.
    Upper,
}

bitflags! {
    /// CNTP_CTL and CNTV_CTL.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Control: u32 {
        /// The timer compares.
        const ENABLE = 1 << 0;
        /// The interrupt is masked.
        const IMASK = 1 << 1;
        /// The count has reached the compare value. Read-only, and meaningless unless enabled.
        const ISTATUS = 1 << 2;
    }
}

bitflags! {
    /// CNTEL0ACR: what the frame's second view, for EL0, shows.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct El0Access: u32 {
        /// The physical count.
        const EL0PCTEN = 1 << 0;
        /// The virtual count.
        const EL0VCTEN = 1 << 1;
        /// The virtual timer.
        const EL0VTEN = 1 << 8;
        /// The physical timer.
        const EL0PTEN = 1 << 9;
    }
}

/// The count's rate. Firmware states it; the hardware does not measure it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequency(pub NonZeroU32);

impl Frequency {
    /// How long `ticks` take, rounded down to a nanosecond.
    pub fn duration(self, ticks: u64) -> Duration {
        let hertz = u64::from(self.0.get());
        let nanoseconds = u128::from(ticks % hertz) * NANOSECONDS_PER_SECOND / u128::from(hertz);
        Duration::new(ticks / hertz, nanoseconds as u32)
    }

    /// The ticks in `duration`, rounded up so that a timeout is never short. It saturates.
    pub fn ticks(self, duration: Duration) -> u64 {
        let ticks = duration.as_nanos() * u128::from(self.0.get());
        ticks.div_ceil(NANOSECONDS_PER_SECOND).try_into().unwrap_or(u64::MAX)
    }
}

/// A CNTBaseN frame. Registers that CNTACRn has not opened read as 0 and ignore writes.
#[derive(Debug)]
pub struct Frame<R> {
    registers: R,
}

impl<R: FrameRegisters> Frame<R> {
    /// Changes nothing in the hardware.
    pub const fn new(registers: R) -> Self {
        Self { registers }
    }

    /// Gives the registers back.
    pub fn release(self) -> R {
        self.registers
    }

    /// `None` if firmware has not set it, or has not opened it to this frame.
    pub fn frequency(&mut self) -> Option<Frequency> {
        NonZeroU32::new(self.registers.read(Word::Frequency)).map(Frequency)
    }

    /// The count, read again if it carried between its two words.
    pub fn count(&mut self, timer: Timer) -> u64 {
        self.read_both(|half| Word::Count(timer, half))
    }

    /// What the virtual count lags the physical one by.
    pub fn virtual_offset(&mut self) -> u64 {
        self.read_both(Word::VirtualOffset)
    }

    /// The count at which the timer fires.
    pub fn compare_value(&mut self, timer: Timer) -> u64 {
        self.read_both(|half| Word::CompareValue(timer, half))
    }

    /// Sets the count at which the timer fires, without passing through an earlier one.
    pub fn set_compare_value(&mut self, timer: Timer, value: u64) {
        // Half old and half new could lie in the past, and raise a false interrupt.
        self.registers.write(Word::CompareValue(timer, Half::Upper), u32::MAX);
        self.registers.write(Word::CompareValue(timer, Half::Lower), value as u32);
        self.registers.write(Word::CompareValue(timer, Half::Upper), (value >> 32) as u32);
    }

    /// TVAL: the ticks until the timer fires, negative once it has. Only the lower 32 bits.
    pub fn timer_value(&mut self, timer: Timer) -> i32 {
        self.registers.read(Word::TimerValue(timer)).cast_signed()
    }

    /// TVAL: sets the compare value to the count plus `ticks`, in one write.
    pub fn set_timer_value(&mut self, timer: Timer, ticks: i32) {
        self.registers.write(Word::TimerValue(timer), ticks.cast_unsigned());
    }

    /// The timer's control register.
    pub fn control(&mut self, timer: Timer) -> Control {
        Control::from_bits_truncate(self.registers.read(Word::Control(timer)))
    }

    /// Enables, disables or masks the timer.
    pub fn set_control(&mut self, timer: Timer, control: Control) {
        self.registers.write(Word::Control(timer), (control - Control::ISTATUS).bits());
    }

    /// Enables the timer and its interrupt, to fire `ticks` from now.
    pub fn fire_after(&mut self, timer: Timer, ticks: u64) {
        let deadline = self.count(timer).saturating_add(ticks);
        self.set_compare_value(timer, deadline);
        self.set_control(timer, Control::ENABLE);
    }

    /// Whether the timer is enabled and its count has reached the compare value.
    pub fn has_fired(&mut self, timer: Timer) -> bool {
        self.control(timer).contains(Control::ENABLE | Control::ISTATUS)
    }

    /// Sets what EL0's view of the frame shows.
    pub fn set_el0_access(&mut self, access: El0Access) {
        self.registers.write(Word::El0Access, access.bits());
    }

    fn read_both(&mut self, word: impl Fn(Half) -> Word) -> u64 {
        let mut upper = self.registers.read(word(Half::Upper));
        loop {
            let lower = self.registers.read(word(Half::Lower));
            let upper_after = self.registers.read(word(Half::Upper));
            if upper_after == upper {
                return u64::from(upper) << 32 | u64::from(lower);
            }
            upper = upper_after;
        }
    }
}
