//! From parsed events to their instances on a machine's PMUs.

use hwtally_format::attr::kind;
use itertools::Itertools;

use super::encode::Instance;
use super::error::{Fault, Missing, Problem};
use super::generic;
use super::syntax::{self, Head, Term, Word};
use super::{Event, Group, Modifiers, Source, Terms, modifiers};
use crate::names::{nearest, number};
use crate::{Encoding, Machine, Pmu};

/// PMUs that exist elsewhere, by the start of their names. Naming one of them is no typo.
const PMUS_ELSEWHERE: &[&str] = &[
    "amd_",
    "arm_",
    "breakpoint",
    "cs_etm",
    "cstate_",
    "core_imc",
    "hisi_",
    "hv_24x7",
    "hv_gpci",
    "i915",
    "ibs_",
    "imx8_ddr",
    "imx9_ddr",
    "intel_",
    "kprobe",
    "msr",
    "nest_",
    "nvidia_",
    "power",
    "smmuv3_",
    "software",
    "thread_imc",
    "tracepoint",
    "uncore_",
    "uprobe",
];

pub(super) struct Resolver<'m> {
    machine: &'m Machine,
    pub(super) groups: Vec<Group>,
    origins: usize,
}

/// One requested event, on each PMU that has it.
struct Request<'m> {
    name: String,
    instances: Vec<Instance<'m>>,
}

impl<'m> Resolver<'m> {
    pub(super) fn new(machine: &'m Machine) -> Self {
        Self { machine, groups: Vec::new(), origins: 0 }
    }

    pub(super) fn add(&mut self, group: &syntax::Group) -> Result<(), Fault> {
        let mut events = Vec::new();
        for event in &group.events {
            events.extend(self.events_of(event)?);
        }
        let parts = match group.braces {
            true => Self::split_by_instance(events),
            false => events.into_iter().map(|event| vec![event]).collect(),
        };
        for mut events in parts {
            if let Some(letters) = group.modifiers {
                for (index, event) in events.iter_mut().enumerate() {
                    event.modifiers.add(letters, index == 0)?;
                }
            }
            let weak = events.iter().any(|event| event.modifiers.weak);
            let name = group.name.map(str::to_owned);
            self.groups.push(Group { name, braces: group.braces, weak, events });
        }
        Ok(())
    }

    /// A group cannot span PMUs, so members that were expanded go to one group for each PMU.
    /// Members that any PMU may have beside it, such as software events, stay with the first.
    fn split_by_instance(events: Vec<Event>) -> Vec<Vec<Event>> {
        let hardware_of = |event: &Event| {
            let encoding = event.encoding()?;
            let anywhere = matches!(encoding.kind, kind::SOFTWARE | kind::TRACEPOINT);
            encoding.pmu.clone().filter(|_| !anywhere)
        };
        if !events.windows(2).any(|pair| pair[0].origin == pair[1].origin) {
            return vec![events];
        }
        let pmus = events.iter().filter_map(hardware_of).unique().collect_vec();
        let mut parts = vec![Vec::new(); pmus.len().max(1)];
        for event in events {
            let pmu = hardware_of(&event);
            let index = pmus.iter().position(|known| Some(known) == pmu.as_ref()).unwrap_or(0);
            parts[index].push(event);
        }
        parts
    }

    fn events_of(&mut self, event: &syntax::Event) -> Result<Vec<Event>, Fault> {
        let mut terms = Terms::default();
        let mut fields = Vec::new();
        for term in event.terms.iter().flatten() {
            if !terms.take(term)? {
                fields.push(*term);
            }
        }
        let requests = self.requests(event, &fields)?;
        let modifiers = Modifiers::of_event(event.modifiers)?;
        let mut events = Vec::new();
        for request in requests {
            let total_name = terms.name.clone().unwrap_or(request.name);
            for Instance { source, named } in request.instances {
                let core_type =
                    self.core_type_name(event, &source).filter(|_| terms.name.is_none());
                let (scale, unit) = match (named, &source) {
                    (Some(named), _) => (named.scale.unwrap_or(1.0), named.unit.as_str()),
                    (_, Source::Tool(_)) => (1.0, "ns"),
                    (_, Source::Pmu(Encoding { kind: kind::SOFTWARE, config: 0 | 1, .. })) => {
                        (1e-6, "msec")
                    }
                    _ => (1.0, ""),
                };
                events.push(Event {
                    name: core_type.unwrap_or_else(|| total_name.clone()),
                    total_name: total_name.clone(),
                    origin: self.origins,
                    source,
                    modifiers,
                    terms: terms.clone(),
                    scale,
                    unit: unit.to_owned(),
                    per_package: named.is_some_and(|named| named.per_package),
                    snapshot: named.is_some_and(|named| named.snapshot),
                });
            }
            self.origins += 1;
        }
        Ok(events)
    }

    /// On a hybrid CPU, the name of `event` as if it had been written for `source`'s core type.
    fn core_type_name(&self, event: &syntax::Event, source: &Source) -> Option<String> {
        let (Head::Name(head), Source::Pmu(encoding)) = (&event.head, source) else { return None };
        let pmu = self.machine.pmu(encoding.pmu.as_ref()?)?;
        if pmu.core.is_none() || !self.machine.is_hybrid() {
            return None;
        }
        let after_head = &event.whole.text[head.text.len()..];
        let (pmu, name) = (&pmu.name, head.text);
        Some(match event.terms.as_deref() {
            Some(_) if !self.machine.pmus_called(name).is_empty() => format!("{pmu}{after_head}"),
            Some([_, ..]) => format!("{pmu}/{name},{}", after_head.trim_start_matches([' ', '/'])),
            _ => format!("{pmu}/{name}/{}", event.modifiers.map_or("", |letters| letters.text)),
        })
    }

    fn requests(&self, event: &syntax::Event, fields: &[Term]) -> Result<Vec<Request<'m>>, Fault> {
        let instances = match &event.head {
            Head::Breakpoint(breakpoint) => {
                refuse(fields)?;
                vec![Source::Breakpoint(breakpoint.clone()).into()]
            }
            Head::Pair(first, second) => match number(first.text).zip(number(second.text)) {
                Some((kind, config)) => vec![self.numeric(*first, kind, config, fields)?],
                None => return refuse(fields).and_then(|()| self.tracepoints(*first, *second)),
            },
            Head::Name(name) => self.named(*name, event.terms.is_some(), fields)?,
        };
        Ok(vec![Request { name: event.whole.text.to_owned(), instances }])
    }

    /// `TYPE:CONFIG`.
    fn numeric(
        &self,
        word: Word,
        kind: u64,
        config: u64,
        fields: &[Term],
    ) -> Result<Instance<'m>, Fault> {
        let kind = kind.try_into().map_err(|_| Fault::syntax(word.span(), "a type has 32 bits"))?;
        let mut pmu = self.machine.pmus.iter().find(|pmu| pmu.kind == kind);
        if matches!(kind, kind::HARDWARE | kind::HW_CACHE | kind::RAW) {
            let chosen = self.machine.core_pmus().find(|pmu| u64::from(pmu.kind) == config >> 32);
            let default = || self.machine.core_pmus().min_by_key(|pmu| pmu.kind);
            pmu = pmu.or(chosen).or_else(default);
        }
        refined(Encoding::new(pmu, kind, config), fields)
    }

    fn named(
        &self,
        name: Word,
        slashes: bool,
        fields: &[Term],
    ) -> Result<Vec<Instance<'m>>, Fault> {
        let machine = self.machine;
        if let Some(tool) = generic::tool(name.text) {
            return refuse(fields).map(|()| vec![Source::Tool(tool).into()]);
        }
        let pmus = if slashes { self.machine.pmus_called(name.text) } else { Vec::new() };
        if !pmus.is_empty() {
            return self.on_each(&pmus, fields);
        }
        if let Some((kind, config)) = generic::find(name.text) {
            return self.generic(kind, config, fields);
        }
        let raw = generic::raw(name.text);
        let has_it = |pmu: &&Pmu| match raw {
            // An event may be called `read`, but no raw code is worth unpacking tables for.
            Some(_) => {
                name.text.bytes().all(|b| b.is_ascii_alphabetic()) && pmu.event(name.text).is_some()
            }
            None => machine.named_event(pmu, name.text).is_some(),
        };
        let pmus: Vec<_> = machine.pmus.iter().filter(has_it).collect();
        if !pmus.is_empty() {
            return self.on_each(&pmus, &[&[Term { name, value: None }], fields].concat());
        }
        match raw {
            Some(config) => self.generic(kind::RAW, config, fields),
            None => Ok(vec![self.absent(name, slashes)?.into()]),
        }
    }

    /// A software event, or a hardware, cache or raw event on each core type.
    fn generic(&self, kind: u32, config: u64, fields: &[Term]) -> Result<Vec<Instance<'m>>, Fault> {
        let machine = self.machine;
        let encodings = match kind {
            kind::SOFTWARE => vec![Encoding::new(machine.pmu("software"), kind, config)],
            _ if !machine.core_pmus().any(|pmu| machine.must_name(pmu)) => {
                vec![Encoding::new(machine.core_pmus().next(), kind, config)]
            }
            kind::RAW => {
                machine.core_pmus().map(|pmu| Encoding::new(Some(pmu), pmu.kind, config)).collect()
            }
            _ => {
                machine.core_pmus().map(|pmu| machine.generic_on(Some(pmu), kind, config)).collect()
            }
        };
        encodings.into_iter().map(|encoding| refined(encoding, fields)).collect()
    }

    /// The event on those of `pmus` that have it. If none has, the first one's reason is given.
    fn on_each(&self, pmus: &[&'m Pmu], terms: &[Term]) -> Result<Vec<Instance<'m>>, Fault> {
        let (found, mut others): (Vec<_>, Vec<_>) = pmus
            .iter()
            .map(|pmu| self.machine.encode(pmu, terms))
            .partition(|result| matches!(result, Ok(Instance { source: Source::Pmu(_), .. })));
        others.truncate(usize::from(found.is_empty()));
        found.into_iter().chain(others).collect()
    }

    /// Tells a name that exists elsewhere from a typo.
    fn absent(&self, name: Word, slashes: bool) -> Result<Missing, Fault> {
        let (machine, text) = (self.machine, name.text);
        if slashes && let Some(missing) = self.absent_pmu(text) {
            return Ok(missing);
        }
        if let Some(missing) = machine.why_missing(text) {
            return Ok(missing);
        }
        if machine.pmu(text).is_some() {
            let message =
                format!("'{text}' is a PMU; name one of its events, as in '{text}/EVENT/'");
            return Err(Fault::syntax(name.span(), message));
        }
        let pmus = machine.pmus.iter().map(|pmu| pmu.name.as_str()).chain(["cpu"]);
        let suggestion =
            nearest(text, pmus.filter(|_| slashes)).or_else(|| machine.nearest_event(text));
        let what = if slashes { "PMU or event" } else { "event" };
        let advice = "`hwtally list` shows the events, and --events-dir adds a vendor's".into();
        let problem = Problem::Unknown { what, name: text.to_owned(), suggestion, advice };
        Err(Fault { span: name.span(), problem })
    }

    fn absent_pmu(&self, name: &str) -> Option<Missing> {
        let core = ["cpu", "cpu_core", "cpu_atom", "cpu_lowpower"].contains(&name)
            || name.starts_with("armv");
        if core && let Some(missing) = self.machine.no_core_pmu() {
            return Some(missing);
        }
        let real = core
            || PMUS_ELSEWHERE.iter().any(|start| name.starts_with(start))
            || crate::tables::is_pmu_family(name);
        real.then(|| Missing::NoPmu(name.to_owned()))
    }

    fn tracepoints(&self, system: Word, name: Word) -> Result<Vec<Request<'m>>, Fault> {
        let machine = self.machine;
        let written = format!("{}:{}", system.text, name.text);
        let found = machine.tracepoints(system.text, name.text);
        if !found.as_ref().is_ok_and(|found| !found.is_empty()) && self.is_event(system.text) {
            modifiers::check(name)?;
        }
        let found = match found {
            Ok(found) if !found.is_empty() => found,
            Ok(_) => {
                let all = machine.tracepoints("*", "*").unwrap_or_default();
                let suggestion = nearest(&written, all.iter().map(|known| known.name.as_str()));
                let advice = "`hwtally list tracepoint` shows those of this kernel".into();
                let problem =
                    Problem::Unknown { what: "tracepoint", name: written, suggestion, advice };
                return Err(Fault { span: system.start..name.span().end, problem });
            }
            Err(missing) => {
                return Ok(vec![Request { name: written, instances: vec![missing.into()] }]);
            }
        };
        let requests = found.into_iter().map(|tracepoint| {
            let encoding =
                Encoding::new(machine.pmu("tracepoint"), kind::TRACEPOINT, tracepoint.id);
            Request { name: tracepoint.name, instances: vec![Source::Pmu(encoding).into()] }
        });
        Ok(requests.collect())
    }

    /// Whether `name:word` is more likely an event with a bad modifier than a tracepoint.
    fn is_event(&self, name: &str) -> bool {
        generic::find(name).is_some()
            || generic::tool(name).is_some()
            || (generic::raw(name).is_some() && name.contains(|c: char| c.is_ascii_digit()))
            || self.machine.core_pmus().any(|pmu| self.machine.named_event(pmu, name).is_some())
    }
}

/// `encoding` with the terms that an event without a PMU's format can take: the config words.
fn refined<'m>(mut encoding: Encoding, fields: &[Term]) -> Result<Instance<'m>, Fault> {
    fields.iter().try_for_each(|term| encoding.apply(None, term))?;
    Ok(Source::Pmu(encoding).into())
}

fn refuse(fields: &[Term]) -> Result<(), Fault> {
    fields.first().map_or(Ok(()), |term| {
        Err(Fault::syntax(term.span(), format!("this kind of event takes no '{}'", term.name.text)))
    })
}
