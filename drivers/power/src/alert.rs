//! What is known when a counter's period ends, and which of the sample registers can be trusted.

use crate::register::{mmcra, sier};
use crate::{Code, CodeField, Placement, Pmc, Registers, Sample, Spr};

const MSR_HV: u64 = 1 << 60;
const MSR_PR: u64 = 1 << 14;

/// The privilege state of the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Problem state.
    User,
    /// Privileged state.
    Kernel,
    /// Hypervisor state.
    Hypervisor,
}

impl State {
    /// The state in an MSR, or in the SRR1 of an interrupt.
    pub const fn from_msr(msr: u64) -> Self {
        Self::from_bits(msr & MSR_PR != 0, msr & MSR_HV != 0)
    }

    const fn from_bits(problem: bool, hypervisor: bool) -> Self {
        match (problem, hypervisor) {
            (true, _) => Self::User,
            (false, true) => Self::Hypervisor,
            (false, false) => Self::Kernel,
        }
    }
}

/// Why a period was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PeriodError {
    /// No event of the group is on this counter.
    #[error("the group has no event on {0}")]
    NotInGroup(Pmc),
    /// The period is 0 or above 2<sup>31</sup>.
    #[error("a period is from 1 to 2147483648 events, not {0}")]
    OutOfRange(u32),
}

/// One sample: the end of one counter's period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alert {
    /// The counter.
    pub counter: Pmc,
    /// What it counts.
    pub code: Code,
    /// The events since its last sample.
    pub events: u64,
    /// `None` if SIAR does not describe this event. The interrupted address, SRR0, is then the
    /// best that is known.
    pub instruction: Option<Instruction>,
}

/// The instruction that the monitor sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// Its address, from SIAR.
    pub address: u64,
    /// The state in which it ran.
    pub state: State,
    /// For a marked event, which this very instruction caused: its data source and latency.
    pub marked: Option<Sample>,
    /// The address that a marked load or store accessed, from SDAR.
    pub data_address: Option<u64>,
}

impl Alert {
    /// Reads SIAR and SDAR, with the counters frozen.
    pub(crate) fn read(
        registers: &mut impl Registers,
        sample: Sample,
        Placement { code, counter }: Placement,
        events: u64,
    ) -> Self {
        let address = registers.read(Spr::Siar);
        let is_marked = code.has(sample.generation, CodeField::Mark);
        // While marking is on, SIAR follows the marked instructions alone. Without it, SDAR holds
        // the last miss, which need not be this instruction's.
        let describes_event = match mmcra::SE.is_set(sample.mmcra) {
            true => is_marked && sier::SIAR_VALID.is_set(sample.sier),
            false => address != 0,
        };
        let has_data = is_marked && sier::SDAR_VALID.is_set(sample.sier);
        let instruction = describes_event.then(|| Instruction {
            address,
            state: State::from_bits(sier::SIPR.is_set(sample.sier), sier::SIHV.is_set(sample.sier)),
            marked: is_marked.then_some(sample),
            data_address: has_data.then(|| registers.read(Spr::Sdar)),
        });
        Self { counter, code, events, instruction }
    }
}
