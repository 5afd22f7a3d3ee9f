//! Finds the memory controller's PMU, and says what to count on it.

use std::time::Duration;

use anyhow::bail;
use hwtally_events::{Machine, NamedEvent, Pmu};
use hwtally_imx9_ddr::{Direction, MemoryBus};

use super::imx9;

/// Switching the counters takes a few system calls, which must stay small beside a turn.
const SHORTEST_TURN: Duration = Duration::from_millis(2);

/// Whose traffic to show beside the total.
#[derive(Clone, Copy)]
pub(super) enum Masters<'a> {
    None,
    All,
    Named(&'a [String]),
}

/// One term of the sum that gives a number of bytes.
#[derive(Clone, Copy)]
pub(super) struct Term {
    /// An index into [`Controller::masters`]; `None` for all the traffic.
    pub(super) master: Option<usize>,
    pub(super) direction: Direction,
    /// What each count adds. It may be negative.
    pub(super) bytes: f64,
}

/// Events that are counted at the same time.
#[derive(Default)]
pub(super) struct Turn {
    /// In perf's syntax, in the order to open them, each with its index in [`Controller::terms`].
    pub(super) events: Vec<(String, Option<usize>)>,
    /// Whether the events must be one group.
    pub(super) grouped: bool,
}

/// How to measure one machine's memory traffic.
#[derive(Default)]
pub(super) struct Controller {
    pub(super) name: String,
    pub(super) pmus: Vec<String>,
    pub(super) masters: Vec<&'static str>,
    pub(super) terms: Vec<Term>,
    /// Only one may be enabled at a time.
    pub(super) turns: Vec<Turn>,
    pub(super) evaluation_board: Option<MemoryBus>,
}

/// PMUs whose events say in sysfs how many bytes they stand for.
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
];

impl Controller {
    pub(super) fn find(
        machine: &Machine,
        compatible: &str,
        masters: Masters,
    ) -> anyhow::Result<Self> {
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
            bail!(
                "cannot measure DDR bandwidth: this machine has no memory-controller PMU of an \
                 i.MX9, an i.MX8M or an Intel CPU\n{next_step}"
            );
        };
        if !matches!(masters, Masters::None) {
            return Err(no_masters(&controller.name));
        }
        Ok(controller)
    }

    /// The least time in which every turn can be taken.
    pub(super) fn shortest_interval(&self) -> Duration {
        SHORTEST_TURN * self.turns.len() as u32
    }

    /// A controller whose events can all be counted all the time, and need no group.
    fn plain(name: &str, pmus: &[&Pmu], events: Vec<(String, Direction, f64)>) -> Self {
        let (mut terms, mut turn) = (Vec::new(), Turn::default());
        for (event, direction, bytes) in events {
            turn.events.push((event, Some(terms.len())));
            terms.push(Term { master: None, direction, bytes });
        }
        let pmus = pmus.iter().map(|pmu| pmu.name.clone()).collect();
        Self { name: name.to_owned(), pmus, terms, turns: vec![turn], ..Self::default() }
    }
}

pub(super) fn no_masters(controller: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!(
        "cannot split the traffic of the {controller} by master: only the i.MX95's masters are \
         known\nleave out --by-master and --master to measure the total"
    )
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
            for (direction, names) in
                [(Direction::Read, self.reads), (Direction::Write, self.writes)]
            {
                for name in names {
                    let bytes = bytes_per_count(pmu.event(name)?)?;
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
fn imx8(machine: &Machine) -> anyhow::Result<Option<Controller>> {
    let Some(pmu) = instances(machine, "imx8_ddr").next() else { return Ok(None) };
    let soc = pmu.identifier().unwrap_or("unnamed");
    let (read, write, bytes) = match soc {
        "i.MX8MM" | "i.MX8MQ" => ("read-cycles", "write-cycles", 16.0),
        "i.MX8MN" => ("read-cycles", "write-cycles", 8.0),
        "i.MX8MP" => ("axid-read,axi_mask=0xffff", "axid-write,axi_mask=0xffff", 1.0),
        _ => bail!(
            "cannot measure DDR bandwidth: the bytes per count of this i.MX8 ({soc}) are not \
             known\n`hwtally stat -a -e {0}/read-cycles/,{0}/write-cycles/` gives the counts",
            pmu.name
        ),
    };
    let events = [(read, Direction::Read), (write, Direction::Write)]
        .map(|(terms, direction)| (format!("{}/{terms}/", pmu.name), direction, bytes));
    Ok(Some(Controller::plain(soc, &[pmu], events.into())))
}
