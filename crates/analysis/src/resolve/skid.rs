//! Moves a sample that is not precise back to the instruction that it waited for.

use hashbrown::HashMap;
use hwtally_format::attr::{Attr, kind};
use hwtally_recording::Sample;
use hwtally_recording::timeline::Location;
use hwtally_symbols::instruction::Outline;

use crate::decoded::PerFunction;
use crate::symbols::Symbols;

/// Whether an event's samples are taken by an interrupt, and so land late. Faults, tracepoints and
/// probes are taken at their own instruction, and precise events name theirs.
pub(crate) fn has_skid(attr: &Attr) -> bool {
    let is_trap = matches!(attr.kind, kind::SOFTWARE | kind::TRACEPOINT | kind::BREAKPOINT);
    attr.is_clock() || (!is_trap && attr.precise_ip() == 0)
}

/// Whether `sample` has skid.
#[inline]
pub(crate) fn is_late(symbols: &Symbols, sample: &Sample) -> bool {
    !sample.is_exact() && has_skid(&symbols.recording().events()[sample.event].attr)
}

/// One worker's verdicts.
pub(crate) struct Blame<'a> {
    symbols: &'a Symbols<'a>,
    outlines: PerFunction<Outline<'a>>,
    blamed: HashMap<Location, Location>,
}

impl<'a> Blame<'a> {
    pub(crate) fn new(symbols: &'a Symbols<'a>) -> Self {
        Self { symbols, outlines: PerFunction::default(), blamed: HashMap::new() }
    }

    /// The instruction to blame for samples at `landed`, which is in the same function. It is
    /// `landed` itself if the code cannot be read or decoded.
    pub(crate) fn of(&mut self, landed: Location) -> Location {
        if let Some(blamed) = self.blamed.get(&landed) {
            return *blamed;
        }
        let blamed = self.decode(landed).unwrap_or(landed);
        self.blamed.insert(landed, blamed);
        blamed
    }

    pub(super) fn is_used(&self) -> bool {
        !self.blamed.is_empty()
    }

    fn decode(&mut self, landed: Location) -> Option<Location> {
        let (elf, pc) = self.symbols.elf_address(landed)?;
        let outline = self.outlines.at((landed.object, elf), pc, |it| (it.memory_size(), it))?;
        let distance = outline.blamed(pc).0.wrapping_sub(pc.0);
        Some(Location { offset: landed.offset.wrapping_add(distance), ..landed })
    }
}
