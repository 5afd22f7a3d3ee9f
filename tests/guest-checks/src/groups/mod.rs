//! The planner's word against the kernel's, on seeded random groups.

mod kernel;
mod random;

use std::fmt;

use anyhow::{Context, Result, ensure};
use hwtally_events::Machine;
use hwtally_plan::{Options, Request};

use crate::command::json;
use crate::{Check, IS_ARM};

pub(crate) const CHECKS: &[Check] = &[("plan agrees with the kernel", agreement)];

const GROUPS: usize = if IS_ARM { 1000 } else { 6000 };
/// A process costs too much under emulation to start one for each group. The rest go to the
/// library that the command calls.
const THROUGH_THE_COMMAND: usize = 40;

struct Group {
    members: Vec<Member>,
    system_wide: bool,
}

struct Member {
    config: u64,
    config1: u64,
    user_only: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Refused,
    /// On POWER, with MMCR1 and MMCRA.
    Opens(Option<[u64; 2]>),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused => f.write_str("refused"),
            Self::Opens(None) => f.write_str("opens"),
            Self::Opens(Some([mmcr1, mmcra])) => write!(f, "MMCR1 {mmcr1:#x}, MMCRA {mmcra:#x}"),
        }
    }
}

impl Group {
    fn spelling(&self, pmu: &str) -> String {
        let members = self.members.iter().map(|Member { config, config1, user_only }| {
            let modifier = if *user_only { "u" } else { "" };
            format!("{pmu}/config={config:#x},config1={config1:#x}/{modifier}")
        });
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    }

    fn command(&self, pmu: &str) -> String {
        let scope = if self.system_wide { " -a" } else { "" };
        format!("hwtally plan{scope} -e '{}'", self.spelling(pmu))
    }
}

fn agreement() -> Result<String> {
    let machine = Machine::live()?;
    let pmu = machine.core_pmus().next().context("there is no core PMU")?;
    let mut rng = fastrand::Rng::with_seed(6);
    let (mut opened, mut largest, mut wrong) = (0, 0, Vec::new());
    for number in 0..GROUPS {
        let group = if IS_ARM { random::arm(&mut rng) } else { random::power(&mut rng) };
        let command = || group.command(&pmu.name);
        let truth = kernel::verdict(pmu.kind, &group).with_context(command)?;
        let predicted = if number < THROUGH_THE_COMMAND {
            ask_command(&command())?
        } else {
            ask_library(&machine, &pmu.name, &group).with_context(command)?
        };
        if predicted != truth {
            wrong.push(format!("{}\n  plan: {predicted}; kernel: {truth}", command()));
        }
        if truth != Verdict::Refused {
            opened += 1;
            largest = largest.max(group.members.len());
        }
    }
    wrong.sort_by_key(String::len);
    let examples = wrong[..wrong.len().min(8)].join("\n");
    ensure!(wrong.is_empty(), "{} of {GROUPS} groups differ, such as:\n{examples}", wrong.len());

    let found = format!("{opened} of {GROUPS} groups open, with up to {largest} events");
    let both_kinds = (GROUPS / 5..GROUPS * 4 / 5).contains(&opened);
    ensure!(
        both_kinds && largest == if IS_ARM { 7 } else { 6 },
        "the groups prove little: {found}"
    );
    Ok(if IS_ARM { found } else { format!("{found}; their MMCR1 and MMCRA are the plan's") })
}

fn opens(register: impl Fn(&str) -> Option<u64>) -> Verdict {
    Verdict::Opens(register("mmcr1").zip(register("mmcra")).map(Into::into))
}

fn ask_library(machine: &Machine, pmu: &str, group: &Group) -> Result<Verdict> {
    let requests = machine.resolve(&[group.spelling(pmu)])?.into_iter().map(Request::from);
    let options = Options { system_wide: group.system_wide, ..Options::default() };
    let plan = hwtally_plan::plan(machine, &requests.collect::<Vec<_>>(), &options);
    Ok(match plan.groups.as_slice() {
        [planned] if plan.refusals.is_empty() => {
            opens(|name| planned.registers.iter().find(|held| held.0 == name).map(|held| held.1))
        }
        _ => Verdict::Refused,
    })
}

fn ask_command(command: &str) -> Result<Verdict> {
    let plan = json(&format!("{command} --format json || test $? = 1"))?;
    let register = |name: &str| {
        let digits = plan["groups"][0]["registers"][name].as_str()?.strip_prefix("0x")?;
        u64::from_str_radix(digits, 16).ok()
    };
    Ok(if plan["ok"] == true { opens(register) } else { Verdict::Refused })
}
