//! Frequency from ACPI CPPC's feedback counters: the way Linux shows the AMU's first two counters.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hwtally_amu::Erratum;
use hwtally_events::CpuId;

use super::report::Gap;
use super::source::{Host, Observation, Source, Unavailable, read, read_number, require};

/// Counters that may have only 32 bits are read this often. At 5 GHz they wrap in 860 ms.
const NARROW_STEP: Duration = Duration::from_millis(100);
/// The fastest that the Arm system counter, and so the reference counter, may run.
const FASTEST_REFERENCE_HZ: f64 = 1e9;
/// How far past its stated limits a CPU may seem to be before a wrap is disbelieved.
const TOLERANCE: f64 = 1.5;
/// The same for a mean frequency. Firmware rounds its levels, and cpufreq its limits.
const RANGE_TOLERANCE: f64 = 1.2;
/// SMBIOS's first processor record, and the place of its maximum speed in MHz.
const DMI_PROCESSOR: &str = "sys/firmware/dmi/entries/4-0/raw";
const DMI_MAX_SPEED: usize = 0x14;

pub(super) struct Cppc(Vec<Cpu>);

struct Cpu {
    feedback: PathBuf,
    scale: Scale,
    plausible: RangeInclusive<f64>,
    last: Option<Feedback>,
}

#[derive(Clone, Copy)]
struct Feedback {
    reference: u64,
    delivered: u64,
}

/// From CPPC's abstract performance levels to hertz: a straight line.
struct Scale {
    /// The level at which the reference counter ticks.
    reference: f64,
    lowest: f64,
    nominal: f64,
    highest: f64,
    hertz_per_level: f64,
    hertz_at_zero: f64,
}

impl Cppc {
    pub(super) fn open(host: &Host) -> Result<Self, Unavailable> {
        let cpu = |&cpu: &u32| {
            let folder = host.of_cpu(cpu, "acpi_cppc");
            require(
                folder.exists(),
                format!("the firmware does not describe CPU {cpu} with ACPI CPPC"),
            )?;
            let (feedback, scale) =
                (folder.join("feedback_ctrs"), Scale::read(&folder, host.root)?);
            let plausible = scale.plausible(&host.of_cpu(cpu, "cpufreq"))?;
            Ok(Cpu { last: Feedback::read(&feedback).ok(), feedback, scale, plausible })
        };
        let cpus: Vec<_> = host.cpus.iter().map(cpu).collect::<Result<_, Unavailable>>()?;
        // The read fails while a counter is 0: for a moment on a CPU that is powered down, and
        // always where Linux withholds one that an erratum spoils.
        let unread = cpus.iter().find_map(|cpu| Feedback::read(&cpu.feedback).err());
        match (unread, erratum(host)) {
            (Some(error), Some(Erratum { core, counter, fault, number, .. })) => {
                Err(Unavailable::Lacking(format!(
                    "on this {core}, the AMU's {counter} {fault} (erratum {number}): {error}"
                )))
            }
            (Some(error), None) if cpus.iter().all(|cpu| cpu.last.is_none()) => Err(error),
            _ => Ok(Self(cpus)),
        }
    }
}

fn erratum(host: &Host) -> Option<&'static Erratum> {
    let cores = host.machine.core_pmus().filter_map(|pmu| Some(pmu.core.as_ref()?.id));
    [host.machine.cpu].into_iter().chain(cores).find_map(|id| match id {
        CpuId::Arm { midr } => Erratum::affecting(midr).next(),
        _ => None,
    })
}

impl Source for Cppc {
    fn longest_step(&self) -> Option<Duration> {
        let is_wide = |last: Feedback| last.reference.max(last.delivered) > u32::MAX.into();
        (!self.0.iter().all(|cpu| cpu.last.is_some_and(is_wide))).then_some(NARROW_STEP)
    }

    fn plausible(&self, index: usize) -> RangeInclusive<f64> {
        self.0[index].plausible.clone()
    }

    fn start(&mut self) {
        self.0.iter_mut().for_each(|cpu| cpu.last = Feedback::read(&cpu.feedback).ok());
    }

    fn observe(&mut self, length: Duration) -> Vec<Observation> {
        let observe = |cpu: &mut Cpu| {
            let before = std::mem::replace(&mut cpu.last, Feedback::read(&cpu.feedback).ok());
            let both = before.zip(cpu.last).ok_or(Gap::Unreadable);
            let clock = both.and_then(|(before, after)| cpu.scale.between(before, after, length));
            Observation { clock, awake: None }
        };
        self.0.iter_mut().map(observe).collect()
    }
}

impl Feedback {
    fn read(path: &Path) -> Result<Self, Unavailable> {
        read(path, |text| {
            let (reference, delivered) = text.strip_prefix("ref:")?.split_once(" del:")?;
            Some(Self { reference: reference.parse().ok()?, delivered: delivered.parse().ok()? })
        })
    }
}

/// The width of the counters is not published, so one that falls from 32 bits is taken to have 32.
fn advance(before: u64, after: u64) -> f64 {
    match u32::try_from(before) {
        Ok(narrow) if after < before => (after as u32).wrapping_sub(narrow).into(),
        _ => after.wrapping_sub(before) as f64,
    }
}

impl Scale {
    fn read(folder: &Path, root: &Path) -> Result<Self, Unavailable> {
        let number = |name| read_number(&folder.join(name)).map(|value| value as f64);
        let (lowest, nominal) = (number("lowest_perf")?, number("nominal_perf")?);
        let (reference, highest) = (number("reference_perf")?, number("highest_perf")?);
        let hertz = |name| number(name).map(|megahertz| megahertz * 1e6);
        let (lowest_hz, nominal_hz) = (hertz("lowest_freq")?, hertz("nominal_freq")?);
        let (hertz_per_level, hertz_at_zero) = if nominal_hz == 0.0 {
            (dmi_max_hertz(root)? / highest, 0.0)
        } else if lowest_hz == 0.0 || lowest_hz == nominal_hz {
            (nominal_hz / nominal, 0.0)
        } else {
            let slope = (nominal_hz - lowest_hz) / (nominal - lowest);
            (slope, nominal_hz - slope * nominal)
        };
        let reference = if reference > 0.0 { reference } else { nominal };
        let is_sane = hertz_per_level.is_finite() && hertz_per_level > 0.0 && reference > 0.0;
        require(
            is_sane,
            format!("the levels and frequencies in {} make no scale", folder.display()),
        )?;
        Ok(Self { reference, lowest, nominal, highest, hertz_per_level, hertz_at_zero })
    }

    fn hertz(&self, level: f64) -> f64 {
        (self.hertz_at_zero + self.hertz_per_level * level).max(0.0)
    }

    /// The frequencies that the CPU has, by cpufreq if that knows. Its maximum may leave boost out.
    fn plausible(&self, cpufreq: &Path) -> Result<RangeInclusive<f64>, Unavailable> {
        let limit =
            |name| read_number(&cpufreq.join(name)).ok().map(|kilohertz| kilohertz as f64 * 1e3);
        let nominal = self.hertz(self.nominal);
        let least = limit("cpuinfo_min_freq").unwrap_or(self.hertz(self.lowest)) / RANGE_TOLERANCE;
        let most = limit("cpuinfo_max_freq").unwrap_or(nominal) * RANGE_TOLERANCE;
        let wrong =
            format!("the firmware's nominal {:.0} MHz is outside cpufreq's range", nominal / 1e6);
        require((least..=most).contains(&nominal), wrong)?;
        Ok(least..=most.max(self.hertz(self.highest) * RANGE_TOLERANCE))
    }

    /// The frequency and its weight. A count that fell has wrapped if the CPU could have got
    /// there in the time, at a speed that it has; otherwise it was reset.
    fn between(
        &self,
        before: Feedback,
        after: Feedback,
        time: Duration,
    ) -> Result<(f64, f64), Gap> {
        let reference = advance(before.reference, after.reference);
        let delivered = advance(before.delivered, after.delivered);
        let level = self.reference * delivered / reference;
        if after.reference < before.reference || after.delivered < before.delivered {
            let most = self.hertz(self.highest).max(FASTEST_REFERENCE_HZ) * time.as_secs_f64();
            let is_possible = reference.max(delivered) <= most * TOLERANCE
                && (self.lowest / TOLERANCE..=self.highest * TOLERANCE).contains(&level);
            if !is_possible {
                return Err(Gap::Reset);
            }
        }
        if reference == 0.0 || delivered == 0.0 {
            return Err(Gap::Idle);
        }
        Ok((self.hertz(level), reference))
    }
}

fn dmi_max_hertz(root: &Path) -> Result<f64, Unavailable> {
    let path = root.join(DMI_PROCESSOR);
    let record = fs::read(&path).unwrap_or_default();
    let field = record.get(DMI_MAX_SPEED..).and_then(<[u8]>::first_chunk).ok_or_else(|| {
        Unavailable::Lacking(format!(
            "the firmware gives no frequencies for its performance levels, and the maximum speed \
             cannot be read from {} (root only)",
            path.display()
        ))
    })?;
    Ok(f64::from(u16::from_le_bytes(*field)) * 1e6)
}
