//! Which thread ran where and when. SPE names the thread itself only for a privileged recorder,
//! on a kernel with `CONFIG_PID_IN_CONTEXTIDR`, and never names the process.

use std::collections::{BTreeMap, HashMap};

use crate::record::{Record, RecordKind, misc};

/// The fields at the end of a record that say where and when it was written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    /// The process and the thread.
    pub task: Option<(u32, u32)>,
    /// The time.
    pub time: Option<u64>,
    /// The CPU.
    pub cpu: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Threads {
    /// The thread that took over, by CPU and time.
    arrivals: BTreeMap<(u32, u64), u32>,
    processes: HashMap<u32, u32>,
}

impl Threads {
    pub(super) fn observes(kind: RecordKind) -> bool {
        use RecordKind as Kind;
        matches!(
            kind,
            Kind::SWITCH | Kind::SWITCH_CPU_WIDE | Kind::ITRACE_START | Kind::COMM | Kind::FORK
        )
    }

    pub(super) fn observe(&mut self, record: &Record, stamp: Stamp) {
        let task_at =
            |pid, tid| record.order.u32(record.body, pid).zip(record.order.u32(record.body, tid));
        let leaves = record.misc & misc::SWITCH_OUT != 0;
        let (task, arrives) = match record.kind {
            RecordKind::SWITCH => (stamp.task, !leaves),
            RecordKind::SWITCH_CPU_WIDE if leaves => (task_at(0, 4), true),
            RecordKind::SWITCH_CPU_WIDE => (stamp.task, true),
            RecordKind::ITRACE_START => (task_at(0, 4), true),
            RecordKind::COMM => (task_at(0, 4), record.misc & misc::COMM_EXEC != 0),
            RecordKind::FORK => (task_at(0, 8), false),
            _ => return,
        };
        // A thread that is past its exit has no number.
        let Some((pid, tid)) = task.filter(|(_, tid)| *tid != u32::MAX) else { return };
        self.processes.insert(tid, pid);
        if arrives && let Some(place) = stamp.cpu.zip(stamp.time) {
            self.arrivals.insert(place, tid);
        }
    }

    pub(super) fn running(&self, cpu: u32, time: u64) -> Option<u32> {
        self.arrivals.range((cpu, 0)..=(cpu, time)).next_back().map(|(_, tid)| *tid)
    }

    pub(super) fn process_of(&self, tid: u32) -> Option<u32> {
        self.processes.get(&tid).copied()
    }
}
