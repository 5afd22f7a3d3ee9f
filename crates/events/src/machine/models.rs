//! The built-in machines that `--cpu` names.

use hwtally_imx9_ddr::{Event, Soc};

use super::folder::is_core;
use super::{CpuPlace, Machine, MachineError, Origin};
use crate::cpu::{self, Model};
use crate::names::nearest;
use crate::pmu::{FIXED, NamedEvent, Pmu};

/// Systems on a chip: their names, and how many Cortex-A55 cores they have.
const BOARDS: [(&str, u32); 4] = [("imx91", 1), ("imx93", 2), ("imx94", 4), ("imx95", 6)];

impl Machine {
    /// The names that [`Self::from_model`] takes.
    pub fn model_names() -> impl Iterator<Item = &'static str> {
        cpu::models().map(|model| model.name).chain(BOARDS.map(|(name, _)| name))
    }

    /// A typical machine with this CPU. Letter case and punctuation in the name do not matter.
    pub fn from_model(name: &str) -> Result<Self, MachineError> {
        let plain = |name: &str| name.replace(['-', '_', '.', ' '], "").to_ascii_lowercase();
        let wanted = plain(name);
        let wanted = wanted.strip_prefix("amd").unwrap_or(&wanted);
        if let Some(model) = cpu::models().find(|model| plain(model.name) == wanted) {
            return Ok(Self::typical(model, 4));
        }
        let board = BOARDS.into_iter().find(|(board, _)| *board == wanted);
        let core = cpu::models().find(|model| model.name == "cortex-a55");
        let Some(((board, cpus), core)) = board.zip(core) else {
            let (suggestion, models) =
                (nearest(name, Self::model_names()), Self::model_names().collect());
            return Err(MachineError::UnknownModel { name: name.to_owned(), suggestion, models });
        };
        let mut machine = Self::typical(Model { name: board, ..core }, cpus);
        machine.pmus.insert(1, imx9_ddr(board));
        Ok(machine)
    }

    fn typical(model: Model, cpus: u32) -> Self {
        let mut pmus = cpu::typical_pmus(model, cpus);
        for pmu in pmus.iter_mut().filter(|pmu| is_core(pmu)) {
            pmu.core = Some(cpu::core_of(model.id, pmu));
        }
        pmus.extend(FIXED.map(|(name, kind)| Pmu::new(name, kind)));
        let mut machine =
            Self::new(Origin::Model(model.name), model.id, model.name.to_owned(), pmus);
        let place = |cpu| CpuPlace { cpu, package: 0, die: 0, core: cpu };
        machine.set_topology((0..cpus).map(place).collect());
        machine
    }
}

fn imx9_ddr(soc: &str) -> Pmu {
    let formats = [
        ("event", "config:0-7,16-23"),
        ("counter", "config:8-15"),
        ("axi_id", "config1:0-17"),
        ("axi_mask", "config2:0-17"),
    ];
    let event = |(name, event): (&str, Event)| {
        let counter = event.counter().map_or(0, |counter| counter.number());
        NamedEvent::with_code(name, u64::from(counter) << 8 | u64::from(event.code()))
    };
    let events = Soc::from_identifier(soc).into_iter().flat_map(Event::all).map(event);
    let pmu = Pmu::new("imx9_ddr0", 11).with_identifier(soc).with_cpumask(vec![0]);
    pmu.with_formats(&formats).with_events(events.collect())
}
