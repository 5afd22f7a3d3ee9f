//! Finds the memory controller among a machine's PMUs.

use hwtally_events::{Machine, NamedEvent, Pmu};
use hwtally_imx9_ddr::Direction;

use super::controller::{Controller, Masters};
use super::imx9;
use crate::Error;

/// A kind of PMU, and the events that add up to its traffic.
struct Family {
    /// The PMU's name, less any `_N`.
    pmu: &'static str,
    reads: &'static [&'static str],
    writes: &'static [&'static str],
}

/// A machine may show the same traffic through several of these. Only the first is used.
const INTEL_FAMILIES: &[Family] = &[
    Family { pmu: "uncore_imc", reads: &["cas_count_read"], writes: &["cas_count_write"] },
    Family {
        pmu: "uncore_imc",
        reads: &["cas_count_read_sch0", "cas_count_read_sch1"],
        writes: &["cas_count_write_sch0", "cas_count_write_sch1"],
    },
    Family { pmu: "uncore_imc", reads: &["data_reads"], writes: &["data_writes"] },
    Family { pmu: "uncore_imc_free_running", reads: &["data_read"], writes: &["data_write"] },
    Family { pmu: "uncore_imc_free_running", reads: &["read"], writes: &["write"] },
    // For kernels whose sysfs names no events, as on Granite Rapids. These are in our tables.
    Family {
        pmu: "uncore_imc",
        reads: &["unc_m_cas_count_sch0.rd", "unc_m_cas_count_sch1.rd"],
        writes: &["unc_m_cas_count_sch0.wr", "unc_m_cas_count_sch1.wr"],
    },
    Family { pmu: "uncore_imc", reads: &["unc_m_cas_count.rd"], writes: &["unc_m_cas_count.wr"] },
];

/// Each CAS command moves one cache line.
const CAS_BYTES: f64 = 64.0;

pub(super) fn find(
    machine: &Machine,
    compatible: &str,
    masters: Masters,
) -> Result<Controller, Error> {
    if let Some(pmu) = instances(machine, "imx9_ddr").next() {
        return imx9::controller(pmu, compatible, masters);
    }
    let intel = || INTEL_FAMILIES.iter().find_map(|family| family.controller(machine));
    let Some(controller) = imx8(machine)?.or_else(intel) else {
        let next_step = if machine.guest {
            "this is a virtual machine, so measure on its host"
        } else {
            "check that the kernel has the driver (fsl_imx9_ddr_perf, fsl_imx8_ddr_perf or \
                 intel_uncore); `hwtally list` shows the PMUs that it has"
        };
        return Err(Error::NoMemoryController { next_step });
    };
    if !matches!(masters, Masters::None) {
        return Err(Error::NoMasters(controller.name));
    }
    Ok(controller)
}

/// The PMUs called `stem`, with or without a number.
fn instances<'a>(machine: &'a Machine, stem: &'a str) -> impl Iterator<Item = &'a Pmu> {
    machine.pmus.iter().filter(move |pmu| {
        pmu.name.trim_end_matches(|last: char| last.is_ascii_digit()).trim_end_matches('_') == stem
    })
}

impl Family {
    /// `None` unless every instance has every event: part of the traffic would be a wrong answer.
    fn controller(&self, machine: &Machine) -> Option<Controller> {
        let pmus: Vec<_> = instances(machine, self.pmu).collect();
        let mut events = Vec::new();
        for pmu in &pmus {
            let known = machine.named_events(pmu);
            for (direction, names) in
                [(Direction::Read, self.reads), (Direction::Write, self.writes)]
            {
                for name in names {
                    let event = known.iter().find(|event| event.name.eq_ignore_ascii_case(name))?;
                    let bytes = if name.starts_with("unc_m_cas") {
                        CAS_BYTES
                    } else {
                        bytes_per_count(event)?
                    };
                    events.push((format!("{}/{name}/", pmu.name), direction, bytes));
                }
            }
        }
        (!pmus.is_empty()).then(|| Controller::plain("Intel memory controller", &pmus, events))
    }
}

fn bytes_per_count(event: &NamedEvent) -> Option<f64> {
    const MIB: f64 = (1 << 20) as f64;
    event.scale.filter(|_| event.unit == "MiB").map(|scale| scale * MIB)
}

/// The i.MX8's events have no scale in sysfs. These are the factors of NXP's metrics.
fn imx8(machine: &Machine) -> Result<Option<Controller>, Error> {
    let Some(pmu) = instances(machine, "imx8_ddr").next() else { return Ok(None) };
    let soc = pmu.identifier().unwrap_or("unnamed");
    let (read, write, bytes) = match soc {
        "i.MX8MM" | "i.MX8MQ" => ("read-cycles", "write-cycles", 16.0),
        "i.MX8MN" => ("read-cycles", "write-cycles", 8.0),
        "i.MX8MP" => ("axid-read,axi_mask=0xffff", "axid-write,axi_mask=0xffff", 1.0),
        _ => return Err(Error::UnknownImx8 { soc: soc.to_owned(), pmu: pmu.name.clone() }),
    };
    let events = [(read, Direction::Read), (write, Direction::Write)]
        .map(|(terms, direction)| (format!("{}/{terms}/", pmu.name), direction, bytes));
    Ok(Some(Controller::plain(soc, &[pmu], events.into())))
}
