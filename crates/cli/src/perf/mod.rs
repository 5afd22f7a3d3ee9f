//! perf's exact layouts, for the scripts that parse them. They are no views: every column is fixed.

pub(crate) mod attr;
pub(crate) mod header;
