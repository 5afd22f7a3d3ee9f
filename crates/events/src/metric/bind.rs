//! Turns a definition into steps for one machine: literals are filled in, conditions that are
//! known beforehand are decided, and names become events or the steps of other metrics.

use std::collections::HashMap;

use super::definition::Step;
use super::formula::{self, Formula, Operator, Query};
use super::{Coverage, Metric, MetricError, literals};
use crate::event::underline;
use crate::{Event, Machine, Missing, Source, cpu};

/// How deep formulas and the metrics that they name may nest, taken together.
pub(super) const DEPTH_LIMIT: usize = 256;

enum Failure {
    Missing(String),
    Wrong(MetricError),
}

/// An event that a formula names, as this machine has it.
#[derive(Clone)]
struct Found {
    text: String,
    instances: usize,
    is_time: bool,
}

/// What the metrics of one request share.
pub(super) struct Binder<'m> {
    machine: &'m Machine,
    coverage: Coverage,
    by_name: HashMap<String, Vec<&'m Metric>>,
    /// Keyed by the name and the core type.
    found: HashMap<(String, Option<&'m str>), Result<Found, String>>,
}

/// The steps and events of the metric that is being bound.
struct Program<'b, 'm> {
    binder: &'b mut Binder<'m>,
    pmu: Option<&'m str>,
    /// What `?` stands for: the number of a chip or a core.
    parameter: u64,
    steps: Vec<Step>,
    events: Vec<String>,
    /// The step that holds each metric named so far.
    done: HashMap<&'m str, usize>,
    /// The metrics being expanded, outermost first.
    path: Vec<&'m str>,
    depth: usize,
}

impl<'m> Binder<'m> {
    pub(super) fn new(machine: &'m Machine, sets: [&'m [Metric]; 2], coverage: Coverage) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for definition in sets.into_iter().flatten() {
            by_name.entry(definition.name.to_ascii_lowercase()).or_default().push(definition);
        }
        Self { machine, coverage, by_name, found: HashMap::new() }
    }

    /// The metric with no events and no value.
    fn unbound(&self, definition: &Metric) -> Metric {
        let may_group = match definition.constraint.as_str() {
            "NO_GROUP_EVENTS" => false,
            "NO_GROUP_EVENTS_NMI" | "NO_NMI_WATCHDOG" => self.machine.nmi_watchdog != Some(true),
            "NO_GROUP_EVENTS_SMT" => !self.machine.has_smt(),
            _ => true,
        };
        Metric { may_group, ..definition.clone() }
    }

    /// One metric, or one for each chip or core if the formula has a `?`.
    pub(super) fn bind(&mut self, definition: &'m Metric) -> Result<Vec<Metric>, MetricError> {
        let Some(count) = literals::parameter_count(self.machine, &definition.formula) else {
            return Ok(vec![self.bind_one(definition, 0)?]);
        };
        let numbered = |parameter| {
            let metric = self.bind_one(definition, parameter)?;
            Ok(Metric { name: format!("{}_{parameter}", metric.name), ..metric })
        };
        (0..count).map(numbered).collect()
    }

    /// [`Self::bind`], with a wrong formula as the reason that the metric is missing.
    pub(super) fn bind_or_explain(&mut self, definition: &'m Metric) -> Vec<Metric> {
        self.bind(definition).unwrap_or_else(|error| {
            vec![Metric { missing: Some(error.to_string()), ..self.unbound(definition) }]
        })
    }

    fn bind_one(&mut self, definition: &'m Metric, parameter: u64) -> Result<Metric, MetricError> {
        let metric = self.unbound(definition);
        let mut program = Program {
            binder: self,
            pmu: definition.pmu.as_deref(),
            parameter,
            steps: Vec::new(),
            events: Vec::new(),
            done: HashMap::new(),
            path: Vec::new(),
            depth: 0,
        };
        match program.metric(definition) {
            Ok(result) => {
                program.scale(result, metric.scale);
                Ok(Metric { events: program.events, steps: program.steps, ..metric })
            }
            Err(Failure::Missing(reason)) => Ok(Metric { missing: Some(reason), ..metric }),
            Err(Failure::Wrong(error)) => Err(error),
        }
    }

    fn find(&mut self, name: &str, pmu: Option<&'m str>) -> Result<Found, String> {
        let machine = self.machine;
        let entry = self.found.entry((name.to_owned(), pmu));
        entry.or_insert_with(|| find(machine, name, pmu)).clone()
    }
}

/// The event `name`, narrowed to the core type `pmu` if it is a core event, or why there is none.
fn find(machine: &Machine, name: &str, pmu: Option<&str>) -> Result<Found, String> {
    let groups = machine.resolve(&[name]).map_err(|error| format!("{name}: {}", error.problem))?;
    let mut events: Vec<&Event> = groups.iter().flat_map(|group| &group.events).collect();
    let mut text = name.to_owned();
    let core_type = |event: &Event| {
        let own = machine.pmu(event.encoding()?.pmu.as_ref()?)?;
        own.core.map(|_| own.name.as_str())
    };
    if pmu.is_some() && !name.contains('/') && events.iter().any(|one| core_type(one).is_some()) {
        events.retain(|event| core_type(event) == pmu);
        text = events.first().ok_or(format!("{name}: this core type lacks it"))?.name.clone();
    }
    match events.iter().find_map(|event| machine.obstacle(event)) {
        Some(obstacle @ Missing::NoCorePmu { .. }) => Err(obstacle.to_string()),
        Some(obstacle) => Err(format!("{name}: {obstacle}")),
        None => {
            let is_time = events.iter().any(|event| matches!(event.source, Source::Tool(_)));
            Ok(Found { text, instances: events.len(), is_time })
        }
    }
}

impl<'m> Program<'_, 'm> {
    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn constant(&mut self, value: f64) -> usize {
        self.push(Step::Constant(Some(value)))
    }

    fn apply(&mut self, operator: Operator, a: usize, b: usize) -> usize {
        self.push(match (self.steps[a], self.steps[b]) {
            (Step::Constant(Some(a)), Step::Constant(Some(b))) => {
                Step::Constant(operator.apply(a, b))
            }
            _ => Step::Apply(operator, a, b),
        })
    }

    fn scale(&mut self, step: usize, factor: f64) -> usize {
        let factor = self.constant(factor);
        self.apply(Operator::Multiply, step, factor)
    }

    fn wrong(&self, problem: String) -> Failure {
        let name = self.path.last().copied().unwrap_or_default().to_owned();
        Failure::Wrong(MetricError::Formula { name, problem })
    }

    fn metric(&mut self, definition: &'m Metric) -> Result<usize, Failure> {
        let (name, text) = (definition.name.as_str(), &definition.formula);
        if let Some(step) = self.done.get(name) {
            return Ok(*step);
        }
        if self.path.contains(&name) {
            return Err(
                self.wrong(format!("it needs itself: {} -> {name}", self.path.join(" -> ")))
            );
        }
        if text.is_empty() {
            let machine = self.binder.machine;
            return Err(Failure::Missing(match machine.no_core_pmu() {
                Some(missing) => missing.to_string(),
                None if cpu::model_of(machine.cpu).is_some() => "this CPU has no events for it".into(),
                None => "hwtally does not know this CPU's events for it; --events-dir adds a vendor's metrics".into(),
            }));
        }
        self.path.push(name);
        let formula = formula::parse(text).map_err(|fault| {
            self.wrong(format!("{}\n{}", fault.problem, underline(text, &fault.span)))
        })?;
        let step = self.formula(&formula)?;
        self.path.pop();
        self.done.insert(name, step);
        Ok(step)
    }

    fn formula(&mut self, formula: &Formula) -> Result<usize, Failure> {
        if self.depth == DEPTH_LIMIT {
            return Err(
                self.wrong(format!("metrics and brackets may nest {DEPTH_LIMIT} deep at most"))
            );
        }
        self.depth += 1;
        let step = match formula {
            Formula::Number(number) => Ok(self.constant(*number)),
            Formula::Literal(name) => self.literal(name),
            Formula::Name(name) => self.name(name),
            Formula::Query(query, name) => self.query(*query, name),
            Formula::Chain(first, operations) => self.chain(first, operations),
            Formula::If(parts) => self.choice(parts),
        };
        self.depth -= 1;
        step
    }

    fn chain(&mut self, first: &Formula, rest: &[(Operator, Formula)]) -> Result<usize, Failure> {
        let mut step = self.formula(first)?;
        for (operator, operand) in rest {
            let operand = self.formula(operand)?;
            step = self.apply(*operator, step, operand);
        }
        Ok(step)
    }

    /// A branch that cannot be taken needs no events.
    fn choice(&mut self, [condition, yes, no]: &[Formula; 3]) -> Result<usize, Failure> {
        let condition = self.formula(condition)?;
        if let Step::Constant(Some(value)) = self.steps[condition] {
            return self.formula(if value != 0.0 { yes } else { no });
        }
        let step = Step::Choose([condition, self.formula(yes)?, self.formula(no)?]);
        Ok(self.push(step))
    }

    fn literal(&mut self, name: &str) -> Result<usize, Failure> {
        let value = literals::value(self.binder.machine, self.pmu, self.binder.coverage, name);
        value.map(|value| self.constant(value)).map_err(Failure::Missing)
    }

    fn query(&mut self, query: Query, name: &str) -> Result<usize, Failure> {
        let value = match query {
            Query::HasEvent => f64::from(self.binder.find(name, self.pmu).is_ok()),
            Query::SourceCount => {
                self.binder.find(name, self.pmu).map_err(Failure::Missing)?.instances as f64
            }
            Query::CpuIs => {
                let machine = self.binder.machine;
                let core = machine.core_pmu_for(self.pmu).and_then(|pmu| pmu.core);
                f64::from(core.map_or(machine.cpu, |core| core.id).matches(name))
            }
        };
        Ok(self.constant(value))
    }

    /// A metric spelt exactly so, else an event, else a metric in any letter case.
    fn name(&mut self, name: &str) -> Result<usize, Failure> {
        let namesakes = self.binder.by_name.get(&name.to_ascii_lowercase()).into_iter().flatten();
        let usable =
            namesakes.copied().filter(|one| one.pmu.is_none() || one.pmu.as_deref() == self.pmu);
        let metric = usable.min_by_key(|one| (one.name != name, one.pmu.is_none()));
        // A metric may take the name of the event that it scales.
        let innermost = self.path.last().copied();
        if let Some(metric) = metric.filter(|one| one.name == name && innermost != Some(name)) {
            return self.metric(metric);
        }
        let event = name.replace('?', &self.parameter.to_string());
        match (self.binder.find(&event, self.pmu), metric) {
            (Ok(found), _) => Ok(self.count(found)),
            (Err(_), Some(metric)) if self.binder.machine.resolve(&[name]).is_err() => {
                self.metric(metric)
            }
            (Err(reason), _) => Err(Failure::Missing(reason)),
        }
    }

    fn count(&mut self, found: Found) -> usize {
        let known = self.events.iter().position(|text| text.eq_ignore_ascii_case(&found.text));
        let index = known.unwrap_or_else(|| {
            self.events.push(found.text);
            self.events.len() - 1
        });
        let count = self.push(Step::Count(index));
        // Formulas take the tool's times in seconds.
        if found.is_time { self.scale(count, 1e-9) } else { count }
    }
}
