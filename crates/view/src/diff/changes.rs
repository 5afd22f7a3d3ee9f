//! What changed between earlier and later recordings.

use std::borrow::Cow;

use hwtally_analysis::diff::{Change, Diff, DiffRow, EventDiff, Measure, RISK, Verdict};

use super::wording::{amount, key_columns, noun, signed, signed_percent, subject};
use crate::block::{Block, Comparison, FlameGraph, Text};
use crate::number::{counted, grouped, percent, si};
use crate::style::{self, Style};
use crate::table::{Cell, Column};
use crate::text::shorten;
use crate::view::{Medium, Rows, Section, View};

/// Print has the rows that changed, up to the first of these, and others up to the second.
const MOST_PRINTED: usize = 40;
const FEWEST_PRINTED: usize = 10;
const LONGEST_NAME: usize = 100;
/// Less drift than this is not worth a remark.
const NOTABLE_DRIFT: f64 = 0.03;
/// Fewer runs than this a side tell little of their spread.
const ENOUGH_RUNS: usize = 3;

/// The view of `diff`. Given `least_percent`, it lists the rows with that share of either side.
pub fn view(diff: &Diff, medium: Medium, least_percent: Option<f64>) -> View<'_> {
    let mut view = View::new("diff");
    view.lead.push(Text::styled(finding(diff), style::HEADING).into());
    view.lead.extend(diff.events.iter().map(|event| Text::new(total(event)).into()));
    view.notes = notes(diff)
        .into_iter()
        .map(|note| Block::Text(Text { style: style::DIM, ..Text::new(note) }))
        .collect();
    view.flames = diff.events.iter().filter_map(|event| flame(diff, event)).collect();
    let with_rows = diff.events.iter().filter(|event| !event.rows.is_empty());
    with_rows.fold(view, |view, event| {
        let name = format!("Changes in {}", noun(event));
        view.tab(&name, move || section(diff, event, medium, least_percent))
    })
}

fn finding(diff: &Diff) -> String {
    let changed = Vec::from_iter(diff.rows().into_iter().filter(|(_, row)| row.change.is_real()));
    let Some((event, DiffRow { key, change, .. })) = changed.first() else {
        return match diff.events.iter().find(|event| event.total.is_real()) {
            Some(event) => format!(
                "{} is {} in all, but no one row changed beyond the noise",
                noun(event),
                event.total.verdict().key()
            ),
            None => {
                let nouns = diff.events.iter().map(noun);
                format!("No change in {} beyond the noise", Vec::from_iter(nouns).join(" or "))
            }
        };
    };
    let [before, after] = [change.before, change.after].map(|cost| amount(event.measure, cost));
    let (noun, rose) = (noun(event), change.verdict() == Verdict::Higher);
    let words = match (key.reason(), rose) {
        (Some(reason), true) => format!("waits longer ({})", reason.key()),
        (Some(reason), false) => format!("waits less ({})", reason.key()),
        (None, true) => format!("takes more {noun}"),
        (None, false) if event.measure == Measure::Events => format!("takes fewer {noun}"),
        (None, false) => format!("takes less {noun}"),
    };
    let others = match changed.len() as u64 - 1 {
        0 => String::new(),
        others => format!("; {} changed too", counted(others, "other row")),
    };
    format!(
        "`{}` {words}: {before} → {after} ({}){others}",
        shorten(&subject(&diff.keys, key), LONGEST_NAME),
        signed_percent(change),
    )
}

fn total(event: &EventDiff) -> String {
    let EventDiff { total, measure, .. } = *event;
    let [before, after, noise] =
        [total.before, total.after, total.noise].map(|it| amount(measure, it));
    let verdict = if total.is_real() { "beyond" } else { "within" };
    format!(
        "All {}: {before} → {after} ({}), {verdict} the noise of {noise}; from {} and {} {}",
        noun(event),
        signed_percent(&total),
        grouped(total.samples[0]),
        grouped(total.samples[1]),
        if measure == Measure::BlockedTime { "waits, leaving out idle ones" } else { "samples" },
    )
}

fn notes(diff: &Diff) -> Vec<String> {
    let [before, after] = diff.recordings.each_ref().map(Vec::len);
    let confidence = percent(1.0 - RISK);
    let mut notes = vec![match diff.has_repeats() {
        false => format!(
            "The verdicts hold together with {confidence} confidence against sampling noise. One \
             recording a side cannot show run-to-run noise, which may be larger; give several with \
             `--before` and `--after`."
        ),
        true => format!(
            "Means of {before} and {after} recordings. The verdicts hold together with {confidence} \
             confidence against sampling noise and run-to-run noise.{}",
            if before.max(after) < ENOUGH_RUNS {
                " So few runs make the noise wide; three or more a side narrow it."
            } else {
                ""
            }
        ),
    }];
    for event in diff.events.iter().filter(|event| event.drift.abs() >= NOTABLE_DRIFT) {
        let (moved, machine) =
            if event.drift > 0.0 { ("rose", "slower") } else { ("fell", "faster") };
        notes.push(format!(
            "The {} of most functions {moved} by about {} together, as on a {machine} machine. That \
             widens the noise; several recordings a side can tell whether it is.",
            noun(event),
            percent(event.drift.abs()),
        ));
    }
    if let [Some(before), Some(after)] = diff.lengths {
        let [before, after] = [before, after].map(|length| si(length as f64 / 1e9, "s"));
        notes.push(format!(
            "The recordings span {before} and {after}. Costs are absolute, so both sides must have done the same work."
        ));
    }
    if diff.events.iter().any(|event| event.is_user_only) {
        notes.push(
            "The kernel was not sampled, so its part of the cost is not compared.".to_owned(),
        );
    }
    if !diff.has_waits {
        notes.push("Waits are compared too where every recording has them, as those of `run` and `waits` do.".to_owned());
    }
    notes.extend(
        diff.renamed.iter().map(|(old, new)| format!("`{old}` is taken to be an earlier `{new}`.")),
    );
    notes
}

/// The rows to list, in the event's order.
fn listed(event: &EventDiff, medium: Medium, least_percent: Option<f64>) -> Vec<&DiffRow> {
    let rows = event.rows.iter();
    match (least_percent, medium) {
        (Some(least), _) => rows.filter(|row| event.has_share(row, least)).collect(),
        (None, Medium::Screen) => rows.collect(),
        (None, Medium::Print) => {
            let rows =
                rows.enumerate().filter(|(nth, row)| *nth < FEWEST_PRINTED || row.change.is_real());
            rows.map(|(_, row)| row).take(MOST_PRINTED).collect()
        }
    }
}

fn tone(change: &Change) -> (Style, &'static str) {
    match change.verdict() {
        Verdict::Higher => (style::BAD, "higher"),
        Verdict::Lower => (style::GOOD, "lower"),
        Verdict::WithinNoise => (style::DIM, "noise"),
    }
}

/// A key that sorts as `value` does, of either sign.
fn ordered(value: f64) -> u64 {
    (value as i64).cast_unsigned() ^ 1 << 63
}

fn section<'a>(
    diff: &'a Diff,
    event: &'a EventDiff,
    medium: Medium,
    least_percent: Option<f64>,
) -> Section<'a> {
    let (rows, measure) = (listed(event, medium, least_percent), event.measure);
    let hidden = (event.rows.len() - rows.len()) as u64;
    let cost = move |cost: f64, style| Cell::Numbered(cost as u64, amount(measure, cost), style);
    let plain = |change: &Change| if change.is_real() { style::PLAIN } else { style::DIM };
    let rows = Rows::new(rows.len(), move |at| rows[at])
        .column(Column::Number("Before"), move |row| cost(row.change.before, style::PLAIN))
        .column(Column::Number("After"), move |row| cost(row.change.after, style::PLAIN))
        .column(Column::Number("Change"), move |DiffRow { change, .. }| {
            let difference = change.difference();
            Cell::Numbered(ordered(difference), signed(measure, difference), plain(change))
        })
        .column(Column::Number("%"), move |DiffRow { change, .. }| {
            let order = ordered(1e3 * change.percent().unwrap_or(f64::MAX));
            Cell::Numbered(order, signed_percent(change), plain(change))
        })
        .column(Column::Number("Noise"), move |row| cost(row.change.noise, style::DIM))
        .column(Column::Text("Verdict"), |row| {
            let (style, word) = tone(&row.change);
            Cell::styled(word, style)
        })
        .column_if(measure == Measure::BlockedTime, Column::Text("Wait"), |row| {
            row.key.reason().map_or(Cell::Blank, |reason| reason.key().into())
        })
        .importance(|row| (row.change.is_real().into(), row.change.difference().abs() as u64));
    let was = |row: &DiffRow| row.moved_from.map(|line| format!(" (was {line})"));
    let rows = key_columns(rows, &diff.keys, |row| &row.key, was);
    let title = (medium == Medium::Print && diff.events.len() > 1)
        .then(|| Text::styled(noun(event), style::HEADING).into());
    let more = (hidden > 0).then(|| {
        let words = format!("and {}; --percent-limit 0 lists all", counted(hidden, "more row"));
        Text::styled(words, style::DIM).indented().into()
    });
    Section { above: Vec::from_iter(title), below: Vec::from_iter(more), ..rows.finish() }
}

fn flame<'a>(diff: &Diff, event: &'a EventDiff) -> Option<FlameGraph<'a>> {
    let flame = event.flame.as_ref().filter(|flame| flame.total.samples > 0)?;
    let changed = event.changed_functions.iter();
    let comparison = Comparison {
        runs: diff.recordings.each_ref().map(Vec::len),
        verdicts: changed
            .map(|(it, change)| ((it.to_string(), it.object.clone()), change.verdict()))
            .collect(),
    };
    let (name, unit) = (&event.name, event.measure.unit());
    Some(FlameGraph { name, unit, flame: Cow::Borrowed(flame), comparison: Some(comparison) })
}
