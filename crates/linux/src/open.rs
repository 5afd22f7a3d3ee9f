//! Opens an event, giving up what the user did not insist on until the kernel accepts it.

use hwtally_format::attr::{Attr, AttrFlags, SampleType};

use crate::diagnosis::USER_ONLY;
use crate::{Errno, Kernel, Place, Refusal, diagnose, limits};

/// What may be changed to get an event open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leeway {
    /// Leave the kernel out, if it is forbidden. Not for an event that names privilege levels.
    pub user_only: bool,
    /// Lower the precise level, as `:P` asks.
    pub less_precise: bool,
    /// Count guests too, if the PMU cannot exclude them. Not for an event with `:G` or `:H`.
    pub with_guests: bool,
    /// Raise this process's soft limit on open files.
    pub more_files: bool,
}

impl Leeway {
    /// Every fallback.
    pub const ALL: Self =
        Self { user_only: true, less_precise: true, with_guests: true, more_files: true };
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

/// Opens `attr` at `place`, or the nearest thing that `leeway` allows.
pub fn open<K: Kernel>(
    kernel: &K,
    attr: &Attr,
    leeway: Leeway,
    place: &Place,
    leader: Option<&K::Event>,
) -> Result<Opened<K::Event>, Refusal> {
    let explain = |attr: &Attr, errno| diagnose(kernel, attr, place, leader.is_some(), errno);
    let (failed, errno) = match search(kernel, attr, leeway, place, leader) {
        Ok((event, attr)) => return Ok(Opened { event, attr, user_only: None }),
        Err(failure) => failure,
    };
    let refusal = explain(&failed, errno);
    let may_narrow = leeway.user_only
        && matches!(errno, Errno::ACCESS | Errno::PERM)
        && !attr.flags.intersects(AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_USER);
    if !may_narrow {
        return Err(refusal);
    }
    match search(kernel, &without_kernel(attr), leeway, place, leader) {
        Ok((event, attr)) => Ok(Opened { event, attr, user_only: Some(refusal) }),
        Err((failed, errno)) => Err(match explain(&failed, errno) {
            // A PMU that cannot leave the kernel out would work with the permission.
            Refusal::CannotFilter | Refusal::Other(Errno::INVAL) => refusal,
            Refusal::BadBreakpoint if refusal == Refusal::NeedsCapability => refusal,
            deeper => deeper,
        }),
    }
}

fn without_kernel(attr: &Attr) -> Attr {
    let mut narrowed = Attr { flags: attr.flags | USER_ONLY, ..*attr };
    if attr.sample_type.contains(SampleType::CALLCHAIN) {
        narrowed.flags |= AttrFlags::EXCLUDE_CALLCHAIN_KERNEL;
    }
    narrowed
}

/// Tries each precise level, with and then without the guest filter. A failure is the last one.
fn search<K: Kernel>(
    kernel: &K,
    wanted: &Attr,
    leeway: Leeway,
    place: &Place,
    leader: Option<&K::Event>,
) -> Result<(K::Event, Attr), (Attr, Errno)> {
    let may_count_guests = leeway.with_guests && wanted.flags.contains(AttrFlags::EXCLUDE_GUEST);
    let mut attr = *wanted;
    loop {
        let errno = match kernel.open(&attr, place, leader) {
            Ok(event) => return Ok((event, attr)),
            Err(errno) => errno,
        };
        match errno {
            Errno::MFILE if leeway.more_files && limits::raise_open_files() => {}
            Errno::ACCESS | Errno::PERM | Errno::MFILE | Errno::SRCH => return Err((attr, errno)),
            Errno::INVAL | Errno::OPNOTSUPP
                if may_count_guests && attr.flags.contains(AttrFlags::EXCLUDE_GUEST) =>
            {
                attr.flags -= AttrFlags::EXCLUDE_GUEST;
            }
            _ if leeway.less_precise && attr.precise_ip() > 0 => {
                let level = attr.precise_ip() - 1;
                attr = *wanted;
                attr.set_precise_ip(level);
            }
            _ => return Err((attr, errno)),
        }
    }
}
