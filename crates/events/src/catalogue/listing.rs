//! Every event of a machine, each once, as `list` shows them.

use hwtally_format::attr::kind;
use hwtally_format::generic::{HARDWARE, Row, SOFTWARE};
use itertools::Itertools;

use crate::event::generic;
use crate::names::{family_of, glob_matches, in_family, is_glob};
use crate::{Encoding, Machine, Missing, NamedEvent, Pmu, Source};

/// The sorts of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Category {
    /// Generic hardware events, such as `cycles`.
    Hardware,
    /// Generic cache events, such as `LLC-loads`.
    Cache,
    /// Events that the kernel counts, such as `page-faults`.
    Software,
    /// Times that the tool takes.
    Tool,
    /// A PMU's own events, from sysfs or a table.
    Pmu,
    /// The kernel's tracepoints.
    Tracepoint,
}

/// One name that `-e` takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    /// What to write.
    pub name: String,
    /// Other names for the same event.
    pub aliases: Vec<String>,
    /// Its sort.
    pub category: Category,
    /// The PMU, or the family of PMUs, whose own event it is.
    pub pmu: Option<String>,
    /// What it counts. It may be empty.
    pub description: String,
    /// The same event by its terms, as in `cpu/event=0xd1,umask=0x20/`.
    pub terms: Option<String>,
    /// Its encoding on the first PMU that has it. A parameter in it is 0.
    pub encoding: Option<Encoding>,
    /// A count times this is in `unit`.
    pub scale: f64,
    /// Empty for a plain count.
    pub unit: String,
    /// The vendor advises against it.
    pub deprecated: bool,
    /// What is known to keep it from counting.
    pub obstacle: Option<Missing>,
}

impl Listed {
    fn new(name: &str, category: Category, description: &str) -> Self {
        Self {
            name: name.to_owned(),
            aliases: Vec::new(),
            category,
            pmu: None,
            description: description.to_owned(),
            terms: None,
            encoding: None,
            scale: 1.0,
            unit: String::new(),
            deprecated: false,
            obstacle: None,
        }
    }

    /// Whether it belongs to the PMU, or family of PMUs, called `name`.
    pub fn is_on(&self, name: &str) -> bool {
        let counted_by = self.encoding.as_ref().and_then(|encoding| encoding.pmu.as_ref());
        self.pmu.iter().chain(counted_by).any(|own| in_family(name, own) || in_family(own, name))
    }
}

/// Whether a search for `pattern` finds something with these names and this description.
///
/// With wildcards it must fit a whole name. Without, it may be any part of a name or of the
/// description. Letter case never matters.
pub fn search_finds<'a>(
    pattern: &str,
    mut names: impl Iterator<Item = &'a str>,
    description: &str,
) -> bool {
    if is_glob(pattern) {
        // `msr/tsc/` is also called `tsc`.
        let bare = |name: &'a str| name.split('/').nth(1).unwrap_or(name);
        return names.any(|name| glob_matches(pattern, name) || glob_matches(pattern, bare(name)));
    }
    let pattern = pattern.to_lowercase();
    let holds = |text: &str| text.to_lowercase().contains(&pattern);
    holds(description) || names.any(holds)
}

impl Machine {
    /// Every event but the tracepoints, by category and then by PMU.
    pub fn listing(&self) -> Vec<Listed> {
        let symbolic = |rows: &'static [Row], category| {
            rows.iter().map(move |(names, description)| Listed {
                aliases: names[1..].iter().map(|name| (*name).to_owned()).collect(),
                ..self.list_generic(names[0], category, description)
            })
        };
        let mut all: Vec<_> = symbolic(&HARDWARE, Category::Hardware).collect();
        let caches = generic::cache_events().into_iter();
        all.extend(caches.map(|(name, text)| self.list_generic(&name, Category::Cache, &text)));
        all.extend(symbolic(&SOFTWARE, Category::Software));
        all.extend(
            generic::TOOLS.map(|(name, _, text)| self.list_generic(name, Category::Tool, text)),
        );
        for (family, pmus) in self.pmu_families() {
            let events = pmus
                .into_iter()
                .flat_map(|pmu| self.named_events(pmu).into_iter().map(move |event| (pmu, event)));
            let mut events = events.unique_by(|(_, event)| event.name.as_str()).collect_vec();
            // A core PMU's `instructions` is the generic event, which is already there.
            events
                .retain(|(pmu, event)| pmu.core.is_none() || generic::find(&event.name).is_none());
            events.sort_by_cached_key(|(_, event)| event.name.to_ascii_lowercase());
            all.extend(events.into_iter().map(|(pmu, event)| self.list_named(family, pmu, event)));
        }
        all
    }

    /// The tracepoints, or why they cannot be listed.
    pub fn tracepoint_listing(&self) -> Result<Vec<Listed>, Missing> {
        let all = self.tracepoints("*", "*")?.into_iter().map(|tracepoint| Listed {
            encoding: Some(Encoding::new(self.pmu("tracepoint"), kind::TRACEPOINT, tracepoint.id)),
            ..Listed::new(&tracepoint.name, Category::Tracepoint, "")
        });
        Ok(all.collect())
    }

    /// The PMUs, core ones first, with numbered boxes such as `uncore_imc_0` under one name.
    pub fn pmu_families(&self) -> Vec<(&str, Vec<&Pmu>)> {
        let mut families: Vec<_> =
            self.core_pmus().map(|pmu| (pmu.name.as_str(), vec![pmu])).collect();
        for pmu in self.pmus.iter().filter(|pmu| pmu.core.is_none()) {
            let family = family_of(&pmu.name);
            let same = |(_, known): &&mut (_, Vec<&Pmu>)| {
                known[0].core.is_none() && family_of(&known[0].name) == family
            };
            match families.iter_mut().find(same) {
                Some((name, known)) => {
                    *name = family;
                    known.push(pmu);
                }
                None => families.push((&pmu.name, vec![pmu])),
            }
        }
        families
    }

    /// On a hybrid CPU, a generic event counts if any core type has it.
    fn list_generic(&self, name: &str, category: Category, description: &str) -> Listed {
        let mut listed = Listed::new(name, category, description);
        let events = self.resolve(&[name]).into_iter().flatten().flat_map(|group| group.events);
        if let Some(event) = events.min_by_key(|event| self.obstacle(event).is_some()) {
            listed.obstacle = self.obstacle(&event);
            listed.encoding = event.encoding().cloned();
            (listed.scale, listed.unit) = (event.scale, event.unit);
        }
        listed
    }

    fn list_named(&self, family: &str, pmu: &Pmu, event: &NamedEvent) -> Listed {
        let parameters = event.terms.split(',').filter(|term| term.ends_with("=?"));
        let written: Vec<_> = [event.name.as_str()].into_iter().chain(parameters).collect();
        // Names such as `clockticks` recur on many PMUs, so the kernel's go with their PMU's.
        let qualified =
            written.len() > 1 || (pmu.core.is_none() && pmu.event(&event.name).is_some());
        let name =
            if qualified { format!("{family}/{}/", written.join(",")) } else { event.name.clone() };
        let (encoding, obstacle) = match self.source_of(pmu, event) {
            Source::Pmu(encoding) => (Some(encoding), None),
            Source::Missing(missing) => (None, Some(missing)),
            _ => (None, None),
        };
        Listed {
            pmu: Some(family.to_owned()),
            terms: Some(format!("{family}/{}/", event.terms)),
            encoding,
            scale: event.scale.unwrap_or(1.0),
            unit: event.unit.clone(),
            deprecated: event.deprecated,
            obstacle,
            ..Listed::new(&name, Category::Pmu, self.description(pmu, event))
        }
    }
}
