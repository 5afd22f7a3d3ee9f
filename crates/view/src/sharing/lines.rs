//! The list of contended lines.

use std::collections::HashSet;

use hwtally_analysis::sharing::{Line, Sharing, Source};
use itertools::Itertools;

use super::accesses::merge;
use super::blind_spots::cannot_tell;
use super::line::{Builder, waits};
use super::wording::{overview, place, provenance, verdict, verdict_style};
use crate::block::Text;
use crate::number::{counted, rounded_percent};
use crate::style;
use crate::table::{Cell, Column};
use crate::view::{Medium, Rows, Section, View};

/// [`verdicts`] explains this many findings.
const MOST_VERDICTS: usize = 3;

/// The view of `sharing`. In print, `show_all` draws every line with every access.
pub fn view(sharing: &Sharing, medium: Medium, show_all: bool) -> View<'_> {
    let builder = Builder { sharing, medium, show_all };
    let (shown, featured) = shown(sharing, show_all);
    let mut view = View::new("cache lines");
    view.lead.extend(cannot_tell(sharing).map(Into::into));
    let explained: u64 = shown.iter().map(|row| row.lines).sum();
    let hidden = sharing.contended_lines() - explained;
    if medium == Medium::Screen || featured.len() != 1 || shown.len() > 1 || hidden > 0 {
        view.lead.extend(overview(sharing).map(Into::into));
    }
    if hidden > 0 {
        view.notes
            .push(Text::new(format!("--show-all lists {}.", counted(hidden, "more line"))).into());
    }
    view.notes.push(Text::new(provenance(sharing)).into());
    view.facts = vec![
        ("Events", sharing.events.join(", ")),
        ("Line", format!("{} bytes", sharing.line_size)),
    ];
    view.tab("Lines", move || {
        let (heading, featured) = (Some("Cache lines"), featured.clone());
        Section { heading, featured, indent: 0, ..rows(builder, shown.clone()).finish() }
    })
}

/// Only the sentences, for commands that say other things too.
pub fn verdicts(sharing: &Sharing) -> View<'_> {
    let mut findings = Vec::from_iter(&sharing.findings);
    findings.sort_by_key(|finding| !finding.verdict.blames_layout());
    findings.truncate(MOST_VERDICTS);
    let explained: u64 = findings.iter().map(|finding| finding.lines).sum();
    let is_all = explained == sharing.contended_lines() && !findings.is_empty();
    let inferred = (sharing.source == Source::Inferred).then(|| {
        Text::styled("Inferred from timer samples, not measured by the hardware.", style::DIM)
    });
    let verdicts = findings.into_iter().map(|it| verdict(sharing, sharing.example(it)));
    let overview = overview(sharing).filter(|_| !is_all);
    let lead = cannot_tell(sharing).into_iter().chain(overview).chain(verdicts).chain(inferred);
    View { lead: lead.map(Into::into).collect(), ..View::default() }
}

/// A line, and the totals of all that it stands for.
#[derive(Clone, Copy)]
struct Shown<'a> {
    line: &'a Line,
    lines: u64,
    share: f64,
    waits: u64,
}

/// A row for each finding and each line that is in none or, with `show_all`, for every line. Also
/// the rows to explain.
fn shown(sharing: &Sharing, show_all: bool) -> (Vec<Shown<'_>>, Vec<usize>) {
    let findings = sharing.findings.iter().filter(|_| !show_all);
    let in_findings: HashSet<usize> = findings.clone().flat_map(|it| it.listed.clone()).collect();
    let findings = findings.map(|it| {
        (
            it.listed[0],
            Shown { line: sharing.example(it), lines: it.lines, share: it.share, waits: it.waits },
        )
    });
    let others = sharing.lines.iter().enumerate().filter(|(at, _)| !in_findings.contains(at));
    let others = others.map(|(at, line)| {
        (at, Shown { line, lines: 1, share: line.share, waits: line.counts.waits.samples })
    });
    let mut rows: Vec<(usize, Shown)> = findings.chain(others).collect();
    rows.sort_by_key(|(at, _)| *at);
    // Lines that are ranked by a count of transfers keep their order.
    if sharing.lines.is_sorted_by(|one, next| one.share >= next.share) {
        rows.sort_by(|(_, one), (_, other)| other.share.total_cmp(&one.share));
    }
    let featured = rows.iter().positions(|(at, _)| show_all || in_findings.contains(at)).collect();
    (rows.into_iter().map(|(_, row)| row).collect(), featured)
}

fn rows<'a>(builder: Builder<'a>, shown: Vec<Shown<'a>>) -> Rows<'a, Shown<'a>> {
    let (sharing, in_print) = (builder.sharing, builder.medium == Medium::Print);
    let address = |Shown { line, .. }| {
        Cell::Numbered(line.address, format!("{:#x}", line.address), style::PLAIN)
    };
    let subject = if in_print { "Busiest access" } else { "Data and code" };
    let has_several = shown.iter().any(|row| row.lines > 1);
    Rows::new(shown.len(), move |at| shown[at])
        .column_if(in_print, Column::Text("Line"), address)
        .column(Column::Text("Verdict"), |Shown { line, .. }| {
            Cell::styled(line.verdict.key(), verdict_style(line.verdict))
        })
        .column(Column::Number("Cost"), |row| Cell::Share(100.0 * row.share, rounded_percent))
        .column(waits(sharing), |row| Cell::Count(Some(row.waits)))
        .column_if(has_several, Column::Number("Lines"), |row| Cell::nonzero(row.lines))
        .column(Column::Number("Threads"), |row| {
            Cell::nonzero(merge(&row.line.accesses, |access| access.tid).len() as u64)
        })
        .column(Column::Subject(subject), move |row| users(row.line, in_print))
        .column_if(!in_print, Column::Text("Line"), address)
        .column_if(!in_print, Column::Text("In"), |row| {
            row.line.region.as_deref().unwrap_or("unknown").into()
        })
        .detail("who touches it", move |row| builder.view(row.line))
}

/// The code that waits most, after its data. A screen names all the line's data, to be searched.
fn users(line: &Line, in_print: bool) -> Cell {
    let Some(busiest) = line.accesses.iter().max_by_key(|access| access.counts.waits.samples)
    else {
        return Cell::Blank;
    };
    let (names, separator, style) = match in_print {
        true => (busiest.data.clone().unwrap_or_default(), ", ", style::PLAIN),
        false => {
            (line.accesses.iter().flat_map(|at| &at.data).unique().join(", "), "; ", style::NAME)
        }
    };
    let separator = if names.is_empty() { "" } else { separator };
    Cell::Text(format!("{names}{separator}{}", place(busiest)), style)
}
