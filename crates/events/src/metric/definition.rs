//! A metric, and the steps that give its value.

use super::formula::Operator;

/// A metric's place in the built-in top-down tree. Its value is a percentage of all issue slots,
/// and the values of a node's children add up to its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopdownNode {
    /// From 1.
    pub level: u8,
    /// The name of the metric that it is a part of.
    pub parent: Option<&'static str>,
    /// What a large share means, as a clause.
    pub meaning: &'static str,
}

/// A formula over events. As a file or our own table defines it, it has no events and no steps;
/// [`Machine::metrics`](crate::Machine::metrics) gives it bound to one machine, ready to be counted and evaluated.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metric {
    /// Its name.
    pub name: String,
    /// What it tells.
    pub description: String,
    /// The groups that it belongs to, such as `TopdownL1`.
    pub groups: Vec<String>,
    /// Its formula, as written. Empty if this CPU has no events for it.
    pub formula: String,
    /// The factor that [`Self::evaluate`] applies to the formula's value.
    pub scale: f64,
    /// The unit of [`Self::evaluate`]'s result. It may be empty.
    pub unit: String,
    /// On a hybrid CPU, the core type that it is for. `None` is the whole machine.
    pub pmu: Option<String>,
    /// The events that it needs, each of which [`Machine::resolve`](crate::Machine::resolve) takes. None if it is missing.
    pub events: Vec<String>,
    /// False if its author says that its events do not fit in one group.
    pub may_group: bool,
    /// Why this machine cannot give it.
    pub missing: Option<String>,
    /// Its place in the built-in top-down tree.
    pub node: Option<TopdownNode>,
    /// `MetricConstraint`.
    pub(crate) constraint: String,
    /// Each refers to earlier ones only. The last is the result.
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Constant(Option<f64>),
    Count(usize),
    Apply(Operator, usize, usize),
    /// The condition, the value if it holds, and the value otherwise.
    Choose([usize; 3]),
}

impl Step {
    fn value(
        self,
        earlier: &[Option<f64>],
        count: &mut impl FnMut(usize) -> Option<f64>,
    ) -> Option<f64> {
        match self {
            Self::Constant(value) => value,
            Self::Count(event) => count(event),
            Self::Apply(operator, a, b) => operator.apply(earlier[a]?, earlier[b]?),
            Self::Choose([condition, yes, no]) => {
                earlier[if earlier[condition]? != 0.0 { yes } else { no }]
            }
        }
    }
}

impl Metric {
    /// The value, given the count of each of [`Self::events`] by its index.
    ///
    /// A count is summed over the event's instances and corrected for multiplexing, but it is not
    /// multiplied by [`Event::scale`](crate::Event::scale): formulas are written for raw counts.
    /// The result is `None` if it depends on an unknown count or on a division by zero.
    pub fn evaluate(&self, mut count: impl FnMut(usize) -> Option<f64>) -> Option<f64> {
        let mut values: Vec<Option<f64>> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            values.push(step.value(&values, &mut count));
        }
        values.pop().flatten()
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub(super) fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own.eq_ignore_ascii_case(group))
    }
}
