//! One profile of several recordings.

use std::borrow::Cow;
use std::cmp::Reverse;

use hwtally_analysis::diff::{EventSum, Measure};
use hwtally_analysis::profile::Totals;

use super::wording::{amount, key_columns, subject};
use crate::block::{FlameGraph, Text};
use crate::number::{counted, grouped, percent};
use crate::profile::Settings;
use crate::style;
use crate::table::{Cell, Column};
use crate::view::{Rows, Section, View};

/// The view of `events`: their flame graphs if they have any, else their tables.
pub fn summed<'a>(events: &'a [EventSum], settings: &'a Settings) -> View<'a> {
    let sampled = events.iter().filter(|event| event.total.samples > 0);
    let flames = Vec::from_iter(sampled.clone().filter_map(|event| {
        let (name, unit, flame) =
            (&event.name, event.measure.unit(), Cow::Borrowed(event.flame.as_ref()?));
        Some(FlameGraph { name, unit, flame, comparison: None })
    }));
    if let Some(first) = flames.first() {
        return View { lead: crate::flame::finding(first), flames, ..View::new("profile") };
    }
    sampled.fold(View::default(), |view, event| {
        view.tab(&event.name, move || section(event, settings))
    })
}

fn section<'a>(event: &'a EventSum, settings: &'a Settings) -> Section<'a> {
    let (keys, whole) = (&settings.options.keys, event.whole(settings.relative));
    let mut listed = Vec::from_iter(event.rows_above(whole, settings.least_row()));
    if !settings.by_children {
        listed.sort_by_key(|row| Reverse(row.cost.own.totals.cost));
    }
    let finding = match event.rows.iter().min_by_key(|row| Reverse(row.cost.own.totals.cost)) {
        Some(top) => {
            let share = percent(top.cost.own.totals.percent_of(whole) / 100.0);
            format!("{share} of {} is in {}", event.name, subject(keys, &top.key))
        }
        None => format!("No sample of {} passes the filters", event.name),
    };
    let unit = if event.measure == Measure::CpuTime { "in all" } else { event.measure.unit() };
    let basis = format!(
        "{} in {}, {} {unit}{}",
        counted(event.total.samples, "sample"),
        counted(event.recordings as u64, "recording"),
        amount(event.measure, event.total.cost as f64),
        if event.shown == event.total {
            String::new()
        } else {
            format!("; the filters keep {}", grouped(event.shown.samples))
        },
    );
    let share =
        move |part: Totals| Cell::Share(part.percent_of(whole), |percent| format!("{percent:.1}%"));
    let rows = Rows::new(listed.len(), move |at| listed[at])
        .column(Column::Number(if event.has_children { "Self" } else { "Share" }), move |row| {
            share(row.cost.own.totals)
        })
        .column(Column::Bar, move |row| Cell::Bar(row.cost.own.totals.percent_of(whole)))
        .column_if(event.has_children, Column::Number("Total"), move |row| {
            share(row.cost.with_children.totals)
        })
        .column(Column::Number("Samples"), |row| Cell::Count(Some(row.cost.own.totals.samples)))
        .column_if(settings.show_period, Column::Number("Period"), |row| {
            Cell::Count(Some(row.cost.own.totals.period))
        })
        .column(Column::Number("Recordings"), |row| Cell::Count(Some(row.recordings)));
    let above = vec![
        Text::styled(finding, style::HEADING).cut().into(),
        Text::styled(basis, style::DIM).into(),
    ];
    Section { above, ..key_columns(rows, keys, |row| &row.key, |_| None).finish() }
}
