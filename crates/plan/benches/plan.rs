//! Times the planning of 200 of each CPU's named events: `cargo bench -p hwtally-plan`.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use hwtally_events::Machine;
use hwtally_plan::{Options, Request, plan};

const EVENTS: usize = 200;
const ROUNDS: usize = 10;

fn main() -> Result<(), Box<dyn Error>> {
    for cpu in ["power8", "power9", "power10", "neoverse-v2", "sapphirerapids", "skylakex", "zen4"]
    {
        let machine = Machine::from_model(cpu)?;
        let pmu = machine.core_pmus().next().ok_or("no core PMU")?;
        let named = machine.named_events(pmu);
        let spread = (0..EVENTS).map(|index| &named[index * named.len() / EVENTS].name);
        let names: Vec<_> = spread.map(|name| format!("{}/{name}/", pmu.name)).collect();
        let requests: Vec<_> = machine.resolve(&names)?.into_iter().map(Request::from).collect();
        // The fastest round is the one that the rest of the machine disturbed least.
        let rounds = (0..ROUNDS).map(|_| {
            let start = Instant::now();
            let groups = plan(&machine, black_box(&requests), &Options::default()).groups.len();
            (start.elapsed(), groups)
        });
        let (time, groups) = rounds.min().unwrap_or_default();
        println!("{cpu:<16} {EVENTS} events in {groups:>3} groups {time:>9.2?}");
    }
    Ok(())
}
