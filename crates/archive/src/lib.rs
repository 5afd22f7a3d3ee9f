//! Internal to hwtally, with no stable API: keeping the files that a recording needs.
//!
//! A recording holds addresses. Their names are in binaries and in the files that runtimes write,
//! which a rebuild, a container's exit or a move to another machine takes away. [`KeepingSink`]
//! holds on to them while recording and copies them to the cache; [`bundle`] packs them with the
//! recording; [`runtimes`] makes Java, Node and Python write theirs.

pub mod bundle;
mod generated;
mod keep;
mod pinned_folder;
pub mod runtimes;
mod sampled;

pub use keep::KeepingSink;
pub use sampled::sampled_objects;
