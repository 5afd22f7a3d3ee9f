//! One group, open at each of its places.

use std::ffi::CString;
use std::time::Duration;

use hwtally_format::attr::{Attr, AttrFlags, ReadFormat};

use super::{Raw, Reason};
use crate::{AttachPoint, Errno, Fallbacks, Kernel, Refusal, open};

const TIMES: ReadFormat = ReadFormat::TOTAL_TIME_ENABLED.union(ReadFormat::TOTAL_TIME_RUNNING);
/// The kernel takes these from a leader only.
const LEADERS: AttrFlags = AttrFlags::DISABLED
    .union(AttrFlags::ENABLE_ON_EXEC)
    .union(AttrFlags::PINNED)
    .union(AttrFlags::EXCLUSIVE);
/// A group read starts with the number of members and the two times.
const HEADER: usize = 3;

/// A member of a group, before or after it is opened.
#[derive(Clone, Debug)]
pub struct Member {
    /// The caller's name for it.
    pub key: usize,
    /// What to open, as if it were the leader; afterwards, what was opened.
    pub attr: Attr,
    /// What may be given up.
    pub fallbacks: Fallbacks,
    /// A tracepoint filter.
    pub filter: Option<CString>,
    /// Afterwards: why the kernel's share was left out.
    pub user_only: Option<Refusal>,
}

/// The members that the kernel took, at the places that still exist.
pub struct OpenGroup<K: Kernel> {
    /// The leader comes first.
    pub members: Vec<Member>,
    /// Each place with its events, in the members' order.
    pub places: Vec<(AttachPoint, Vec<K::Event>)>,
}

impl<K: Kernel> OpenGroup<K> {
    /// Opens as many of `members` as possible, disabled, and gives back the others with the cause.
    /// A member that fails anywhere is left out everywhere: part of a count would be a wrong one.
    pub fn open(
        kernel: &K,
        mut members: Vec<Member>,
        places: &[AttachPoint],
    ) -> (Option<Self>, Vec<(Member, Refusal)>) {
        let mut refused = Vec::new();
        while !members.is_empty() {
            match Self::open_whole(kernel, members.clone(), places) {
                Ok(group) => return (Some(group), refused),
                Err((index, refusal)) => refused.push((members.remove(index), refusal)),
            }
        }
        (None, refused)
    }

    fn open_whole(
        kernel: &K,
        mut members: Vec<Member>,
        places: &[AttachPoint],
    ) -> Result<Self, (usize, Refusal)> {
        let format = if members.len() > 1 { TIMES | ReadFormat::GROUP } else { TIMES };
        for (index, Member { attr, .. }) in members.iter_mut().enumerate() {
            attr.read_format = format;
            attr.flags =
                if index == 0 { attr.flags | AttrFlags::DISABLED } else { attr.flags - LEADERS };
        }
        let mut group = Self { members, places: Vec::new() };
        let mut gone = (0, Refusal::Unsupported);
        for place in places {
            match group.open_at(kernel, place) {
                Ok(events) => group.places.push((place.clone(), events)),
                // A thread may end between being listed and being opened.
                Err(failure @ (_, Refusal::NoSuchThread { .. })) => gone = failure,
                Err(failure) => return Err(failure),
            }
        }
        if group.places.is_empty() { Err(gone) } else { Ok(group) }
    }

    fn open_at(
        &mut self,
        kernel: &K,
        place: &AttachPoint,
    ) -> Result<Vec<K::Event>, (usize, Refusal)> {
        let mut events = Vec::with_capacity(self.members.len());
        for (index, member) in self.members.iter_mut().enumerate() {
            let opened = open(kernel, &member.attr, member.fallbacks, place, events.first())
                .map_err(|refusal| (index, refusal))?;
            if let Some(filter) = &member.filter {
                kernel.set_filter(&opened.event, filter).or(Err((index, Refusal::BadFilter)))?;
            }
            member.attr = opened.attr;
            member.user_only = member.user_only.take().or(opened.user_only);
            events.push(opened.event);
        }
        Ok(events)
    }

    pub(super) fn awaits_exec(&self) -> bool {
        self.members[0].attr.flags.contains(AttrFlags::ENABLE_ON_EXEC)
    }

    /// The leader at each place.
    pub fn leaders(&self) -> impl Iterator<Item = &K::Event> {
        self.places.iter().map(|(_, events)| &events[0])
    }

    /// How many words [`Self::read_at`] needs.
    pub fn words(&self) -> usize {
        HEADER + self.members.len()
    }

    /// Reads every member at one place with one system call, into `words`.
    #[inline]
    pub fn read_at<'a>(
        &self,
        kernel: &K,
        place: usize,
        words: &'a mut [u64],
    ) -> Result<impl Iterator<Item = Raw> + use<'a, K>, Reason> {
        let words = &mut words[..self.words()];
        let length = read_settled(kernel, &self.places[place].1[0], words)?;
        let (enabled_ns, running_ns) = (words[1], words[2]);
        let values = match (length, self.members.len()) {
            (HEADER, 1) => &words[..1],
            _ if length == words.len() => &words[HEADER..],
            _ => return Err(Reason::Evicted),
        };
        Ok(values.iter().map(move |&value| Raw { value, enabled_ns, running_ns }))
    }

    /// Every member at every place, place by place.
    pub(super) fn read(&self, kernel: &K) -> Result<Vec<Raw>, Reason> {
        let mut words = vec![0; self.words()];
        let mut raws = Vec::with_capacity(self.places.len() * self.members.len());
        for place in 0..self.places.len() {
            raws.extend(self.read_at(kernel, place, &mut words)?);
        }
        Ok(raws)
    }
}

/// While a child that inherited the group is exiting, the kernel answers ECHILD.
#[inline]
fn read_settled<K: Kernel>(
    kernel: &K,
    leader: &K::Event,
    words: &mut [u64],
) -> Result<usize, Reason> {
    const ATTEMPTS: u32 = 500;
    for _ in 0..ATTEMPTS {
        match kernel.read(leader, words) {
            Err(Errno::CHILD) => std::thread::sleep(Duration::from_micros(200)),
            result => return result.map_err(Reason::Unreadable),
        }
    }
    Err(Reason::Unreadable(Errno::CHILD))
}
