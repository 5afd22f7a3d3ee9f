//! The report for people: the verdict first, then each line's picture and accesses.

use std::cmp::Reverse;
use std::io::{self, Write};

use anstyle::Style;
use hwtally_analysis::sharing::{Basis, Evidence, Line, Sharing, Source, Timed, Verdict, percent};

use super::picture;
use super::rows::{self, Row, ranges};
use crate::output::number::{counted, grouped};
use crate::output::table::{Cell, Column, Table};
use crate::output::{Output, style, text};

const WIDEST_TEXT: usize = 100;
const MOST_ROWS: usize = 12;
const MOST_CALLERS: usize = 5;
const MOST_SENTENCES: usize = 3;
/// Contention is spread if no line has one in this many of the transfers.
const SPREAD: u64 = 20;

pub(super) fn write(out: &mut Output, sharing: &Sharing, all: bool) -> io::Result<()> {
    let (drawn, listed) = choose(sharing, all);
    if drawn.len() != 1 || sharing.contended_lines() > 1 {
        write_overview(out, sharing)?;
        writeln!(out)?;
    }
    for line in &drawn {
        write_verdict(out, sharing, line)?;
        writeln!(out)?;
        write_line(out, sharing, line, all)?;
        writeln!(out)?;
    }
    if !listed.is_empty() {
        write_list(out, sharing, &listed)?;
        writeln!(out)?;
    }
    let hidden = sharing.contended_lines() - sharing.lines.len() as u64;
    if hidden > 0 {
        let more = format!("--show-all lists {}.", counted(hidden, "more line"));
        paragraph(out, None, &more)?;
    }
    paragraph(out, None, &provenance(sharing))
}

/// Only the sentences, for `run` and `demo`.
pub(super) fn write_briefly(out: &mut Output, sharing: &Sharing) -> io::Result<()> {
    let (mut drawn, _) = choose(sharing, false);
    drawn.sort_by_key(|line| !line.verdict.blames_layout());
    drawn.truncate(MOST_SENTENCES);
    if drawn.len() as u64 != sharing.contended_lines() || drawn.is_empty() {
        write_overview(out, sharing)?;
    }
    drawn.iter().try_for_each(|line| write_verdict(out, sharing, line))?;
    if sharing.source == Source::Inferred {
        let dim = out.style(style::DIM);
        writeln!(out, "{dim}Inferred from timer samples, not measured by the hardware.{dim:#}")?;
    }
    Ok(())
}

/// The lines that get a picture, and those that get a row: the unjudged, and repeats of a story.
fn choose(sharing: &Sharing, all: bool) -> (Vec<&Line>, Vec<&Line>) {
    let mut told = Vec::new();
    sharing.lines.iter().partition(|line| {
        let story = line.rivals.map(|rivals| {
            let mut places = rivals.map(|index| line.accesses[index].place());
            places.sort();
            (line.verdict, places)
        });
        let is_new = !all && story.is_some() && !told.contains(&story);
        told.extend(is_new.then_some(story));
        all || is_new
    })
}

/// Wraps `body` to the terminal, after a label if there is one.
fn paragraph(out: &mut Output, label: Option<(&str, Style)>, body: &str) -> io::Result<()> {
    let widest = out.width().map_or(usize::MAX, |width| width.min(WIDEST_TEXT));
    let mut used = 0;
    if let Some((label, colour)) = label {
        let colour = out.style(colour);
        write!(out, "{colour}{label}{colour:#}")?;
        used = text::width(label);
    }
    for word in text::printable(body).split(' ') {
        let fits = used + 1 + text::width(word) <= widest;
        let gap = match used {
            0 => "",
            _ if fits => " ",
            _ => "\n",
        };
        write!(out, "{gap}{word}")?;
        used = text::width(word) + if fits { used + gap.len() } else { 0 };
    }
    writeln!(out)
}

fn colour(verdict: Verdict) -> Style {
    match verdict {
        Verdict::FalseSharing | Verdict::Mixed => style::ERROR,
        Verdict::TrueSharing => style::WARNING,
        Verdict::Unknown => style::HEADING,
    }
}

fn write_verdict(out: &mut Output, sharing: &Sharing, line: &Line) -> io::Result<()> {
    let label = format!("{}:", line.verdict.title());
    paragraph(out, Some((&label, colour(line.verdict))), &sharing.explain(line))
}

fn write_overview(out: &mut Output, sharing: &Sharing) -> io::Result<()> {
    if sharing.contended_lines() == 0 {
        return paragraph(
            out,
            Some(("No contended cache lines.", style::GOOD)),
            &acquittal(sharing),
        );
    }
    let parts = Verdict::ALL.into_iter().filter_map(|verdict| {
        let total = sharing.total(verdict);
        let kind = match verdict {
            Verdict::FalseSharing => "falsely shared",
            Verdict::Mixed => "both falsely and truly shared",
            Verdict::TrueSharing => "truly shared",
            Verdict::Unknown => "with too little evidence to judge",
        };
        (total.lines > 0)
            .then(|| format!("{} {kind} ({})", grouped(total.lines), percent(total.share)))
    });
    let whole = match sharing.basis {
        Basis::Samples => "all samples",
        Basis::Latency => "all sampled latency",
    };
    let parts = parts.collect::<Vec<_>>().join(", ");
    let body =
        format!("{parts}. Costs are shares of {whole}.{}", spread(sharing).unwrap_or_default());
    let label = format!("{}:", counted(sharing.contended_lines(), "contended cache line"));
    paragraph(out, Some((&label, style::HEADING)), &body)
}

/// A sentence, with a space before it, if no line stands out.
pub(super) fn spread(sharing: &Sharing) -> Option<String> {
    let worst = sharing.lines.iter().map(|line| line.counts.waits.samples).max()?;
    let all = sharing.totals.waits.samples;
    (worst * SPREAD < all).then(|| {
        let (worst, all) = (grouped(worst), grouped(all));
        format!(" The load is spread thinly: the worst line has only {worst} of the {all} waits.")
    })
}

fn acquittal(sharing: &Sharing) -> String {
    let Some(evidence) = &sharing.evidence else {
        return "No sampled access was served from another core's cache.".to_owned();
    };
    let reasons = [
        (evidence.never_together, "never from two CPUs at once"),
        (evidence.taken_in_turns, "in turns"),
        (evidence.seldom_touched, "too seldom to matter, or to judge"),
    ];
    let reasons = reasons.iter().filter(|(lines, _)| *lines > 0);
    let reasons = reasons
        .map(|(lines, how)| format!("Threads share {}, but {how}.", counted(*lines, "line")));
    match reasons.collect::<Vec<_>>().join(" ") {
        _ if evidence.threads < 2 => "Only one thread was sampled.".to_owned(),
        none if none.is_empty() => {
            "No thread was seen to keep writing a line that another uses.".to_owned()
        }
        reasons => reasons,
    }
}

fn write_line(out: &mut Output, sharing: &Sharing, line: &Line, all: bool) -> io::Result<()> {
    let region = line.region.as_deref().map(|region| format!(" in {}", text::printable(region)));
    let nodes = (!line.nodes.is_empty()).then(|| format!(", on node {}", ranges(&line.nodes)));
    let (region, nodes) = (region.unwrap_or_default(), nodes.unwrap_or_default());
    writeln!(out, "  Line {:#x}{region}{nodes}", line.address)?;
    picture::write(out, line, sharing.line_size, all)?;
    writeln!(out)?;

    let mut rows =
        rows::merge(&line.accesses, |access| (access.offset, &access.data, access.place()));
    let total = rows.len();
    rows.sort_by_key(|row| Reverse((row.counts.waits.samples, row.counts.samples)));
    rows.truncate(if all { total } else { MOST_ROWS });
    rows.sort_by_key(|row| row.busiest.offset);
    write_accesses(out, sharing, &rows)?;
    if total > rows.len() {
        writeln!(out, "  and {} more, which --show-all lists", total - rows.len())?;
    }
    write_callers(out, line)
}

/// A column of the table of accesses. It is left out if no row has a value.
type Field = (Column<'static>, fn(&Row) -> Option<String>);

fn nonzero(samples: u64) -> Option<String> {
    (samples > 0).then(|| grouped(samples))
}

fn listed(numbers: &[u32]) -> Option<String> {
    (!numbers.is_empty()).then(|| ranges(numbers))
}

fn threads(row: &Row) -> Option<String> {
    match row.all(|access| std::slice::from_ref(&access.tid))[..] {
        [only] => Some(format!("{} {}", only as i32, row.busiest.comm)),
        ref many if many.len() > 3 => Some(counted(many.len() as u64, "thread")),
        ref few => listed(few),
    }
}

fn write_accesses(out: &mut Output, sharing: &Sharing, rows: &[Row]) -> io::Result<()> {
    let waits = if sharing.source == Source::Hardware { "Transfers" } else { "Waits" };
    let fields: [Field; 11] = [
        (Column::Number("Offset"), |row| Some(row.busiest.offset.to_string())),
        (Column::Text("Data"), |row| row.busiest.data.clone()),
        (Column::Text("Thread"), threads),
        (Column::Text("CPUs"), |row| listed(&row.all(|access| &access.cpus))),
        (Column::Text("Nodes"), |row| listed(&row.all(|access| &access.nodes))),
        (Column::Number("Loads"), |row| nonzero(row.counts.loads.samples)),
        (Column::Number("Stores"), |row| nonzero(row.counts.stores)),
        (Column::Number(waits), |row| nonzero(row.counts.waits.samples)),
        (Column::Number("Remote"), |row| {
            nonzero(row.counts.remote_hitm.samples + row.counts.remote_peer.samples)
        }),
        (Column::Number("Cycles"), |row| row.counts.waits.mean().map(grouped)),
        (Column::Text("Code"), |row| Some(row.busiest.place())),
    ];
    let beyond_first_node =
        rows.iter().any(|row| row.all(|access| &access.nodes).iter().any(|node| *node > 0));
    let fields = fields.iter().filter(|(column, value)| {
        (beyond_first_node || !matches!(column, Column::Text("Nodes")))
            && rows.iter().any(|row| value(row).is_some())
    });
    let fields: Vec<&Field> = fields.collect();
    let mut table = Table::new(fields.iter().map(|(column, _)| *column)).indent(2);
    for row in rows {
        table.row(fields.iter().map(|(_, value)| value(row).unwrap_or_default()));
    }
    table.write(out)
}

/// The stacks of the two rivals, where they say more than the table has.
fn write_callers(out: &mut Output, line: &Line) -> io::Result<()> {
    let dim = out.style(style::DIM);
    for access in line.rivals.iter().flatten().map(|index| &line.accesses[*index]) {
        let callers = access.stacks.first().into_iter().flat_map(|stack| &stack.callers);
        let frames = std::iter::once(&access.code).chain(callers).flat_map(|code| {
            let own = code.frames.iter().filter(|frame| !frame.library);
            own.map(|frame| code.place(frame))
        });
        let places: Vec<String> = frames.take(MOST_CALLERS).collect();
        if places.len() > 1 {
            let path = format!("  Thread {}: {}", access.tid as i32, places.join(" < "));
            let path = text::printable(&path);
            writeln!(
                out,
                "{dim}{}{dim:#}",
                text::shorten(&path, out.width().unwrap_or(usize::MAX))
            )?;
        }
    }
    Ok(())
}

fn write_list(out: &mut Output, sharing: &Sharing, lines: &[&Line]) -> io::Result<()> {
    let waits = if sharing.source == Source::Hardware { "Transfers" } else { "Waits" };
    let numbers = ["Cost", waits, "Threads"].map(Column::Number);
    let columns = ["Line", "Verdict"].map(Column::Text).into_iter().chain(numbers);
    let mut table = Table::new(columns.chain([Column::Text("Busiest access")]));
    for line in lines {
        let by_waits = line.accesses.iter().max_by_key(|access| access.counts.waits.samples);
        let busiest = by_waits.map(|access| match &access.data {
            Some(data) => format!("{data}, {}", access.place()),
            None => access.place(),
        });
        table.row([
            Cell::from(format!("{:#x}", line.address)),
            Cell::styled(line.verdict.key(), colour(line.verdict)),
            percent(line.share).into(),
            grouped(line.counts.waits.samples).into(),
            rows::merge(&line.accesses, |access| access.tid).len().to_string().into(),
            busiest.unwrap_or_default().into(),
        ]);
    }
    table.write(out)
}

pub(super) fn provenance(sharing: &Sharing) -> String {
    let totals = &sharing.totals;
    if let Some(evidence) = &sharing.evidence {
        return inference(totals.samples, evidence);
    }
    let kinds = [
        (totals.local_hitm, "local HITM"),
        (totals.remote_hitm, "remote HITM"),
        (totals.local_peer, "local peer"),
        (totals.remote_peer, "remote peer"),
    ];
    let transfers = kinds.iter().filter(|(timed, _)| timed.samples > 0).map(|(timed, kind)| {
        let mean = Timed::mean(*timed).map(|cycles| format!(" (mean {} cycles)", grouped(cycles)));
        format!(", {} {kind}{}", grouped(timed.samples), mean.unwrap_or_default())
    });
    format!(
        "From hardware samples: {}, {}{}.",
        counted(totals.loads.samples, "load"),
        counted(totals.stores, "store"),
        transfers.collect::<String>()
    )
}

fn inference(samples: u64, evidence: &Evidence) -> String {
    let share = |part: u64| percent(part as f64 / samples.max(1) as f64);
    let chief_loss = evidence.unaddressed.first().filter(|_| evidence.addressed * 2 < samples);
    let chief_loss =
        chief_loss.map(|(why, lost)| format!(" ({} were {})", share(*lost), why.phrase()));
    format!(
        "Inferred from {}, not measured by the hardware: {} gave a data address{}, and {} were \
         taken while another thread ran.",
        counted(samples, "timer sample"),
        share(evidence.addressed),
        chief_loss.unwrap_or_default(),
        share(evidence.concurrent),
    )
}
