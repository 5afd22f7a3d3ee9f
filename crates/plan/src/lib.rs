//! Internal to hwtally, with no stable API: fits events onto counters.
//!
//! [`plan`] is a pure function from a [`Machine`] and the events wanted to the groups that should
//! be opened. It owns the packing, the share of time and the explanations. The POWER, Arm and i.MX9
//! constraints are the drivers', the x86 data is the event catalogue's, and nothing is opened here.
//!
//! ```
//! use hwtally_events::Machine;
//! use hwtally_plan::{Options, Request, plan};
//!
//! let machine = Machine::from_model("power10")?;
//! let ask = |list: &str| -> Result<_, Box<dyn std::error::Error>> {
//!     let groups = machine.resolve(&[list])?;
//!     let requests: Vec<_> = groups.into_iter().map(Request::from).collect();
//!     Ok(plan(&machine, &requests, &Options::default()))
//! };
//! // Braces are taken literally. Loose events may move to equivalent codes.
//! assert_eq!(ask("{r100fe,r100f0}")?.refusals[0].reason, "r100fe and r100f0 both need PMC1");
//! assert_eq!(ask("r100fe,r100f0")?.groups.len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clash;
mod constraints;
mod counter;
mod draft;
mod explain;
mod outcome;
mod pack;
mod publish;
mod request;
mod route;
mod rules;
mod schedule;
mod share;

use hwtally_events::Machine;

pub use counter::Counter;
pub use outcome::{Group, Member, Plan, PmuSummary, Position, Refusal, Split};
pub use request::{Binding, Options, Request};
pub use rules::power_generation;

/// Plans `requests`. What cannot be counted is left out and explained in [`Plan::refusals`].
pub fn plan(machine: &Machine, requests: &[Request], options: &Options) -> Plan {
    let mut plan = Plan::for_requests(requests);
    for work in route::by_pmu(machine, requests, &mut plan) {
        rules::schedule_pmu(machine, &work, options, &mut plan);
    }
    plan.sort();
    plan
}
