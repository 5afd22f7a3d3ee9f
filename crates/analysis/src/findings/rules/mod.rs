//! The rules that turn evidence into findings.

mod code;
mod kernel;
mod locks;
mod sharing;
mod waiting;

use super::elapsed::Shares;
use super::ledger::{Entry, Ledger, heaviest};
use super::{Counted, Finding, Place};
use crate::frames::{Frame, NamedFrame};
use crate::sharing::Sharing;
use crate::symbols::Symbols;
use crate::waits::Waits;

type Rule = for<'a, 'e> fn(&mut Evidence<'a, 'e>) -> Vec<Finding>;

/// Each claims the running time that it explains, and later ones see only the rest. So the more
/// particular causes come first: a contended lock is also true sharing, and also kernel time.
const RULES: [Rule; 7] = [
    locks::find,
    waiting::find_waits,
    kernel::find,
    sharing::find,
    code::find_stalls,
    waiting::find_starvation,
    code::find_computing,
];

/// What the rules work from.
pub(super) struct Evidence<'a, 'e> {
    pub(super) symbols: &'a Symbols<'a>,
    pub(super) waits: &'e Waits,
    pub(super) sharing: Option<&'e Sharing>,
    pub(super) counted: &'e Counted,
    pub(super) cpus: u32,
    /// The CPU time of the samples in user code, before any was claimed.
    pub(super) sampled_ns: f64,
    /// The place that ran most, likewise.
    pub(super) busiest: Option<Place>,
    pub(super) shares: Shares,
    pub(super) ledger: Ledger,
}

pub(super) fn apply(evidence: &mut Evidence) -> Vec<Finding> {
    evidence.busiest = evidence.chief_place(&evidence.ledger.entries).map(|(place, _)| place);
    RULES.iter().flat_map(|rule| rule(evidence)).collect()
}

impl Evidence<'_, '_> {
    fn elapsed_ns(&self) -> f64 {
        self.waits.coverage.elapsed_ns() as f64
    }

    fn label(&self, frame: &Frame) -> String {
        NamedFrame::new(self.symbols, frame).label
    }

    fn place(&self, frame: &Frame) -> Place {
        let line = frame.line.clone().filter(|line| line.number > 0);
        Place { function: self.label(frame), line }
    }

    /// The costliest line of the costliest function of `entries`, and that function's time.
    fn chief_place(&self, entries: &[Entry]) -> Option<(Place, f64)> {
        let frames =
            || entries.iter().filter_map(|it| Some((it.site.own.as_ref()?, it.charge.elapsed)));
        let (function, ns) = heaviest(frames().map(|(frame, ns)| (&frame.function, ns)))?;
        let (frame, _) = heaviest(frames().filter(|(frame, _)| frame.function == *function))?;
        Some((self.place(frame), ns))
    }
}
