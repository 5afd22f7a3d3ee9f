//! Sampling into perf.data.
