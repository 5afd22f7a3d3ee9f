//! The bandwidth of the memory controller.

mod controller;
mod discovery;
mod imx9;
mod meter;
mod report;
#[cfg(test)]
mod tests;

pub use controller::Masters;
pub use meter::{Options, TrafficMeter};
pub use report::{Flow, Interval, MasterTraffic, Peak, Report};
