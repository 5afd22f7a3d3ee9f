//! The ends of the branches in a sample's branch stack.

use hwtally_format::record::CpuMode;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, ObjectId};

use crate::symbols::Symbols;

/// Where one end of a branch lies. It need not be at the sample's privilege level, as a branch can
/// cross between the user's code and the kernel's.
pub fn locate_branch_end(symbols: &Symbols, sample: &Sample, address: u64) -> (Location, CpuMode) {
    let timeline = symbols.recording().timeline();
    let within = |mode| timeline.locate(sample.space, sample.moment, mode, address);
    match within(CpuMode::User) {
        location if location.object != ObjectId::UNKNOWN => {
            (symbols.at_moment(location, sample.moment), CpuMode::User)
        }
        _ => (within(CpuMode::Kernel), CpuMode::Kernel),
    }
}
