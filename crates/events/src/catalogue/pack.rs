//! Makes the built-in tables from the `pmu-events` folder of a Linux source tree.

use std::collections::BTreeMap;
use std::path::Path;

use super::{folder, json};
use crate::tables::{self, ARM_COMMON, Scope};
use crate::{Arch, MachineError, NamedEvent, cpu};

/// The chips whose memory controllers' events are built in.
const NXP_CHIPS: [&str; 8] =
    ["imx8mm", "imx8mn", "imx8mp", "imx8mq", "imx91", "imx93", "imx94", "imx95"];

/// The contents of `tables.bin` for the Linux source tree at `linux_source`.
///
/// Only names, codes and constraints are taken. Descriptions and metrics are the vendors' text.
pub fn pack_tables(linux_source: &Path) -> Result<Vec<u8>, MachineError> {
    let mut sections: BTreeMap<(&str, Scope), Vec<NamedEvent>> = BTreeMap::new();
    let mut add = |table, contents: json::Contents| {
        for (scope, event) in contents.events {
            sections.entry((table, scope)).or_default().push(event);
        }
    };
    let root = |arch| {
        let problem = "this is no Linux source tree: tools/perf/pmu-events/arch is missing";
        folder::arch_root(linux_source, arch)
            .ok_or_else(|| MachineError::invalid(linux_source, problem))
    };
    let arm = root(Arch::Arm)?;
    let standard = folder::standard_events(&arm)?;
    let wanted: BTreeMap<_, _> =
        cpu::models().map(|model| (model.table, model.id.arch())).collect();
    for (table, arch) in wanted {
        let root = root(arch)?;
        let rows = folder::read_mapfile(&root)?;
        let Some((_, home)) = rows.iter().find(|(_, home)| home.ends_with(table)) else {
            return Err(MachineError::invalid(
                root,
                format!("it has no {table}; use a newer Linux"),
            ));
        };
        add(table, folder::read_folder(home, &standard)?);
    }
    add(ARM_COMMON, json::read(&arm.join("common-and-microarch.json"), &standard)?);
    for chip in NXP_CHIPS {
        add(chip, folder::read_folder(&arm.join("freescale").join(chip).join("sys"), &standard)?);
    }
    Ok(tables::pack(&release(linux_source)?, sections))
}

/// As in `7.3`.
fn release(linux_source: &Path) -> Result<String, MachineError> {
    let makefile = json::read_text(&linux_source.join("Makefile"))?;
    let value =
        |key| makefile.lines().find_map(|line| line.strip_prefix(key)).unwrap_or("0").trim();
    Ok(format!("{}.{}", value("VERSION ="), value("PATCHLEVEL =")))
}
