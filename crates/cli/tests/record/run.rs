//! `run` and `demo`, which record and report in one go.

use crate::*;

#[test]
fn run_counts_samples_and_judges_in_one_go_and_passes_the_status_on() {
    let Some(folder) = folder() else { return };
    let program = format!("{}; echo its own; exit 5'", SPIN.trim_end_matches('\''));
    let run = folder.hwtally(&format!("run -- {program}")).exits(5).prints("its own");
    run.prints("task-clock").prints("Hottest functions").prints("Findings");

    let result =
        folder.hwtally(&format!("run --format json {program}")).exits(5).says("its own").json();
    let functions = result["functions"].as_array().unwrap();
    assert_eq!(
        functions.iter().map(|f| f["samples"].as_u64().unwrap()).sum::<u64>(),
        samples(&folder)
    );
    assert_eq!(result["exit_status"], 5);
    assert!(result["counts"]["events"][0]["value"].as_f64().unwrap() > 0.0, "{result}");
    if DECODES {
        assert_eq!(result["sharing"]["lines"], serde_json::json!([]));
    }
    folder.hwtally("run -F 1 true").ok().prints("No samples");
}

#[test]
fn the_demo_shows_an_ordinary_user_its_planted_fault_and_the_cure() {
    let Some(folder) = folder_for_all() else { return };
    let demo = |flags: &[&str]| {
        Run::of(folder.unprivileged().args(["demo", "--format", "json"]).args(flags)).ok().json()
    };
    let cured = demo(&["--fixed"]);
    for function in ["verify_checksum", "encrypt"] {
        assert!(cured["functions"].to_string().contains(function), "{cured}");
    }
    let two_cpus = std::thread::available_parallelism().unwrap().get() > 1;
    if !needs("two CPUs whose instructions can be decoded", two_cpus && DECODES) {
        return;
    }
    assert_eq!(cured["sharing"]["lines"], serde_json::json!([]));
    // On a loaded machine the two threads may hardly run at once, and then it must say so.
    let sharing = &demo(&[])["sharing"];
    if sharing["conclusion"] == "cannot-tell" {
        assert!(sharing["blind_spots"].to_string().contains("little-overlap"), "{sharing}");
        return;
    }
    let line = &sharing["lines"][0];
    assert_eq!(line["verdict"], "false-sharing");
    for field in ["STATS.received", "STATS.sent"] {
        assert!(line["accesses"].to_string().contains(field), "{line}");
    }
}
