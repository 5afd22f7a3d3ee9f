//! The profile of several recordings as JSON and CSV. It has the keys of one recording's, and `recordings`.

use std::io::{self, Write};

use hwtally_analysis::diff::{EventSum, SummedRow};
use hwtally_view::profile::Settings;
use serde_json::{Value, json};

use super::row_key;
use crate::output::csv::{self, Cell};

const CSV_FIGURES: [&str; 6] =
    ["samples", "period", "percent", "children_samples", "children_period", "recordings"];

/// Under [`CSV_FIGURES`]; null where it has none.
fn figures(event: &EventSum, row: &SummedRow, settings: &Settings) -> [Value; 6] {
    let (own, all) =
        (row.cost.own.totals, Some(row.cost.with_children.totals).filter(|_| event.has_children));
    [
        json!(own.samples),
        json!(own.period),
        json!(own.percent_of(event.whole(settings.relative))),
        json!(all.map(|all| all.samples)),
        json!(all.map(|all| all.period)),
        json!(row.recordings),
    ]
}

fn rows<'a>(event: &'a EventSum, settings: &Settings) -> &'a [SummedRow] {
    event.rows_above(event.whole(settings.relative), settings.least_row())
}

pub(crate) fn document(names: &[String], events: &[EventSum], settings: &Settings) -> Value {
    let events = events.iter().filter(|event| event.total.samples > 0).map(|event| {
        let rows = rows(event, settings).iter().map(|row| {
            let mut entries = row_key::entries(&settings.options.keys, &row.key);
            let figures =
                CSV_FIGURES.map(str::to_owned).into_iter().zip(figures(event, row, settings));
            entries.extend(figures.filter(|(_, value)| !value.is_null()));
            entries
        });
        let whole = event.whole(settings.relative);
        json!({
            "name": event.name,
            "samples": event.shown.samples,
            "period": event.shown.period,
            "total_samples": whole.samples,
            "total_period": whole.period,
            "recordings": event.recordings,
            "rows": Vec::from_iter(rows),
        })
    });
    json!({ "recordings": names, "events": Vec::from_iter(events) })
}

pub(crate) fn write_csv(
    out: &mut impl Write,
    events: &[EventSum],
    settings: &Settings,
) -> io::Result<()> {
    let keys = settings.options.keys.iter().map(|key| key.name());
    let mut csv = csv::Writer::new(
        out,
        &Vec::from_iter(["event"].into_iter().chain(keys).chain(CSV_FIGURES)),
    )?;
    for event in events {
        for row in rows(event, settings) {
            let words = row_key::words(&row.key);
            let figures = figures(event, row, settings).map(|figure| {
                figure
                    .as_u64()
                    .map(Cell::Integer)
                    .or(figure.as_f64().map(Cell::Real))
                    .unwrap_or(Cell::Unknown)
            });
            csv.row(
                [Cell::Text(&event.name)]
                    .into_iter()
                    .chain(row_key::cells(&row.key, &words))
                    .chain(figures),
            )?;
        }
    }
    csv.flush()
}
