//! Running the counters, extending them to 64 bits, and sampling on their alerts.

use core::ops::Index;

use crate::register::{mmcr0, mmcra};
use crate::{Alert, Context, Generation, PeriodError, Pmc, Registers, Sample, Solution, Spr};

const CONDITIONS: u64 = mmcr0::PMC1CE.mask() | mmcr0::PMCJCE.mask();
/// A counter raises an alert when it reaches this value.
const NEGATIVE: u32 = 1 << 31;

/// How a 32-bit counter is kept from losing a carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// The counters wrap and never stop, so no event is lost. Call [`Pmu::read`] before any of
    /// them has seen 2<sup>32</sup> more events: for cycles at 4 GHz, once a second.
    Poll,
    /// A counter that reaches 2<sup>31</sup> freezes them all and raises the performance monitor
    /// interrupt, whose handler calls [`Pmu::handle_alert`] or [`Pmu::take_samples`]. Events in
    /// between are not counted. Sampling needs this mode.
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
///
/// The counters share their control registers, so the monitor cannot be split between owners.
/// [`Pmu::new`] saves what it finds, and [`Pmu::release`] puts that back.
#[derive(Debug)]
pub struct Pmu<R> {
    registers: R,
    solution: Solution,
    totals: Counts,
    /// Each counter as it stood when it was last added to its total.
    seen: [u32; 6],
    running: Option<Overflow>,
    /// Each counter's sampling period, or 0.
    periods: [u32; 6],
    /// Each counter's total when its current period began.
    period_starts: Counts,
    /// The previous owner's registers.
    found: Context,
    was_in_use: bool,
}

impl<R: Registers> Pmu<R> {
    /// Saves the monitor's state, and programs `solution`. The counters are stopped and at zero.
    pub fn new(mut registers: R, solution: &Solution) -> Self {
        let was_in_use = registers.set_in_use(true);
        let mut pmu = Self {
            found: Context::save(&mut registers, solution.generation),
            was_in_use,
            registers,
            solution: *solution,
            totals: Counts::default(),
            seen: [0; 6],
            running: None,
            periods: [0; 6],
            period_starts: Counts::default(),
        };
        pmu.program(solution);
        pmu
    }

    /// The group that is programmed.
    pub const fn solution(&self) -> &Solution {
        &self.solution
    }

    /// Replaces the group, leaving the counters stopped, at zero and without periods.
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
        (self.totals, self.period_starts, self.periods) = Default::default();
        self.load_counters();
    }

    /// Makes `counter` raise an alert after every `period` events, from 1 to 2<sup>31</sup>, or
    /// with `None` only count. It stops the counters: start them with [`Overflow::Interrupt`].
    pub fn set_period(&mut self, counter: Pmc, period: Option<u32>) -> Result<(), PeriodError> {
        if !self.solution.placements().iter().any(|placement| placement.counter == counter) {
            return Err(PeriodError::NotInGroup(counter));
        }
        if let Some(period) = period.filter(|period| !(1..=NEGATIVE).contains(period)) {
            return Err(PeriodError::OutOfRange(period));
        }
        self.period_starts.0[counter.index()] = self.stop()[counter];
        self.periods[counter.index()] = period.unwrap_or(0);
        Ok(())
    }

    /// Starts all counters at the same instant. Their totals go on from where they stood.
    pub fn start(&mut self, overflow: Overflow) {
        if self.running.is_some() {
            self.stop();
        }
        self.load_counters();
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
        let totals = self.read();
        if self.running.take() == Some(Overflow::Poll) {
            // No sample could be taken, so none stands for these events.
            self.period_starts = totals;
        }
        totals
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
        (self.totals, self.period_starts) = Default::default();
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
        self.take_samples(|_| {})
    }

    /// As [`Pmu::handle_alert`], and calls `each` for every counter whose period has ended. The
    /// counters are frozen meanwhile, so `each` is not counted.
    ///
    /// ```
    /// use hwtally_power::model::{Model, State};
    /// use hwtally_power::{Code, Core, Generation, Overflow, Pmc, Pmu};
    ///
    /// let solution = Core::new(Generation::Power9).solve(&[Code::RUN_CYCLES.into()])?;
    /// let mut pmu = Pmu::new(Model::new(Generation::Power9), &solution);
    /// pmu.set_period(Pmc::Pmc6, Some(10_000))?;
    /// pmu.start(Overflow::Interrupt);
    /// pmu.registers_mut().occur(State::Kernel, Code::RUN_CYCLES, 10_000);
    ///
    /// // In the handler at 0xf00:
    /// assert!(pmu.take_samples(|alert| assert_eq!(alert.events, 10_000)));
    /// # Ok::<(), Box<dyn core::error::Error>>(())
    /// ```
    pub fn take_samples(&mut self, mut each: impl FnMut(&Alert)) -> bool {
        let pending = self.alert_pending();
        let (true, Some(overflow)) = (pending, self.running) else { return pending };
        let totals = self.stop();
        for index in 0..self.solution.placements().len() {
            let placement = self.solution.placements()[index];
            let (counter, k) = (placement.counter, placement.counter.index());
            let events = totals[counter].wrapping_sub(self.period_starts[counter]);
            if self.periods[k] != 0 && events >= self.periods[k].into() {
                self.period_starts.0[k] = totals[counter];
                let sample = self.sample();
                each(&Alert::read(&mut self.registers, sample, placement, events));
            }
        }
        self.start(overflow);
        true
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

    /// Puts the monitor back as [`Pmu::new`] found it, and gives the registers back.
    pub fn release(mut self) -> R {
        self.found.restore(&mut self.registers);
        self.registers.set_in_use(self.was_in_use);
        self.registers
    }

    fn freeze(&mut self) {
        let solved = self.solution.controls().mmcr0;
        self.registers.write(Spr::Mmcr0, solved & !CONDITIONS | mmcr0::FC.mask());
    }

    /// Zeroes the counters that only count, since one left above 2^31 would raise an alert at once,
    /// and sets the others to reach 2^31 as their periods end.
    fn load_counters(&mut self) {
        for counter in Pmc::ALL {
            let k = counter.index();
            let counted = self.totals[counter].wrapping_sub(self.period_starts[counter]);
            self.seen[k] = match self.periods[k] {
                0 => 0,
                period => NEGATIVE - u64::from(period).saturating_sub(counted).max(1) as u32,
            };
            self.registers.write(Spr::Pmc(counter), self.seen[k].into());
        }
    }
}
