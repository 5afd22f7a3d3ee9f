//! The monitor's registers: where they are, what their bits mean, and the trait that reaches them.

use bitfield_struct::bitfield;

use crate::{AxiFilter, Counter, FilterStyle};

/// A 32-bit register of the monitor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Register {
    /// The filter enables, and the shared filter's mask.
    Pmcfg1,
    /// The shared filter's ID.
    Pmcfg2,
    /// Counter 2's own filter.
    Pmcfg3,
    /// Counter 3's own filter.
    Pmcfg4,
    /// Counter 4's own filter.
    Pmcfg5,
    /// Counter 5's own filter.
    Pmcfg6,
    /// Global control, which overrides the local controls.
    Pmgc0,
    /// A counter's local control.
    Pmlca(Counter),
    /// A counter's value; for counter 0, the lower half.
    Pmc(Counter),
    /// The upper half of counter 0.
    Pmc0Upper,
}

impl Register {
    /// The register's distance in bytes from the start of the block.
    pub const fn offset(self) -> usize {
        match self {
            Self::Pmcfg1 => 0x00,
            Self::Pmcfg2 => 0x04,
            Self::Pmcfg3 => 0x08,
            Self::Pmcfg4 => 0x0c,
            Self::Pmcfg5 => 0x10,
            Self::Pmcfg6 => 0x14,
            Self::Pmgc0 => 0x40,
            Self::Pmlca(counter) => 0x50 + 0x10 * counter.index(),
            Self::Pmc(counter) => 0x58 + 0x10 * counter.index(),
            Self::Pmc0Upper => 0x5c,
        }
    }
}

/// Access to the monitor's registers. Accesses must reach the device in the order made.
pub trait Registers {
    /// Reads a register.
    fn read(&mut self, register: Register) -> u32;
    /// Writes a register.
    fn write(&mut self, register: Register, value: u32);
}

impl<R: Registers + ?Sized> Registers for &mut R {
    fn read(&mut self, register: Register) -> u32 {
        (**self).read(register)
    }

    fn write(&mut self, register: Register, value: u32) {
        (**self).write(register, value);
    }
}

/// PMGC0, the global control register.
#[bitfield(u32)]
pub struct Pmgc0 {
    #[bits(29)]
    __: u32,
    /// Freeze all counters on an enabled overflow condition.
    pub fcece: bool,
    /// Interrupt enable.
    pub pmie: bool,
    /// Freeze all counters.
    pub fac: bool,
}

/// PMLCAn, the local control register of one counter.
#[bitfield(u32)]
pub struct Pmlca {
    __: u16,
    /// The event code.
    #[bits(7)]
    pub event: u8,
    #[bits(3)]
    __: u8,
    /// Overflow condition enable.
    pub ce: bool,
    #[bits(4)]
    __: u8,
    /// Freeze this counter.
    pub fc: bool,
}

const FILTER_REGISTERS: [(&str, Register); 6] = [
    ("pmcfg1", Register::Pmcfg1),
    ("pmcfg2", Register::Pmcfg2),
    ("pmcfg3", Register::Pmcfg3),
    ("pmcfg4", Register::Pmcfg4),
    ("pmcfg5", Register::Pmcfg5),
    ("pmcfg6", Register::Pmcfg6),
];

/// The values of PMCFG1 to PMCFG6, as they are built up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FilterSettings {
    style: FilterStyle,
    enables: u32,
    shared: AxiFilter,
    /// For counters 2 to 5.
    own: [AxiFilter; 4],
}

impl FilterSettings {
    pub(crate) const fn new(style: FilterStyle) -> Self {
        Self { style, enables: 0, shared: AxiFilter::ALL, own: [AxiFilter::ALL; 4] }
    }

    /// Sets or clears the PMCFG1 bit that enables `counter`'s filter, if it has one.
    pub(crate) fn set_enabled(&mut self, counter: Counter, enabled: bool) {
        let bit = match (self.style, counter.number()) {
            (_, 2) => 1 << 31,
            (FilterStyle::Shared, 3) | (FilterStyle::PerCounter, 3..=5) => 1 << 30,
            (FilterStyle::Shared, 4) => 1 << 29,
            _ => 0,
        };
        self.enables = if enabled { self.enables | bit } else { self.enables & !bit };
    }

    pub(crate) fn set_filter(&mut self, counter: Counter, filter: AxiFilter) {
        match (self.style, counter.index()) {
            (FilterStyle::Shared, _) => self.shared = filter,
            (FilterStyle::PerCounter, index @ 2..=5) => self.own[index - 2] = filter,
            (FilterStyle::PerCounter, _) => {}
        }
    }

    /// The registers that this style of filter has, with their names and values.
    pub(crate) fn writes(self) -> impl Iterator<Item = (&'static str, Register, u32)> {
        let values = match self.style {
            FilterStyle::Shared => {
                let pmcfg1 = self.enables | self.shared.mask();
                [Some(pmcfg1), Some(self.shared.id()), None, None, None, None]
            }
            FilterStyle::PerCounter => {
                let [a, b, c, d] = self.own.map(|filter| Some(filter.id() << 16 | filter.mask()));
                [Some(self.enables), None, a, b, c, d]
            }
        };
        let registers = FILTER_REGISTERS.into_iter().zip(values);
        registers.filter_map(|((name, register), value)| Some((name, register, value?)))
    }

    pub(crate) fn write_to(self, registers: &mut impl Registers) {
        for (_, register, value) in self.writes() {
            registers.write(register, value);
        }
    }
}
