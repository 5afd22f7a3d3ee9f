//! Sorts the requested events by the PMU that will count them.

use hwtally_events::{Event, Machine, Pmu, Source};
use hwtally_format::attr::kind::{SOFTWARE, TRACEPOINT};
use itertools::Itertools;

use crate::clash::{Clash, regrouped};
use crate::outcome::EventIndex;
use crate::{Binding, Plan, Refusal, Request, Split};

/// Everything that one PMU has to count.
pub(crate) struct PmuRequests<'a> {
    pub(crate) pmu: Option<&'a str>,
    pub(crate) kind: Kind,
    pub(crate) parts: Vec<RequestPart<'a>>,
}

/// The part of one request that falls to one PMU.
pub(crate) struct RequestPart<'a> {
    pub(crate) request: usize,
    pub(crate) binding: Binding,
    pub(crate) events: Vec<RequestedEvent<'a>>,
    /// Members of the same braces that use none of this PMU's counters.
    pub(crate) counterless: Vec<RequestedEvent<'a>>,
}

/// A requested event, and where it was requested.
#[derive(Clone, Copy)]
pub(crate) struct RequestedEvent<'a> {
    pub(crate) at: EventIndex,
    pub(crate) event: &'a Event,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Hardware,
    /// The kernel counts it itself, with no counters to run out of.
    Software,
    /// The machine is known to lack it. It takes no counter, and is left for the kernel to refuse.
    Lacking,
}

impl Kind {
    fn of(machine: &Machine, event: &Event) -> Self {
        match event.encoding() {
            None => Self::Software,
            Some(code) if matches!(code.kind, SOFTWARE | TRACEPOINT) => Self::Software,
            Some(code) if matches!(code.pmu.as_deref(), Some("kprobe" | "uprobe")) => {
                Self::Software
            }
            Some(_) if machine.obstacle(event).is_some() => Self::Lacking,
            Some(_) => Self::Hardware,
        }
    }
}

impl<'a> RequestedEvent<'a> {
    pub(crate) fn pmu_name(self) -> Option<&'a str> {
        match &self.event.source {
            Source::Breakpoint(_) => Some("breakpoint"),
            _ => self.event.encoding()?.pmu.as_deref(),
        }
    }

    /// Its PMU, if that is a core's or an uncore's. Others, such as `msr`, may join any group.
    fn scheduled_pmu(self, machine: &'a Machine) -> Option<&'a Pmu> {
        machine
            .pmu(self.pmu_name().filter(|_| self.kind == Kind::Hardware)?)
            .filter(|pmu| pmu.core.is_some() || pmu.cpumask().is_some())
    }
}

pub(crate) fn by_pmu<'a>(
    machine: &'a Machine,
    requests: &'a [Request],
    plan: &mut Plan,
) -> Vec<PmuRequests<'a>> {
    let mut router = Router { machine, works: Vec::new() };
    for (request, Request { binding, events, .. }) in requests.iter().enumerate() {
        let asked = events.iter().enumerate();
        let asked: Vec<RequestedEvent> = asked
            .filter(|(_, event)| matches!(event.source, Source::Pmu(_) | Source::Breakpoint(_)))
            .map(|(index, event)| RequestedEvent {
                at: EventIndex { request, index },
                event,
                kind: Kind::of(machine, event),
            })
            .collect();
        match binding {
            Binding::Braced | Binding::Weak => router.add_braces(request, *binding, &asked, plan),
            _ => router.add_each(request, *binding, &asked),
        }
    }
    router.works
}

struct Router<'a> {
    machine: &'a Machine,
    works: Vec<PmuRequests<'a>>,
}

impl<'a> Router<'a> {
    fn add_each(&mut self, request: usize, binding: Binding, asked: &[RequestedEvent<'a>]) {
        for &event in asked {
            self.part(event, request, binding).events.push(event);
        }
    }

    fn add_braces(
        &mut self,
        request: usize,
        binding: Binding,
        all: &[RequestedEvent<'a>],
        plan: &mut Plan,
    ) {
        let machine = self.machine;
        let mut scheduled = all.iter().filter(|asked| asked.scheduled_pmu(machine).is_some());
        let hardware = || all.iter().find(|asked| asked.kind != Kind::Software);
        let Some(&main) = scheduled.next().or_else(hardware).or(all.first()) else { return };
        if let Some(&other) = scheduled.find(|asked| asked.pmu_name() != main.pmu_name()) {
            let refusal = across_pmus(machine, [main, other], all);
            if binding == Binding::Weak {
                plan.splits.push(Split { request, reason: refusal.reason });
                self.add_each(request, Binding::Loose, all);
            } else {
                plan.refusals.push(refusal);
            }
            return;
        }
        let part = self.part(main, request, binding);
        (part.events, part.counterless) = all
            .iter()
            .partition(|asked| asked.pmu_name() == main.pmu_name() && asked.kind == main.kind);
    }

    /// The part of `request` on the PMU of `event`.
    fn part(
        &mut self,
        event: RequestedEvent<'a>,
        request: usize,
        binding: Binding,
    ) -> &mut RequestPart<'a> {
        let (pmu, kind) = (event.pmu_name(), event.kind);
        let known = self.works.iter().position(|work| work.pmu == pmu && work.kind == kind);
        let index = known.unwrap_or_else(|| {
            self.works.push(PmuRequests { pmu, kind, parts: Vec::new() });
            self.works.len() - 1
        });
        let parts = &mut self.works[index].parts;
        if parts.last().is_none_or(|part| part.request != request) {
            parts.push(RequestPart {
                request,
                binding,
                events: Vec::new(),
                counterless: Vec::new(),
            });
        }
        let last = parts.len() - 1;
        &mut parts[last]
    }
}

fn across_pmus(machine: &Machine, pair: [RequestedEvent; 2], all: &[RequestedEvent]) -> Refusal {
    let pmus = all
        .iter()
        .map(|asked| asked.scheduled_pmu(machine).map_or(pair[0].pmu_name(), |_| asked.pmu_name()));
    let names_on = |pmu| {
        let members = all.iter().zip(pmus.clone()).filter(|(_, own)| *own == pmu);
        members.map(|(asked, _)| asked.event.name.clone()).collect()
    };
    let split = pmus.clone().unique().map(names_on).collect_vec();
    Refusal {
        request: pair[0].at.request,
        events: pair.iter().map(|asked| asked.at.index).collect(),
        resource: Some(Clash::Pmus.resource()),
        reason: Clash::Pmus.sentence(&pair.map(|asked| asked.event.name.as_str())),
        remedy: Some(format!("give each PMU a group: {}", regrouped(&split))),
        split,
        whole: true,
    }
}
