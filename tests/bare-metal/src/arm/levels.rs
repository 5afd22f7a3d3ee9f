//! Filters and EL0 access, tried by really running at each exception level.

use hwtally_pmuv3::fields::Pmuserenr;
use hwtally_pmuv3::{Error, Event, Levels, Request};

use super::cpu::{self, Below};
use super::{Pmu, SPIN_INSTRUCTIONS, added_by_loop};
use crate::report::expect;

/// Each level with its number and whether it is Secure. QEMU filters Secure EL2 by NSH alone,
/// ignoring SH, so running there would prove nothing.
const PLACES: [(Levels, u64, bool); 6] = [
    (Levels::NON_SECURE_EL0, 0, false),
    (Levels::NON_SECURE_EL1, 1, false),
    (Levels::NON_SECURE_EL2, 2, false),
    (Levels::SECURE_EL0, 0, true),
    (Levels::SECURE_EL1, 1, true),
    (Levels::EL3, 3, true),
];

pub(super) fn run_checks(pmu: &mut Pmu) -> Result<(), Error> {
    let present = pmu.capabilities().identity.features.levels();
    for event in [Event::CPU_CYCLES, Event::INST_RETIRED] {
        for (place, level, secure) in PLACES.into_iter().filter(|row| present.contains(row.0)) {
            let spin = |turns| match level == cpu::exception_level() {
                true => cpu::spin(turns),
                false => Below { level, secure }.spin(turns),
            };
            let wrong = first_wrong_filter(pmu, event, place, &spin)?;
            expect(format_args!("{event} at {place:?}: filters that miscount"), wrong, None);
        }
    }
    user_access(pmu)
}

/// Runs the loop at `place` under every set of levels that the core has.
fn first_wrong_filter(
    pmu: &mut Pmu,
    event: Event,
    place: Levels,
    spin: &dyn Fn(usize),
) -> Result<Option<(Levels, Option<u64>)>, Error> {
    let present = pmu.capabilities().identity.features.levels();
    let sets = (1..=present.bits()).map(Levels::from_bits_truncate);
    for levels in sets.filter(|levels| present.contains(*levels)) {
        let counter = pmu.add(Request::new(event).at(levels))?;
        let [count] = added_by_loop(pmu, [&counter], spin);
        pmu.remove(counter);
        if count != Some(if levels.contains(place) { SPIN_INSTRUCTIONS } else { 0 }) {
            return Ok(Some((levels, count)));
        }
    }
    Ok(None)
}

fn user_access(pmu: &mut Pmu) -> Result<(), Error> {
    let user = Below { level: 0, secure: false };
    expect("EL0 reads cycles before it is allowed to", user.can_read_cycles(), false);
    pmu.set_user_access(Pmuserenr::ER)?;
    expect("EL0 reads cycles with ER", user.can_read_cycles(), false);
    pmu.set_user_access(Pmuserenr::CR)?;
    expect("EL0 reads cycles with CR", user.can_read_cycles(), true);
    Ok(())
}
