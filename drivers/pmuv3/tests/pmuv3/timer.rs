use std::num::NonZeroU32;
use std::ptr::NonNull;
use std::time::Duration;

use hwtally_pmuv3::model::FrameModel;
use hwtally_pmuv3::timer::{Control, El0Access, Frame, Frequency, Mmio, Timer};
use proptest::prelude::*;

#[test]
#[expect(unsafe_code, reason = "an array stands in for the memory map")]
fn the_words_lie_at_the_manuals_offsets() {
    let mut memory: [u32; 16] = std::array::from_fn(|word| (4 * word as u32).to_le());
    // SAFETY: the array is a frame's size, and is left alone until the frame's last use.
    let mut frame = Frame::new(unsafe { Mmio::new(NonNull::from(&mut memory).cast()) });
    assert_eq!(frame.count(Timer::Physical), 0x04 << 32);
    assert_eq!(frame.count(Timer::Virtual), 0x0c << 32 | 0x08);
    assert_eq!(frame.frequency().unwrap().0.get(), 0x10);
    assert_eq!(frame.virtual_offset(), 0x1c << 32 | 0x18);
    assert_eq!(frame.compare_value(Timer::Physical), 0x24 << 32 | 0x20);
    assert_eq!(
        [Timer::Physical, Timer::Virtual].map(|timer| frame.timer_value(timer)),
        [0x28, 0x38]
    );

    frame.set_el0_access(El0Access::all());
    frame.set_control(Timer::Physical, Control::all());
    frame.set_compare_value(Timer::Virtual, 0x2_0000_0001);
    frame.set_control(Timer::Virtual, Control::ENABLE);
    let written = [0x14, 0x2c, 0x30, 0x34, 0x3c].map(|offset| u32::from_le(memory[offset / 4]));
    assert_eq!(written, [0x303, 0b11, 1, 2, 1]);
}

#[test]
fn a_frequency_that_firmware_left_unset_is_unknown() {
    assert_eq!(Frame::new(&FrameModel::new(0)).frequency(), None);
}

#[test]
fn the_virtual_timer_follows_the_virtual_count() {
    let hardware = FrameModel::new(1000);
    hardware.advance(5000);
    hardware.set_virtual_offset(4000);
    let mut frame = Frame::new(&hardware);
    frame.set_timer_value(Timer::Virtual, 10);
    assert_eq!(frame.compare_value(Timer::Virtual), 1010);
    hardware.advance(13);
    assert!(!frame.has_fired(Timer::Virtual), "it is not enabled");
    frame.set_control(Timer::Virtual, Control::ENABLE | Control::IMASK);
    assert!(frame.has_fired(Timer::Virtual) && !hardware.take_interrupt(Timer::Virtual));
    assert_eq!(frame.timer_value(Timer::Virtual), -3);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_count_never_tears(before_carry in 0..20u64, rate in 1..5u64) {
        let hardware = FrameModel::new(1);
        let start = (7 << 32) - before_carry;
        hardware.advance(start);
        hardware.advance_between_accesses(rate);
        let count = Frame::new(&hardware).count(Timer::Physical);
        prop_assert!((start..=start + 4 * rate).contains(&count));
    }

    #[test]
    fn moving_a_deadline_never_fires_early(now in 0..1u64 << 34, old in 1..1u64 << 33, new in 1..1u64 << 33) {
        let hardware = FrameModel::new(1);
        hardware.advance(now);
        let mut frame = Frame::new(&hardware);
        frame.fire_after(Timer::Physical, old);
        frame.fire_after(Timer::Physical, new);
        hardware.advance(new - 1);
        prop_assert!(!hardware.take_interrupt(Timer::Physical));
        hardware.advance(1);
        prop_assert!(hardware.take_interrupt(Timer::Physical));
    }

    #[test]
    fn ticks_survive_a_trip_through_time(hertz in 1..=1_000_000_000u32, ticks: u64) {
        let frequency = Frequency(NonZeroU32::new(hertz).unwrap());
        prop_assert_eq!(frequency.ticks(frequency.duration(ticks)), ticks);
        prop_assert_eq!(frequency.ticks(Duration::MAX), u64::MAX);
    }
}
