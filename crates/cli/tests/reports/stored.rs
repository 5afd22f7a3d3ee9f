//! What users recorded with a release opens, whole, in every later one. These files never change.

use std::path::Path;

use crate::common::Folder;

#[test]
fn recordings_of_the_first_format_open_whole() {
    // The counts are perf's.
    let recordings = [
        ("file-zstd-1.data", "page-faults:u", "true", 46, 0),
        ("pipe-inferred-1.data", "cpu-clock:u", "sh", 6, 1),
    ];
    for (name, event, comm, samples, notes) in recordings {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reports/stored").join(name);
        let run = |command| {
            Folder::new()
                .hwtally(&format!("{command} --format json -i '{}'", path.display()))
                .ok()
                .json()
        };
        let report = &run("report --no-children --sort comm")["events"][0];
        assert_eq!((&report["name"], &report["samples"]), (&event.into(), &samples.into()));
        assert_eq!(report["rows"][0]["comm"], comm);
        assert_eq!(run("evlist")["warnings"], serde_json::json!([]));
        let header =
            Folder::new().hwtally(&format!("report --header-only -i '{}'", path.display()));
        assert_eq!(header.ok().stdout.matches("memory source: ").count(), notes);
    }
}

#[test]
fn resolved_samples_of_version_1_give_their_stacks_and_addresses_without_the_binary() {
    // The count and the stack are perf's, and the variable's address is nm's.
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reports/stored");
    let run = |command| {
        Folder::new()
            .hwtally(&format!("{command} -i '{}/file-resolved-1.data'", path.display()))
            .ok()
    };
    let report = run("mem report --no-children --sort addr --format json").json();
    let row = &report["events"][0]["rows"][0];
    assert_eq!((&row["addr"], &row["samples"]), (&"0x404018".into(), &23.into()));
    let stack = ["401141", "401024", "7f5f007a6249", "7f5f007a6304", "401060"];
    assert_eq!(Vec::from_iter(run("script -F ip").stdout.split_whitespace()), stack.repeat(23));
}
