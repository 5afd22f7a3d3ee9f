//! Random groups that lie on both sides of each of the kernel's rules.

use fastrand::Rng;

use super::{Group, Member};

/// Codes with a rule of their own: the fixed counters, events with alternatives, POWER8's fabric
/// matches, and some that POWER9 DD2.2 forbids.
const POWER_SPECIAL: [u64; 24] = [
    0x500fa, 0x600f4, 0x500fa, 0x600f4, 0x1e, 0x2, 0x200f4, 0x400fa, 0x20036, 0x40036, 0x200f2,
    0x300f2, 0x3e054, 0x400f0, 0x10134, 0x301e2, 0x1e054, 0x4000a, 0x18082, 0x3e05e, 0x30056,
    0x4f052, 0x1c058, 0x4003c,
];

/// The lowest bit and the width of each field, in any generation, that a group may have to share.
const POWER_SETTINGS: [(u32, u32); 10] =
    [(8, 1), (9, 1), (20, 2), (22, 2), (24, 5), (29, 3), (32, 8), (40, 5), (45, 5), (50, 10)];

pub(super) fn arm(rng: &mut Rng) -> Group {
    const CODES: [u64; 5] = [0x08, 0x08, 0x11, 0x11, 0x23];
    let long_ones = rng.bool();
    let members = (0..rng.usize(1..=9)).map(|_| Member {
        config: CODES[rng.usize(..CODES.len())],
        config1: (long_ones && rng.bool()).into(),
        user_only: rng.bool(),
    });
    Group { members: members.collect(), system_wide: rng.bool() }
}

pub(super) fn power(rng: &mut Rng) -> Group {
    let shared = settings(rng);
    let threshold = if one_in(rng, 4) { rng.u64(..1 << 19) >> rng.u32(..16) } else { 0 };
    // Most groups are small enough to stand a chance.
    let size = if one_in(rng, 3) { rng.usize(1..=7) } else { rng.usize(1..=3) };
    let members = (0..size).map(|_| Member {
        config: power_code(rng, shared),
        config1: if one_in(rng, 8) { rng.u64(..1000) } else { threshold },
        user_only: one_in(rng, 4),
    });
    Group { members: members.collect(), system_wide: rng.bool() }
}

fn one_in(rng: &mut Rng, chances: u8) -> bool {
    rng.u8(..chances) == 0
}

fn settings(rng: &mut Rng) -> u64 {
    let mut bits = 0;
    if rng.bool() {
        for (lowest, width) in POWER_SETTINGS {
            if one_in(rng, 4) {
                bits |= rng.u64(..1 << width) << lowest;
            }
        }
    }
    bits
}

fn power_code(rng: &mut Rng, shared: u64) -> u64 {
    let code = if rng.bool() {
        POWER_SPECIAL[rng.usize(..POWER_SPECIAL.len())]
    } else {
        let counter = if rng.bool() { 0 } else { rng.u64(1..=4) };
        let unit_and_combine = rng.u64(..64);
        // L2 and L3 events on POWER9 must share a selector, which chance would rarely give them.
        let selector = if rng.bool() { 0x80 } else { rng.u64(..256) };
        let settings = if one_in(rng, 5) { settings(rng) } else { shared };
        settings | counter << 16 | unit_and_combine << 10 | selector
    };
    if one_in(rng, 25) { code ^ 1 << rng.u32(..64) } else { code }
}
