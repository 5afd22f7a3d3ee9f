//! `stat record` and `stat report`: counts in a perf.data file, which either tool can read.

mod modes;
mod read;
mod write;

pub use read::StoredCounts;
pub(super) use write::CountsWriter;
