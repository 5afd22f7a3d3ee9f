//! Intel's architectural performance monitoring.

mod constraints;
mod generic;
mod models;
mod topdown;

use models::{CHIPS, Chip};

use super::family::{CorePmu, Family, Model, Native, Placement, TopdownFormulas};
use super::identity::{Core, CpuId, Design, IntelCore, Vendor};
use crate::pmu::Pmu;

pub(super) struct Intel;

fn generation(at: CorePmu) -> IntelCore {
    match at.core.design {
        Design::Intel(core) => core,
        _ => IntelCore::Other,
    }
}

impl Family for Intel {
    fn has(&self, design: Design) -> bool {
        matches!(design, Design::Intel(_))
    }

    fn models(&self) -> Vec<Model> {
        CHIPS.iter().map(Chip::model).collect()
    }

    fn model_of(&self, id: CpuId) -> Option<Model> {
        Chip::of(id).map(Chip::model)
    }

    fn recognise(&self, id: CpuId, pmu: &Pmu) -> Option<Core> {
        let CpuId::X86 { vendor: Vendor::Intel, .. } = id else { return None };
        let core = Chip::of(id).and_then(|chip| chip.core(&pmu.name)).unwrap_or(IntelCore::Other);
        Some(Core { id, design: Design::Intel(core), counters: core.counters() })
    }

    fn typical_pmus(&self, id: CpuId, cpus: u32) -> Vec<Pmu> {
        Chip::of(id).map(|chip| chip.pmus(cpus)).unwrap_or_default()
    }

    fn native(&self, at: CorePmu, name: &str, _: bool) -> Native {
        generic::native(generation(at), self.table(at.core).unwrap_or_default(), name)
    }

    fn constrain(&self, at: CorePmu, precise: u8, placement: &mut Placement) {
        constraints::constrain(at, generation(at), precise, placement);
    }

    fn topdown(&self, at: CorePmu) -> Option<TopdownFormulas> {
        topdown::formulas(at, generation(at))
    }
}
