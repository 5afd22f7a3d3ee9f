//! Call frame information: for each instruction, the rule that leads to its caller's frame.

mod abi;
mod frames;
mod rule;
mod trampolines;

pub(crate) use self::abi::{Abi, SLOTS, Slot};
pub(crate) use self::frames::{CallFrames, rule_in_lone_function};
pub(crate) use self::rule::{FrameAddress, Kind, Recovery, Rule};
pub(crate) use self::trampolines::{signal_trampoline_rule, stub_rule};
