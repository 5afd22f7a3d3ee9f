//! What the user is told when a recording ends.

use hwtally_format::write::Event;
use hwtally_linux::record::{Outcome, Statistics};
use hwtally_view::number::{counted, grouped, si};

/// More names than this would fill the line.
const MOST_NAMES: usize = 3;

/// What the file at `path` now holds.
pub(super) fn contents(outcome: &Outcome, events: &[Event], path: &str, size: u64) -> String {
    let what = match outcome.statistics.aux_bytes {
        0 => counted(outcome.statistics.samples, "sample"),
        bytes => si(bytes as f64, "B"),
    };
    let sampled = events.iter().filter(|event| event.attr.sample_period > 0);
    let events: Vec<_> = sampled.map(|event| event.name.as_str()).collect();
    let of = match events.len() {
        ..=MOST_NAMES => events.join(", "),
        many => counted(many as u64, "event"),
    };
    format!("wrote {what} of {of} to {path} ({})", si(size as f64, "B"))
}

/// Whatever makes the recording less than the user may take it for.
pub(super) fn warnings(outcome: &Outcome) -> Vec<String> {
    warnings_of(&outcome.statistics, &outcome.warnings)
}

/// The same, given the recorder's own `others`.
pub(super) fn warnings_of(statistics: &Statistics, others: &[String]) -> Vec<String> {
    let mut warnings = Vec::new();
    if statistics.lost > 0 {
        let share = 100.0 * statistics.lost as f64 / (statistics.lost + statistics.samples) as f64;
        warnings.push(format!(
            "lost {} ({share:.1}%) while a buffer was full; enlarge it with -m, or sample less often",
            counted(statistics.lost, "sample")
        ));
    }
    if statistics.lacks_frame_pointers() {
        warnings.push(format!(
            "{} of {} end after one frame, so the code seems to be built without frame pointers; \
             record with --call-graph dwarf, or build with -fno-omit-frame-pointer \
             (Rust: -C force-frame-pointers=yes)",
            grouped(statistics.broken_stacks),
            counted(statistics.stacks, "stack")
        ));
    }
    warnings.extend_from_slice(others);
    warnings
}
