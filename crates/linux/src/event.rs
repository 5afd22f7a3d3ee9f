//! From a resolved event to the attr that the kernel takes.

use hwtally_events::{Address, Event, Missing, Source};
use hwtally_format::attr::{Attr, AttrFlags, BranchSampleType, SampleType, kind};

use crate::Fallbacks;

/// An event that has no attr.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unopenable {
    /// This machine lacks it, for the reason given.
    #[error("{0}")]
    Missing(Missing),
    /// It is a time that the tool takes itself.
    #[error("it is a time that hwtally takes itself, not an event of the kernel's")]
    Tool,
    /// It is a breakpoint whose symbol has not been turned into an address.
    #[error("the address of '{0}' is not known; give the breakpoint an address")]
    Symbol(String),
}

/// The attr that selects `event`, with its modifiers and its period, frequency and branch terms.
///
/// How it is started, inherited, read and sampled is the caller's to add.
pub fn attr_of(event: &Event) -> Result<Attr, Unopenable> {
    let mut attr = selector(&event.source)?;
    let modifiers = &event.modifiers;
    for (flag, set) in [
        (AttrFlags::EXCLUDE_USER, modifiers.exclude_user),
        (AttrFlags::EXCLUDE_KERNEL, modifiers.exclude_kernel),
        (AttrFlags::EXCLUDE_HV, modifiers.exclude_hv),
        (AttrFlags::EXCLUDE_IDLE, modifiers.exclude_idle),
        (AttrFlags::EXCLUDE_HOST, modifiers.exclude_host),
        (AttrFlags::EXCLUDE_GUEST, modifiers.exclude_guest),
        (AttrFlags::PINNED, modifiers.pinned),
        (AttrFlags::EXCLUSIVE, modifiers.exclusive),
        (AttrFlags::FREQ, event.terms.freq.is_some()),
    ] {
        attr.flags.set(flag, set);
    }
    attr.set_precise_ip(if modifiers.precise_max { u8::MAX } else { modifiers.precise });
    attr.sample_period = event.terms.freq.or(event.terms.period).unwrap_or(0);
    if let Some(branches) = event.terms.branch_type.filter(|branches| *branches != 0) {
        attr.sample_type |= SampleType::BRANCH_STACK;
        attr.branch_sample_type = BranchSampleType::from_bits_retain(branches);
    }
    Ok(attr)
}

fn selector(source: &Source) -> Result<Attr, Unopenable> {
    match source {
        Source::Pmu(encoding) => Ok(Attr {
            kind: encoding.kind,
            config: encoding.config,
            config1: encoding.config1,
            config2: encoding.config2,
            config3: encoding.config3,
            ..Attr::default()
        }),
        Source::Breakpoint(breakpoint) => match &breakpoint.address {
            Address::Absolute(address) => Ok(Attr {
                kind: kind::BREAKPOINT,
                bp_type: breakpoint.access,
                config1: *address,
                config2: breakpoint.length_or_default(),
                ..Attr::default()
            }),
            Address::Symbol { name, .. } => Err(Unopenable::Symbol(name.clone())),
        },
        Source::Tool(_) => Err(Unopenable::Tool),
        Source::Missing(why) => Err(Unopenable::Missing(why.clone())),
    }
}

impl Fallbacks {
    /// Everything that the event's modifiers leave open.
    pub fn of(event: &Event) -> Self {
        Self {
            user_only: !event.modifiers.levels_chosen,
            less_precise: event.modifiers.precise_max,
            with_guests: !event.modifiers.guest_chosen,
            more_files: true,
            native_config: event.encoding().and_then(|encoding| encoding.native_config),
        }
    }
}
