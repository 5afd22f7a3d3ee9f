//! The list of contended lines.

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

/// [`verdicts`] explains this many lines.
const MOST_VERDICTS: usize = 3;

/// The view of `sharing`. In print, `show_all` draws every line with every access.
pub fn view(sharing: &Sharing, medium: Medium, show_all: bool) -> View<'_> {
    let builder = Builder { sharing, medium, show_all };
    let featured =
        if show_all { (0..sharing.lines.len()).collect() } else { distinct_lines(sharing) };
    let mut view = View::new("cache lines");
    view.lead.extend(cannot_tell(sharing).map(Into::into));
    if medium == Medium::Screen || featured.len() != 1 || sharing.contended_lines() > 1 {
        view.lead.extend(overview(sharing).map(Into::into));
    }
    let hidden = sharing.contended_lines() - sharing.lines.len() as u64;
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
        Section { heading, featured, indent: 0, ..rows(builder).finish() }
    })
}

/// Only the sentences, for commands that say other things too.
pub fn verdicts(sharing: &Sharing) -> View<'_> {
    let mut lines =
        Vec::from_iter(distinct_lines(sharing).into_iter().map(|at| &sharing.lines[at]));
    lines.sort_by_key(|line| !line.verdict.blames_layout());
    lines.truncate(MOST_VERDICTS);
    let is_all = lines.len() as u64 == sharing.contended_lines() && !lines.is_empty();
    let inferred = (sharing.source == Source::Inferred).then(|| {
        Text::styled("Inferred from timer samples, not measured by the hardware.", style::DIM)
    });
    let verdicts = lines.into_iter().map(|line| verdict(sharing, line));
    let overview = overview(sharing).filter(|_| !is_all);
    let lead = cannot_tell(sharing).into_iter().chain(overview).chain(verdicts).chain(inferred);
    View { lead: lead.map(Into::into).collect(), ..View::default() }
}

/// The first line for each verdict and pair of places. Repeats, and unjudged lines, get only a row.
fn distinct_lines(sharing: &Sharing) -> Vec<usize> {
    let findings = sharing.lines.iter().enumerate().filter_map(|(at, line)| {
        let mut places = line.rivals?.map(|index| place(&line.accesses[index]));
        places.sort();
        Some((at, (line.verdict, places)))
    });
    findings.unique_by(|(_, finding)| finding.clone()).map(|(at, _)| at).collect()
}

fn rows(builder: Builder<'_>) -> Rows<'_, &Line> {
    let (sharing, in_print) = (builder.sharing, builder.medium == Medium::Print);
    let address =
        |line: &Line| Cell::Numbered(line.address, format!("{:#x}", line.address), style::PLAIN);
    let subject = if in_print { "Busiest access" } else { "Data and code" };
    Rows::of(&sharing.lines)
        .column_if(in_print, Column::Text("Line"), address)
        .column(Column::Text("Verdict"), |line| {
            Cell::styled(line.verdict.key(), verdict_style(line.verdict))
        })
        .column(Column::Number("Cost"), |line| Cell::Share(100.0 * line.share, rounded_percent))
        .column(waits(sharing), |line| Cell::Count(Some(line.counts.waits.samples)))
        .column(Column::Number("Threads"), |line| {
            Cell::nonzero(merge(&line.accesses, |access| access.tid).len() as u64)
        })
        .column(Column::Subject(subject), move |line| users(line, in_print))
        .column_if(!in_print, Column::Text("Line"), address)
        .column_if(!in_print, Column::Text("In"), |line| {
            line.region.as_deref().unwrap_or("unknown").into()
        })
        .detail("who touches it", move |line| builder.view(line))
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
