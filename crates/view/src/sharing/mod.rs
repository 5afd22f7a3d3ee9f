//! The contended cache lines: the verdict first, then each line's picture and accesses.

mod accesses;
mod line;
mod lines;
mod wording;

pub use accesses::{Merged, merge};
pub use lines::{verdicts, view};
pub use wording::{doubts, explain, spread};
