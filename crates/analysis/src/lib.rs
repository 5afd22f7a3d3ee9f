//! Internal to hwtally, with no stable API: turns recordings into results.
//!
//! Results are plain values, and rendering them is left to the caller.

pub mod annotate;
mod decoded;
pub mod diff;
pub mod filter;
pub mod findings;
pub mod frames;
pub mod inference;
pub mod layout;
pub mod memory;
pub mod own_code;
pub mod profile;
pub mod resolve;
pub mod samples;
pub mod sharing;
pub mod symbols;
pub mod waits;

use std::hash::Hash;
use std::ops::AddAssign;

use hashbrown::HashMap;
pub use symbols::Symbols;

/// A hash map that numbers its keys in the order of their arrival.
type IndexMap<K, V> = indexmap::IndexMap<K, V, hashbrown::DefaultHashBuilder>;
/// Gives each distinct value a dense number.
type IndexSet<T> = indexmap::IndexSet<T, hashbrown::DefaultHashBuilder>;

/// Adds up the values that have the same key.
fn summed<K: Hash + Eq, V: AddAssign + Default>(
    items: impl IntoIterator<Item = (K, V)>,
) -> HashMap<K, V> {
    let mut sums: HashMap<K, V> = HashMap::new();
    items.into_iter().for_each(|(key, value)| *sums.entry(key).or_default() += value);
    sums
}
