//! perf's exact layouts, for the scripts that parse them. They are no views: every column is fixed.

pub(crate) mod annotate;
pub(crate) mod attr;
pub(crate) mod c2c;
mod call_graph;
pub(crate) mod diff;
pub(crate) mod graph_style;
pub(crate) mod header;
pub(crate) mod report;
pub(crate) mod stand_in;
pub(crate) mod summed;
