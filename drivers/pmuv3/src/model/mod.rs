//! Behavioural models, for testing code that uses this crate on any host.
//!
//! They follow the architecture's rules and have no timing: events happen when a test says so.

mod pmu;
mod timer;

pub use self::pmu::CoreModel;
pub use self::timer::FrameModel;
