//! Builds, guests, benchmarks, event tables and packages.

fn main() {}
