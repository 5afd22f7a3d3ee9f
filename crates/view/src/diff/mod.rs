//! Several recordings: what changed between them, and their sum.

mod changes;
mod summed;
mod wording;

pub use changes::view;
pub use summed::summed;
pub use wording::{amount, signed_percent, subject};
