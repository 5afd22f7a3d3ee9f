//! What the flags say about perf's layouts.

use hwtally_counting::stat::AggregationMode;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Form {
    /// perf's default.
    #[default]
    Table,
    /// `-x`, with its separator.
    Columns(String),
    /// `-j`.
    Json,
}

#[derive(Clone, Default)]
pub(crate) struct Style {
    pub(crate) form: Form,
    /// What was measured, as the table's title has it.
    pub(crate) subject: String,
    pub(crate) mode: AggregationMode,
    pub(crate) has_variance: bool,
    pub(crate) has_cgroups: bool,
    pub(crate) metrics_only: bool,
    /// `--table`.
    pub(crate) lists_runs: bool,
    pub(crate) groups_digits: bool,
}

impl Style {
    /// Whether a row's place is followed by the number of its CPUs.
    pub(super) fn counts_cpus(&self) -> bool {
        !matches!(self.mode, AggregationMode::None | AggregationMode::Cpu | AggregationMode::Thread)
    }

    /// perf's name for the kind of place that rows have.
    pub(super) fn place_name(&self) -> Option<&'static str> {
        Some(match self.mode {
            AggregationMode::None => return None,
            AggregationMode::Cpu => "cpu",
            AggregationMode::Core => "core",
            AggregationMode::Die => "die",
            AggregationMode::Socket => "socket",
            AggregationMode::Node => "node",
            AggregationMode::Cache(_) => "cache",
            AggregationMode::Thread => "thread",
        })
    }
}
