use hwtally_pmuv3::linux::Exclude;
use hwtally_pmuv3::{Error, Features, Filter, Levels};

const EVERYTHING: Features = Features::all().difference(Features::AARCH32);

fn every_core() -> impl Iterator<Item = Features> {
    (0..=Features::all().bits()).filter_map(Features::from_bits)
}

fn every_set() -> impl Iterator<Item = Levels> {
    (0..=Levels::all().bits()).filter_map(Levels::from_bits)
}

#[test]
fn known_register_values_count_where_the_manual_says() {
    for (bits, levels) in [
        (0x0000_0000, Levels::all() - Levels::EL2),
        (0x0800_0000, Levels::all()),
        (0x8000_0000, Levels::EL0),
        (0xd000_0000, Levels::NON_SECURE_EL0),
        (0xf800_0000, Levels::NON_SECURE | Levels::EL2),
        (0xf910_0000, Levels::NON_SECURE),
        (0xc400_0000, Levels::EL3),
    ] {
        assert_eq!(Filter::from_bits(bits).unwrap().levels(EVERYTHING), levels, "{bits:#x}");
        assert_eq!(Filter::counting(levels, EVERYTHING).unwrap().bits(), bits);
    }
}

#[test]
fn every_set_round_trips_on_every_core() {
    let secure_privileged = Levels::SECURE_EL1 | Levels::EL3;
    for features in every_core() {
        for wanted in every_set() {
            let mut expected = wanted & features.levels();
            if features.contains(Features::AARCH32) && expected.intersects(secure_privileged) {
                expected |= secure_privileged;
            }
            let counted = Filter::counting(wanted, features).map(|filter| filter.levels(features));
            let expected = if expected.is_empty() { Err(Error::NoSuchLevel) } else { Ok(expected) };
            assert_eq!(counted, expected, "{wanted:?} on {features:?}");
        }
    }
}

#[test]
fn reserved_bits_are_never_set() {
    let realm = Filter::RLK | Filter::RLU | Filter::RLH;
    for (missing, reserved) in [
        (Features::EL3, Filter::NSK | Filter::NSU | Filter::M | Filter::SH | realm),
        (Features::EL2, Filter::NSH | Filter::SH | Filter::RLH),
        (Features::SECURE_EL2, Filter::SH),
        (Features::REALM, realm),
    ] {
        let filters = every_set().flat_map(|set| Filter::counting(set, EVERYTHING - missing));
        let used = filters.fold(Filter::empty(), Filter::union);
        assert_eq!(used, Filter::all() - reserved, "without {missing:?}");
    }
}

#[test]
fn a_bit_without_its_feature_acts_as_zero() {
    let non_secure_user = Filter::P | Filter::U | Filter::NSU;
    assert_eq!(non_secure_user.levels(Features::EL2), Levels::empty());
    assert_eq!(Filter::NSH.levels(Features::empty()), Levels::NON_SECURE - Levels::EL2);
}

#[test]
fn linux_filters_depend_on_where_the_kernel_runs() {
    let none = Exclude::default();
    for (exclude, at_el1, at_el2) in [
        (none, Filter::NSH, Filter::NSH),
        (Exclude { user: true, ..none }, Filter::U | Filter::NSH, Filter::U | Filter::NSH),
        (Exclude { kernel: true, ..none }, Filter::P | Filter::NSH, Filter::P),
        (Exclude { hv: true, ..none }, Filter::empty(), Filter::NSH),
        (Exclude { host: true, ..none }, Filter::empty(), Filter::U),
        (Exclude { guest: true, ..none }, Filter::NSH, Filter::P | Filter::NSH),
    ] {
        assert_eq!((exclude.filter(false), exclude.filter(true)), (at_el1, at_el2), "{exclude:?}");
    }
}
