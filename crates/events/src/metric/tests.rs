use std::path::{Path, PathBuf};
use std::{env, fs};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::CpuPlace;
use crate::catalogue::read_entries;

fn with_formulas(model: &str, formulas: &[(&str, &str)]) -> Machine {
    let mut machine = Machine::from_model(model).unwrap();
    machine.vendor.metrics.extend(formulas.iter().map(|(name, formula)| Metric {
        name: (*name).to_owned(),
        formula: (*formula).to_owned(),
        scale: 1.0,
        ..Metric::default()
    }));
    machine
}

fn metric(formula: &str) -> Result<Metric, MetricError> {
    Ok(with_formulas("skylake", &[("m", formula)]).metrics(&["m"])?.remove(0))
}

fn value(metric: &Metric, counts: &[(&str, f64)]) -> Option<f64> {
    assert_eq!(metric.missing, None, "{}", metric.name);
    metric.evaluate(|index| {
        counts.iter().find(|(name, _)| *name == metric.events[index]).map(|(_, count)| *count)
    })
}

#[test]
fn operators_bind_as_in_perf() {
    for (formula, expected) in [
        ("1 + 2 * 3", 7.0),
        ("8 - 2 - 1", 5.0),
        ("8 / 2 / 2", 2.0),
        ("2 * 3 + 4 * 5 - 1", 25.0),
        ("-2 * -3", 6.0),
        ("7.9 % 4", 3.0),
        ("1e3 + 2.5e-1 + .5 + 1E+1", 1010.75),
        ("1-1", 0.0),
        ("1 + 1 > 1", 1.0),
        ("1 | 1 ^ 1", 1.0),
        ("1 ^ 1 & 0", 1.0),
        ("2 & 4", 1.0),
        ("min(1, 2) + max(3, 4 if 1 else 9)", 5.0),
        ("1 + 1 if 0 else 3 if 0 else 4", 4.0),
        ("d_ratio(1, 0) + d_ratio(1, 4)", 0.25),
        ("#num_cpus_online * 10 + #NUM_PACKAGES", 41.0),
        ("has_event(cycles) + has_event(pm_run_cyc) + has_event(nothing)", 1.0),
    ] {
        assert_eq!(value(&metric(formula).unwrap(), &[]), Some(expected), "{formula}");
    }
}

#[test]
fn an_unknown_count_or_a_zero_divisor_gives_no_value() {
    let ratio = metric("max(instructions / cycles, 0)").unwrap();
    assert_eq!(value(&ratio, &[("instructions", 6.0), ("cycles", 4.0)]), Some(1.5));
    assert_eq!(value(&ratio, &[("instructions", 6.0), ("cycles", 0.0)]), None);
    assert_eq!(value(&ratio, &[("cycles", 4.0)]), None);
    let guarded = metric("branches / cycles if cycles > 0 else 7").unwrap();
    assert_eq!(value(&guarded, &[("cycles", 0.0)]), Some(7.0));
}

#[test]
fn escapes_give_event_strings_and_times_are_in_seconds() {
    let metric = metric(r"cpu@uops_issued.any\,cmask\=1@k + task\-clock / duration_time").unwrap();
    assert_eq!(metric.events, ["cpu/uops_issued.any,cmask=1/k", "task-clock", "duration_time"]);
    assert_eq!(metric.evaluate(|index| Some([1.0, 6.0, 2e9][index])), Some(4.0));
}

#[test]
fn a_branch_that_the_machine_rules_out_needs_no_events() {
    let mut machine = with_formulas("skylake", &[("m", "branches if #smt_on else cycles")]);
    assert_eq!(machine.metrics(&["m"]).unwrap()[0].events, ["cycles"]);
    machine.set_topology([0, 1].map(|cpu| CpuPlace { cpu, package: 0, die: 0, core: 0 }).into());
    assert_eq!(machine.metrics(&["m"]).unwrap()[0].events, ["branches"]);
}

#[test]
fn metrics_refer_to_metrics_but_not_in_a_circle() {
    let formulas = [("a", "b * B + ipc"), ("b", "cycles + 1"), ("x", "y"), ("y", "1 + x")];
    let machine = with_formulas("zen4", &formulas);
    let a = machine.metrics(&["A"]).unwrap().remove(0);
    assert_eq!(value(&a, &[("cycles", 2.0), ("instructions", 1.0)]), Some(9.5));
    let error = machine.metrics(&["x"]).unwrap_err().to_string();
    assert!(error.contains("x -> y -> x"), "{error}");
}

#[test]
fn nesting_has_limits_and_long_or_doubling_formulas_are_cheap() {
    for deep in ["(".repeat(9000), "-".repeat(9000), "1 if 1 else ".repeat(900), "min(".repeat(900)]
    {
        assert!(metric(&deep).unwrap_err().to_string().contains("nest 64 deep"));
    }
    assert_eq!(value(&metric(&("1+".repeat(20_000) + "1")).unwrap(), &[]), Some(20_001.0));
    let chain = |length: usize| {
        let link = |n| (format!("m{n}"), format!("m{0} + m{0}", n + 1));
        let mut links: Vec<_> = (0..length).map(link).collect();
        links.push((format!("m{length}"), "cycles".to_owned()));
        let links: Vec<_> =
            links.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        with_formulas("zen4", &links).metrics(&["m0"])
    };
    assert_eq!(value(&chain(100).unwrap()[0], &[("cycles", 1.0)]), Some(2f64.powi(100)));
    assert!(chain(5000).unwrap_err().to_string().contains("nest 256 deep"));
}

#[test]
fn a_typo_a_syntax_error_and_a_missing_event_are_told_apart() {
    let error = Machine::from_model("zen4").unwrap().metrics(&["ipc,topdwnl1"]).unwrap_err();
    assert!(error.to_string().contains("did you mean 'TopdownL1'"), "{error}");
    let error = metric("cycles / (1 +* 2)").unwrap_err().to_string();
    assert!(error.ends_with("  cycles / (1 +* 2)\n               ^"), "{error}");
    let missing = metric("cycles / pm_run_cyc").unwrap();
    assert!(missing.missing.as_ref().unwrap().contains("power"), "{missing:?}");
    assert_eq!((missing.evaluate(|_| Some(1.0)), missing.events.len()), (None, 0));
}

#[test]
fn every_model_has_the_same_basic_metrics() {
    for model in Machine::model_names() {
        let machine = Machine::from_model(model).unwrap();
        for metric in machine.metrics(&["ipc,branch_mpki,cache_miss_rate,TLB"]).unwrap() {
            assert_eq!(metric.missing, None, "{} on {model}", metric.name);
            machine.resolve(&metric.events).unwrap();
        }
    }
}

#[test]
fn a_hybrid_cpu_has_a_metric_for_each_core_type_and_one_for_both() {
    let metrics = Machine::from_model("alderlake").unwrap().metrics(&["ipc"]).unwrap();
    let events: Vec<_> =
        metrics.iter().map(|one| (one.pmu.as_deref(), one.events[1].as_str())).collect();
    let expected = [
        (Some("cpu_atom"), "cpu_atom/cycles/"),
        (Some("cpu_core"), "cpu_core/cycles/"),
        (None, "cycles"),
    ];
    assert_eq!(events, expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_formula_parses_or_is_refused_at_a_real_place(
        text in r"(cs|1e|min\(|if|else|[-+*/%<>|&^(),#@\\. 0-9é]){0,24}"
    ) {
        if let Err(fault) = formula::parse(&text) {
            prop_assert!(text.get(fault.span).is_some());
        }
    }
}

/// A Linux source tree, which CI must have.
pub(crate) fn linux_source() -> Option<PathBuf> {
    let source = env::var_os("HWTALLY_LINUX_SOURCE").map(PathBuf::from);
    if source.is_none() {
        assert!(env::var_os("CI").is_none(), "CI must set HWTALLY_LINUX_SOURCE");
        eprintln!("skipped: HWTALLY_LINUX_SOURCE names no Linux source tree");
    }
    source
}

fn json_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { json_files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect()
}

#[test]
fn every_formula_in_linux_parses() {
    let Some(source) = linux_source() else { return };
    let mut parsed = 0;
    let files = json_files(&source.join("tools/perf/pmu-events/arch"));
    for file in files.iter().filter(|file| fs::read_to_string(file).unwrap().contains("MetricExpr"))
    {
        for entry in read_entries(file).unwrap() {
            for text in ["MetricExpr", "MetricThreshold"].iter().filter_map(|key| entry.text(key)) {
                let fault = formula::parse(text).err();
                assert!(fault.is_none(), "{}: {text}: {fault:?}", file.display());
                parsed += 1;
            }
        }
    }
    assert!(parsed > 8000, "only {parsed} formulas were found");
}
