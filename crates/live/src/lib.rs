//! Internal to hwtally, with no stable API: resolving samples while they are recorded.
//!
//! Whole stacks need a copy of the stack in each sample, which is bulky and full of secrets.
//! [`ResolvingSink`] holds those copies in memory only, until a thread of low priority has turned
//! them into call chains and memory accesses. The unwinding and decoding are `hwtally-analysis`'s,
//! the same that a report applies to a raw recording. [`WatchingSink`] then aims watchpoints at
//! the cache lines that those samples wait for.

mod generated;
mod sink;
mod watching;
mod worker;

pub use sink::{ResolvingSink, stored_description};
pub use watching::WatchingSink;
