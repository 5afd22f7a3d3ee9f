//! A stand-in kernel for tests, with PMUs that have few counters and take turns.
//!
//! Nothing happens by itself: [`Simulated::run`] lets time pass, a millisecond at a time.

#[cfg(feature = "record")]
mod buffers;
mod golden_cove;
mod pmus;
#[cfg(feature = "record")]
mod rings;
mod world;

use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use golden_cove::GoldenCove;
use hwtally_format::attr::Attr;
pub use pmus::CorePmu;
#[cfg(feature = "record")]
pub use rings::SimulatedWorkload;
use world::World;

use crate::{AttachPoint, Circumstances, Errno, Kernel};

/// A PMU with its driver. Events are given in the order in which they were added.
pub trait Pmu: Send {
    /// Whether the event is this PMU's.
    fn claims(&self, attr: &Attr) -> bool;

    /// The driver's answer to an open. `group` has this PMU's earlier members.
    fn accepts(&self, attr: &Attr, place: &AttachPoint, group: &[Attr]) -> Result<(), Errno>;

    /// Whether these events can be on the counters of `cpu` at once.
    fn fits(&self, cpu: u32, events: &[Attr]) -> bool;

    /// Lets `time` pass with these events on the counters, and returns what each counted. It is
    /// called for every CPU, with no events if there are none.
    fn count(&mut self, cpu: u32, events: &[Attr], time: Duration) -> Vec<u64>;
}

/// A thread on a CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Running<'a> {
    /// The thread; 0 is the one that opens the events.
    pub tid: u32,
    /// Its CPU.
    pub cpu: u32,
    /// Its cgroup's name.
    pub cgroup: &'a str,
}

/// The simulated kernel. It starts with software events only, and a privileged caller.
#[derive(Clone)]
pub struct Simulated(Arc<Mutex<World>>);

/// An open event of the simulated kernel.
pub struct SimulatedEvent {
    kernel: Simulated,
    id: usize,
}

impl Simulated {
    /// A machine with this many CPUs.
    pub fn new(cpus: u32) -> Self {
        Self(Arc::new(Mutex::new(World::new(cpus)))).with_pmu(pmus::Software)
    }

    /// Adds a PMU. The first that claims an event gets it.
    pub fn with_pmu(self, pmu: impl Pmu + 'static) -> Self {
        self.world().pmus.push(Box::new(pmu));
        self
    }

    /// Changes the settings, such as the caller's privilege.
    pub fn with_circumstances(self, change: impl FnOnce(&mut Circumstances)) -> Self {
        change(&mut self.world().circumstances);
        self
    }

    /// Lets time pass in steps of `tick`, for long runs.
    pub fn with_tick(self, tick: Duration) -> Self {
        self.world().tick = tick;
        self
    }

    /// Starts the events that wait for this thread's exec.
    pub fn exec(&self, tid: u32) {
        self.world().exec(tid);
    }

    /// Lets `time` pass while these threads run and the other CPUs idle.
    pub fn run(&self, time: Duration, threads: &[Running]) {
        let tick = self.world().tick;
        let mut left = time;
        while !left.is_zero() {
            self.world().turn(left.min(tick), threads);
            left = left.saturating_sub(tick);
        }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kernel for Simulated {
    type Event = SimulatedEvent;

    fn open(
        &self,
        attr: &Attr,
        place: &AttachPoint,
        leader: Option<&SimulatedEvent>,
    ) -> Result<SimulatedEvent, Errno> {
        let id = self.world().open(attr, place, leader.map(|leader| leader.id))?;
        Ok(SimulatedEvent { kernel: self.clone(), id })
    }

    fn enable(&self, event: &SimulatedEvent) -> Result<(), Errno> {
        self.world().set_enabled(event.id, true);
        Ok(())
    }

    fn disable(&self, event: &SimulatedEvent) -> Result<(), Errno> {
        self.world().set_enabled(event.id, false);
        Ok(())
    }

    fn read(&self, event: &SimulatedEvent, words: &mut [u64]) -> Result<usize, Errno> {
        let values = self.world().read(event.id);
        words.get_mut(..values.len()).ok_or(Errno::NOSPC)?.copy_from_slice(&values);
        Ok(values.len())
    }

    fn id(&self, event: &SimulatedEvent) -> Result<u64, Errno> {
        Ok(event.id as u64 + 1)
    }

    fn set_filter(&self, _: &SimulatedEvent, _: &CStr) -> Result<(), Errno> {
        Err(Errno::INVAL)
    }

    fn now(&self) -> Duration {
        self.world().now
    }

    fn circumstances(&self) -> Circumstances {
        self.world().circumstances.clone()
    }
}

impl Drop for SimulatedEvent {
    fn drop(&mut self) {
        self.kernel.world().close(self.id);
    }
}
