//! What is known of each family of CPUs, beyond what sysfs says.
//!
//! A new CPU is a row in its family's list of models. A new family is a module here that
//! implements [`Family`], with a [`Design`] and an entry in [`FAMILIES`].

mod amd;
mod arm;
mod family;
mod identity;
mod intel;
mod power;

pub use family::Placement;
pub(crate) use family::{CorePmu, EventTable, Family, Model, Native, TopdownFormulas};
pub use identity::{Arch, Core, Counters, CpuId, Design, IntelCore, Vendor};

use crate::Pmu;

static FAMILIES: [&dyn Family; 4] = [&power::Power, &arm::Arm, &intel::Intel, &amd::Zen];

/// Every CPU that is known by name.
pub(crate) fn models() -> impl Iterator<Item = Model> {
    FAMILIES.iter().flat_map(|family| family.models())
}

pub(crate) fn model_of(id: CpuId) -> Option<Model> {
    FAMILIES.iter().find_map(|family| family.model_of(id))
}

/// The PMUs of a typical machine with `cpus` CPUs of this model.
pub(crate) fn typical_pmus(model: Model, cpus: u32) -> Vec<Pmu> {
    let family = FAMILIES.iter().find(|family| family.model_of(model.id).is_some());
    family.map(|family| family.typical_pmus(model.id, cpus)).unwrap_or_default()
}

/// What we know of the core PMU `pmu` on CPUs that identify as `id`.
pub(crate) fn core_of(id: CpuId, pmu: &Pmu) -> Core {
    let known = FAMILIES.iter().find_map(|family| family.recognise(id, pmu));
    known.unwrap_or(Core { id, design: Design::Unknown, counters: None })
}

pub(crate) fn family_of(design: Design) -> Option<&'static dyn Family> {
    FAMILIES.into_iter().find(|family| family.has(design))
}
