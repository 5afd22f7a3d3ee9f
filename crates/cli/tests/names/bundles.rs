//! `archive` and `buildid-list`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::workloads::*;
use crate::common::{BINARY, Folder, Run, needs_program};

const REPORTS: [&str; 3] = ["report --sort sym,srcline", "script", "report --format folded"];

/// Every report of the bundle, where nothing else is left, is that of the recording.
fn assert_bundle_stands_alone(folder: Folder, litter: Option<Litter>, name: &str) {
    let expected =
        REPORTS.map(|report| folder.hwtally(&format!("{report} -i perf.data")).ok().stdout);
    let elsewhere = Folder::new();
    let bundle = elsewhere.join("bundle");
    folder.hwtally(&format!("archive -i perf.data -o {}", bundle.display())).ok();
    assert_eq!(bundle.metadata().unwrap().permissions().mode() & 0o077, 0);
    drop((folder, litter));
    fs::create_dir(elsewhere.join("scratch")).unwrap();
    for (report, expected) in REPORTS.iter().zip(expected) {
        let mut command = elsewhere.command(BINARY);
        command.args(report.split(' ')).args(["-i", "bundle"]).env("TMPDIR", "scratch");
        assert_eq!(Run::of(&mut command).ok().prints(name).stdout, expected, "{report}");
    }
    assert_eq!(elsewhere.join("scratch").read_dir().unwrap().count(), 0);

    let whole = fs::read(&bundle).unwrap();
    fs::write(&bundle, &whole[..whole.len() - 1]).unwrap();
    elsewhere.hwtally("report -i bundle").exits(1).says("the bundle is damaged");
}

#[test]
fn a_bundle_needs_none_of_the_binaries() {
    for (recorder, id) in [(BINARY, "--build-id"), ("perf", "--build-id=none")] {
        let Some(folder) = with_compiler().filter(|_| needs_program("perf")) else { return };
        build_spin(&folder, "hot_leaf", &format!("-g -gsplit-dwarf -Wl,{id}"));
        folder.run(recorder, &format!("{RECORD} -N -g ./app")).ok();
        assert_bundle_stands_alone(folder, None, "hot_leaf");
    }
}

#[test]
fn a_bundle_has_the_perf_map() {
    let Some(folder) = with_jit("") else { return };
    let map = Litter(folder.hwtally(&format!("{RECORD} -N ./app")).ok().stdout.trim().to_owned());
    assert_bundle_stands_alone(folder, Some(map), "jitted_countdown");
}

#[test]
fn build_ids_are_listed_as_perf_lists_them() {
    let Some(folder) = with_compiler().filter(|_| needs_program("perf")) else { return };
    build_spin(&folder, "hot_leaf", "-Wl,--build-id");
    folder.run("perf", &format!("{RECORD} -N ./app")).ok();
    for flags in ["-f -i perf.data", "-i app", "-k"] {
        let line = format!("buildid-list {flags}");
        let sorted =
            |run: Run| std::collections::BTreeSet::from_iter(run.stdout.lines().map(String::from));
        assert_eq!(
            sorted(folder.hwtally(&line).ok()),
            sorted(folder.run("perf", &line).ok()),
            "{flags}"
        );
    }
    folder.hwtally("buildid-list -H -i perf.data").ok().prints("/app\n");
}

/// The fixture is `archive -i snapshots/inputs/dwarf.data` in the first format, less the vdso.
#[test]
fn a_stored_bundle_still_opens() {
    let tests = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let (folder, tests) = (Folder::new(), tests.display());
    let report = |input| folder.hwtally(&format!("report --format folded -i {input}")).ok();
    let original =
        report(format!("{tests}/snapshots/inputs/dwarf.data --symfs {tests}/snapshots/inputs"));
    assert_eq!(report(format!("{tests}/names/format-1.tar.zst")).stdout, original.stdout);
    assert!(original.stdout.contains(";main;"), "{original:?}");
}
