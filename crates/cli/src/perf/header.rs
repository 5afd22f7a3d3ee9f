//! `--header` and `--stats`: what a recording says about itself, in perf's layout.

use std::io::{self, Write};

use hwtally_format::record::RecordKind;
use hwtally_recording::Recording;
use hwtally_view::text::printable;

use super::attr::attr_fields;

/// Each fact under perf's label for it.
pub(crate) fn facts(recording: &Recording) -> Vec<(&'static str, String)> {
    let (header, features) = (recording.header(), &recording.header().features);
    let list = |items: Vec<String>, separator| (!items.is_empty()).then(|| items.join(separator));
    let pmus = features.pmus.iter().map(|(kind, name)| format!("{name} = {kind}"));
    let core_types = features.core_types.iter().map(|(pmu, cpus)| format!("{pmu} = {cpus}"));
    let span = recording.time_span();
    let seconds =
        |time: &u64| format!("{}.{:06}", time / 1_000_000_000, time % 1_000_000_000 / 1000);
    let facts = [
        ("data offset", Some(header.data.start.to_string())),
        ("data size", Some(header.data.len().to_string())),
        ("hostname", features.hostname.clone()),
        ("os release", features.os_release.clone()),
        ("perf version", features.version.clone()),
        ("arch", features.architecture.clone()),
        ("nrcpus online", features.cpus_online.map(|count| count.to_string())),
        ("nrcpus avail", features.cpus_available.map(|count| count.to_string())),
        ("cpudesc", features.cpu_description.clone()),
        ("cpuid", features.cpu_id.clone()),
        ("total memory", features.total_memory.map(|size| format!("{size} kB"))),
        ("cmdline", list(features.command_line.clone(), " ")),
        ("pmu mappings", list(pmus.collect(), ", ")),
        ("hybrid cpu system", list(core_types.collect(), ", ")),
        ("numa nodes", (!features.nodes.is_empty()).then(|| features.nodes.len().to_string())),
        ("cache line size", features.cache_line_size.map(|size| size.to_string())),
        ("compressed", features.compression_level.map(|level| format!("Zstd, level = {level}"))),
        ("time of first sample", span.as_ref().map(|span| seconds(span.start()))),
        ("time of last sample", span.as_ref().map(|span| seconds(span.end()))),
        (
            "sample duration",
            span.map(|span| format!("{:.3} ms", (span.end() - span.start()) as f64 / 1e6)),
        ),
    ];
    let events = recording.events().iter().map(|event| {
        let fields = attr_fields(&event.opened_attr())
            .into_iter()
            .map(|(name, value)| format!(", {name} = {value}"));
        ("event", format!("name = {}{}", event.name, fields.collect::<String>()))
    });
    let notes = header.notes.iter().map(|(_, text)| ("note", text.clone()));
    let facts = facts.into_iter().filter_map(|(label, value)| Some((label, value?)));
    facts.chain(events).chain(notes).collect()
}

pub(crate) fn write_header(out: &mut impl Write, recording: &Recording) -> io::Result<()> {
    writeln!(out, "# ========")?;
    for (label, value) in facts(recording) {
        writeln!(out, "# {label} : {}", printable(&value))?;
    }
    writeln!(out, "# ========\n#")
}

pub(crate) fn record_counts(recording: &Recording) -> impl Iterator<Item = (String, u64)> {
    let name = |kind: RecordKind| {
        kind.name().map_or_else(|| format!("UNKNOWN({})", kind.0), str::to_owned)
    };
    let counts = recording.statistics().records.iter().filter(|(_, count)| **count > 0);
    counts.map(move |(kind, count)| (name(*kind), *count))
}

pub(crate) fn write_statistics(out: &mut impl Write, recording: &Recording) -> io::Result<()> {
    let total: u64 = record_counts(recording).map(|(_, count)| count).sum();
    writeln!(out, "\nAggregated stats:\n{:>16} events: {total:10}", "TOTAL")?;
    for (name, count) in record_counts(recording) {
        let percent = 100.0 * count as f64 / total as f64;
        writeln!(out, "{name:>16} events: {count:10}  ({percent:4.1}%)")?;
    }
    for event in recording.sampled_events() {
        let (name, count) =
            (&recording.events()[event].name, recording.statistics().samples[event]);
        writeln!(out, "{} stats:\n{:>16} events: {count:10}", printable(name), "SAMPLE")?;
    }
    Ok(())
}
