//! Machines that no built-in model describes.

use std::fs;
use std::path::Path;

use hwtally_events::Machine;
use tempfile::TempDir;

/// A built-in model, saved and changed. The machine reads the folder as it needs it.
pub(crate) fn changed(model: &str, change: impl FnOnce(&Path)) -> (Machine, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    Machine::from_model(model).unwrap().save(folder.path()).unwrap();
    fs::remove_file(folder.path().join("machine.json")).unwrap();
    change(folder.path());
    (Machine::from_folder(folder.path()).unwrap(), folder)
}

/// Two Cortex-A55s with PMU type 8, and two Cortex-A76s with type 9.
pub(crate) fn big_little() -> (Machine, TempDir) {
    changed("cortex-a55", |folder| {
        fs::remove_dir_all(folder.join("devices/armv8_pmuv3_0")).unwrap();
        for (name, kind, cpus) in
            [("armv8_cortex_a55", "8", "0-1"), ("armv8_cortex_a76", "9", "2-3")]
        {
            let pmu = folder.join("devices").join(name);
            fs::create_dir(&pmu).unwrap();
            fs::write(pmu.join("type"), kind).unwrap();
            fs::write(pmu.join("cpus"), cpus).unwrap();
        }
    })
}

/// One of its core PMUs has no CPU online.
pub(crate) fn alder_lake_without(empty: &str) -> (Machine, TempDir) {
    changed("alderlake", |folder| {
        fs::write(folder.join("devices").join(empty).join("cpus"), "\n").unwrap();
    })
}
