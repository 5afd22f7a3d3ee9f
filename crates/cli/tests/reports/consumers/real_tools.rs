//! The tools themselves, with the link first on `PATH`.

use super::Linked;
use crate::common::{needs, needs_program};

/// The sum of the last word of the lines that hold `part`.
fn weight(text: &str, part: &str) -> u64 {
    let lines = text.lines().filter(|line| line.contains(part));
    lines.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum()
}

#[test]
fn inferno_folds_what_our_own_export_does() {
    // It has no --version.
    let help = std::process::Command::new("inferno-collapse-perf").arg("--help").output();
    let Some(linked) = Linked::with_app().filter(|_| needs("inferno", help.is_ok())) else {
        return;
    };
    linked.sh("perf record --call-graph dwarf ./app");
    let theirs = linked.sh("perf script | inferno-collapse-perf").stdout;
    let ours = linked.sh("perf report --format folded").stdout;
    assert!(weight(&ours, ";main;hot") > 0);
    assert_eq!(weight(&theirs, ";main;hot"), weight(&ours, ";main;hot"));
}

#[test]
fn cargo_flamegraph_draws_the_hot_function() {
    let Some(linked) = Linked::with_app().filter(|_| needs_program("flamegraph")) else { return };
    let image = linked.sh("flamegraph -o app.svg -- ./app && cat app.svg").stdout;
    let title = regex_lite::Regex::new(r"<title>hot \([^<]*, ([\d.]+)%\)").unwrap();
    let share: f64 =
        title.captures_iter(&image).map(|found| found[1].parse::<f64>().unwrap()).sum();
    assert!(share > 50.0, "{share}%");
}

#[test]
fn perf2bolt_counts_the_samples_that_a_report_has() {
    let Some(linked) = Linked::with_app().filter(|_| needs_program("perf2bolt")) else { return };
    linked.sh("perf record -e cycles:u -o cpu.data ./app");
    let profile =
        linked.sh("perf2bolt -nl -p cpu.data -o app.fdata app >&2 && cat app.fdata").stdout;
    let report = linked.sh("perf report -q -i cpu.data -S hot -F sym,sample").stdout;
    assert!(weight(&report, " hot ") > 0, "{report}");
    assert_eq!(weight(&profile, " hot "), weight(&report, " hot "));
}
