//! `--events-dir`: finding the files that are for this machine.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::json::{self, Contents, Standard};
use crate::tables::{CORE, Scope};
use crate::{Arch, CpuId, Design, Machine, MachineError, Metric, cpu};

const MAPFILE: &str = "mapfile.csv";

/// The folder at or under `path` that has the mapfile of `arch`.
pub(super) fn arch_root(path: &Path, arch: Arch) -> Option<PathBuf> {
    let name = match arch {
        Arch::X86 => "x86",
        Arch::Arm => "arm64",
        Arch::Power => "powerpc",
        Arch::Other => return None,
    };
    let parents = ["", "arch", "pmu-events/arch", "tools/perf/pmu-events/arch"];
    let candidates = parents.into_iter().map(|parent| path.join(parent).join(name));
    std::iter::once(path.to_owned()).chain(candidates).find(|root| root.join(MAPFILE).is_file())
}

/// The visible entries of `folder` that are `wanted`, in order of name.
fn entries(folder: &Path, wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>, MachineError> {
    let all = fs::read_dir(folder).map_err(MachineError::io(folder))?.flatten();
    let visible = all.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).filter(|path| wanted(path)).collect();
    paths.sort();
    Ok(paths)
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// The entries of the files beside the mapfile, which the CPUs' files refer to.
pub(super) fn standard_events(root: &Path) -> Result<Standard, MachineError> {
    let mut standard = Standard::new();
    for file in entries(root, is_json)? {
        let named = |entry: json::Entry| Some((entry.name()?.to_ascii_lowercase(), entry));
        standard.extend(json::read_entries(&file)?.into_iter().filter_map(named));
    }
    Ok(standard)
}

pub(super) fn read_folder(folder: &Path, standard: &Standard) -> Result<Contents, MachineError> {
    let mut all = Contents::default();
    for file in entries(folder, is_json)? {
        let contents = json::read(&file, standard)?;
        all.events.extend(contents.events);
        all.metrics.extend(contents.metrics);
    }
    Ok(all)
}

/// Each row's pattern for a CPU's identity, and its folder.
pub(super) fn read_mapfile(root: &Path) -> Result<Vec<(String, PathBuf)>, MachineError> {
    let text = json::read_text(&root.join(MAPFILE))?;
    let row = |line: &str| {
        let mut fields = line.split([',', ';', '\t']).map(|field| field.trim().trim_matches('"'));
        Some((fields.next()?.to_owned(), root.join(fields.nth(1)?)))
    };
    Ok(text.split(['\n', '\r']).filter(|line| !line.starts_with('#')).filter_map(row).collect())
}

/// The folder of `id`'s files. A mapfile lacks some CPUs that we know to have another's core.
fn folder_for(rows: &[(String, PathBuf)], id: CpuId) -> Option<&PathBuf> {
    let table = cpu::model_of(id).map(|model| model.table);
    let by_model = rows.iter().find(|(_, folder)| table.is_some_and(|own| folder.ends_with(own)));
    let listed = || rows.iter().find(|(pattern, _)| id.matches(pattern));
    by_model.or_else(listed).map(|(_, folder)| folder)
}

/// The folders called `sys`, as in `freescale/imx95/sys`, which are for PMUs outside the cores.
fn system_folders(root: &Path) -> Result<Vec<PathBuf>, MachineError> {
    let mut found = Vec::new();
    for maker in entries(root, Path::is_dir)? {
        let chips = entries(&maker, Path::is_dir)?.into_iter();
        found.extend(chips.map(|chip| chip.join("sys")).filter(|path| path.is_dir()));
    }
    Ok(found)
}

impl Machine {
    /// Adds the events, descriptions and metrics of perf's JSON files.
    ///
    /// `path` is one file, a folder of them, or a folder that leads to a `mapfile.csv`, up to a
    /// whole Linux source tree. A mapfile picks the files for this machine's CPUs.
    pub fn load_events(&mut self, path: &Path) -> Result<(), MachineError> {
        let path = &fs::canonicalize(path).map_err(MachineError::io(path))?;
        if let Some(root) = arch_root(path, self.arch) {
            return self.load_mapped(&root);
        }
        let root = path.ancestors().skip(1).take(4).find(|parent| parent.join(MAPFILE).is_file());
        let standard = root.map(standard_events).transpose()?.unwrap_or_default();
        if let Some(root) = root {
            self.check_fit(root, path)?;
        }
        let read = if path.is_dir() { read_folder } else { json::read };
        let contents = read(path, &standard)?;
        if contents.events.is_empty() && contents.metrics.is_empty() {
            let problem = "found no events or metrics: expected perf's .json files, with \
                           EventName or MetricName keys, or a mapfile.csv for this architecture";
            return Err(MachineError::invalid(path, problem));
        }
        self.add(None, contents);
        Ok(())
    }

    fn load_mapped(&mut self, root: &Path) -> Result<(), MachineError> {
        let (rows, standard) = (read_mapfile(root)?, standard_events(root)?);
        let mut found = false;
        for (id, listed) in self.core_identities() {
            if let Some(folder) = folder_for(&rows, listed) {
                self.add(Some(id), read_folder(folder, &standard)?);
                found = true;
            }
        }
        for folder in system_folders(root)? {
            let mut contents = read_folder(&folder, &standard)?;
            let present = |scope: &Scope| self.pmus.iter().any(|pmu| scope.covers(pmu));
            contents.events.retain(|(scope, _)| present(scope));
            contents.metrics.retain(|(scope, _)| present(scope));
            found |= !contents.events.is_empty() || !contents.metrics.is_empty();
            self.add(None, contents);
        }
        let problem =
            format!("no row is for this CPU, {}; name the folder of its files instead", self.cpu);
        if found { Ok(()) } else { Err(MachineError::invalid(root.join(MAPFILE), problem)) }
    }

    /// Refuses files that the mapfile gives to other CPUs: their codes would count other things.
    fn check_fit(&self, root: &Path, path: &Path) -> Result<(), MachineError> {
        let mut rows = read_mapfile(root)?;
        rows.retain(|(_, folder)| path.starts_with(folder));
        let fits = |(_, id): (_, CpuId)| folder_for(&rows, id).is_some();
        if rows.is_empty()
            || self.no_core_pmu().is_some()
            || self.core_identities().into_iter().any(fits)
        {
            return Ok(());
        }
        let problem = format!(
            "{MAPFILE} says that these files are not for this CPU, {}; name {} to have the right \
             ones picked, or copy them elsewhere to use them all the same",
            self.cpu,
            root.display()
        );
        Err(MachineError::invalid(path, problem))
    }

    /// Each core type's identity, and the one to look up: a POWER partition in a compatibility
    /// mode has an older generation's events.
    fn core_identities(&self) -> Vec<(CpuId, CpuId)> {
        let pair = |core: crate::Core| match core.design {
            Design::Power(generation) => {
                let model = cpu::models().find(|model| model.name == format!("power{generation}"));
                (core.id, model.map_or(core.id, |model| model.id))
            }
            _ => (core.id, core.id),
        };
        let mut ids: Vec<_> = self.core_pmus().filter_map(|pmu| pmu.core).map(pair).collect();
        ids.dedup();
        if ids.is_empty() { vec![(self.cpu, self.cpu)] } else { ids }
    }

    fn add(&mut self, id: Option<CpuId>, contents: Contents) {
        let mut sections: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (scope, event) in contents.events {
            sections.entry(scope).or_default().push(event);
        }
        self.vendor.sections.extend(sections.into_iter().map(|(scope, all)| (id, scope, all)));
        for (scope, metric) in contents.metrics {
            let core_types = self.core_types(id, &scope);
            let each = core_types.into_iter().map(|pmu| Metric { pmu, ..metric.clone() });
            self.vendor.metrics.extend(each);
        }
    }

    /// The values of [`Metric::pmu`] for a metric. None, if it is for an absent core type.
    fn core_types(&self, id: Option<CpuId>, scope: &Scope) -> Vec<Option<String>> {
        let own =
            |pmu: &&crate::Pmu| pmu.core.is_some_and(|core| id.is_none_or(|id| id == core.id));
        let pmus: Vec<_> = self.core_pmus().filter(own).filter(|pmu| scope.covers(pmu)).collect();
        let everywhere = scope.family == CORE && pmus.len() == self.core_pmus().count();
        if !scope.is_core() || everywhere || self.no_core_pmu().is_some() {
            return vec![None];
        }
        pmus.iter().map(|pmu| self.is_hybrid().then(|| pmu.name.clone())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn linuxs_mapfiles_give_each_model_the_table_that_we_do() {
        let Some(source) = crate::metric::tests::linux_source() else { return };
        for model in cpu::models() {
            let rows = read_mapfile(&arch_root(&source, model.id.arch()).unwrap()).unwrap();
            match rows.iter().find(|(pattern, _)| model.id.matches(pattern)) {
                Some((_, folder)) => assert!(folder.ends_with(model.table), "{}", model.name),
                None => {
                    assert!(["cobalt-100", "neoverse-v3"].contains(&model.name), "{}", model.name)
                }
            }
        }
    }
}
