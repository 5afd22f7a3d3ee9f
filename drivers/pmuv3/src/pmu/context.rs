//! Saving the PMU across a power-down, or a switch to another world or virtual machine.

use super::Pmu;
use crate::fields::Pmcr;
use crate::{CounterMask, Index, Register, Registers, Version};

/// The types and counts of 31 event counters and 2 dedicated ones, and 3 more registers.
const MOST_PLAIN_REGISTERS: usize = 2 * (Index::LIMIT as usize + 2) + 3;

/// The registers that hold a set of counters: the one that sets bits, and the one that clears them.
/// The enables come last, so that nothing runs before it is whole.
const MASKS: [(Register, Register); 3] = [
    (Register::Pmovsset, Register::Pmovsclr),
    (Register::Pmintenset, Register::Pmintenclr),
    (Register::Pmcntenset, Register::Pmcntenclr),
];

/// Everything in the PMU's registers, whoever put it there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the PMU stays stopped until a context is restored"]
pub struct Context {
    control: Pmcr,
    masks: [CounterMask; MASKS.len()],
    plain: [u64; MOST_PLAIN_REGISTERS],
}

impl<R: Registers> Pmu<R> {
    /// Stops all counting at one instant, and copies the registers. It leaves the interrupts
    /// disabled and the overflow flags clear, so that none is delivered to the PMU's next user.
    pub fn save(&mut self) -> Context {
        let control = self.control();
        self.set_control(control.with_e(false));
        let ours = self.capabilities.counters();
        let masks = MASKS.map(|(set, _)| CounterMask(self.registers.read(set)) & ours);
        let mut plain = [0; MOST_PLAIN_REGISTERS];
        for (register, value) in self.plain_registers().zip(&mut plain) {
            *value = self.registers.read(register);
        }
        self.quiet(ours);
        Context { control, masks, plain }
    }

    /// Puts back what [`Self::save`] copied, whatever has happened to the registers since.
    /// The counters that were running then run on.
    pub fn restore(&mut self, context: &Context) {
        self.set_control(context.control.with_e(false));
        for (register, value) in self.plain_registers().zip(context.plain) {
            self.registers.write(register, value);
        }
        let ours = self.capabilities.counters();
        for ((set, clear), saved) in MASKS.into_iter().zip(context.masks) {
            self.registers.write(clear, (ours - saved).0);
            self.apply(set, ours & saved);
        }
        self.set_control(context.control);
    }

    /// The registers of this core that simply hold what is written to them.
    fn plain_registers(&self) -> impl Iterator<Item = Register> + use<R> {
        let identity = self.capabilities.identity;
        let always =
            [Register::Pmuserenr, Register::Pmselr, Register::Pmccfiltr, Register::Pmccntr];
        let events = Index::first(self.capabilities.event_counters)
            .flat_map(|index| [Register::Pmevtyper(index), Register::Pmevcntr(index)]);
        let instructions =
            identity.instruction_counter.then_some([Register::Pmicfiltr, Register::Pmicntr]);
        let user_counters = identity.has_in_aarch64(Version::V3p9).then_some(Register::Pmuacr);
        always
            .into_iter()
            .chain(events)
            .chain(instructions.into_iter().flatten())
            .chain(user_counters)
    }
}
