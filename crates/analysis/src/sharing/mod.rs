//! Finds the cache lines that threads contend for.
