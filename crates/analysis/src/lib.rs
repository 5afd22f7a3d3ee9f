//! Internal to hwtally, with no stable API: turns recordings into results.
//!
//! Results are plain values, and rendering them is left to the caller.

pub mod filter;
pub mod frames;
pub mod inference;
pub mod memory;
pub mod profile;
pub mod resolve;
pub mod samples;
pub mod sharing;
pub mod symbols;

pub use symbols::Symbols;

/// A hash map that numbers its keys in the order of their arrival.
type IndexMap<K, V> = indexmap::IndexMap<K, V, hashbrown::DefaultHashBuilder>;
/// Gives each distinct value a dense number.
type IndexSet<T> = indexmap::IndexSet<T, hashbrown::DefaultHashBuilder>;
