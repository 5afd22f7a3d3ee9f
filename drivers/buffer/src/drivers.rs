//! From each driver's values to records.

use hwtally_amu::Snapshot;
use hwtally_pmuv3::Sampler;
use hwtally_power::Alert;

use crate::stack::strip_pointer_authentication;
use crate::{Access, Buffer, Event, Level, Sample, Stack};

/// The code that an overflow interrupt stopped, as its handler found it.
#[derive(Clone, Copy, Debug)]
pub struct Interrupted {
    time: u64,
    pc: u64,
    level: Level,
    frames: Option<Frames>,
}

#[derive(Clone, Copy, Debug)]
struct Frames {
    stack: Stack,
    first: usize,
    link: usize,
}

impl Interrupted {
    /// It was at `pc`, which is ELR on Arm and SRR0 on POWER. `time` is by the buffer's clock.
    pub const fn new(time: u64, pc: u64, level: Level) -> Self {
        Self { time, pc, level, frames: None }
    }

    /// Also records its call stack, reading nothing outside `stack`. `frame_pointer` and `link`
    /// are its x29 and x30 on AArch64, and its r1 and LR on POWER.
    ///
    /// Arm code must be built with frame pointers. In AArch32, only LLVM's frame layout is followed.
    #[must_use]
    pub const fn with_stack(self, stack: Stack, frame_pointer: usize, link: usize) -> Self {
        Self { frames: Some(Frames { stack, first: frame_pointer, link }), ..self }
    }

    fn sample(&self, event: Event, period: u64) -> Sample {
        let Self { time, pc, level, frames } = *self;
        let link = frames.map(|frames| strip_pointer_authentication(frames.link));
        Sample { time, event, period, level, pc, exact: false, access: None, link }
    }
}

impl Buffer<'_> {
    /// All that the handler of PMUv3's interrupt must do for one sampler: if its counter has
    /// overflowed, adds a sample and begins the next period. Returns whether it had overflowed.
    pub fn on_pmuv3_overflow(
        &self,
        sampler: &Sampler,
        registers: &mut impl hwtally_pmuv3::Registers,
        interrupted: &Interrupted,
    ) -> bool {
        sampler.on_overflow(registers, |events| {
            let frames = interrupted.frames.into_iter();
            let callers = frames.flat_map(|frames| frames.stack.arm_callers(frames.first));
            self.sample(&interrupted.sample(sampler.counter().event().into(), events), callers);
        })
    }

    /// All that POWER's handler at 0xf00 must do: adds a sample for each counter whose period has
    /// ended, and restarts the counters. Returns whether there was an alert.
    pub fn on_power_alert(
        &self,
        pmu: &mut hwtally_power::Pmu<impl hwtally_power::Registers>,
        interrupted: &Interrupted,
    ) -> bool {
        pmu.take_samples(|alert| {
            let mut sample = power_sample(alert, interrupted);
            // The interrupt may come after the sampled instruction's state has been left.
            let frames = interrupted.frames.filter(|_| sample.level == interrupted.level);
            sample.link = sample.link.filter(|_| frames.is_some());
            let frames = frames.into_iter();
            self.sample(&sample, frames.flat_map(|it| it.stack.power_callers(it.first)));
        })
    }

    /// Adds the AMU's running counters, at the snapshot's own time: the clock must be CNTPCT.
    pub fn amu_snapshot(&self, snapshot: &Snapshot) -> bool {
        self.readings(snapshot.cntpct(), snapshot.running())
    }

    /// Adds the DDR monitor's counts, and the bytes read and written if its group gives them.
    pub fn ddr_counts(&self, time: u64, counts: &hwtally_imx9_ddr::Counts) -> bool {
        let group = counts.group();
        let events = group.assignments().map(|(request, _)| Event::ddr(group.soc(), request));
        let bytes = counts.traffic().into_iter().flat_map(|traffic| {
            [(Event::DDR_READ_BYTES, traffic.read), (Event::DDR_WRITTEN_BYTES, traffic.written)]
        });
        self.readings(time, bytes.chain(events.zip(counts.iter())))
    }
}

fn power_sample(alert: &Alert, interrupted: &Interrupted) -> Sample {
    let sample = interrupted.sample(alert.code.into(), alert.events);
    let Some(instruction) = alert.instruction else { return sample };
    let access = instruction.marked.filter(|marked| marked.data_source() != 0).map(|marked| {
        let weight = marked.weight();
        let part = |cycles: Option<u16>| u64::from(cycles.unwrap_or(0));
        let stages = part(weight.finish_cycles) << 32 | part(weight.dispatch_cycles) << 48;
        Access {
            address: instruction.data_address.unwrap_or(0),
            source: marked.data_source(),
            weight: u64::from(weight.latency) | stages,
        }
    });
    let (pc, level) = (instruction.address, instruction.state.into());
    Sample { pc, level, exact: instruction.marked.is_some(), access, ..sample }
}
