//! A metric's formula, loaded from a file as a user's would be.

#![no_main]

use hwtally_events::Machine;

libfuzzer_sys::fuzz_target!(|formula: &str| {
    let metrics = serde_json::json!([
        {"MetricName": "fuzzed", "MetricExpr": formula},
        {"MetricName": "other", "MetricExpr": "fuzzed + cycles"},
    ]);
    let file = tempfile::NamedTempFile::with_suffix(".json").expect("a temporary file");
    std::fs::write(&file, metrics.to_string()).expect("room for it");
    let mut machine = Machine::from_model("cortex-a53").expect("a built-in model");
    machine.load_events(file.path()).into_iter().for_each(|()| {
        match machine.metrics(&["fuzzed"]) {
            Ok(metrics) => {
                for metric in metrics {
                    let value = metric.evaluate(|event| Some(event as f64));
                    assert!(value.is_none_or(f64::is_finite), "{value:?} is no number");
                }
            }
            Err(error) => drop(error.to_string()),
        }
    });
});
