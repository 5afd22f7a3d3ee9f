//! The facts about a machine that formulas ask for, such as `#num_cores`.

use std::collections::HashSet;
use std::path::Path;

use super::Coverage;
use crate::machine::processor;
use crate::names::number;
use crate::{CpuPlace, Machine, Origin};

/// More chips or cores than any POWER system has.
const PARAMETER_LIMIT: u64 = 4096;

/// The value of `#name`, or why it has none.
pub(super) fn value(
    machine: &Machine,
    pmu: Option<&str>,
    coverage: Coverage,
    name: &str,
) -> Result<f64, String> {
    let live = machine.origin == Origin::Live;
    let value = match name {
        "smt_on" => Some(f64::from(machine.has_smt())),
        "core_wide" => Some(f64::from(coverage == Coverage::WholeCores || !machine.has_smt())),
        "target_cpu" => Some(f64::from(coverage == Coverage::WholeCores)),
        "num_cpus" | "num_cpus_online" => Some(machine.online.len() as f64),
        "num_cores" => Some(machine.count_places(|at| [at.package, at.die, at.core]) as f64),
        "num_dies" => Some(machine.count_places(|at| [at.package, at.die, 0]) as f64),
        "num_packages" => Some(machine.count_places(|at| [at.package, 0, 0]) as f64),
        "has_pmem" => Some(f64::from(live && Path::new("/sys/firmware/acpi/tables/NFIT").exists())),
        "system_tsc_freq" => live
            .then(processor::tsc_frequency)
            .flatten()
            .or_else(|| rated_frequency(&machine.cpu_name)),
        "slots" => {
            let family = machine.core_pmu_for(pmu).and_then(|pmu| machine.family_of(pmu));
            family.and_then(|(family, at)| family.slots(at)).map(|slots| slots as f64)
        }
        _ => return Err(format!("'#{name}' is not one of the literals that hwtally knows")),
    };
    value.ok_or_else(|| format!("this machine does not report '#{name}'"))
}

/// From a name that ends as in `@ 2.50GHz`.
fn rated_frequency(cpu_name: &str) -> Option<f64> {
    let (_, rate) = cpu_name.rsplit_once('@')?;
    Some(rate.trim().strip_suffix("GHz")?.parse::<f64>().ok()? * 1e9)
}

/// How many values the `?` in a formula of POWER's 24x7 counters takes. `None` if it has none.
pub(super) fn parameter_count(machine: &Machine, formula: &str) -> Option<u64> {
    let pmu = formula.contains('?').then(|| machine.pmu("hv_24x7"))??;
    let fact = |name| number(&pmu.attribute(&format!("interface/{name}"))?);
    let per_chip = if formula.contains("core\\=?") { fact("coresperchip") } else { Some(1) };
    let factors = [fact("sockets"), fact("chipspersocket"), per_chip].map(|one| one.unwrap_or(1));
    Some(factors.into_iter().fold(1, u64::saturating_mul).clamp(1, PARAMETER_LIMIT))
}

impl Machine {
    /// Whether any core has more than one hardware thread online.
    pub(super) fn has_smt(&self) -> bool {
        self.count_places(|at| [at.package, at.die, at.core]) < self.topology().len()
    }

    fn count_places(&self, key: impl Fn(&CpuPlace) -> [u32; 3]) -> usize {
        self.topology().iter().map(key).collect::<HashSet<_>>().len()
    }
}
