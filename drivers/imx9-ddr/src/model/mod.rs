//! Stand-ins for tests: the monitor itself, and Linux's driver on top of it.
//!
//! They follow the same description of the hardware as the driver does, so they can show that code
//! obeys that description, not that the description is right.

mod hardware;
mod kernel;

pub use hardware::{Model, Signal};
pub use kernel::{KernelDriver, Refusal};
