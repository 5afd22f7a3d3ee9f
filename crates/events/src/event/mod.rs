//! perf's event syntax, parsed and resolved against a [`Machine`] into plain values.

mod encode;
mod error;
pub(crate) mod generic;
mod modifiers;
mod resolve;
mod syntax;
mod terms;

pub use error::{EventError, Missing, Problem};
pub(crate) use error::{Fault, underline};
pub use modifiers::Modifiers;
pub use terms::Terms;

use crate::{Encoding, Machine};

/// Events that go on the counters together. An event outside braces is a group of one.
///
/// Braces that span several instances of a PMU (core types, uncore boxes) give a group for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    /// The word before the braces.
    pub name: Option<String>,
    /// Whether the user wrote braces.
    pub braces: bool,
    /// `:W`: the group may be split if it does not fit.
    pub weak: bool,
    /// The members, leader first. Never empty.
    pub events: Vec<Event>,
}

/// One event on one PMU.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The name as perf shows it: `cycles:u`, or `cpu_atom/cycles/u` on a hybrid CPU.
    pub name: String,
    /// The name of the sum over all events of this `origin`: `cycles:u`.
    pub total_name: String,
    /// Which requested event this is, from 0. Its instances on several PMUs share the number.
    pub origin: usize,
    /// What to count.
    pub source: Source,
    /// The letters after the event and after its group, combined.
    pub modifiers: Modifiers,
    /// The terms that are not part of the encoding.
    pub terms: Terms,
    /// A count times this is in `unit`.
    pub scale: f64,
    /// Empty for a plain count.
    pub unit: String,
    /// Every CPU of a package gives the same count, so only one of them is to be read.
    pub per_package: bool,
    /// The value is a level, not a running count.
    pub snapshot: bool,
}

/// Where an event's count comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A hardware, software or tracepoint PMU.
    Pmu(Encoding),
    /// A hardware breakpoint.
    Breakpoint(Breakpoint),
    /// The measuring tool itself.
    Tool(Tool),
    /// Nowhere: the event is real, but this machine lacks it.
    Missing(Missing),
}

/// `mem:ADDRESS[/LENGTH][:ACCESS]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breakpoint {
    /// What to watch.
    pub address: Address,
    /// `bp_len`, if it was given. See [`Self::length_or_default`].
    pub length: Option<u64>,
    /// `bp_type`: the sum of 1 for reads, 2 for writes and 4 for execution.
    pub access: u32,
}

impl Breakpoint {
    /// The `access` of an instruction breakpoint.
    pub const EXECUTE: u32 = 4;

    /// The length that was given, or else perf's: 4 bytes of data, or a `long` for code.
    pub fn length_or_default(&self) -> u64 {
        let instruction = if cfg!(target_arch = "aarch64") { 4 } else { size_of::<usize>() as u64 };
        self.length.unwrap_or(if self.access == Self::EXECUTE { instruction } else { 4 })
    }
}

/// The place that a breakpoint watches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A virtual address.
    Absolute(u64),
    /// `NAME` or `NAME+OFFSET`, which the caller looks up in the program.
    Symbol {
        /// The symbol.
        name: String,
        /// Bytes past its start.
        offset: u64,
    },
}

/// A time, in nanoseconds, that the tool measures without a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    /// `duration_time`: the wall clock.
    Duration,
    /// `user_time`.
    User,
    /// `system_time`.
    System,
}

impl Event {
    /// The encoding, if a PMU counts this event.
    pub fn encoding(&self) -> Option<&Encoding> {
        match &self.source {
            Source::Pmu(encoding) => Some(encoding),
            _ => None,
        }
    }
}

impl Machine {
    /// Resolves the arguments of `-e`, each a list of events and groups, in order.
    ///
    /// A real event that this machine lacks is no error: it comes back as [`Source::Missing`].
    /// Generic and raw events always resolve, since only the kernel knows whether it has them.
    pub fn resolve<S: AsRef<str>>(&self, lists: &[S]) -> Result<Vec<Group>, EventError> {
        let mut resolver = resolve::Resolver::new(self);
        for list in lists {
            let text = list.as_ref();
            let groups = syntax::parse(text).map_err(|fault| fault.within(text))?;
            for group in &groups {
                resolver.add(group).map_err(|fault| fault.within(text))?;
            }
        }
        Ok(resolver.groups)
    }

    /// What we know will keep `event` from counting here, without asking the kernel.
    pub fn obstacle(&self, event: &Event) -> Option<Missing> {
        use hwtally_format::attr::kind::{HARDWARE, HW_CACHE, RAW};
        match &event.source {
            Source::Missing(missing) => Some(missing.clone()),
            Source::Pmu(encoding) if matches!(encoding.kind, HARDWARE | HW_CACHE | RAW) => {
                self.no_core_pmu().or_else(|| self.lacks_generic(encoding))
            }
            _ => None,
        }
    }

    /// The reason that no core event can count, if there is no core PMU.
    pub fn no_core_pmu(&self) -> Option<Missing> {
        self.core_pmus().next().is_none().then_some(Missing::NoCorePmu { guest: self.guest })
    }
}
