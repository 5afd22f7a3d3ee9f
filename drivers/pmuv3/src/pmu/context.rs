//! Saving the PMU across a power-down, or a switch to another world or virtual machine.

use super::Pmu;
use crate::fields::Pmcr;
use crate::{CounterMask, Index, Register, Registers, Slot, Version};

/// The types and counts of 31 event counters and 2 dedicated ones, and 3 more registers.
const MOST_PLAIN_REGISTERS: usize = 2 * (Index::LIMIT as usize + 2) + 3;

/// The registers that set bits for a set of counters. The enables come last, so that no counter
/// runs before it is fully restored.
const MASKS: [Register; 3] = [Register::Pmovsset, Register::Pmintenset, Register::Pmcntenset];

/// Everything in the PMU's registers, whoever put it there. From a [`Pmu`] that has only some of
/// the counters, it is only those counters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the PMU stays stopped until a context is restored"]
pub struct Context {
    /// `None` if PMCR and EL0's access belong to another owner.
    control: Option<Pmcr>,
    owned_controls: bool,
    masks: [CounterMask; MASKS.len()],
    plain: [u64; MOST_PLAIN_REGISTERS],
}

impl<R: Registers> Pmu<R> {
    /// Stops all counting at one instant, and copies the registers. It leaves the interrupts
    /// disabled, the overflow flags clear and EL0 without access, ready for the PMU's next user.
    ///
    /// In a world switch, call it before anything else that writes to the PMU:
    ///
    /// ```
    /// # use hwtally_pmuv3::{model::CoreModel, Event, Features, Identity, Pmu, Version};
    /// # let core = CoreModel::new(Identity::new(Version::V3p5, Features::EL3), 6);
    /// # let mut linux = Pmu::new(&core)?;
    /// # let linux_cycles = linux.add(Event::CPU_CYCLES)?;
    /// # linux.start(&[&linux_cycles]);
    /// core.happen(Event::CPU_CYCLES, 1000);
    ///
    /// let mut pmu = Pmu::new(&core)?;
    /// let normal_world = pmu.save();
    /// let cycles = pmu.add(Event::CPU_CYCLES)?;
    /// let measured = pmu.measure([&cycles], || core.happen(Event::CPU_CYCLES, 70));
    /// pmu.remove(cycles);
    /// pmu.restore(&normal_world);
    ///
    /// core.happen(Event::CPU_CYCLES, 1);
    /// assert_eq!((measured.counts, linux.read(&linux_cycles)), ([Some(70)], 1001));
    /// # Ok::<(), hwtally_pmuv3::Error>(())
    /// ```
    ///
    /// To keep counters from one entry to the next, also `save` on exit and `restore` that on entry.
    pub fn save(&mut self) -> Context {
        let ours = self.allowed;
        let control = (!self.partitioned || self.owns_controls).then(|| self.control());
        if let Some(control) = control.filter(|_| !self.partitioned) {
            self.set_control(control.with_e(false));
        }
        let enabled = CounterMask(self.registers.read(Register::Pmcntenset)) & ours;
        self.apply(Register::Pmcntenclr, ours);
        let mut read = |register| CounterMask(self.registers.read(register)) & ours;
        let masks = [read(Register::Pmovsset), read(Register::Pmintenset), enabled];
        let mut context = Context {
            control,
            owned_controls: self.owns_controls,
            masks,
            plain: [0; MOST_PLAIN_REGISTERS],
        };
        for (register, value) in self.plain_registers(control.is_some()).zip(&mut context.plain) {
            *value = self.registers.read(register);
        }
        if !self.partitioned {
            self.registers.write(Register::Pmuserenr, 0);
            self.owns_controls = false;
        }
        self.disable(ours);
        context
    }

    /// Puts back what [`Self::save`] copied, whatever has happened to the registers since.
    /// The counters that were running then run on.
    pub fn restore(&mut self, context: &Context) {
        let ours = self.allowed;
        self.disable(ours);
        if let Some(control) = context.control.filter(|_| !self.partitioned) {
            self.set_control(control.with_e(false));
        }
        for (register, value) in self.plain_registers(context.control.is_some()).zip(&context.plain)
        {
            self.registers.write(register, *value);
        }
        for (set, saved) in MASKS.into_iter().zip(context.masks) {
            self.apply(set, ours & saved);
        }
        if let Some(control) = context.control {
            self.set_control(control);
        }
        self.owns_controls = context.owned_controls;
    }

    /// The registers that simply hold what is written to them.
    fn plain_registers(&self, with_controls: bool) -> impl Iterator<Item = Register> + use<R> {
        let allowed = self.allowed;
        let has = move |slot: Slot| allowed.contains(slot.mask());
        let has_pmuacr = self.capabilities.identity.has_in_aarch64(Version::V3p9);
        let single = [
            (Register::Pmuserenr, with_controls),
            (Register::Pmselr, with_controls),
            (Register::Pmuacr, with_controls && has_pmuacr),
            (Register::Pmccfiltr, has(Slot::Cycles)),
            (Register::Pmccntr, has(Slot::Cycles)),
            (Register::Pmicfiltr, has(Slot::Instructions)),
            (Register::Pmicntr, has(Slot::Instructions)),
        ];
        let events = Index::first(Index::LIMIT).filter(move |index| has(Slot::Event(*index)));
        let events =
            events.flat_map(|index| [Register::Pmevtyper(index), Register::Pmevcntr(index)]);
        single.into_iter().filter_map(|(register, ours)| ours.then_some(register)).chain(events)
    }
}
