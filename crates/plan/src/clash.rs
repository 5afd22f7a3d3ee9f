//! The ways in which events fail to fit together, and the words for them.

use hwtally_format::bytes::set_bits;
use hwtally_format::text::ranges;

use crate::Counter;

/// Why some events cannot be in one group. It names no event, and costs nothing to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clash {
    /// Two events can use only this counter.
    Counter(Counter),
    /// There are too few counters of this kind.
    Full { counters: u8, kind: &'static str },
    /// Too many events can use only the general counters in this mask.
    Restricted(u64),
    /// The events would fit, were it not for the NMI watchdog's counter.
    Watchdog,
    /// The events want different values of a setting that all counters share.
    Setting(&'static str),
    /// The events want more values than there are extra registers like this one.
    ExtraRegister { msr: u32, copies: u8 },
    /// Top-down events have other privilege filters than the `slots` that they would share.
    SlotsFilter,
    /// One event must have the general counters to itself.
    Alone,
    /// A POWER9 L2/L3 event comes before any on PMC4.
    NeedsPmc4,
    /// POWER9's L2/L3 events keep the kernel from using an alternative code.
    NoAlternatives,
    /// The events are on PMUs that cannot share a group.
    Pmus,
}

impl Clash {
    pub(crate) fn resource(self) -> String {
        match self {
            Self::Counter(counter) => counter.to_string(),
            Self::Full { kind, .. } => format!("{kind}s"),
            Self::Restricted(mask) => counters_in(mask),
            Self::Watchdog => "the NMI watchdog's counter".into(),
            Self::Setting(name) => name.into(),
            Self::ExtraRegister { msr, .. } => format!("MSR {msr:#x}"),
            Self::SlotsFilter => "the filter of slots".into(),
            Self::Alone => "general counters".into(),
            Self::NeedsPmc4 | Self::NoAlternatives => "PMC4".into(),
            Self::Pmus => "PMU".into(),
        }
    }

    /// A sentence about `names`, the smallest set of events that clash in this way.
    pub(crate) fn sentence(self, names: &[&str]) -> String {
        let (subject, resource) = (listed(names), self.resource());
        let (needs, does) = if names.len() == 1 { ("needs", "does") } else { ("need", "do") };
        match self {
            Self::Counter(_) if names.len() == 2 => format!("{subject} both need {resource}"),
            Self::Counter(_) => {
                format!("two of {subject} need {resource}, and neither has a free alternative")
            }
            Self::Full { counters: 0, .. } => {
                format!("{subject} {needs} one of the {resource}, and none is free")
            }
            Self::Full { counters: 1, kind } => {
                format!("{subject} {needs} more than the one {kind}")
            }
            Self::Full { counters, .. } => {
                format!("{subject} {needs} more than the {counters} {resource}")
            }
            Self::Restricted(_) => {
                format!("{subject} {does} not fit, because some can use only {resource}")
            }
            Self::Watchdog => {
                format!("{subject} {does} not fit while the NMI watchdog holds a counter")
            }
            Self::Setting(_) => {
                format!("{subject} need different values of {resource}, which all counters share")
            }
            Self::ExtraRegister { copies: 1, .. } => {
                format!("{subject} need different values in {resource}")
            }
            Self::ExtraRegister { copies, .. } => {
                format!("{subject} need different values in the {copies} registers from {resource}")
            }
            Self::SlotsFilter => format!(
                "{subject} count at different privilege levels, but a group's top-down events all \
                 follow its one slots counter"
            ),
            Self::Alone => {
                format!("one of {subject} must have the general counters to itself")
            }
            Self::NeedsPmc4 => format!(
                "{subject} is an L2/L3 event, so the one of its set that uses PMC4 must come first"
            ),
            Self::NoAlternatives => format!(
                "{subject} fit only with an alternative code, which the kernel does not try beside \
                 L2/L3 events both on and off PMC4"
            ),
            Self::Pmus => format!("{subject} are counted by different PMUs"),
        }
    }
}

/// Groups of names as `-e` takes them, quoted for a shell.
pub(crate) fn regrouped(split: &[Vec<String>]) -> String {
    let groups: Vec<_> = split.iter().map(|names| format!("{{{}}}", names.join(","))).collect();
    format!("'{}'", groups.join(","))
}

fn counters_in(mask: u64) -> String {
    let numbers: Vec<u32> = set_bits(mask).collect();
    let noun = if numbers.len() == 1 { "counter" } else { "counters" };
    format!("{noun} {}", ranges(&numbers))
}

/// `a`, `a and b`, `a, b and c`.
fn listed(names: &[&str]) -> String {
    match names.split_last() {
        Some((last, [])) => (*last).to_owned(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}
