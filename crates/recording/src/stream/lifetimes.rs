//! Which processes have exited. Records tell only of threads.

use hashbrown::{HashMap, HashSet};
use hwtally_format::read::SideBand;

#[derive(Default)]
struct Process {
    threads: HashSet<u32>,
    /// Whether the last of its known threads has exited.
    has_exited: bool,
    /// A thread whose fork was lost shows only in its samples, so they count too.
    last_active: u64,
}

#[derive(Default)]
pub(super) struct Lifetimes {
    processes: HashMap<u32, Process>,
    /// Each running thread's process.
    owners: HashMap<u32, u32>,
}

impl Lifetimes {
    pub(super) fn sampled(&mut self, pid: u32, time: u64) {
        let process = self.processes.entry(pid).or_default();
        process.last_active = process.last_active.max(time);
    }

    /// `change`s must come in time order.
    pub(super) fn observe(&mut self, time: u64, change: &SideBand) {
        match *change {
            SideBand::Comm { pid, tid, exec, .. } => self.start(pid, tid, exec),
            SideBand::Fork { pid, tid, .. } => self.start(pid, tid, false),
            SideBand::Exit { tid } => {
                let owner = self.owners.remove(&tid);
                if let Some(process) = owner.and_then(|pid| self.processes.get_mut(&pid)) {
                    process.threads.remove(&tid);
                    process.has_exited = process.threads.is_empty();
                    process.last_active = process.last_active.max(time);
                }
            }
            _ => {}
        }
    }

    fn start(&mut self, pid: u32, tid: u32, is_exec: bool) {
        let process = self.processes.entry(pid).or_default();
        if is_exec {
            // A thread that calls exec takes its process's id, and no record ends its own.
            process.threads.drain().for_each(|tid| _ = self.owners.remove(&tid));
        }
        process.threads.insert(tid);
        process.has_exited = false;
        self.owners.insert(tid, pid);
    }

    /// The processes that had exited by `horizon`. Each is returned once.
    pub(super) fn take_exited(&mut self, horizon: u64) -> Vec<u32> {
        let gone = self
            .processes
            .extract_if(|_, process| process.threads.is_empty() && process.last_active < horizon);
        gone.filter(|(_, process)| process.has_exited).map(|(pid, _)| pid).collect()
    }
}
