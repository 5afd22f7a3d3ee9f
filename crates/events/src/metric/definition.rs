//! A metric before it is bound to a machine's events.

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

/// A metric as a file or our own table defines it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) groups: Vec<String>,
    /// Empty if this CPU has no events for it.
    pub(crate) formula: String,
    pub(crate) scale: Option<f64>,
    pub(crate) unit: String,
    /// On a hybrid CPU, the core type.
    pub(crate) pmu: Option<String>,
    /// `MetricConstraint`.
    pub(crate) constraint: String,
    pub(crate) node: Option<TopdownNode>,
}

impl Definition {
    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub(super) fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own.eq_ignore_ascii_case(group))
    }
}
