//! `doctor --save`: a machine's description as a folder, and the part of it that sysfs lacks.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use hwtally_format::text::ranges;
use serde::{Deserialize, Serialize};

use super::{CpuPlace, Machine, MachineError};
use crate::catalogue::read_text;
use crate::{Counters, CpuId, Pmu};

const SETTINGS: &str = "machine.json";

/// Raised only when a reader of the old form would misread the new. Keys may be added freely.
const SCHEMA: u64 = 1;

/// The contents of `machine.json`. A key that is left out keeps what `cpuinfo` implies.
#[derive(Serialize, Deserialize)]
struct Settings {
    schema: u64,
    cpu_name: Option<String>,
    guest: Option<bool>,
    nmi_watchdog: Option<bool>,
    paranoid: Option<i32>,
    /// By the name of the core PMU.
    #[serde(default)]
    counters: BTreeMap<String, Counters>,
    #[serde(default)]
    topology: Vec<CpuPlace>,
}

impl Machine {
    /// Writes what [`Self::from_folder`] reads, into a folder that is new or empty.
    ///
    /// It holds no host name, serial number or address.
    pub fn save(&self, folder: &Path) -> Result<(), MachineError> {
        let io = || MachineError::io(folder);
        fs::create_dir_all(folder).map_err(io())?;
        if fs::read_dir(folder).map_err(io())?.next().is_some() {
            return Err(MachineError::invalid(folder, "this folder is not empty; name a new one"));
        }
        fs::create_dir(folder.join("devices")).map_err(io())?;
        for pmu in &self.pmus {
            let home = folder.join("devices").join(&pmu.name);
            attributes(pmu).iter().try_for_each(|(name, text)| write(&home.join(name), text))?;
        }
        let stanzas: Vec<_> = self.online.iter().map(|cpu| self.cpuinfo_of(*cpu)).collect();
        write(&folder.join("cpuinfo"), &stanzas.join("\n\n"))?;
        let settings = serde_json::to_string_pretty(&self.settings());
        write(&folder.join(SETTINGS), &settings.map_err(|error| io()(error.into()))?)
    }

    fn settings(&self) -> Settings {
        let counters = |pmu: &Pmu| Some((pmu.name.clone(), pmu.core?.counters?));
        Settings {
            schema: SCHEMA,
            cpu_name: Some(self.cpu_name.clone()),
            guest: Some(self.guest),
            nmi_watchdog: self.nmi_watchdog,
            paranoid: self.paranoid,
            counters: self.pmus.iter().filter_map(counters).collect(),
            topology: self.topology().to_vec(),
        }
    }

    /// Applies the `machine.json` of `folder`, if it has one.
    pub(super) fn read_settings(&mut self, folder: &Path) -> Result<(), MachineError> {
        let path = folder.join(SETTINGS);
        if !path.exists() {
            return Ok(());
        }
        let invalid = |error| MachineError::invalid(&path, error);
        let text = read_text(&path)?;
        let document: serde_json::Value = serde_json::from_str(&text).map_err(invalid)?;
        if let Some(schema) = document["schema"].as_u64().filter(|schema| *schema > SCHEMA) {
            let problem =
                format!("it has schema {schema}, and this hwtally reads {SCHEMA}; upgrade");
            return Err(MachineError::invalid(&path, problem));
        }
        let settings: Settings = serde_json::from_str(&text).map_err(invalid)?;
        self.cpu_name = settings.cpu_name.unwrap_or_else(|| self.cpu_name.clone());
        self.guest = settings.guest.unwrap_or(self.guest);
        self.nmi_watchdog = settings.nmi_watchdog;
        self.paranoid = settings.paranoid;
        for pmu in &mut self.pmus {
            if let (Some(core), Some(counters)) = (&mut pmu.core, settings.counters.get(&pmu.name))
            {
                core.counters = Some(*counters);
            }
        }
        if !settings.topology.is_empty() {
            self.set_topology(settings.topology);
        }
        Ok(())
    }

    /// The lines of `/proc/cpuinfo` that identify `cpu`.
    fn cpuinfo_of(&self, cpu: u32) -> String {
        let identity = match self.id_of(cpu) {
            CpuId::X86 { vendor, family, model, stepping } => format!(
                "vendor_id\t: {}\ncpu family\t: {family}\nmodel\t\t: {model}\nstepping\t: {stepping}",
                vendor.id()
            ),
            CpuId::Arm { midr } => format!(
                "CPU implementer\t: {:#04x}\nCPU variant\t: {:#x}\nCPU part\t: {:#05x}\nCPU revision\t: {}",
                midr >> 24,
                midr >> 20 & 0xf,
                midr >> 4 & 0xfff,
                midr & 0xf
            ),
            CpuId::Power { pvr } => {
                let platform = if self.power_hv { "PowerNV" } else { "pSeries" };
                format!(
                    "revision\t: (pvr {:04x} {:04x})\nplatform\t: {platform}",
                    pvr >> 16,
                    pvr & 0xffff
                )
            }
            CpuId::Unknown => String::new(),
        };
        format!("processor\t: {cpu}\n{identity}")
    }
}

/// The files of `pmu`'s folder in sysfs, each with its text.
fn attributes(pmu: &Pmu) -> Vec<(String, String)> {
    let mut files = vec![("type".to_owned(), pmu.kind.to_string())];
    let mut add =
        |name: &str, text: Option<String>| files.extend(text.map(|text| (name.to_owned(), text)));
    add("cpus", pmu.cpus().map(ranges));
    add("cpumask", pmu.cpumask().map(ranges));
    add("identifier", pmu.identifier().map(str::to_owned));
    for name in ["interface/sockets", "interface/chipspersocket", "interface/coresperchip"] {
        add(name, pmu.attribute(name));
    }
    for (name, value) in pmu.caps() {
        add(&format!("caps/{name}"), Some(value.clone()));
    }
    for format in pmu.formats() {
        add(&format!("format/{}", format.name), Some(format.to_string()));
    }
    for event in pmu.events() {
        let mut add = |suffix, text| add(&format!("events/{}{suffix}", event.name), text);
        add("", Some(event.terms.clone()));
        add(".scale", event.scale.map(|scale| format!("{scale:e}")));
        add(".unit", (!event.unit.is_empty()).then(|| event.unit.clone()));
        add(".per-pkg", event.per_package.then(|| "1".to_owned()));
        add(".snapshot", event.snapshot.then(|| "1".to_owned()));
    }
    files
}

fn write(path: &Path, text: &str) -> Result<(), MachineError> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(path, format!("{text}\n"))).map_err(MachineError::io(path))
}
