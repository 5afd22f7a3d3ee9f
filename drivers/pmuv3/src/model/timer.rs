//! A Generic Timer frame whose count can carry between two reads.

use core::cell::RefCell;

use crate::timer::{Control, FrameRegisters, Half, Timer, Word};

/// A CNTBaseN frame with both timers. A shared reference to it implements [`FrameRegisters`].
#[derive(Debug)]
pub struct FrameModel(RefCell<State>);

#[derive(Debug, Default)]
struct State {
    frequency: u32,
    physical_count: u64,
    virtual_offset: u64,
    ticks_between_accesses: u64,
    el0_access: u32,
    timers: [TimerState; 2],
}

#[derive(Debug, Default)]
struct TimerState {
    compare_value: u64,
    control: u32,
    interrupted: bool,
}

impl FrameModel {
    /// A frame whose count is 0 and whose CNTFRQ says `frequency`.
    pub fn new(frequency: u32) -> Self {
        Self(RefCell::new(State { frequency, ..State::default() }))
    }

    /// Sets CNTVOFF, as the control frame would.
    pub fn set_virtual_offset(&self, offset: u64) {
        self.0.borrow_mut().virtual_offset = offset;
    }

    /// Lets `ticks` pass.
    pub fn advance(&self, ticks: u64) {
        self.0.borrow_mut().advance(ticks);
    }

    /// Lets `ticks` pass after every register access.
    pub fn advance_between_accesses(&self, ticks: u64) {
        self.0.borrow_mut().ticks_between_accesses = ticks;
    }

    /// Whether the timer's interrupt has been asserted, however briefly, since the last call.
    pub fn take_interrupt(&self, timer: Timer) -> bool {
        core::mem::take(&mut self.0.borrow_mut().timers[timer as usize].interrupted)
    }
}

impl State {
    fn count(&self, timer: Timer) -> u64 {
        match timer {
            Timer::Physical => self.physical_count,
            Timer::Virtual => self.physical_count.wrapping_sub(self.virtual_offset),
        }
    }

    fn control(&self, timer: Timer) -> Control {
        let state = &self.timers[timer as usize];
        let mut control = Control::from_bits_truncate(state.control);
        control.set(Control::ISTATUS, self.count(timer) >= state.compare_value);
        control
    }

    fn advance(&mut self, ticks: u64) {
        self.physical_count = self.physical_count.wrapping_add(ticks);
        for timer in [Timer::Physical, Timer::Virtual] {
            let asserted = self.control(timer) == Control::ENABLE | Control::ISTATUS;
            self.timers[timer as usize].interrupted |= asserted;
        }
    }
}

const fn shift(half: Half) -> u32 {
    32 * half as u32
}

impl FrameRegisters for &FrameModel {
    fn read(&mut self, word: Word) -> u32 {
        let state = &mut *self.0.borrow_mut();
        let compare_value = |timer| state.timers[timer as usize].compare_value;
        let value = match word {
            Word::Count(timer, half) => (state.count(timer) >> shift(half)) as u32,
            Word::Frequency => state.frequency,
            Word::El0Access => state.el0_access,
            Word::VirtualOffset(half) => (state.virtual_offset >> shift(half)) as u32,
            Word::CompareValue(timer, half) => (compare_value(timer) >> shift(half)) as u32,
            Word::TimerValue(timer) => compare_value(timer).wrapping_sub(state.count(timer)) as u32,
            Word::Control(timer) => state.control(timer).bits(),
        };
        state.advance(state.ticks_between_accesses);
        value
    }

    fn write(&mut self, word: Word, value: u32) {
        let state = &mut *self.0.borrow_mut();
        match word {
            Word::Count(..) | Word::Frequency | Word::VirtualOffset(_) => {}
            Word::El0Access => state.el0_access = value,
            Word::CompareValue(timer, half) => {
                let held = &mut state.timers[timer as usize].compare_value;
                *held &= !(u64::from(u32::MAX) << shift(half));
                *held |= u64::from(value) << shift(half);
            }
            Word::TimerValue(timer) => {
                let deadline = state.count(timer).wrapping_add_signed(value.cast_signed().into());
                state.timers[timer as usize].compare_value = deadline;
            }
            Word::Control(timer) => state.timers[timer as usize].control = value,
        }
        state.advance(state.ticks_between_accesses);
    }
}
