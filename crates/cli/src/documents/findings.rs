//! The `time` and `findings` of `run`'s and `report`'s documents.

use hwtally_analysis::findings::{Division, Findings, Time};
use hwtally_view::findings::{advice, reader, summary};
use serde_json::{Value, json};

pub(crate) fn time(time: &Time) -> Value {
    let Division { user, kernel, unsampled, blocked, runnable, idle } = time.division;
    json!({
        "elapsed_ns": time.elapsed_ns,
        "user_ns": time.user_ns,
        "kernel_ns": time.kernel_ns,
        "blocked_ns": time.blocked_ns,
        "runnable_ns": time.runnable_ns,
        "unsampled_ns": time.unsampled_ns,
        "elapsed_parts": {
            "user_ns": user,
            "kernel_ns": kernel,
            "blocked_ns": blocked,
            "runnable_ns": runnable,
            "unsampled_ns": unsampled,
            "idle_ns": idle,
        },
    })
}

/// `command` turns the words of a report into its command line for this recording.
pub(crate) fn findings(all: &Findings, command: impl Fn(&str) -> Option<String>) -> Value {
    let findings = all.findings.iter().map(|finding| {
        let place = finding.place.as_ref();
        json!({
            "kind": finding.cause.key(),
            "percent": (10.0 * all.time.percent(finding.ns)).round() / 10.0,
            "function": place.map(|place| &place.function),
            "srcline": place.and_then(|place| Some(place.line.as_ref()?.to_string())),
            "data": finding.data,
            "summary": summary(finding, &all.time),
            "advice": advice(finding),
            "next": command(&reader(finding)),
        })
    });
    findings.collect()
}
