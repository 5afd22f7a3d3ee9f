//! Saving the monitor across another owner's use of it, or a power-down.

use crate::register::mmcr0;
use crate::{Generation, Pmc, Registers, Spr};

/// The registers that simply hold what is written to them. The last three came with POWER10.
const PLAIN: [Spr; 15] = [
    Spr::Pmc(Pmc::Pmc1),
    Spr::Pmc(Pmc::Pmc2),
    Spr::Pmc(Pmc::Pmc3),
    Spr::Pmc(Pmc::Pmc4),
    Spr::Pmc(Pmc::Pmc5),
    Spr::Pmc(Pmc::Pmc6),
    Spr::Mmcr1,
    Spr::Mmcr2,
    Spr::Mmcra,
    Spr::Siar,
    Spr::Sdar,
    Spr::Sier,
    Spr::Mmcr3,
    Spr::Sier2,
    Spr::Sier3,
];

/// Everything in the monitor's registers, whoever put it there, and the run latch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the counters stay frozen until a context is restored"]
pub struct Context {
    generation: Generation,
    mmcr0: u64,
    run_latch: u64,
    plain: [u64; PLAIN.len()],
}

impl Context {
    /// Freezes the counters and copies the registers. A pending alert is withdrawn until
    /// [`Context::restore`].
    pub fn save(registers: &mut impl Registers, generation: Generation) -> Self {
        let mmcr0 = registers.read(Spr::Mmcr0);
        registers.write(Spr::Mmcr0, mmcr0::FC.mask());
        let mut plain = [0; PLAIN.len()];
        for (register, value) in plain_registers(generation).zip(&mut plain) {
            *value = registers.read(register);
        }
        Self { generation, mmcr0, run_latch: registers.read(Spr::Ctrl) & 1, plain }
    }

    /// Puts the registers back. The counters that were running run on.
    pub fn restore(&self, registers: &mut impl Registers) {
        registers.write(Spr::Mmcr0, mmcr0::FC.mask());
        for (register, value) in plain_registers(self.generation).zip(&self.plain) {
            registers.write(register, *value);
        }
        registers.write(Spr::Ctrl, self.run_latch);
        registers.write(Spr::Mmcr0, self.mmcr0);
    }
}

fn plain_registers(generation: Generation) -> impl Iterator<Item = Spr> {
    let missing = if generation >= Generation::Power10 { 0 } else { 3 };
    PLAIN.iter().copied().take(PLAIN.len() - missing)
}
