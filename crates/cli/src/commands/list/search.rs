//! Picks the events and metrics that the command line asks for.

use std::collections::BTreeMap;

use hwtally_events::{Category, Listed, Machine, Metric, Origin, search_finds};
use hwtally_linux::Kernel;
use hwtally_view::number::counted;

use super::Args;
use super::probe::Probe;
use crate::exit::Usage;
use crate::output::format::Rows;

/// How many reasons are given for what is left out.
const REASONS_SHOWN: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Event(Category),
    Metric,
    MetricGroup,
}

/// An event or a metric, and why it does not work.
pub(super) struct Row<T> {
    pub(super) item: T,
    pub(super) problem: Option<String>,
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) events: Vec<Row<Listed>>,
    pub(super) metrics: Vec<Row<Metric>>,
    /// Each group's metrics, if groups were asked for.
    pub(super) groups: BTreeMap<String, Vec<String>>,
    /// What is left out, and how to see it.
    pub(super) notes: Vec<String>,
}

struct Query<'a> {
    kinds: Vec<Kind>,
    words: Vec<&'a str>,
    unit: Option<&'a str>,
}

impl Kind {
    fn named(word: &str) -> Option<Self> {
        Some(match word {
            "hw" | "hardware" => Self::Event(Category::Hardware),
            "cache" | "hwcache" => Self::Event(Category::Cache),
            "sw" | "software" => Self::Event(Category::Software),
            "tool" => Self::Event(Category::Tool),
            "pmu" => Self::Event(Category::Pmu),
            "tracepoint" | "tracepoints" => Self::Event(Category::Tracepoint),
            "metric" | "metrics" => Self::Metric,
            "metricgroup" | "metricgroups" => Self::MetricGroup,
            _ => return None,
        })
    }
}

impl<'a> Query<'a> {
    fn new(args: &'a Args) -> Self {
        let words = args.words.iter().map(String::as_str);
        Self {
            kinds: words.clone().filter_map(Kind::named).collect(),
            words: words.filter(|word| Kind::named(word).is_none()).collect(),
            unit: args.unit.as_deref(),
        }
    }

    fn wants(&self, kind: Kind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }

    fn finds(&self, name: &str, others: &[String], description: &str) -> bool {
        let names = || others.iter().map(String::as_str).chain([name]);
        self.words.is_empty()
            || self.words.iter().any(|word| search_finds(word, names(), description))
    }

    fn takes_event(&self, event: &Listed) -> bool {
        self.wants(Kind::Event(event.category))
            && self.unit.is_none_or(|unit| event.is_on(unit))
            && self.finds(&event.name, &event.aliases, &event.description)
    }

    fn takes_metric(&self, metric: &Metric) -> bool {
        self.unit.is_none_or(|unit| metric.pmu.as_deref() == Some(unit))
            && self.finds(&metric.name, &metric.groups, &metric.description)
    }
}

pub(super) fn find(kernel: &impl Kernel, machine: &Machine, args: &Args) -> Result<Found, Usage> {
    let query = Query::new(args);
    check_unit(machine, query.unit)?;
    let mut probe = Probe::new(kernel, machine);
    let mut found = Found::default();
    let mut events = machine.listing();
    events.extend(tracepoints(machine, &query, args, &mut found.notes));
    // A deprecated event is still found by its exact name.
    let named =
        |event: &Listed| query.words.iter().any(|word| word.eq_ignore_ascii_case(&event.name));
    events.retain(|event| {
        query.takes_event(event) && (args.deprecated || !event.deprecated || named(event))
    });
    found.events =
        events.into_iter().map(|item| Row { problem: probe.event(&item), item }).collect();
    if query.wants(Kind::Metric) || query.wants(Kind::MetricGroup) {
        let metrics = machine.all_metrics().into_iter().filter(|metric| query.takes_metric(metric));
        found.metrics = metrics.map(|item| Row { problem: probe.metric(&item), item }).collect();
    }
    if found.events.is_empty() && found.metrics.is_empty() && found.notes.is_empty() {
        found.notes.push(nothing_found(machine, &query));
    }
    if !args.all {
        found.leave_out_what_fails();
    }
    if query.kinds.contains(&Kind::MetricGroup) {
        found.gather_groups();
    }
    if !query.wants(Kind::Metric) {
        found.metrics.clear();
    }
    Ok(found)
}

fn check_unit(machine: &Machine, unit: Option<&str>) -> Result<(), Usage> {
    let Some(unit) = unit.filter(|unit| machine.pmus_called(unit).is_empty()) else {
        return Ok(());
    };
    let names: Vec<_> = machine.pmu_families().into_iter().map(|(name, _)| name).collect();
    Err(Usage(format!("this machine has no PMU called '{unit}'; it has {}", names.join(", "))))
}

/// Thousands of tracepoints would bury the rest, so a person sees them only on asking.
fn tracepoints(
    machine: &Machine,
    query: &Query,
    args: &Args,
    notes: &mut Vec<String>,
) -> Vec<Listed> {
    let kind = Kind::Event(Category::Tracepoint);
    let asked = query.kinds.contains(&kind)
        || query.unit == Some("tracepoint")
        || query.words.iter().any(|word| word.contains(':'));
    let for_programs = args.destination.format != Rows::Text || args.json || args.raw_dump;
    if !asked && (!query.wants(kind) || query.unit.is_some() || machine.origin != Origin::Live) {
        return Vec::new();
    }
    if !asked && query.words.is_empty() && !for_programs {
        notes.push("`hwtally list tracepoint` shows the kernel's tracepoints".to_owned());
        return Vec::new();
    }
    machine.tracepoint_listing().unwrap_or_else(|missing| {
        notes.extend(asked.then(|| format!("tracepoints cannot be listed: {missing}")));
        Vec::new()
    })
}

fn nothing_found(machine: &Machine, query: &Query) -> String {
    let explain = |word: &&str| match machine.resolve(&[word]) {
        Ok(groups) => {
            Some(format!("{word}: {}", machine.obstacle(groups.first()?.events.first()?)?))
        }
        Err(error) => error.problem.suggestion().map(|name| format!("did you mean '{name}'?")),
    };
    let fallback =
        || "`--cpu NAME` lists another CPU's events, and --events-dir adds a vendor's".to_owned();
    format!("nothing matches; {}", query.words.iter().find_map(explain).unwrap_or_else(fallback))
}

impl Found {
    fn leave_out_what_fails(&mut self) {
        let events =
            self.events.extract_if(.., |row| row.problem.is_some()).map(|row| (0, row.problem));
        let metrics =
            self.metrics.extract_if(.., |row| row.problem.is_some()).map(|row| (1, row.problem));
        let mut totals = [0, 0];
        let mut reasons: BTreeMap<String, u64> = BTreeMap::new();
        for (sort, problem) in events.chain(metrics) {
            totals[sort] += 1;
            *reasons.entry(problem.unwrap_or_default()).or_default() += 1;
        }
        let sorts = totals.into_iter().zip(["event", "metric"]).filter(|(total, _)| *total > 0);
        let what: Vec<_> = sorts.map(|(total, noun)| counted(total, noun)).collect();
        if what.is_empty() {
            return;
        }
        let mut reasons: Vec<_> = reasons.into_iter().collect();
        reasons.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let lines = reasons
            .iter()
            .take(REASONS_SHOWN)
            .map(|(reason, count)| format!("\n  {count}: {reason}"));
        let (what, lines) = (what.join(" and "), lines.collect::<String>());
        self.notes
            .insert(0, format!("left out {what} that would not work here (see --all){lines}"));
    }

    fn gather_groups(&mut self) {
        for Row { item: metric, .. } in &self.metrics {
            for group in &metric.groups {
                let members = self.groups.entry(group.clone()).or_default();
                if !members.contains(&metric.name) {
                    members.push(metric.name.clone());
                }
            }
        }
    }
}
