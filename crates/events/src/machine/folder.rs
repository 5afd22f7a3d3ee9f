//! A machine from `devices/` and `cpuinfo`, whether in sysfs or in a saved folder.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::cpuinfo::CpuInfo;
use super::{Machine, MachineError, Origin};
use crate::catalogue::read_text;
use crate::{Arch, Pmu, cpu};

impl Machine {
    /// Reads a saved description: `devices/`, a copy of `/sys/bus/event_source/devices`, and
    /// optionally `cpuinfo` and the `machine.json` that `doctor --save` adds.
    pub fn from_folder(folder: &Path) -> Result<Self, MachineError> {
        fs::metadata(folder).map_err(MachineError::io(folder))?;
        let devices = folder.join("devices");
        if !devices.is_dir() {
            let problem = "no devices/ folder here; `hwtally doctor --save DIR` writes one";
            return Err(MachineError::invalid(folder, problem));
        }
        let cpuinfo = folder.join("cpuinfo");
        let cpuinfo = if cpuinfo.exists() { read_text(&cpuinfo)? } else { String::new() };
        let (pmus, unreadable) = read_pmus(&devices)?;
        if let Some(path) = unreadable.first() {
            let problem = "expected a PMU's number here; a copy of sysfs must follow its links, \
                           which `hwtally doctor --save DIR` does";
            return Err(MachineError::invalid(path.join("type"), problem));
        }
        let info = CpuInfo::parse(&cpuinfo);
        let mut machine = assemble(Origin::Folder(folder.into()), &info, pmus);
        if !info.cpus.is_empty() {
            machine.online = info.cpus.iter().map(|(cpu, _)| *cpu).collect();
        } else if machine.pmus.iter().any(|pmu| pmu.name.starts_with("imx")) {
            machine.arch = Arch::Arm;
        }
        machine.read_settings(folder)?;
        Ok(machine)
    }
}

/// The PMUs, and the folders that should have been PMUs.
pub(super) fn read_pmus(devices: &Path) -> Result<(Vec<Pmu>, Vec<PathBuf>), MachineError> {
    let (mut pmus, mut unreadable) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(devices).map_err(MachineError::io(devices))?.flatten() {
        match Pmu::read(entry.path()) {
            Some(pmu) => pmus.push(pmu),
            None if entry.path().is_file() => {}
            None => unreadable.push(entry.path()),
        }
    }
    pmus.sort_by_cached_key(|pmu| {
        let family = pmu.name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
        (family, pmu.name.len(), pmu.name.clone())
    });
    Ok((pmus, unreadable))
}

pub(super) fn assemble(origin: Origin, info: &CpuInfo, mut pmus: Vec<Pmu>) -> Machine {
    // Linux registers a PMU for every core type of a hybrid model, even if this chip has none of
    // those cores or they are all offline. Nothing opens on such a PMU.
    pmus.retain(|pmu| !is_core(pmu) || pmu.cpus().is_none_or(|cpus| !cpus.is_empty()));
    for pmu in pmus.iter_mut().filter(|pmu| is_core(pmu)) {
        let id = info.id_of(pmu.cpus().and_then(|cpus| cpus.first().copied()));
        pmu.core = Some(cpu::core_of(id, pmu));
    }
    let models =
        info.cpus.iter().filter_map(|(_, id)| Some(cpu::model_of(*id)?.name)).dedup().collect_vec();
    let name = match &info.name {
        Some(name) => name.clone(),
        None if models.is_empty() => "unknown CPU".to_owned(),
        None => models.join(" + "),
    };
    let machine = Machine::new(origin, info.id_of(None), name, pmus);
    Machine { guest: info.guest, power_hv: info.power_hv, ..machine }
}

/// The kernel gives a `cpus` file to core PMUs alone, except where there is only one, `cpu`.
pub(super) fn is_core(pmu: &Pmu) -> bool {
    pmu.name == "cpu" || (!pmu.name.starts_with("uncore_") && pmu.cpus().is_some())
}
