//! `c2c`: on recordings with planted answers, on other people's recordings, and on real programs.

mod common;
#[path = "sharing/hardware.rs"]
mod hardware;
#[path = "sharing/inferred.rs"]
mod inferred;
#[path = "sharing/suite.rs"]
mod suite;
