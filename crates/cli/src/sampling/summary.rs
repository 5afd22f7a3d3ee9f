//! What the user is told when a recording ends.

use hwtally_linux::record::Outcome;

use crate::output::number::{counted, grouped, si};

/// More names than this would fill the line.
const MOST_NAMES: usize = 3;

/// What the file at `path` now holds.
pub(super) fn contents(outcome: &Outcome, events: &[String], path: &str) -> String {
    let what = match outcome.tally.aux_bytes {
        0 => counted(outcome.tally.samples, "sample"),
        bytes => si(bytes as f64, "B"),
    };
    let of = match events.len() {
        ..=MOST_NAMES => events.join(", "),
        many => counted(many as u64, "event"),
    };
    format!("wrote {what} of {of} to {path} ({})", si(outcome.size as f64, "B"))
}

/// Whatever makes the recording less than the user may take it for.
pub(super) fn warnings(outcome: &Outcome) -> Vec<String> {
    let tally = &outcome.tally;
    let mut warnings = Vec::new();
    if tally.lost > 0 {
        let share = 100.0 * tally.lost as f64 / (tally.lost + tally.samples) as f64;
        warnings.push(format!(
            "lost {} ({share:.1}%) while a buffer was full; enlarge it with -m, or sample less often",
            counted(tally.lost, "sample")
        ));
    }
    if tally.lacks_frame_pointers() {
        warnings.push(format!(
            "{} of {} end after one frame, so the code seems to be built without frame pointers; \
             record with --call-graph dwarf, or build with -fno-omit-frame-pointer \
             (Rust: -C force-frame-pointers=yes)",
            grouped(tally.broken_stacks),
            counted(tally.stacks, "stack")
        ));
    }
    warnings.extend_from_slice(&outcome.caveats);
    warnings
}
