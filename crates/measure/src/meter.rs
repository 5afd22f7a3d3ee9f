//! Opens a list's groups on the calling thread, and reads them into buffers that it keeps.

use std::collections::{BTreeMap, VecDeque};

use hwtally_events::{Arch, Event, Machine, Pmu};
use hwtally_format::attr::{Attr, AttrFlags, kind};
use hwtally_linux::counting::{EventGroup, Member, OpenGroup, Reason, Schedule};
use hwtally_linux::user_read::{Glance, UserPage};
use hwtally_linux::{AttachPoint, AttachPoints, Fallbacks, Kernel, Refusal, attr_of};

use crate::counts::Named;
use crate::{Builder, Counts, Error, ErrorKind};

/// A group, with a page for every member if it can be read in user space.
struct Group<K: Kernel> {
    open: OpenGroup<K>,
    pages: Option<Vec<UserPage>>,
}

pub(crate) struct Meter<K: Kernel> {
    kernel: K,
    groups: Vec<Group<K>>,
    events: Vec<Named>,
    /// A reading for each member of each group.
    before: Vec<Option<Glance>>,
    after: Vec<Option<Glance>>,
    words: Vec<u64>,
    in_user_space: bool,
}

impl<K: Kernel> Meter<K> {
    pub(crate) fn open(
        kernel: K,
        machine: &Machine,
        list: &str,
        options: &Builder,
        map: fn(&K::Event) -> Option<UserPage>,
    ) -> Result<Self, Error> {
        let request =
            machine.resolve(&[list]).map_err(|error| Error::new(ErrorKind::Syntax, error))?;
        let places = AttachPoints {
            subjects: vec![AttachPoint::THIS_THREAD.subject],
            cpus: None,
            awaits_exec: false,
        };
        let schedule = Schedule::planned(&kernel, machine, &request, &places);
        let asked: Vec<_> = request.iter().flat_map(|group| &group.events).collect();
        let opener =
            Opener { kernel: &kernel, machine, schedule: &schedule, asked: &asked, options };
        let (opened, refused) = opener.open_all();
        let events = opener.name(&opened, &refused);
        let mut errors = events.iter().filter_map(|event| event.counters.as_ref().err());
        if let Some(error) = errors.next().filter(|_| !options.allow_missing) {
            return Err(error.clone());
        }
        let with_pages = |open: OpenGroup<K>| {
            let is_readable = open.members.iter().all(|member| opener.reads_directly(&member.attr));
            let pages = is_readable.then(|| open.places[0].1.iter().map(map).collect()).flatten();
            Group { open, pages }
        };
        let groups: Vec<_> = opened.into_iter().map(with_pages).collect();
        for leader in groups.iter().flat_map(|group| group.open.leaders()) {
            kernel
                .enable(leader)
                .map_err(|errno| Error::new(ErrorKind::Other, Reason::Unreadable(errno)))?;
        }
        let readings = vec![None; groups.iter().map(|group| group.open.members.len()).sum()];
        let words = vec![0; groups.iter().map(|group| group.open.words()).max().unwrap_or(0)];
        let (before, after) = (readings.clone(), readings);
        let mut meter = Self { kernel, groups, events, before, after, words, in_user_space: false };
        // The first read takes page faults, which must not fall into a region.
        meter.read();
        meter.start();
        Ok(meter)
    }

    #[inline]
    pub(crate) fn start(&mut self) {
        self.in_user_space =
            read_all(&self.kernel, &self.groups, &mut self.words, &mut self.before);
    }

    #[inline]
    pub(crate) fn read(&mut self) -> Counts<'_> {
        self.in_user_space = read_all(&self.kernel, &self.groups, &mut self.words, &mut self.after);
        self.counts()
    }

    pub(crate) fn counts(&self) -> Counts<'_> {
        Counts { events: &self.events, before: &self.before, after: &self.after }
    }

    pub(crate) fn read_in_user_space(&self) -> bool {
        self.in_user_space
    }
}

/// Fills `readings`, and says whether that took no system call.
#[inline]
fn read_all<K: Kernel>(
    kernel: &K,
    groups: &[Group<K>],
    words: &mut [u64],
    mut readings: &mut [Option<Glance>],
) -> bool {
    let mut in_user_space = !groups.is_empty();
    for group in groups {
        let own;
        (own, readings) = readings.split_at_mut(group.open.members.len());
        let glance = |(page, reading): (&UserPage, &mut Option<Glance>)| {
            *reading = page.read();
            reading.is_some()
        };
        if group.pages.as_ref().is_some_and(|pages| pages.iter().zip(&mut *own).all(glance)) {
            continue;
        }
        in_user_space = false;
        match group.open.read_at(kernel, 0, words) {
            Ok(raws) => raws
                .zip(own)
                .for_each(|(raw, reading)| *reading = Some(Glance { raw, has_old_times: false })),
            Err(_) => {
                own.fill(None);
                // A pinned group that has lost its counters stays off until it is enabled again.
                group.open.leaders().for_each(|leader| _ = kernel.enable(leader));
            }
        }
    }
    in_user_space
}

struct Opener<'a, K> {
    kernel: &'a K,
    machine: &'a Machine,
    schedule: &'a Schedule,
    asked: &'a [&'a Event],
    options: &'a Builder,
}

impl<K: Kernel> Opener<'_, K> {
    /// The groups, and by key the reasons for what is not in them.
    fn open_all(&self) -> (Vec<OpenGroup<K>>, BTreeMap<usize, Reason>) {
        let (mut groups, mut refused) = (Vec::new(), BTreeMap::new());
        let mut waiting = self.scheduled_groups();
        while let Some(scheduled) = waiting.pop_front() {
            let mut members = Vec::new();
            for &key in &scheduled.members {
                match self.member(key, &scheduled) {
                    Ok(member) => members.push(member),
                    Err(reason) => _ = refused.insert(key, reason),
                }
            }
            let (group, left_out) =
                OpenGroup::open(self.kernel, members, &[AttachPoint::THIS_THREAD]);
            groups.extend(group);
            let mut overflow = Vec::new();
            for (Member { key, .. }, refusal) in left_out {
                match refusal {
                    Refusal::GroupTooLarge if scheduled.may_split => overflow.push(key),
                    refusal => _ = refused.insert(key, Reason::Refused(refusal)),
                }
            }
            waiting.extend(
                (!overflow.is_empty()).then_some(EventGroup { members: overflow, ..scheduled }),
            );
        }
        (groups, refused)
    }

    /// The kernel's own events need no counter, so they all go in one group and take one read. It
    /// comes first, which keeps that read out of the hardware's counts at the start of a region.
    fn scheduled_groups(&self) -> VecDeque<EventGroup> {
        let is_software = |key: &usize| {
            let attr = attr_of(&self.schedule.events[*key].event);
            attr.is_ok_and(|attr| {
                [kind::SOFTWARE, kind::TRACEPOINT, kind::BREAKPOINT].contains(&attr.kind)
            })
        };
        let (software, hardware): (Vec<_>, Vec<_>) = self
            .schedule
            .groups
            .iter()
            .cloned()
            .partition(|scheduled| scheduled.members.iter().all(is_software));
        let keys = software.into_iter().flat_map(|scheduled| scheduled.members).collect();
        [EventGroup { members: keys, may_split: true, ..EventGroup::default() }]
            .into_iter()
            .chain(hardware)
            .collect()
    }

    fn member(&self, key: usize, scheduled: &EventGroup) -> Result<Member, Reason> {
        if scheduled.needs_own_run {
            return Err(Reason::NeedsOwnRun);
        }
        let event = &self.schedule.events[key].event;
        let mut attr = attr_of(event).map_err(Reason::Unopenable)?;
        attr.flags.set(AttrFlags::INHERIT, self.options.inherit);
        let requested = self.asked.iter().zip(&self.schedule.requested);
        let mut served = requested
            .filter(|(_, own)| own.as_ref().is_ok_and(|key| scheduled.members.contains(key)));
        if served.any(|(event, _)| self.is_local(event.origin)) {
            attr.flags |= AttrFlags::PINNED;
        }
        // arm64 must be asked for user access, and cannot give it to two chained counters.
        if let Some(request) = self.pmu(event).and_then(|pmu| pmu.format("rdpmc"))
            && self.reads_directly(&attr)
            && (request.word, attr.config1) == (1, 0)
        {
            attr.config1 = request.mask;
        }
        let fallbacks = Fallbacks { more_files: false, ..Fallbacks::of(event) };
        Ok(Member { key, attr, fallbacks, filter: None, user_only: None })
    }

    fn pmu(&self, event: &Event) -> Option<&Pmu> {
        self.machine.pmu(event.encoding()?.pmu.as_deref()?)
    }

    /// Whether a hybrid CPU has core types on which the event does not count.
    fn is_local(&self, origin: usize) -> bool {
        let instances = self.asked.iter().filter(|event| event.origin == origin);
        let on_cores =
            instances.filter(|event| self.pmu(event).is_some_and(|pmu| pmu.core.is_some()));
        (1..self.machine.core_pmus().count()).contains(&on_cores.count())
    }

    fn reads_directly(&self, attr: &Attr) -> bool {
        let [code, mask, ..] = attr.config.to_le_bytes();
        // The register behind Intel's top-down events holds fractions, which the kernel converts.
        let is_top_down =
            self.machine.arch == Arch::X86 && attr.kind >= kind::RAW && code == 0 && mask >= 4;
        !(self.options.system_calls_only || self.options.inherit || is_top_down)
    }

    /// Gathers each requested name's counters.
    fn name(&self, groups: &[OpenGroup<K>], refused: &BTreeMap<usize, Reason>) -> Vec<Named> {
        let members: Vec<_> = groups.iter().flat_map(|group| &group.members).collect();
        let mut named: BTreeMap<usize, Named> = BTreeMap::new();
        for (event, key) in self.asked.iter().zip(&self.schedule.requested) {
            let entry = named.entry(event.origin).or_insert_with(|| Named {
                name: event.total_name.clone(),
                scale: event.scale,
                unit: event.unit.clone(),
                counters: Ok(Vec::new()),
                is_local: self.is_local(event.origin),
                is_user_only: false,
                caveat: None,
            });
            let found = key.clone().and_then(|key| {
                let index = members.iter().position(|member| member.key == key);
                let index = index.ok_or_else(|| refused[&key].clone())?;
                let Member { attr, user_only, .. } = members[index];
                match Reason::of_opened(event, attr, user_only.clone()) {
                    Some(blind @ Reason::KernelOnly(_)) => Err(blind),
                    caveat => Ok((index, caveat)),
                }
            });
            match (found, &mut entry.counters) {
                (Ok((index, caveat)), Ok(counters)) => {
                    counters.push(index);
                    entry.is_user_only |= matches!(caveat, Some(Reason::UserOnly(_)));
                    entry.caveat = caveat.as_ref().map(Reason::to_string);
                }
                (Err(reason), Ok(_)) => entry.counters = Err(Error::of_event(&entry.name, &reason)),
                (_, Err(_)) => {}
            }
        }
        named.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use hwtally_linux::simulation::{CorePmu, Running, Simulated};

    use super::*;
    use crate::Status;

    fn meter(kernel: &Simulated, machine: &Machine, list: &str) -> Result<Meter<Simulated>, Error> {
        Meter::open(kernel.clone(), machine, list, &Builder::default(), |_| None)
    }

    fn run(kernel: &Simulated, millis: u64, cpu: u32) {
        kernel.run(Duration::from_millis(millis), &[Running { cpu, ..Running::default() }]);
    }

    #[test]
    fn events_that_take_turns_are_scaled_region_by_region() {
        let (kernel, machine) =
            (Simulated::new(1).with_pmu(CorePmu::new(2)), Machine::from_model("zen3").unwrap());
        let mut meter = meter(&kernel, &machine, "r1,r2,r3,task-clock").unwrap();
        run(&kernel, 7, 0);
        meter.start();
        run(&kernel, 10, 0);
        let counts = meter.read();
        let count = counts.get("r3").unwrap();
        assert_eq!(
            (count.value(), count.raw(), count.status()),
            (Some(40_000), Some(20_000), Status::Scaled)
        );
        assert_eq!(counts.get("task-clock").unwrap().status(), Status::Counted);
    }

    #[test]
    fn a_group_that_cannot_fit_is_an_error() {
        let (kernel, machine) =
            (Simulated::new(1).with_pmu(CorePmu::new(2)), Machine::from_model("zen3").unwrap());
        assert_eq!(
            meter(&kernel, &machine, "{r1,r2,r3}").err().unwrap().kind(),
            ErrorKind::DoesNotFit
        );
    }

    #[test]
    fn a_hybrid_cpus_core_types_add_up_unscaled() {
        let machine = Machine::from_model("alderlake").unwrap();
        let mut kernel = Simulated::new(machine.online.len() as u32);
        for pmu in machine.core_pmus() {
            let cpus = pmu.cpus().map(<[u32]>::to_vec);
            kernel = kernel.with_pmu(CorePmu { kind: pmu.kind, cpus, ..CorePmu::new(6) });
        }
        let mut meter = meter(&kernel, &machine, "cycles,cpu_atom/r4/").unwrap();
        for (pmu, millis) in [("cpu_core", 9), ("cpu_atom", 1)] {
            run(&kernel, millis, machine.pmu(pmu).unwrap().cpus().unwrap()[0]);
        }
        let counts: Vec<_> =
            meter.read().iter().map(|count| (count.value(), count.status())).collect();
        assert_eq!(counts, [(Some(10_000), Status::Counted), (Some(5000), Status::Counted)]);
    }
}
