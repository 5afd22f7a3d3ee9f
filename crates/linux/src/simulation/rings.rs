//! The simulated kernel's ring buffers, and the samples that its events write to them.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use hwtally_format::attr::{AttrFlags, ReadFormat};
use hwtally_format::spe::TimeConversion;
use hwtally_format::write::{Records, SampleFields};

use super::buffers::Buffer;
use super::world::World;
use super::{Running, Simulated, SimulatedEvent};
use crate::Errno;
use crate::process::{End, ProcessError};
use crate::record::{Ring, RingKernel};

/// Threads that run for a while and then end.
#[derive(Clone, Debug)]
pub struct SimulatedWorkload {
    /// The threads, each its own process.
    pub threads: Vec<Running<'static>>,
    /// How much longer they run.
    pub time: Duration,
}

/// A mapped ring of the simulated kernel.
pub struct SimulatedRing {
    kernel: Simulated,
    owner: usize,
}

impl World {
    /// Writes a sample for each overflow since the last call. Says whether a ring is half full.
    fn write_samples(&mut self, threads: &[Running]) -> bool {
        for (id, (owner, overflows)) in &mut self.rings.outputs {
            let Some(event) = self.events.get(id) else { continue };
            let (attr, cpu) = (&event.attr, event.place.cpu.unwrap_or(0));
            let due = match attr.flags.contains(AttrFlags::FREQ) {
                true => event.running_ns * attr.sample_period / 1_000_000_000,
                false => event.value.checked_div(attr.sample_period).unwrap_or(0),
            };
            let done = std::mem::replace(overflows, due);
            let buffer = owner.and_then(|owner| self.rings.buffers.get_mut(&owner));
            let Some(buffer) = buffer.filter(|_| done < due) else { continue };
            let is_group = attr.read_format.contains(ReadFormat::GROUP);
            let is_read = |other, leader| other == *id || (is_group && leader == event.leader);
            let members = self.events.iter().filter(|(other, e)| is_read(**other, e.leader));
            let values: Vec<_> = members.map(|(id, e)| [e.value, *id as u64 + 1]).collect();
            let count = is_group.then_some(values.len() as u64);
            let readings: Vec<_> = count.into_iter().chain(values.concat()).collect();
            let tid = threads.iter().find(|thread| thread.cpu == cpu).map_or(0, |t| t.tid);
            let mut notice = Records::new(attr, *id as u64 + 1);
            let mut sample =
                notice.task(tid, tid).cpu(cpu).time(self.now.as_nanos() as u64).clone();
            let period = event.value / due;
            sample.sample(&SampleFields { period, readings: &readings, ..Default::default() });
            let notice = if buffer.lost > 0 { notice.lost(buffer.lost).as_bytes() } else { &[] };
            let room = buffer.size.saturating_sub(buffer.bytes.len() + notice.len());
            let fitting = (due - done).min((room / sample.as_bytes().len()) as u64);
            if fitting > 0 {
                buffer.bytes.extend_from_slice(notice);
                buffer.bytes.extend_from_slice(&sample.as_bytes().repeat(fitting as usize));
                buffer.lost = 0;
            }
            buffer.lost += due - done - fitting;
        }
        self.rings.buffers.values().any(|buffer| buffer.bytes.len() * 2 >= buffer.size)
    }
}

impl RingKernel for Simulated {
    type Ring = SimulatedRing;
    type Poller = ();
    type Workload = SimulatedWorkload;

    fn map(
        &self,
        event: &SimulatedEvent,
        size: usize,
        _: Option<usize>,
    ) -> Result<SimulatedRing, Errno> {
        self.world().rings.buffers.insert(event.id, Buffer { bytes: Vec::new(), size, lost: 0 });
        self.set_output(event, event)?;
        Ok(SimulatedRing { kernel: self.clone(), owner: event.id })
    }

    fn set_output(&self, event: &SimulatedEvent, owner: &SimulatedEvent) -> Result<(), Errno> {
        let mut world = self.world();
        let [own, owners] = [event, owner].map(|event| world.events[&event.id].place.cpu);
        if own != owners || !world.rings.buffers.contains_key(&owner.id) {
            return Err(Errno::INVAL);
        }
        world.rings.outputs.entry(event.id).or_default().0 = Some(owner.id);
        Ok(())
    }

    fn remove_output(&self, event: &SimulatedEvent) -> Result<(), Errno> {
        self.world().rings.outputs.entry(event.id).or_default().0 = None;
        Ok(())
    }

    fn watch(&self, (): &(), _: BorrowedFd) -> Result<(), Errno> {
        Ok(())
    }

    fn poller(&self, _: &[&SimulatedEvent]) -> Result<(), Errno> {
        Ok(())
    }

    fn poll(
        &self,
        (): &(),
        workload: &mut SimulatedWorkload,
        timeout: Duration,
    ) -> Result<Option<End>, ProcessError> {
        self.world().rings.runnable_threads = workload.threads.len() as u64;
        let tick = self.world().tick;
        for _ in 0..(timeout.min(workload.time).as_nanos() / tick.as_nanos()).max(1) {
            self.run(tick, &workload.threads);
            workload.time = workload.time.saturating_sub(tick);
            if self.world().write_samples(&workload.threads) {
                break;
            }
        }
        Ok(workload.time.is_zero().then_some(End::TargetGone))
    }

    fn stop(&self, workload: &mut SimulatedWorkload) {
        workload.time = Duration::ZERO;
    }

    fn hasten(&self) {}

    fn runnable_threads(&self) -> Option<u64> {
        Some(self.world().rings.runnable_threads)
    }

    fn usable_cpus(&self) -> usize {
        self.online_cpus().map_or(1, |cpus| cpus.len())
    }

    fn online_cpus(&self) -> Option<Vec<u32>> {
        self.world().circumstances.online.clone()
    }
}

impl Ring for SimulatedRing {
    fn drain(&mut self, take: impl FnOnce([&[u8]; 2])) {
        if let Some(buffer) = self.kernel.world().rings.buffers.get_mut(&self.owner) {
            take([&std::mem::take(&mut buffer.bytes), &[]]);
        }
    }

    fn drain_aux(&mut self, _: impl FnOnce(u64, [&[u8]; 2])) {}

    fn time_conversion(&self) -> Option<TimeConversion> {
        None
    }
}

impl Drop for SimulatedRing {
    fn drop(&mut self) {
        self.kernel.world().rings.buffers.remove(&self.owner);
    }
}
