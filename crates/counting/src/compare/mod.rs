//! Whether two commands differ in their counts, and by how much.

mod outcome;
mod runner;
mod statistics;
#[cfg(test)]
mod tests;
mod trial;

pub use outcome::{Limit, Outcome, Row};
pub use runner::{Options, Runner};
pub use statistics::{Change, Estimate, Summary, Verdict};
