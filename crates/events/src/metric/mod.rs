//! Metrics: formulas over events, our own and the vendors'.

mod bind;
mod builtin;
mod definition;
mod formula;
mod literals;
mod topdown;

use std::collections::HashSet;

pub use definition::{Metric, TopdownNode};
pub use topdown::TOPDOWN_LEVELS;

use crate::names::nearest;
use crate::{Machine, Pmu};

/// How much of the machine is being counted, which some formulas depend on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coverage {
    /// Tasks, or some of a core's hardware threads.
    #[default]
    Threads,
    /// Everything that runs on whole cores, as with `-a`.
    WholeCores,
}

/// Why `-M` was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MetricError {
    /// No metric or group has this name.
    #[error("unknown metric or group '{name}'; {}", match suggestion {
        Some(suggestion) => format!("did you mean '{suggestion}'?"),
        None => "`hwtally list metric` shows them, and --events-dir adds a vendor's".to_owned(),
    })]
    Unknown {
        /// What was asked for.
        name: String,
        /// The closest name.
        suggestion: Option<String>,
    },
    /// A formula is wrong on any machine.
    #[error("the formula of the metric '{name}' is wrong: {problem}")]
    Formula {
        /// The metric.
        name: String,
        /// What is wrong, and where.
        problem: String,
    },
}

impl Machine {
    /// The metrics that the arguments of `-M` name, each a list of metrics and groups.
    ///
    /// One that this machine cannot give is no error: it comes back with [`Metric::missing`] set.
    pub fn metrics<S: AsRef<str>>(&self, lists: &[S]) -> Result<Vec<Metric>, MetricError> {
        self.metrics_over(lists, Coverage::Threads)
    }

    /// [`Self::metrics`], for counts with the given coverage.
    pub fn metrics_over<S: AsRef<str>>(
        &self,
        lists: &[S],
        coverage: Coverage,
    ) -> Result<Vec<Metric>, MetricError> {
        let own = builtin::definitions(self);
        let sets = [self.vendor.metrics.as_slice(), &own];
        let mut binder = bind::Binder::new(self, sets, coverage);
        let mut seen = HashSet::new();
        let mut metrics = Vec::new();
        for name in lists.iter().flat_map(|list| list.as_ref().split(',')) {
            for definition in select(sets, name.trim())? {
                if seen.insert((&definition.name, &definition.pmu)) {
                    metrics.extend(binder.bind(definition)?);
                }
            }
        }
        Ok(metrics)
    }

    /// The built-in top-down tree down to `level`, whatever a vendor's files define: for each core
    /// type in turn, each node before its children. A node that the CPU cannot split has none.
    pub fn topdown(&self, level: u8, coverage: Coverage) -> Vec<Metric> {
        let own = builtin::definitions(self);
        let mut binder = bind::Binder::new(self, [&[], &own], coverage);
        let nodes = own.iter().filter(|own| own.node.is_some_and(|node| node.level <= level));
        nodes.flat_map(|node| binder.bind_or_explain(node)).collect()
    }

    /// Every metric. One with a wrong formula is missing, and says so.
    pub fn all_metrics(&self) -> Vec<Metric> {
        let own = builtin::definitions(self);
        let vendor = self.vendor.metrics.as_slice();
        let mut binder = bind::Binder::new(self, [vendor, &own], Coverage::Threads);
        let visible =
            own.iter().filter(|own| !vendor.iter().any(|other| other.is_called(&own.name)));
        visible.chain(vendor).flat_map(|definition| binder.bind_or_explain(definition)).collect()
    }

    /// The core PMU that `definition` is for: its own, or else the first.
    fn core_pmu_for(&self, pmu: Option<&str>) -> Option<&Pmu> {
        pmu.and_then(|name| self.pmu(name)).or_else(|| self.core_pmus().next())
    }
}

/// The definitions that `name` stands for, from the first set that has any.
fn select<'a>(sets: [&'a [Metric]; 2], name: &str) -> Result<Vec<&'a Metric>, MetricError> {
    let all = name.eq_ignore_ascii_case("all");
    let wanted = |one: &&Metric| all || one.is_called(name) || one.is_in(name);
    let mut selections = sets.iter().map(|set| set.iter().filter(wanted).collect::<Vec<_>>());
    selections.find(|selection| !selection.is_empty()).ok_or_else(|| {
        let names = sets.into_iter().flatten().flat_map(|one| one.groups.iter().chain([&one.name]));
        let suggestion = nearest(name, names.map(String::as_str));
        MetricError::Unknown { name: name.to_owned(), suggestion }
    })
}

#[cfg(test)]
pub(crate) mod tests;
