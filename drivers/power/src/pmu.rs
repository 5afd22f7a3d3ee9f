//! Running the counters, and extending them to 64 bits.

use core::ops::Index;

use crate::register::{mmcr0, mmcra};
use crate::{Generation, Pmc, Registers, Sample, Solution, Spr};

const CONDITIONS: u64 = mmcr0::PMC1CE.mask() | mmcr0::PMCJCE.mask();

/// How a 32-bit counter is kept from losing a carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// The counters wrap and never stop, so no event is lost. Call [`Pmu::read`] before any of
    /// them has seen 2<sup>32</sup> more events: for cycles at 4 GHz, once a second.
    Poll,
    /// A counter that reaches 2<sup>31</sup> freezes them all and raises the performance monitor
    /// interrupt, whose handler calls [`Pmu::handle_alert`]. Events in between are not counted.
    Interrupt,
}

/// The 64-bit total of each counter. One that the group does not use stays at 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u64; 6]);

impl Index<Pmc> for Counts {
    type Output = u64;

    fn index(&self, counter: Pmc) -> &u64 {
        &self.0[counter.index()]
    }
}

/// One hardware thread's performance monitor, programmed with a group.
#[derive(Debug)]
pub struct Pmu<R> {
    registers: R,
    solution: Solution,
    totals: Counts,
    /// Each counter as it stood when it was last added to its total.
    seen: [u32; 6],
    running: Option<Overflow>,
}

impl<R: Registers> Pmu<R> {
    /// Programs `solution`, leaving the counters stopped and at zero.
    pub fn new(registers: R, solution: &Solution) -> Self {
        let totals = Counts::default();
        let mut pmu = Self { registers, solution: *solution, totals, seen: [0; 6], running: None };
        pmu.program(solution);
        pmu
    }

    /// Replaces the group, leaving the counters stopped and at zero.
    pub fn program(&mut self, solution: &Solution) {
        self.solution = *solution;
        self.running = None;
        self.freeze();
        let controls = solution.controls();
        let filter = solution.branches.map_or(0, |filter| mmcra::IFM.place(filter as u64));
        self.registers.write(Spr::Mmcra, controls.mmcra | filter);
        self.registers.write(Spr::Mmcr1, controls.mmcr1);
        self.registers.write(Spr::Mmcr2, controls.mmcr2);
        if solution.generation >= Generation::Power10 {
            self.registers.write(Spr::Mmcr3, controls.mmcr3);
        }
        self.zero_counters();
        self.totals = Counts::default();
    }

    /// Starts all counters at the same instant. Their totals go on from where they stood.
    pub fn start(&mut self, overflow: Overflow) {
        if self.running.is_some() {
            self.stop();
        }
        // A counter left above 2^31 would raise an alert at once.
        self.zero_counters();
        self.running = Some(overflow);
        let solved = self.solution.controls().mmcr0;
        let running = match overflow {
            Overflow::Poll => solved & !CONDITIONS,
            Overflow::Interrupt => solved | mmcr0::PMAE.mask() | mmcr0::FCECE.mask(),
        };
        self.registers.write(Spr::Mmcr0, running);
    }

    /// Stops all counters at the same instant, withdraws any alert and returns the totals.
    pub fn stop(&mut self) -> Counts {
        self.freeze();
        self.running = None;
        self.read()
    }

    /// The totals so far. Running counters are not disturbed, and so are read one after another.
    pub fn read(&mut self) -> Counts {
        for placement in self.solution.placements() {
            let k = placement.counter.index();
            let now = self.registers.read(Spr::Pmc(placement.counter)) as u32;
            let gained = now.wrapping_sub(self.seen[k]);
            self.totals.0[k] = self.totals.0[k].wrapping_add(gained.into());
            self.seen[k] = now;
        }
        self.totals
    }

    /// Counts `work`, which must see fewer than 2<sup>32</sup> of any event. Totals start anew.
    pub fn measure<T>(&mut self, work: impl FnOnce() -> T) -> (T, Counts) {
        self.stop();
        self.totals = Counts::default();
        self.start(Overflow::Poll);
        let result = work();
        (result, self.stop())
    }

    /// Whether a counter has overflowed and [`Pmu::handle_alert`] is due.
    pub fn alert_pending(&mut self) -> bool {
        mmcr0::PMAO.is_set(self.registers.read(Spr::Mmcr0))
    }

    /// Adds the counters to their totals and restarts them. Returns whether there was an alert.
    pub fn handle_alert(&mut self) -> bool {
        let pending = self.alert_pending();
        if let (true, Some(overflow)) = (pending, self.running) {
            self.start(overflow);
        }
        pending
    }

    /// The last sampled instruction. Read it while the counters are frozen, as after an alert.
    pub fn sample(&mut self) -> Sample {
        let generation = self.solution.generation;
        let has_sier2 = generation >= Generation::Power10;
        let sier2 = if has_sier2 { self.registers.read(Spr::Sier2) } else { 0 };
        let sier = self.registers.read(Spr::Sier);
        Sample::new(generation, sier, sier2, self.registers.read(Spr::Mmcra))
    }

    /// Sets the run latch, which tells the processor that the thread is not idle. Before POWER10,
    /// PMC5 and PMC6 count only while it is set. Kernels manage it themselves.
    pub fn set_run_latch(&mut self, set: bool) {
        self.registers.write(Spr::Ctrl, set.into());
    }

    /// The registers. Writing a counter through them falsifies its total.
    pub fn registers_mut(&mut self) -> &mut R {
        &mut self.registers
    }

    /// Stops the counters and gives the registers back.
    pub fn release(mut self) -> R {
        self.freeze();
        self.registers
    }

    fn freeze(&mut self) {
        let solved = self.solution.controls().mmcr0;
        self.registers.write(Spr::Mmcr0, solved & !CONDITIONS | mmcr0::FC.mask());
    }

    fn zero_counters(&mut self) {
        for counter in Pmc::ALL {
            self.registers.write(Spr::Pmc(counter), 0);
        }
        self.seen = [0; 6];
    }
}
