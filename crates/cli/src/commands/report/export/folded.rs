//! Folded stacks: `thread;outer;inner cost`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use hwtally_analysis::samples::{Lookup, Samples, Stacks};

use super::Args;
use crate::output::text::printable;

pub(super) fn write(samples: &mut Samples, args: &Args, out: &mut impl Write) -> io::Result<()> {
    let stacks = Stacks::collect(samples, Lookup::Functions, |_| {});
    let recording = samples.symbols.recording();
    let labels: Vec<String> = stacks.sites.iter().map(|site| frame(&site.label)).collect();
    // Threads of one name, and addresses with no symbol, come to the same line.
    let mut lines = BTreeMap::<String, u64>::new();
    for stack in stacks.iter() {
        let mut line = frame(&recording.timeline().comm(stack.task));
        if stacks.events.len() > 1 {
            line = format!("{};{line}", frame(&recording.events()[stack.event].name));
        }
        for site in stack.sites.iter().rev() {
            line.push(';');
            line.push_str(&labels[site.0 as usize]);
        }
        let sum = lines.entry(line).or_default();
        let totals = stack.totals;
        *sum = sum.saturating_add(if args.show_nr_samples { totals.samples } else { totals.cost });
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
