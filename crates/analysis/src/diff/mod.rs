//! Several recordings together: their sum, and what changed between them.
//!
//! [`Costs::read`] reduces one recording to names and numbers. [`sum`] adds those up. [`Diff::new`]
//! joins an earlier side with a later one across rebuilds, and judges each row against the noise.

mod blocked;
mod builds;
mod bursts;
mod compare;
mod costs;
mod join;
mod key;
mod lines;
mod read;
mod speed;
mod statistics;
mod sum;
#[cfg(test)]
mod tests;

pub use compare::{Diff, NoCommonEvent, RISK};
pub use costs::{Amount, Costs, EventCosts, Measure, Request, RowCost, WaitKind};
pub use join::{DiffRow, EventDiff};
pub use key::{CodeName, FunctionKey, KeyPart, Naming, RowKey};
pub use statistics::{Change, Verdict};
pub use sum::{EventSum, SummedRow, sum};
