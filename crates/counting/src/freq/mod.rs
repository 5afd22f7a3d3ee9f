//! The clock frequency that each CPU really ran at.

mod counters;
mod cppc;
mod meter;
mod report;
mod source;
#[cfg(test)]
mod tests;
mod tick_average;

pub use meter::FrequencyMeter;
pub use report::{CpuFrequency, CpuSummary, Gap, Interval, Report, SourceKind};
