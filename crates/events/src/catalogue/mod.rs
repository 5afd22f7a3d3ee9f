//! Named events: from sysfs, from a vendor's files, and from the built-in tables, in that order.

mod descriptions;
mod folder;
mod json;
mod listing;
mod pack;

#[cfg(test)]
pub(crate) use json::read_entries;
pub(crate) use json::read_text;
pub use listing::{Category, Listed, search_finds};
pub use pack::pack_tables;

use itertools::Itertools;

use crate::event::generic;
use crate::names::{in_family, nearest};
use crate::tables::{self, ARM_COMMON, CORE, Scope};
use crate::{CpuId, Design, Machine, Metric, Missing, NamedEvent, Pmu, cpu};

/// Events that kernels name in sysfs, by PMU. Where one is absent it is missing, not misspelt.
const KERNEL_NAMES: [(&str, &[&str]); 4] = [
    (
        CORE,
        &[
            "cycles-ct",
            "cycles-t",
            "el-abort",
            "el-capacity",
            "el-commit",
            "el-conflict",
            "el-start",
            "mem-loads",
            "mem-loads-aux",
            "mem-stores",
            "slots",
            "topdown-bad-spec",
            "topdown-be-bound",
            "topdown-br-mispredict",
            "topdown-fe-bound",
            "topdown-fetch-bubbles",
            "topdown-fetch-lat",
            "topdown-heavy-ops",
            "topdown-mem-bound",
            "topdown-recovery-bubbles",
            "topdown-retiring",
            "topdown-slots-issued",
            "topdown-slots-retired",
            "topdown-total-slots",
            "tx-abort",
            "tx-capacity",
            "tx-commit",
            "tx-conflict",
            "tx-start",
        ],
    ),
    ("msr", &["aperf", "cpu_thermal_margin", "irperf", "mperf", "pperf", "ptsc", "smi", "tsc"]),
    (
        "power",
        &["energy-core", "energy-cores", "energy-gpu", "energy-pkg", "energy-psys", "energy-ram"],
    ),
    (
        "uncore_imc",
        &[
            "cas_count_read",
            "cas_count_write",
            "data_read",
            "data_reads",
            "data_write",
            "data_writes",
        ],
    ),
];

/// What `--events-dir` loaded.
#[derive(Clone, Debug, Default)]
pub(crate) struct VendorFiles {
    /// Each with the core type that it was chosen for, if it was chosen by the CPU.
    sections: Vec<(Option<CpuId>, Scope, Vec<NamedEvent>)>,
    pub(crate) metrics: Vec<Metric>,
}

impl Machine {
    /// Every named event of `pmu`, including any that it does not implement.
    pub fn named_events<'m>(&'m self, pmu: &'m Pmu) -> Vec<&'m NamedEvent> {
        self.candidates(pmu).unique_by(|event| event.name.to_ascii_lowercase()).collect()
    }

    /// One of [`Self::named_events`], in any letter case.
    pub(crate) fn named_event<'m>(&'m self, pmu: &'m Pmu, name: &str) -> Option<&'m NamedEvent> {
        self.candidates(pmu).find(|event| event.name.eq_ignore_ascii_case(name))
    }

    /// A vendor's description of `event`, even if sysfs gives its encoding, or else our own.
    fn description<'m>(&'m self, pmu: &'m Pmu, event: &'m NamedEvent) -> &'m str {
        let namesakes =
            self.vendor_events(pmu).filter(|own| own.name.eq_ignore_ascii_case(&event.name));
        let mut texts = std::iter::once(event).chain(namesakes).map(|own| own.description.as_str());
        texts
            .find(|text| !text.is_empty())
            .or_else(|| descriptions::of(&event.name))
            .unwrap_or_default()
    }

    /// False if `pmu` is known not to count `event`, although a table names it.
    pub(crate) fn implements(&self, pmu: &Pmu, event: &NamedEvent) -> bool {
        self.family_of(pmu).is_none_or(|(family, at)| family.implements(at, event))
    }

    /// A table is unpacked only when the search reaches it.
    pub(crate) fn candidates<'m>(&'m self, pmu: &'m Pmu) -> impl Iterator<Item = &'m NamedEvent> {
        let table = match pmu.core {
            Some(core) => cpu::family_of(core.design).and_then(|family| family.table(core)),
            None => cpu::model_of(self.cpu).map(|model| model.table),
        };
        let built_in = tables::sections().iter().filter(move |section| {
            (Some(section.table) == table || section.scope.compatible.is_some())
                && section.scope.covers(pmu)
        });
        let built_in = built_in.flat_map(|section| section.events());
        pmu.events().iter().chain(self.vendor_events(pmu)).chain(built_in)
    }

    fn vendor_events<'m>(&'m self, pmu: &'m Pmu) -> impl Iterator<Item = &'m NamedEvent> {
        let applies = move |(id, scope, _): &&(Option<CpuId>, Scope, _)| {
            scope.covers(pmu) && id.zip(pmu.core).is_none_or(|(id, core)| id == core.id)
        };
        self.vendor.sections.iter().filter(applies).flat_map(|(.., events)| events)
    }

    /// Why no PMU here has the event `name`. `None` if no machine that we know has it.
    pub(crate) fn why_missing(&self, name: &str) -> Option<Missing> {
        let absent = |family: &str, owners: String| match self.no_core_pmu() {
            Some(missing) if family.starts_with(CORE) => missing,
            _ if family.starts_with(CORE)
                || self.pmus.iter().any(|pmu| in_family(family, &pmu.name)) =>
            {
                Missing::OtherCpu(owners)
            }
            _ => Missing::NoPmu(family.to_owned()),
        };
        let named = |event: &NamedEvent| event.name.eq_ignore_ascii_case(name);
        let listed =
            |(_, names): &(_, &[&str])| names.iter().any(|own| own.eq_ignore_ascii_case(name));
        if let Some((family, _)) = KERNEL_NAMES.into_iter().find(listed) {
            return Some(absent(
                family,
                "other CPUs, or to this one outside a virtual machine".into(),
            ));
        }
        if let Some((_, scope, _)) =
            self.vendor.sections.iter().find(|(.., all)| all.iter().any(named))
        {
            return Some(absent(
                &scope.family,
                "another model, by the files of --events-dir".into(),
            ));
        }
        let sections: Vec<_> =
            tables::sections().iter().filter(|section| section.has(name)).collect();
        let names = sections.iter().map(|section| section.table).dedup().collect_vec();
        if names.contains(&ARM_COMMON) {
            let arm = self
                .core_pmus()
                .find(|pmu| pmu.core.is_some_and(|core| core.design == Design::Arm));
            let lacking = arm.map(|pmu| Missing::NotImplemented(pmu.name.clone()));
            return lacking.or_else(|| Some(absent(CORE, "Arm's cores".into())));
        }
        let owners = match names.split_at_checked(3) {
            Some((first, rest @ [_, ..])) => {
                format!("{} and {} more", first.join(", "), rest.len())
            }
            _ => names.join(", "),
        };
        sections.first().map(|section| absent(&section.scope.family, owners))
    }

    /// The name that `name` is most likely a misspelling of: one of this machine's, or else any CPU's.
    pub(crate) fn nearest_event(&self, name: &str) -> Option<String> {
        let generic = generic::names();
        let own =
            self.pmus.iter().flat_map(|pmu| self.candidates(pmu)).map(|event| event.name.as_str());
        nearest(name, generic.iter().map(String::as_str).chain(own)).or_else(|| {
            let sections = tables::sections().iter().filter(|section| section.scope.is_core());
            let kernels = KERNEL_NAMES.into_iter().flat_map(|(_, names)| names).copied();
            nearest(name, kernels.chain(sections.flat_map(|section| section.names())))
        })
    }
}
