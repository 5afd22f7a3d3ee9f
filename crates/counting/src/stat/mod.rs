//! Counts events and metrics, and says how each value came about.

mod aggregation;
mod aggregator;
mod checks;
mod document;
mod file;
mod location;
mod notes;
mod options;
mod ratios;
mod report;
mod request;
mod runner;
mod stats;
#[cfg(test)]
mod tests;
mod topdown;
mod topology;
mod window;

use hwtally_events::Machine;
use hwtally_linux::counting::{self, Session, Snapshot};
use hwtally_linux::process::End;
use hwtally_linux::target::Scope;
use hwtally_linux::{AttachPoints, Kernel};

use self::aggregator::{Aggregator, Run};
pub use self::document::{Document, Line};
pub use self::file::StoredCounts;
pub use self::location::{AggregationId, AggregationMode, Location};
pub use self::notes::Note;
pub use self::options::{Options, Topdown};
pub use self::report::{
    CPUS_MEASURED, CPUS_UTILIZED, MetricRow, PER_SECOND, Ratio, Report, Role, Row,
};
pub use self::runner::{Observer, Outcome, run};
pub use self::stats::Stats;
use crate::Error;

/// Counters on a program that the caller starts and waits for.
pub struct Attached<'a, K: Kernel> {
    aggregator: Aggregator<'a>,
    session: Session<K>,
    start: Snapshot,
}

impl<'a, K: Kernel> Attached<'a, K> {
    /// Call this just before releasing the program: the clock starts here.
    pub fn open(
        kernel: K,
        machine: &'a Machine,
        options: &Options,
        places: &AttachPoints,
    ) -> Result<Self, Error> {
        let cpus = Scope::Cpus { cpus: places.cpus.clone(), cgroups: Vec::new() };
        let scope = if places.cpus.is_some() { cpus } else { Scope::Command };
        let mut aggregator = Aggregator::new(machine, options, &scope)?;
        aggregator.aggregation.set_target(places);
        let schedule = aggregator.request.schedule(&kernel, machine, places);
        let session =
            Session::open(kernel, machine, &schedule, places, &counting::Options::default());
        Ok(Self { aggregator, start: session.start(), session })
    }

    /// Leaves out what has been counted so far.
    pub fn restart(&mut self) {
        self.start = self.session.start();
    }

    /// Stops the counters. The program's `end` brings its CPU time.
    pub fn finish(self, end: Option<&End>) -> Report {
        let counts = self.session.between(&self.start, &self.session.stop(end));
        self.aggregator.report(&[Run { usage: end.and_then(End::usage), ..counts.into() }])
    }
}
