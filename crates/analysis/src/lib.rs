//! Internal to hwtally, with no stable API: turns recordings into results.
//!
//! [`Recording::open`] maps a file and walks it once, to cut it into chunks and to build the
//! [`Timeline`] of address spaces and thread names. [`Recording::fold`] then visits the samples in
//! parallel and in any order; [`Recording::in_order`] visits them by time. Results are plain
//! values, and rendering them is left to the caller.
//!
//! A recording is judged by its own architecture, byte order and cache line, never by the host's.

mod by_thread;
pub mod filter;
pub mod frames;
pub mod memory;
pub mod plots;
pub mod profile;
pub mod recording;
pub mod samples;
pub mod sharing;
pub mod stack;
pub mod symbols;
pub mod timeline;
pub mod wording;

pub use recording::{Recording, Sample};
pub use symbols::Symbols;
pub use timeline::Timeline;

/// A hash map that numbers its keys in the order of their arrival.
type IndexMap<K, V> = indexmap::IndexMap<K, V, hashbrown::DefaultHashBuilder>;
/// Gives each distinct value a dense number.
type IndexSet<T> = indexmap::IndexSet<T, hashbrown::DefaultHashBuilder>;
