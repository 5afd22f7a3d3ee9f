//! Folded stacks: `thread;outer;inner cost`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use hwtally_analysis::diff::EventSum;
use hwtally_analysis::profile::{Part, Totals};
use hwtally_analysis::samples::{Lookup, Samples};
use hwtally_view::text::printable;

use crate::output::Output;

pub(super) fn write(samples: &mut Samples, out: &mut Output) -> io::Result<()> {
    write_lines(samples, |totals| totals.cost, out)
}

pub(super) fn write_counts(samples: &mut Samples, out: &mut Output) -> io::Result<()> {
    write_lines(samples, |totals| totals.samples, out)
}

fn write_lines(
    samples: &mut Samples,
    amount: fn(Totals) -> u64,
    out: &mut Output,
) -> io::Result<()> {
    let profile = samples.profile(Lookup::Functions);
    let (recording, events) = (samples.symbols.recording(), Vec::from_iter(profile.events()));
    let labels: Vec<String> = profile.named_frames().iter().map(|at| frame(&at.label)).collect();
    // Threads of one name, and addresses with no symbol, come to the same line.
    let mut lines = BTreeMap::<String, u64>::new();
    let stacks = |event: usize| profile.stacks(event).into_iter().map(move |stack| (event, stack));
    for (event, stack) in profile.events().flat_map(stacks) {
        let mut line = frame(&recording.timeline().comm(stack.task));
        if events.len() > 1 {
            line = format!("{};{line}", frame(&recording.events()[event].name));
        }
        for id in stack.frames.iter().rev() {
            line.push(';');
            line.push_str(&labels[id.0 as usize]);
        }
        let sum = lines.entry(line).or_default();
        *sum = sum.saturating_add(amount(stack.totals));
    }
    lines.iter().try_for_each(|(line, cost)| writeln!(out, "{line} {cost}"))
}

/// The format has no escapes. A `;` would split the frame, and readers take a last word that is a
/// number for a count, and a line that starts with `# ` for a comment.
fn frame(name: &str) -> String {
    let name = printable(name).replace(';', ":");
    let is_number = |word: &str| word.chars().all(|c| c.is_ascii_digit() || c == '.');
    let last_word = name.rsplit(char::is_whitespace).next().unwrap_or_default();
    match name.as_str() {
        "" => "[unnamed]".to_owned(),
        _ if is_number(last_word) || name.starts_with("# ") => {
            name.replace(char::is_whitespace, "_")
        }
        _ => name,
    }
}

/// The stacks of several recordings.
pub(crate) fn write_sums(out: &mut Output, events: &[EventSum], counts: bool) -> io::Result<()> {
    let mut lines = BTreeMap::<String, u64>::new();
    for event in events {
        let mut path = Vec::from_iter((events.len() > 1).then(|| frame(&event.name)));
        let above = path.len();
        for found in event.flame.iter().flat_map(|flame| flame.boxes(usize::MAX)) {
            let (Part::Thread(label) | Part::Code { label, .. }) = found.part else { continue };
            path.truncate(above + found.depth as usize);
            path.push(frame(label));
            let own: Totals = found.own.iter().map(|(_, totals)| *totals).sum();
            if own.samples > 0 {
                let sum = lines.entry(path.join(";")).or_default();
                *sum = sum.saturating_add(if counts { own.samples } else { own.cost });
            }
        }
    }
    lines.iter().try_for_each(|(line, cost)| writeln!(out, "{line} {cost}"))
}
