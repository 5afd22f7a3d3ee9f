//! The tables of `perf c2c report --stdio`.

mod layout;
pub(crate) mod lines;
pub(crate) mod totals;

pub(crate) use layout::{Key, Layout, PERF_THRESHOLD, Transfer};
