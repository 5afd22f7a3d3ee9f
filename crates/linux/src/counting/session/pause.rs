//! Disabling the counters for a while, and leaving that time out of the counts.

use super::{Session, Snapshot};
use crate::Kernel;
use crate::counting::{OpenGroup, Reason};

impl<K: Kernel> Session<K> {
    /// Stops the counters until [`Self::resume`], and reads them.
    pub fn pause(&self) -> Snapshot {
        self.switch(|leader| self.kernel.disable(leader))
    }

    /// Starts the counters again, or for the first time after a manual start, and reads them.
    pub fn resume(&self) -> Snapshot {
        self.switch(|leader| self.kernel.enable(leader))
    }

    fn switch(&self, each: impl Fn(&K::Event) -> Result<(), crate::Errno>) -> Snapshot {
        // The canary has to see the program's whole life.
        let switched = |(index, group): (usize, &OpenGroup<K>)| match Some(index) == self.canary {
            true => None,
            false => group.leaders().try_for_each(&each).err(),
        };
        let errors: Vec<_> = self.groups.iter().enumerate().map(switched).collect();
        let mut snapshot = self.snapshot();
        for (group, error) in snapshot.groups.iter_mut().zip(errors) {
            error.into_iter().for_each(|error| *group = Err(Reason::Unreadable(error)));
        }
        snapshot
    }
}

impl Snapshot {
    /// Moves it on by all that happened between two later ones, so that counting from it leaves
    /// that out.
    pub fn skip(&mut self, from: &Self, to: &Self) {
        self.at += to.at.saturating_sub(from.at);
        let moved = |own: Option<u64>, from: Option<u64>, to: Option<u64>| {
            Some(own? + to?.saturating_sub(from?))
        };
        let (own, [first, second]) = (&mut self.cpu_time, [from.cpu_time, to.cpu_time]);
        own.user_ns = moved(own.user_ns, first.user_ns, second.user_ns);
        own.system_ns = moved(own.system_ns, first.system_ns, second.system_ns);
        own.switches = moved(own.switches, first.switches, second.switches);
        for (own, ends) in self.groups.iter_mut().zip(from.groups.iter().zip(&to.groups)) {
            match (&mut *own, ends) {
                (Ok(raws), (Ok(from), Ok(to))) => {
                    for (raw, (from, to)) in raws.iter_mut().zip(from.iter().zip(to)) {
                        let gap = to.since(from);
                        raw.value = raw.value.wrapping_add(gap.value);
                        raw.enabled_ns += gap.enabled_ns;
                        raw.running_ns += gap.running_ns;
                    }
                }
                (_, (Err(reason), _) | (_, Err(reason))) => *own = Err(reason.clone()),
                (Err(_), _) => {}
            }
        }
    }
}
