//! From the terms between two slashes to the config words of one PMU.

use hwtally_format::attr::kind;

use super::error::{Fault, Missing, Problem};
use super::generic;
use super::syntax::{self, Term, Word};
use super::{Source, terms};
use crate::names::nearest;
use crate::{Arch, Encoding, Machine, NamedEvent, Pmu};

/// An event on one PMU, before it has its name and modifiers.
pub(super) struct Instance<'m> {
    pub(super) source: Source,
    /// The entry that gave the encoding, which has the scale and the unit.
    pub(super) named: Option<&'m NamedEvent>,
}

impl From<Source> for Instance<'_> {
    fn from(source: Source) -> Self {
        Self { source, named: None }
    }
}

impl From<Missing> for Instance<'_> {
    fn from(missing: Missing) -> Self {
        Source::Missing(missing).into()
    }
}

impl Encoding {
    pub(crate) fn new(pmu: Option<&Pmu>, kind: u32, config: u64) -> Self {
        Self { pmu: pmu.map(|pmu| pmu.name.clone()), kind, config, ..Self::default() }
    }

    fn word_mut(&mut self, word: usize) -> &mut u64 {
        match word {
            0 => &mut self.config,
            1 => &mut self.config1,
            2 => &mut self.config2,
            _ => &mut self.config3,
        }
    }

    /// Applies one term: a config word, a raw code, or a field of `pmu`'s format.
    pub(super) fn apply(&mut self, pmu: Option<&Pmu>, term: &Term) -> Result<(), Fault> {
        let name = term.name.text;
        if let Some(word) = Self::WORDS.iter().position(|word| word.eq_ignore_ascii_case(name)) {
            *self.word_mut(word) = terms::value(term)?;
        } else if let Some(format) = pmu.and_then(|pmu| pmu.format(name)) {
            let (value, most) = (terms::value(term)?, format.maximum());
            if value > most {
                let message = format!("the value is too large: '{name}' goes up to {most:#x}");
                return Err(Fault::syntax(term.span(), message));
            }
            let word = self.word_mut(format.word);
            *word = *word & !format.mask | format.deposit(value);
        } else if let Some(config) = generic::raw(name).filter(|_| term.value.is_none()) {
            self.config = config;
        } else {
            return Err(unknown_term(pmu, term.name));
        }
        Ok(())
    }
}

impl Machine {
    /// A hardware or cache event on `pmu`. With several core types, the config says which.
    pub(super) fn generic_on(&self, pmu: Option<&Pmu>, kind: u32, config: u64) -> Encoding {
        let Some(pmu) = pmu.filter(|pmu| self.must_name(pmu)) else {
            return Encoding::new(pmu, kind, config);
        };
        let encoding = Encoding::new(Some(pmu), kind, config | u64::from(pmu.kind) << 32);
        let native = (self.arch == Arch::Arm).then(|| self.placement(&encoding)).flatten();
        Encoding { native_config: native.map(|native| native.config), ..encoding }
    }

    /// Whether generic and raw events have to name the core PMU `pmu` to reach it. Without a name
    /// they go to `cpu_core`, even if none of its CPUs is online.
    pub(super) fn must_name(&self, pmu: &Pmu) -> bool {
        self.is_hybrid() || (pmu.name.starts_with("cpu_") && pmu.kind != kind::RAW)
    }

    /// The encoding of one of `pmu`'s named events, or why it has none without more terms.
    pub fn encode_named(&self, pmu: &Pmu, event: &NamedEvent) -> Result<Encoding, Problem> {
        let name = Word { text: &event.name, start: 0 };
        require_parameters(pmu, event, name, &[])
            .and_then(|()| expand(pmu, event))
            .map_err(|fault| fault.problem)
    }

    /// One of `pmu`'s named events, with any parameters at 0.
    pub(crate) fn source_of(&self, pmu: &Pmu, event: &NamedEvent) -> Source {
        match expand(pmu, event) {
            Ok(encoding) if self.implements(pmu, event) => Source::Pmu(encoding),
            Ok(_) => Source::Missing(Missing::NotImplemented(pmu.name.clone())),
            Err(fault) => Source::Missing(Missing::Unencodable {
                pmu: pmu.name.clone(),
                term: event.terms.get(fault.span).unwrap_or_default().to_owned(),
            }),
        }
    }

    /// `pmu/terms/`, where at most one term may name an event.
    pub(super) fn encode<'m>(
        &'m self,
        pmu: &'m Pmu,
        terms: &[Term],
    ) -> Result<Instance<'m>, Fault> {
        let (names, fields): (Vec<Term>, Vec<Term>) =
            terms.iter().partition(|term| self.event_name_in(pmu, term).is_some());
        if let Some(second) = names.get(1) {
            return Err(Fault::syntax(second.span(), "only one term can name an event"));
        }
        let mut instance = match names.first().and_then(|term| self.event_name_in(pmu, term)) {
            Some(name) => self.start_from(pmu, name, &fields)?,
            None => Source::Pmu(Encoding::new(Some(pmu), pmu.kind, 0)).into(),
        };
        if let Source::Pmu(encoding) = &mut instance.source {
            // Whole words go first, so that fields refine them whatever the order.
            let (fields, words): (Vec<Term>, Vec<Term>) =
                fields.iter().partition(|term| pmu.format(term.name.text).is_some());
            let in_config =
                |term: &&Term| pmu.format(term.name.text).is_some_and(|own| own.word == 0);
            if let Some(term) = fields.iter().find(in_config) {
                self.make_native(pmu, encoding, term)?;
            }
            words.iter().chain(&fields).try_for_each(|term| encoding.apply(Some(pmu), term))?;
        }
        Ok(instance)
    }

    /// A generic event's config has no fields, so `term` needs the CPU's own code to refine.
    fn make_native(&self, pmu: &Pmu, encoding: &mut Encoding, term: &Term) -> Result<(), Fault> {
        if matches!(encoding.kind, kind::HARDWARE | kind::HW_CACHE) {
            let message = "a generic event has no such field; name the CPU's own event";
            let native =
                self.placement(encoding).ok_or_else(|| Fault::syntax(term.span(), message))?;
            *encoding = Encoding {
                config1: native.config1,
                ..Encoding::new(Some(pmu), pmu.kind, native.config)
            };
        }
        Ok(())
    }

    /// The word of `term` that must be an event's name: `NAME`, or `event=NAME`.
    fn event_name_in<'a>(&self, pmu: &Pmu, term: &Term<'a>) -> Option<Word<'a>> {
        let name = term.name.text;
        match term.value {
            Some(value) => {
                let wordy = value.text.starts_with(|c: char| c.is_ascii_alphabetic());
                (name == "event" && wordy).then_some(value)
            }
            None if pmu.format(name).is_some() || Encoding::WORDS.contains(&name) => None,
            // An event may be called `read`, which is also a raw code.
            None if generic::raw(name).is_some() && pmu.event(name).is_none() => None,
            None => Some(term.name),
        }
    }

    fn start_from<'m>(
        &'m self,
        pmu: &'m Pmu,
        name: Word,
        given: &[Term],
    ) -> Result<Instance<'m>, Fault> {
        if let Some(named) = self.named_event(pmu, name.text) {
            require_parameters(pmu, named, name, given)?;
            return Ok(Instance { source: self.source_of(pmu, named), named: Some(named) });
        }
        match generic::find(name.text) {
            Some((kind::SOFTWARE, config)) if pmu.kind == kind::SOFTWARE => {
                Ok(Source::Pmu(Encoding::new(Some(pmu), pmu.kind, config)).into())
            }
            Some((kind @ (kind::HARDWARE | kind::HW_CACHE), config)) if pmu.core.is_some() => {
                Ok(Source::Pmu(self.generic_on(Some(pmu), kind, config)).into())
            }
            _ => self.absent_from(pmu, name).map(Instance::from),
        }
    }

    /// Why `pmu` has no event called `name`.
    fn absent_from(&self, pmu: &Pmu, name: Word) -> Result<Missing, Fault> {
        match self.why_missing(name.text) {
            Some(Missing::OtherCpu(_)) if self.is_hybrid() && pmu.core.is_some() => {
                return Ok(Missing::NotImplemented(pmu.name.clone()));
            }
            Some(missing @ Missing::OtherCpu(_)) => return Ok(missing),
            Some(Missing::NotImplemented(_)) if pmu.core.is_some() => {
                return Ok(Missing::NotImplemented(pmu.name.clone()));
            }
            _ => {}
        }
        let events = self.named_events(pmu);
        let fields = pmu.formats().iter().map(|format| format.name.as_str());
        let known =
            events.iter().map(|event| event.name.as_str()).chain(fields).chain(terms::NAMES);
        let problem = Problem::Unknown {
            what: "event or term",
            name: name.text.to_owned(),
            suggestion: nearest(name.text, known),
            advice: format!("`hwtally list --unit {}` shows that PMU's events", pmu.name).into(),
        };
        Err(Fault { span: name.span(), problem })
    }
}

/// The encoding that `event` stands for. A fault's span is in the event's own terms.
fn expand(pmu: &Pmu, event: &NamedEvent) -> Result<Encoding, Fault> {
    let mut encoding = Encoding::new(Some(pmu), pmu.kind, 0);
    for term in syntax::parse_terms(&event.terms)? {
        let parameter = term.value.is_some_and(|value| value.text == "?");
        if !parameter && !terms::NAMES.contains(&term.name.text) {
            encoding.apply(Some(pmu), &term)?;
        }
    }
    Ok(encoding)
}

/// Checks that each term which `event` leaves as `?` is among those `given`.
fn require_parameters(
    pmu: &Pmu,
    event: &NamedEvent,
    name: Word,
    given: &[Term],
) -> Result<(), Fault> {
    let mut parameters = event.terms.split(',').filter_map(|term| term.strip_suffix("=?"));
    let is_given =
        |field: &str| given.iter().any(|term| term.name.text.eq_ignore_ascii_case(field));
    parameters.find(|field| !is_given(field)).map_or(Ok(()), |field| {
        let example = format!("{}/{},{field}=0/", pmu.name, event.name);
        let message = format!("this event needs a value for '{field}', as in '{example}'");
        Err(Fault::syntax(name.span(), message))
    })
}

fn unknown_term(pmu: Option<&Pmu>, name: Word) -> Fault {
    let fields = pmu.iter().flat_map(|pmu| pmu.formats()).map(|format| format.name.as_str());
    let known: Vec<_> = fields.chain(Encoding::WORDS).chain(terms::NAMES).collect();
    let problem = Problem::Unknown {
        what: "term",
        name: name.text.to_owned(),
        suggestion: nearest(name.text, known.iter().copied()),
        advice: format!("the terms here are {}", known.join(", ")).into(),
    };
    Fault { span: name.span(), problem }
}
