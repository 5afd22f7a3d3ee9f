//! What a record counts. Records hold numbers, so that an image needs no table of names.

use core::fmt;

use hwtally_amu::Group;
use hwtally_imx9_ddr::{self as ddr, Soc};
use hwtally_power::Code;

/// The hardware that gives an [`Event`]'s code its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source(pub u8);

impl Source {
    /// Anything else. The code is the caller's own.
    pub const OTHER: Self = Self(0);
    /// Arm's PMUv3. The code is the event number.
    pub const PMUV3: Self = Self(1);
    /// POWER's core PMU. The code is the raw event code.
    pub const POWER: Self = Self(2);
    /// Arm's AMU. The code is 16 times the group, plus the counter's number.
    pub const AMU: Self = Self(3);
    /// The i.MX9's DDR monitor. From the lowest bit, the code holds the event code (8 bits), its
    /// counter or 0 (8), the SoC's number, such as 93 (8), the AXI ID (20) and the AXI mask (20).
    pub const DDR: Self = Self(4);
    /// Memory traffic in bytes: 0 is read, and 1 is written.
    pub const DDR_BYTES: Self = Self(5);
}

/// Something that is counted. It displays as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Event {
    /// The hardware.
    pub source: Source,
    /// The event there.
    pub code: u64,
}

const SOCS: [(Soc, u8); 4] =
    [(Soc::Imx91, 91), (Soc::Imx93, 93), (Soc::Imx94, 94), (Soc::Imx95, 95)];

impl Event {
    /// Bytes read from memory.
    pub const DDR_READ_BYTES: Self = Self { source: Source::DDR_BYTES, code: 0 };
    /// Bytes written to memory.
    pub const DDR_WRITTEN_BYTES: Self = Self { source: Source::DDR_BYTES, code: 1 };

    /// A request to the DDR monitor of `soc`.
    pub fn ddr(soc: Soc, request: ddr::Request) -> Self {
        let (event, filter) = (request.event(), request.filter());
        let soc = SOCS.iter().find(|(known, _)| *known == soc).map_or(0, |(_, number)| *number);
        let counter = event.counter().map_or(0, ddr::Counter::number);
        let low = u64::from(u32::from_le_bytes([event.code(), counter, soc, 0]));
        let code = low | u64::from(filter.id()) << 24 | u64::from(filter.mask()) << 44;
        Self { source: Source::DDR, code }
    }

    /// The SoC whose DDR monitor counts it.
    pub fn soc(self) -> Option<Soc> {
        let number = (self.source == Source::DDR).then_some((self.code >> 16) as u8)?;
        SOCS.iter().find(|(_, known)| *known == number).map(|(soc, _)| *soc)
    }

    fn fmt_ddr(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [code, counter, ..] = self.code.to_le_bytes();
        let event = ddr::Event::from_code(code, ddr::Counter::new(counter).ok()).ok();
        match event.zip(self.soc()).and_then(|(event, soc)| event.name(soc)) {
            Some(name) => write!(f, "ddr/{name}")?,
            None => write!(f, "ddr/event={code},counter={counter}")?,
        }
        match (self.code >> 24 & 0xf_ffff, self.code >> 44) {
            (_, 0) => f.write_str("/"),
            (id, mask) => write!(f, ",axi_id={id:#x},axi_mask={mask:#x}/"),
        }
    }
}

impl From<hwtally_pmuv3::Event> for Event {
    fn from(event: hwtally_pmuv3::Event) -> Self {
        Self { source: Source::PMUV3, code: event.0.into() }
    }
}

impl From<Code> for Event {
    fn from(code: Code) -> Self {
        Self { source: Source::POWER, code: code.0 }
    }
}

impl From<hwtally_amu::Counter> for Event {
    fn from(counter: hwtally_amu::Counter) -> Self {
        let group = if counter.group() == Group::Architected { 0 } else { 16 };
        Self { source: Source::AMU, code: group + u64::from(counter.number()) }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.code;
        let name = match (self.source, code) {
            (Source::PMUV3, ..=0xffff) => hwtally_pmuv3::Event(code as u16).name(),
            (Source::POWER, _) => match Code(code) {
                Code::CYCLES => Some("cycles"),
                Code::INSTRUCTIONS => Some("instructions"),
                Code::RUN_CYCLES => Some("run-cycles"),
                Code::RUN_INSTRUCTIONS => Some("run-instructions"),
                _ => None,
            },
            (Source::AMU, 0) => Some("amu/cycles/"),
            (Source::AMU, 1) => Some("amu/constant_cycles/"),
            (Source::AMU, 2) => Some("amu/instructions/"),
            (Source::AMU, 3) => Some("amu/memory_stalls/"),
            (Source::AMU, 16..32) => return write!(f, "amu/group1_counter{}/", code - 16),
            (Source::DDR, _) => return self.fmt_ddr(f),
            (Source::DDR_BYTES, 0) => Some("ddr/read_bytes/"),
            (Source::DDR_BYTES, 1) => Some("ddr/written_bytes/"),
            (Source::OTHER, _) => return write!(f, "event{code}"),
            (Source(source), _) => return write!(f, "source{source}/{code:#x}/"),
        };
        match name {
            Some(name) => f.write_str(name),
            None => write!(f, "r{code:x}"),
        }
    }
}
