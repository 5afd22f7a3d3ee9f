//! What this machine can do, found by opening events on our own thread and closing them again.

use std::hint::black_box;

use hwtally_events::{Arch, Counters, Machine, Pmu};
use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_linux::counting::free_counters;
use hwtally_linux::record::memory::Source;
use hwtally_linux::{AttachPoint, Fallbacks, Kernel, Opened, Subject, attr_of, open};

use super::check::{Ability, Cause, Check, Obstacle};
use super::described;
use hwtally_format::text::grouped;

/// Fallbacks that do not change what is being asked.
const EXACTLY: Fallbacks = Fallbacks { user_only: false, ..Fallbacks::ALL };

struct Doctor<'a, K> {
    kernel: &'a K,
    machine: &'a Machine,
}

/// An Arm core that no table lists has the counters that can be opened, and the cycle counter.
pub(super) fn size_unknown_cores(kernel: &impl Kernel, machine: &mut Machine) {
    for index in 0..machine.pmus.len() {
        let pmu = &machine.pmus[index];
        let is_unknown =
            machine.arch == Arch::Arm && pmu.core.is_some_and(|core| core.counters.is_none());
        let free = is_unknown.then(|| free_counters(kernel, machine, pmu, usize::MAX)).flatten();
        let all = free.filter(|free| free.shortfall.is_none());
        if let Some((all, core)) = all.zip(machine.pmus[index].core.as_mut()) {
            core.counters = Some(Counters { general: all.count, fixed: 1 });
        }
    }
}

pub(super) fn checks(kernel: &impl Kernel, machine: &Machine) -> Vec<Check> {
    let doctor = Doctor { kernel, machine };
    vec![
        Check::of(Ability::SoftwareEvents, doctor.here("task-clock:u").map(|_| "")),
        doctor.hardware(),
        Check::of(
            Ability::Topdown,
            doctor.here("cycles:u").and_then(|_| described::topdown(machine)),
        ),
        Check::of(Ability::Kernel, doctor.kernel_share()),
        Check::of(Ability::WholeCpus, doctor.whole_cpus()),
        Check::of(Ability::Uncore, doctor.uncore()),
        Check::of(Ability::Tracepoints, doctor.tracepoints()),
        Check::of(Ability::Breakpoints, doctor.here("mem:0x1000/4:w:u").map(|_| "")),
        doctor.sampling(),
        Check::of(Ability::PreciseSampling, doctor.precise()),
        Check::of(Ability::BranchStacks, doctor.branch_stacks()),
        doctor.memory(),
    ]
}

impl<K: Kernel> Doctor<'_, K> {
    /// The attrs of the first group of `events`.
    fn attrs(&self, events: &str) -> Result<Vec<Attr>, Obstacle> {
        let groups = self
            .machine
            .resolve(&[events])
            .map_err(|error| Obstacle::unsupported(error.problem))?;
        let attr = |event| {
            let attr = attr_of(event).map_err(Obstacle::unsupported)?;
            Ok(Attr { flags: attr.flags | AttrFlags::DISABLED, ..attr })
        };
        groups.iter().take(1).flat_map(|group| &group.events).map(attr).collect()
    }

    /// Opens a group, and gives its last member.
    fn open(
        &self,
        attrs: &[Attr],
        fallbacks: Fallbacks,
        place: &AttachPoint,
    ) -> Result<Opened<K::Event>, Obstacle> {
        let mut opened: Vec<Opened<K::Event>> = Vec::new();
        for attr in attrs {
            let leader = opened.first().map(|leader| &leader.event);
            opened.push(open(self.kernel, attr, fallbacks, place, leader)?);
        }
        opened.pop().ok_or_else(|| Obstacle::unsupported("there is no such event"))
    }

    fn here(&self, event: &str) -> Result<Opened<K::Event>, Obstacle> {
        let groups = self.machine.resolve(&[event]).unwrap_or_default();
        let native_config =
            groups.first().and_then(|group| group.events[0].encoding()?.native_config);
        self.open(
            &self.attrs(event)?,
            Fallbacks { native_config, ..EXACTLY },
            &AttachPoint::THIS_THREAD,
        )
    }

    fn hardware(&self) -> Check {
        // An emulator may have cycles and no instructions.
        let opened = self.here("instructions:u").or_else(|_| self.here("cycles:u"));
        let outcome = opened.and_then(|opened| {
            self.see_it_count(&opened.event)?;
            Ok(described::counters(self.machine).unwrap_or_default())
        });
        let shortfall = |pmu| free_counters(self.kernel, self.machine, pmu, usize::MAX)?.shortfall;
        let held = self.machine.core_pmus().find_map(shortfall);
        let held =
            held.map(|reason| Obstacle { cause: Cause::ResourceLimit, reason, remedy: None });
        Check::of(Ability::HardwareEvents, outcome).limited_by(held)
    }

    /// Some hypervisors let a counter open and never connect it.
    fn see_it_count(&self, event: &K::Event) -> Result<(), Obstacle> {
        let mut count = [0];
        let started = self.kernel.now();
        let read = self.kernel.enable(event).and_then(|()| {
            (0..10_000).for_each(|turn| _ = black_box(turn));
            self.kernel.read(event, &mut count)
        });
        // On a hybrid CPU, this thread may have been on another core type all along.
        if read.is_ok() && count == [0] && self.kernel.now() > started && !self.machine.is_hybrid()
        {
            return Err(Obstacle {
                cause: Cause::NoPmu,
                reason: "a counter opens, but stays at 0 while code runs".to_owned(),
                remedy: Some(
                    "stop other profilers, and check the PMU settings of the hypervisor or the firmware".to_owned(),
                ),
            });
        }
        Ok(())
    }

    fn kernel_share(&self) -> Result<&'static str, Obstacle> {
        // A locked-down kernel shows itself only when asked for its registers.
        let mut attrs = self.attrs("cpu-clock/period=1000000/k")?;
        self.open(&attrs, EXACTLY, &AttachPoint::THIS_THREAD)?;
        for attr in &mut attrs {
            (attr.sample_type, attr.sample_regs_intr) = (SampleType::REGS_INTR, 1);
        }
        match self.open(&attrs, EXACTLY, &AttachPoint::THIS_THREAD) {
            Err(obstacle) if obstacle.cause == Cause::Lockdown => {
                Ok("but for its registers: the kernel is locked down")
            }
            _ => Ok(""),
        }
    }

    /// The event stays disabled, so nothing of other programs is seen.
    fn whole_cpus(&self) -> Result<&'static str, Obstacle> {
        let place =
            AttachPoint { subject: Subject::Everything, cpu: self.machine.online.first().copied() };
        self.open(&self.attrs("cpu-clock")?, EXACTLY, &place).map(|_| "")
    }

    fn uncore(&self) -> Result<String, Obstacle> {
        let families = described::uncore(self.machine)?;
        let attempt = |pmu: &Pmu| {
            let events = self.machine.named_events(pmu);
            let name = events
                .iter()
                .find(|event| !event.terms.contains('?'))
                .map_or("", |event| &event.name);
            let place = AttachPoint {
                subject: Subject::Everything,
                cpu: pmu.cpumask().and_then(|cpus| cpus.first().copied()),
            };
            self.open(&self.attrs(&format!("{}/{name}/", pmu.name))?, EXACTLY, &place).map(drop)
        };
        let (mut working, mut obstacles) = (Vec::new(), Vec::new());
        for (name, pmu) in families {
            match attempt(pmu) {
                Ok(()) => working.push((name, pmu)),
                Err(obstacle) => obstacles.push(obstacle),
            }
        }
        let obstacle = obstacles.into_iter().next().filter(|_| working.is_empty());
        obstacle.map_or_else(|| Ok(described::names(&working)), Err)
    }

    fn tracepoints(&self) -> Result<&'static str, Obstacle> {
        self.here("task-clock:u")?;
        self.machine.tracefs()?;
        self.here("sched:sched_process_exec").map(|_| "")
    }

    fn sampling(&self) -> Check {
        let rate = self.kernel.circumstances().max_sample_rate;
        let rate = rate
            .map(|rate| format!(", up to {} times a second", grouped(rate)))
            .unwrap_or_default();
        match self.here("cycles/period=1000000/u") {
            Ok(_) => Check::of(Ability::Sampling, Ok(format!("on hardware events{rate}"))),
            Err(obstacle) => {
                let timer = self
                    .here("cpu-clock/period=1000000/u")
                    .map(|_| format!("on a timer only{rate}"));
                Check::of(Ability::Sampling, timer).limited_by(Some(obstacle))
            }
        }
    }

    fn precise(&self) -> Result<String, Obstacle> {
        self.here("cycles/period=1000000/u")?;
        // Only x86 checks the level. Elsewhere it is accepted, and ignored.
        let skids = || Obstacle::unsupported("`cycles` can be sampled here only with skid");
        if self.machine.arch != Arch::X86 {
            return Err(skids());
        }
        let attrs = self.attrs("cycles/period=1000000/P")?;
        match self.open(&attrs, Fallbacks::ALL, &AttachPoint::THIS_THREAD)?.attr.precise_ip() {
            level @ 1.. => Ok(format!("up to :{}", "p".repeat(level.into()))),
            0 => Err(skids()),
        }
    }

    fn branch_stacks(&self) -> Result<String, Obstacle> {
        self.here("cycles/period=1000000,branch_type=any/u")?;
        let depth = self.machine.core_pmus().find_map(|pmu| pmu.cap("branches"));
        Ok(depth.map(|depth| format!("{depth} deep")).unwrap_or_default())
    }

    fn memory(&self) -> Check {
        let hardware = described::memory_source(self.machine).and_then(|choice| {
            let mut attrs = self.attrs(choice.events.first().map_or("", String::as_str))?;
            attrs.iter_mut().for_each(|attr| attr.sample_period = 1 << 20);
            self.open(&attrs, Fallbacks::ALL, &AttachPoint::THIS_THREAD).map(|_| choice.source)
        });
        match hardware {
            Ok(source) => Check::of(Ability::MemorySampling, Ok(source)),
            Err(obstacle) => {
                let inferred = self
                    .here("cpu-clock/period=1000000/u")
                    .map(|_| format!("by {}", Source::Inference));
                Check::of(Ability::MemorySampling, inferred).limited_by(Some(obstacle))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hwtally_linux::simulation::{CorePmu, Simulated};

    use super::super::check::Status;
    use super::*;

    fn verdict(
        kernel: &Simulated,
        machine: &Machine,
        ability: Ability,
    ) -> (Status, Option<Obstacle>) {
        let check =
            checks(kernel, machine).into_iter().find(|check| check.ability == ability).unwrap();
        (check.status, check.obstacle)
    }

    fn zen() -> Machine {
        Machine::from_model("zen4").unwrap()
    }

    #[test]
    fn a_whole_pmu_works() {
        let kernel = Simulated::new(4).with_pmu(CorePmu::new(6));
        for ability in
            [Ability::SoftwareEvents, Ability::HardwareEvents, Ability::Topdown, Ability::Sampling]
        {
            assert_eq!(verdict(&kernel, &zen(), ability), (Status::Works, None), "{ability:?}");
        }
    }

    #[test]
    fn the_watchdog_is_named_as_the_holder_of_a_counter() {
        let kernel = Simulated::new(4).with_pmu(CorePmu { taken: 1, ..CorePmu::new(6) });
        let mut machine = zen();
        machine.nmi_watchdog = Some(true);
        let (status, obstacle) = verdict(&kernel, &machine, Ability::HardwareEvents);
        assert_eq!(status, Status::Limited);
        assert!(
            obstacle
                .unwrap()
                .reason
                .contains("only 5 of the 6 general counters of cpu are free: the NMI")
        );
    }

    #[test]
    fn a_missing_pmu_is_not_blamed_on_permissions() {
        let kernel = Simulated::new(4).with_circumstances(|all| {
            (all.privileged, all.paranoid, all.guest) = (false, Some(2), true);
        });
        let cause = |ability| verdict(&kernel, &zen(), ability).1.map(|obstacle| obstacle.cause);
        assert_eq!(cause(Ability::SoftwareEvents), None);
        assert_eq!(cause(Ability::HardwareEvents), Some(Cause::NoPmu));
        assert_eq!(cause(Ability::Kernel), Some(Cause::Permission));
        assert_eq!(cause(Ability::WholeCpus), Some(Cause::Permission));
        assert_eq!(verdict(&kernel, &zen(), Ability::Sampling).0, Status::Limited);
    }
}
