//! The contended cache lines: the verdict first, then each line's picture and accesses.

mod accesses;
mod blind_spots;
mod line;
mod lines;
mod wording;

pub use accesses::{Merged, merge};
pub use blind_spots::{blind_spot, doubts, why_cannot_tell};
pub use lines::{verdicts, view};
pub(crate) use wording::place;
pub use wording::{cost_caveat, explain, explain_finding, spread};
