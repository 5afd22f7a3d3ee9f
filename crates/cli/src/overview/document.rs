//! The overview as JSON.

use std::io;
use std::os::unix::process::ExitStatusExt;

use hwtally_analysis::profile::{CpuTime, Profile, SortKey, TableOptions, Value};

use super::{Overview, counted_time, nanoseconds};
use crate::documents;
use crate::output::{self, Output, json};

pub(super) fn write(overview: &Overview, out: &mut Output) -> io::Result<()> {
    let status = overview.recorded.status();
    let (profile, time, counted) =
        (overview.profile, &overview.time, counted_time(&overview.counts));
    let is_counted = counted.task_clock.or(counted.user).is_some();
    let times = [
        ("elapsed_ns", Some(nanoseconds(overview.counts.elapsed))),
        ("cpu_ns", is_counted.then(|| time.total())),
        ("user_ns", counted.user),
        ("kernel_ns", counted.kernel),
        ("unsampled_ns", is_counted.then(|| time.total() - time.sampled)),
    ];
    let times = times.into_iter().filter_map(|(key, ns)| Some((key.to_owned(), ns?.into())));
    let findings = overview.findings.as_ref();
    let mut all_times = findings.map(|it| documents::findings::time(&it.time)).unwrap_or_default();
    // Counts are exact where samples only estimate.
    times.for_each(|(key, ns): (String, serde_json::Value)| all_times[key] = ns);
    let command = |reader: &str| overview.recorded.command_to_read(reader);
    let unsampled = time.unsampled.iter().map(|(cause, ns)| {
            serde_json::json!({"cause": cause.key(), "ns": ns, "cpu_percent": time.percent(*ns)})
        });
    let body = serde_json::json!({
        "exit_status": status.and_then(|status| status.code().or_else(|| Some(128 + status.signal()?))),
        "recording": overview.recorded.path().map(|path| path.to_string_lossy().into_owned()),
        "counts": overview.counts,
        "partial": overview.recorded.why_partial.is_some(),
        "time": all_times,
    "findings": findings.map(|all| documents::findings::findings(all, command)),
        "unsampled": Vec::from_iter(unsampled),
        "functions": functions(profile, time),
        "python_functions": python_functions(profile),
        "sharing": overview.sharing.as_ref().ok().map(documents::sharing::Document::new),
    });
    let mut warnings = overview.warnings();
    warnings.extend(profile.naming_advice());
    warnings.extend(overview.unsampled_advice());
    warnings
        .extend(overview.sharing.as_ref().err().map(|why| format!("no verdict on sharing: {why}")));
    warnings.iter().for_each(output::warn);
    // Standard error has had this one.
    warnings.extend(overview.recorded.why_partial.clone());
    json::write(out, &body, &warnings)
}

/// Every function that has samples, hottest first.
fn functions(profile: &Profile, time: &CpuTime) -> Vec<serde_json::Value> {
    let view =
        TableOptions { keys: vec![SortKey::Symbol, SortKey::Dso], ..TableOptions::default() };
    let mut functions = Vec::new();
    for table in profile.events().map(|event| profile.table(event, &view)) {
        functions.extend(table.rows.iter().map(|row| {
            let [symbol, dso] = [0, 1].map(|column| match table.value(row, column) {
                Value::Text(text) => Some(text.to_string()),
                _ => None,
            });
            let percent = row.own.percent_of(table.total);
            serde_json::json!({
                "symbol": symbol,
                "dso": dso,
                "samples": row.own.samples,
                "percent": percent,
                "cpu_percent": time.percent(row.own.period),
            })
        }));
    }
    functions
}

fn python_functions(profile: &Profile) -> Vec<serde_json::Value> {
    let of_event = |event| {
        profile.python_functions(event).into_iter().map(move |(name, totals)| {
            let percent = totals.percent_of(profile.total(event));
            serde_json::json!({"symbol": name, "samples": totals.samples, "percent": percent})
        })
    };
    profile.events().flat_map(of_event).collect()
}
