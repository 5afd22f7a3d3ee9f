//! The overview for people. A section with nothing to say is left out.

use std::io::{self, Write};
use std::process::ExitStatus;

use hwtally_view::table::{Cell, Column, Table};
use hwtally_view::text::printable;
use hwtally_view::{Block, Text, View, style};

use super::Overview;
use crate::counts;
use crate::output::{self, Output};

const MOST_FUNCTIONS: usize = 8;
const RULE_WIDTH: usize = 80;

pub(super) fn write(overview: &Overview, out: &mut Output) -> anyhow::Result<()> {
    write_findings(overview, out)?;

    heading(out, "Counts")?;
    let bold = out.style(style::HEADING);
    let name = printable(&overview.program.name);
    writeln!(out, "{bold}{name}: {}{bold:#}\n", counts::finding(&overview.counts))?;
    counts::write(&overview.counts, out)?;

    write_functions(overview, out)?;
    if let Some(sharing) = overview.sharing.as_ref().ok().filter(|it| it.contended_lines() > 0) {
        heading(out, "Cache-line sharing")?;
        hwtally_view::print(out, &hwtally_view::sharing::verdicts(sharing))?;
    }
    let (profile, mut warnings) = (overview.profile, Vec::new());
    if overview.time.sampled > 0 {
        warnings = [profile.stack_quality().warnings(), profile.naming_advice()].concat();
        heading(out, "Next")?;
        write_suggestions(overview, out)?;
    }
    out.flush()?;
    overview.warnings().iter().chain(&warnings).for_each(output::warn);
    Ok(())
}

fn write_findings(overview: &Overview, out: &mut Output) -> io::Result<()> {
    let subject = if overview.is_attached { "The command beside it" } else { "It" };
    let failure = overview.recorded.status().and_then(failure).map(|it| format!("{subject} {it}"));
    let partial = overview.recorded.why_partial.as_ref();
    let partial =
        partial.map(|_| "The result is partial: not all samples could be written.".into());
    let faults = failure.into_iter().chain(partial);
    let mut lead = Vec::from_iter(faults.map(|fault| Block::from(Text::styled(fault, style::BAD))));
    let command = |reader: &str| overview.recorded.command_to_read(reader);
    lead.extend(
        overview.findings.iter().flat_map(|all| hwtally_view::findings::lead(all, command)),
    );
    if !lead.is_empty() {
        heading(out, "Findings")?;
    }
    hwtally_view::print(out, &View { lead, ..View::default() })
}

fn write_functions(overview: &Overview, out: &mut Output) -> io::Result<()> {
    heading(out, "Hottest functions")?;
    let (profile, time) = (overview.profile, &overview.time);
    match hwtally_view::profile::hottest_functions(
        profile,
        time,
        MOST_FUNCTIONS,
        overview.wants_paths,
    ) {
        Some(view) => hwtally_view::print(out, &view)?,
        None => writeln!(
            out,
            "No samples: the program used too little CPU time. Give it more work, or raise -F."
        )?,
    }
    let advice = overview.unsampled_advice().into_iter();
    let lead = advice.flat_map(|advice| [Block::Gap, Text::new(advice + ".").into()]).collect();
    hwtally_view::print(out, &View { lead, ..View::default() })?;
    if let Some(view) = hwtally_view::profile::python_functions(profile, time, MOST_FUNCTIONS) {
        heading(out, "Hottest Python functions")?;
        view.write(out)?;
    }
    Ok(())
}

fn write_suggestions(overview: &Overview, out: &mut Output) -> io::Result<()> {
    let read = |reader, shows| Some((overview.recorded.command_to_read(reader)?, shows));
    let on_the_file = [
        read("report --sort srcline", "the hottest lines of source"),
        read("report --children", "the callers"),
    ];
    let mut table = Table::new([Column::Text(""), Column::Text("")]).indent(2);
    for (command, shows) in on_the_file.iter().flatten().chain(&overview.program.suggestions) {
        table.row([Cell::styled(command, style::NAME), Cell::styled(shows, style::DIM)]);
    }
    table.write(out)
}

fn failure(status: ExitStatus) -> Option<String> {
    match status.code() {
        Some(0) => None,
        Some(code) => Some(format!("exited with status {code}.")),
        None => Some(format!("was ended by {}.", status.to_string().replace(':', ""))),
    }
}

fn heading(out: &mut Output, title: &str) -> io::Result<()> {
    let dim = out.style(style::DIM);
    let rule = "─"
        .repeat(out.width().unwrap_or(usize::MAX).min(RULE_WIDTH).saturating_sub(title.len() + 4));
    writeln!(out, "\n{dim}──{dim:#} {title} {dim}{rule}{dim:#}")
}
