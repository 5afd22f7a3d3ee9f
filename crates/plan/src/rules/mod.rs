//! The constraints of each kind of PMU.
//!
//! A new kind is a module here that implements [`Rules`], and a line in [`schedule_pmu`].

mod arm;
mod imx9;
mod power;
mod power_codes;
mod x86;

use hwtally_events::Machine;

pub use power::power_generation;

use crate::constraints::{PmuContext, Rules, Unconstrained};
use crate::route::{Kind, PmuRequests};
use crate::schedule::schedule;
use crate::{Options, Plan};

/// Plans `work` by the first rules that recognise its PMU.
pub(crate) fn schedule_pmu(
    machine: &Machine,
    work: &PmuRequests,
    options: &Options,
    plan: &mut Plan,
) {
    let pmu = work.pmu.filter(|_| work.kind == Kind::Hardware).and_then(|name| machine.pmu(name));
    let is_planned = pmu.map(|pmu| PmuContext { machine, pmu, options }).is_some_and(|context| {
        try_rules(power::Power::new(context), work, options, plan)
            || try_rules(arm::Arm::new(context), work, options, plan)
            || try_rules(x86::X86::new(context), work, options, plan)
            || try_rules(imx9::Imx9::new(context), work, options, plan)
    });
    if !is_planned {
        schedule(&Unconstrained, work, options, plan);
    }
}

fn try_rules(
    rules: Option<impl Rules>,
    work: &PmuRequests,
    options: &Options,
    plan: &mut Plan,
) -> bool {
    rules.map(|rules| schedule(&rules, work, options, plan)).is_some()
}
