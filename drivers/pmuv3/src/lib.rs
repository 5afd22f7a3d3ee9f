//! A `no_std` driver for the Arm PMUv3 performance monitors.
#![no_std]

mod allocator;
mod error;
mod event;
pub mod fields;
mod filter;
mod identity;
pub mod linux;
mod request;
mod slot;

pub use allocator::Allocator;
pub use error::Error;
pub use event::{Event, EventSpace, ImplementedEvents};
pub use filter::{Features, Filter, Levels};
pub use identity::{Identity, Version};
pub use request::{Comparison, Request, Threshold};
pub use slot::{CounterMask, Index, Pair, Slot};
