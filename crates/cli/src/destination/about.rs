//! What the browser and the page say of a recording.

use hwtally_view::About;
use hwtally_view::number::si;

use crate::input::Opened;
use crate::perf::header;

fn last_part(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().to_owned()
}

/// The file and its recorder go by their names alone, as a page may be passed on.
pub(crate) fn about(opened: &Opened, warnings: Vec<String>) -> About {
    let recording = &opened.recording;
    let features = &recording.header().features;
    let mut words = features.command_line.clone();
    words.iter_mut().take(1).for_each(|recorder| *recorder = last_part(recorder));
    let length =
        recording.time_span().map(|span| si((span.end() - span.start()) as f64 / 1e9, "s"));
    let facts = [
        ("Host", features.hostname.clone()),
        ("CPU", features.cpu_description.clone().or(features.architecture.clone())),
        ("Kernel", features.os_release.clone()),
        ("Length", length),
    ];
    About {
        name: last_part(&opened.name),
        subject: words.join(" "),
        facts: facts.into_iter().filter_map(|(label, value)| Some((label, value?))).collect(),
        header: header::facts(recording),
        slice: None,
        warnings,
    }
}
