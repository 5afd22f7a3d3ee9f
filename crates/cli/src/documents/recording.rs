//! `--header` and `--stats` as JSON.

use hwtally_recording::Recording;
use serde_json::json;

use crate::perf::header::record_counts;

pub(crate) fn header(recording: &Recording) -> serde_json::Value {
    let (features, span) = (&recording.header().features, recording.time_span());
    json!({
        "hostname": features.hostname,
        "os_release": features.os_release,
        "recorder_version": features.version,
        "arch": features.architecture,
        "cpus_online": features.cpus_online,
        "cpu_description": features.cpu_description,
        "cpu_id": features.cpu_id,
        "total_memory_kib": features.total_memory,
        "command_line": features.command_line,
        "first_sample_ns": span.as_ref().map(|span| span.start()),
        "last_sample_ns": span.as_ref().map(|span| span.end()),
    })
}

pub(crate) fn statistics(recording: &Recording) -> serde_json::Value {
    let statistics = recording.statistics();
    let events = recording.events().iter().zip(&statistics.samples);
    json!({
        "records": record_counts(recording).collect::<std::collections::BTreeMap<_, _>>(),
        "samples": events.map(|(event, count)| json!({"name": event.name, "samples": count})).collect::<Vec<_>>(),
        "lost_records": statistics.lost_records,
        "lost_samples": statistics.lost_samples,
    })
}
