//! `--events-dir`, and the built-in tables against the files that they come from.

use std::fs;

use hwtally_events::{Machine, MachineError, Pmu, pack_tables};

use crate::{encoding, linux_source, model};

const FILE: &str = r#"[
  {"EventName": "MY.Event", "EventCode": "0x2e", "UMask": "0x41", "CounterMask": "2"},
  {"MetricName": "mine", "MetricExpr": "my.event / cycles", "ScaleUnit": "100%"}
]"#;

fn load(bytes: impl AsRef<[u8]>) -> Result<Machine, MachineError> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("Mine.JSON"), bytes).unwrap();
    fs::write(folder.path().join("._Mine.json"), b"\0\x05\x16\x07").unwrap();
    let mut machine = model("skylake");
    machine.load_events(folder.path()).map(|()| machine)
}

#[test]
fn a_file_loads_alike_however_it_was_saved() {
    let utf16 = format!("\u{feff}{FILE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        FILE.to_owned(),
        format!("\u{feff}{}", FILE.replace('\n', "\r\n")),
        FILE.replace(r#""0x2e""#, "46").replace(r#""2""#, "2.0"),
        FILE.replace("UMask", "Umask").replace(r#""0x41""#, r#"" 0X41 ", "Invert": null"#),
        format!(r#"{{"Header": {{}}, "Events": {FILE}}}"#),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let machine = load(bytes).unwrap();
        assert_eq!(encoding(&machine, "my.event").config, 0x200_412e);
        let metric = machine.metrics(&["MINE"]).unwrap().remove(0);
        assert_eq!(
            (metric.evaluate(|index| Some([1.0, 4.0][index])), &*metric.unit),
            (Some(25.0), "%")
        );
    }
}

#[test]
fn a_wrong_file_is_refused_with_the_entry_and_the_cause() {
    for (text, says) in [
        (FILE.replace("0x2e", "2E"), "entry 1 (MY.Event): EventCode is '2E'"),
        (FILE.replace("100%", "0,5%"), "entry 2 (mine): ScaleUnit is '0,5%'"),
        (FILE.replace("\"2\"", "\"1,000\""), "CounterMask is '1,000'"),
        (FILE.replace("UMask", "UMsk"), "did you mean 'UMask'"),
        (FILE.replace("EventCode", "Code"), "needs an EventCode"),
        (FILE.replace("MetricExpr", "Formula"), "needs a MetricExpr"),
        (FILE.replace("}\n]", "},\n]"), "trailing comma at line 4"),
        ("[".repeat(100_000), "recursion limit"),
        ("[]".to_owned(), "no events or metrics"),
    ] {
        let error = load(&text).err().unwrap_or_else(|| panic!("{text} was taken")).to_string();
        assert!(error.contains(says), "{error}");
    }
}

#[test]
fn skylake_sps_tor_filter_goes_where_the_kernel_reads_it() {
    let mut machine = model("skylakex");
    let formats = [("event", "config:0-7"), ("umask", "config:8-15")];
    machine.pmus.push(Pmu::new("uncore_cha_0", 20).with_formats(&formats));
    assert_eq!(encoding(&machine, "unc_cha_tor_inserts.ia_miss_drd").config1, 0x40433 << 32);
}

#[test]
fn a_mapfile_picks_the_cpus_folder_and_keeps_others_out() {
    let root = tempfile::tempdir().unwrap();
    let rows = "\u{feff}GenuineIntel-6-55-[0-4],v1,old,core\r\nFamily-model,Version,Filename,EventType\r\
                GenuineIntel-6-(55|56),v1,new,core\r\n";
    fs::write(root.path().join("mapfile.csv"), rows).unwrap();
    for (folder, code) in [("old", "0x11"), ("new", "0x22")] {
        fs::create_dir(root.path().join(folder)).unwrap();
        fs::write(root.path().join(folder).join("a.json"), FILE.replace("0x2e", code)).unwrap();
    }
    for (cpu, code) in [("skylakex", 0x11), ("cascadelakex", 0x22)] {
        let mut machine = model(cpu);
        machine.load_events(root.path()).unwrap();
        assert_eq!(encoding(&machine, "my.event").config & 0xff, code);
    }
    let error = |path| model("zen4").load_events(path).unwrap_err().to_string();
    assert!(error(root.path()).contains("no row is for this CPU, AuthenticAMD-25-10-0"));
    assert!(error(&root.path().join("old")).contains("not for this CPU"));
}

/// Vendors correct their files from one release to the next, so only the release that the tables
/// name can vouch for them.
#[test]
fn the_built_in_tables_are_what_the_task_makes_from_their_release_of_linux() {
    let kept = include_bytes!("../../src/tables/tables.bin");
    assert!(kept.len() < 1 << 19);
    let Some(source) = linux_source() else { return };
    let made = pack_tables(&source).unwrap();
    let release = |tables: &[u8]| tables.split(|byte| *byte == b'\n').next().unwrap().to_vec();
    if release(&made) == release(kept) {
        assert!(made == kept, "run `cargo xtask event-tables` on this tree");
    } else {
        eprintln!("the tables are from another release of Linux, so they were only rebuilt");
    }
}

#[test]
fn every_models_event_and_metric_files_load() {
    let Some(source) = linux_source() else { return };
    for name in Machine::model_names() {
        let mut loaded = model(name);
        loaded.load_events(&source).unwrap_or_else(|error| panic!("{name}: {error}"));
        let metrics = loaded.metrics(&["all"]).unwrap_or_else(|error| panic!("{name}: {error}"));
        let usable: Vec<_> = metrics.iter().filter(|metric| metric.missing.is_none()).collect();
        if ["power9", "power11", "imx95", "neoverse-v2", "skylake", "raptorlake", "zen3", "zen4"]
            .contains(&name)
        {
            assert!(
                usable.len() * 2 > metrics.len(),
                "{name}: {} of {}",
                usable.len(),
                metrics.len()
            );
            usable.iter().for_each(|metric| drop(loaded.resolve(&metric.events).unwrap()));
        }
    }
}
