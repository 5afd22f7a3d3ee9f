//! Opens an event, giving up what the user did not insist on until the kernel accepts it.

use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};

use crate::diagnosis::USER_ONLY;
use crate::diagnosis::diagnose;
use crate::{AttachPoint, Errno, Kernel, Refusal, limits};

/// What may be changed to get an event open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fallbacks {
    /// Leave the kernel out, if it is forbidden. Not for an event that names privilege levels.
    pub user_only: bool,
    /// Lower the precise level, as `:P` asks.
    pub less_precise: bool,
    /// Count guests too, if the PMU cannot exclude them. Not for an event with `:G` or `:H`.
    pub with_guests: bool,
    /// Raise this process's soft limit on open files.
    pub more_files: bool,
    /// Open a generic event by this code of its core type's PMU, if the kernel rejects the PMU's
    /// type in the upper half of `config`: see `Encoding::native_config`.
    pub native_config: Option<u64>,
}

impl Fallbacks {
    /// Every fallback that needs no knowledge of the event.
    pub const ALL: Self = Self {
        user_only: true,
        less_precise: true,
        with_guests: true,
        more_files: true,
        native_config: None,
    };
}

/// An open event.
#[derive(Debug)]
pub struct Opened<Event> {
    /// The kernel's handle.
    pub event: Event,
    /// What was accepted. Open the event's other places with this, to skip the search.
    pub attr: Attr,
    /// Why the kernel's share is left out, if it was asked for. The user must be told.
    pub user_only: Option<Refusal>,
}

/// Opens `attr` at `place`, or the nearest thing that `fallbacks` allows.
pub fn open<K: Kernel>(
    kernel: &K,
    attr: &Attr,
    fallbacks: Fallbacks,
    place: &AttachPoint,
    leader: Option<&K::Event>,
) -> Result<Opened<K::Event>, Refusal> {
    let attempt = |mut attr: Attr| match search(kernel, &mut attr, fallbacks, place, leader) {
        Ok(event) => Ok(Opened { event, attr, user_only: None }),
        Err(errno) => Err((errno, diagnose(kernel, &attr, place, leader.is_some(), errno))),
    };
    let may_narrow = fallbacks.user_only
        && !attr.flags.intersects(AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_USER);
    let refusal = match attempt(*attr) {
        Err((Errno::ACCESS | Errno::PERM, refusal)) if may_narrow => refusal,
        result => return result.map_err(|(_, refusal)| refusal),
    };
    match attempt(without_kernel(attr)) {
        Ok(opened) => Ok(Opened { user_only: Some(refusal), ..opened }),
        // A PMU that cannot leave the kernel out would work with the permission.
        Err((_, Refusal::CannotFilter | Refusal::Other(Errno::INVAL))) => Err(refusal),
        Err((_, Refusal::BadBreakpoint)) if refusal == Refusal::NeedsCapability => Err(refusal),
        Err((_, deeper)) => Err(deeper),
    }
}

fn without_kernel(attr: &Attr) -> Attr {
    let mut narrowed = Attr { flags: attr.flags | USER_ONLY, ..*attr };
    if attr.sample_type.contains(SampleType::CALLCHAIN) {
        narrowed.flags |= AttrFlags::EXCLUDE_CALLCHAIN_KERNEL;
    }
    narrowed
}

/// A generic event for one core type, as that PMU's own event.
fn as_native(attr: &Attr, fallbacks: Fallbacks) -> Option<Attr> {
    let pmu = (attr.config >> 32) as u32;
    let names_pmu = matches!(attr.kind, kind::HARDWARE | kind::HW_CACHE) && pmu != 0;
    Some(Attr { kind: pmu, config: fallbacks.native_config.filter(|_| names_pmu)?, ..*attr })
}

/// Tries each precise level, with and then without the guest filter. `attr` is left as the last.
fn search<K: Kernel>(
    kernel: &K,
    attr: &mut Attr,
    fallbacks: Fallbacks,
    place: &AttachPoint,
    leader: Option<&K::Event>,
) -> Result<K::Event, Errno> {
    let mut wanted = *attr;
    let may_count_guests = fallbacks.with_guests && wanted.flags.contains(AttrFlags::EXCLUDE_GUEST);

    loop {
        let errno = match kernel.open(attr, place, leader) {
            Ok(event) => return Ok(event),
            Err(errno) => errno,
        };
        if errno == Errno::NOENT
            && let Some(native) = as_native(&wanted, fallbacks)
        {
            (wanted, *attr) = (native, native);
            continue;
        }
        match errno {
            Errno::MFILE if fallbacks.more_files && limits::raise_open_files() => {}
            Errno::ACCESS | Errno::PERM | Errno::MFILE | Errno::SRCH => return Err(errno),
            Errno::INVAL | Errno::OPNOTSUPP
                if may_count_guests && attr.flags.contains(AttrFlags::EXCLUDE_GUEST) =>
            {
                attr.flags -= AttrFlags::EXCLUDE_GUEST;
            }
            _ if fallbacks.less_precise && attr.precise_ip() > 0 => {
                let level = attr.precise_ip() - 1;
                *attr = wanted;
                attr.set_precise_ip(level);
            }
            _ => return Err(errno),
        }
    }
}
