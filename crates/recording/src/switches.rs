//! The records that say when threads began, ended, and came on and off CPUs.
//!
//! They can outnumber the samples, and few analyses want them. So the index keeps only where they
//! lie, and they are read on demand.

use std::ops::Range;

use hwtally_format::record::{Record, RecordKind, misc};

use crate::Recording;
use crate::timeline::Task;

/// Records that lie closer than this are read in one run.
const NEAR: usize = 4096;

/// What happens to a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transition {
    /// It was there before the recording began. This has no time.
    Found,
    /// It is created.
    Forked,
    /// It starts a new program.
    Exec,
    /// It comes on a CPU.
    In,
    /// It goes off, though it could run on. Before Linux 4.17, this looks like `Blocked`.
    Preempted,
    /// It goes off to wait.
    Blocked,
    /// It ends.
    Exited,
}

/// One record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Switch {
    /// The thread.
    pub tid: u32,
    /// Nanoseconds on the recording's clock.
    pub time: u64,
    /// What happens.
    pub transition: Transition,
    /// The thread's process.
    pub pid: u32,
}

/// Runs of whole records, each with its part, that hold all such records.
#[derive(Debug, Default)]
pub(crate) struct SwitchRuns(Vec<(usize, Range<usize>)>);

impl SwitchRuns {
    pub(crate) fn note(&mut self, part: usize, offset: usize, record: &Record) {
        use RecordKind as Kind;
        let (Kind::SWITCH | Kind::SWITCH_CPU_WIDE | Kind::FORK | Kind::EXIT | Kind::COMM) =
            record.kind
        else {
            return;
        };
        let end = offset + record.size();
        match self.0.last_mut() {
            Some((last, run)) if *last == part && offset < run.end + NEAR => run.end = end,
            _ => self.0.push((part, offset..end)),
        }
    }
}

impl Recording {
    /// Whether it has switch records with times.
    pub fn has_switches(&self) -> bool {
        let kinds = [RecordKind::SWITCH, RecordKind::SWITCH_CPU_WIDE];
        self.timed && kinds.iter().any(|kind| self.statistics.records.contains_key(kind))
    }

    /// Every thread's transitions, in the order of the file. The idle task's are left out.
    pub fn switches(&self) -> impl Iterator<Item = Switch> {
        let records = self.switch_runs.0.iter().flat_map(move |(part, run)| {
            let mut rest = &self.parts[*part][run.clone()];
            std::iter::from_fn(move || {
                let record = Record::parse(rest, self.header.order)?;
                rest = &rest[record.size()..];
                Some(record)
            })
        });
        let switches = records.filter_map(|record| self.switch(&record));
        switches.filter(|switch| switch.tid != 0 && switch.tid != Task::UNKNOWN)
    }

    fn switch(&self, record: &Record) -> Option<Switch> {
        let has = |bit| record.misc & bit != 0;
        let ids = |tid| record.order.u32(record.body, 0).zip(record.order.u32(record.body, tid));
        let stamp = self.header.events.stamp(record);
        let time = stamp.time.filter(|time| *time != u64::MAX)?;
        let (transition, (pid, tid)) = match record.kind {
            RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE => {
                let transition = match (has(misc::SWITCH_OUT), has(misc::SWITCH_OUT_PREEMPT)) {
                    (false, _) => Transition::In,
                    (true, true) => Transition::Preempted,
                    (true, false) => Transition::Blocked,
                };
                (transition, stamp.task?)
            }
            RecordKind::FORK if time == 0 || has(misc::FORK_EXEC) => (Transition::Found, ids(8)?),
            RecordKind::FORK => (Transition::Forked, ids(8)?),
            RecordKind::EXIT => (Transition::Exited, ids(8)?),
            RecordKind::COMM if time != 0 && has(misc::COMM_EXEC) => (Transition::Exec, ids(4)?),
            _ => return None,
        };
        Some(Switch { tid, time, transition, pid })
    }
}
