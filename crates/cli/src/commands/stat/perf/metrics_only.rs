//! `--metric-only`: a column for each ratio or metric, and a line for each place.

use std::io::{self, Write};

use hwtally_view::text::printable;
use itertools::Itertools;

use super::columns::{Field, leading_fields, write_fields};
use super::lines::{Line, Measure, Time};
use super::style::{Form, Style};
use super::table::{lead, lead_heading};

const LEAST_WIDTH: usize = 20;

/// A measure's unit, and how many of that unit come before it at its place. The core types of a
/// hybrid CPU each have an IPC, for example.
type Column = (String, usize);

/// A line of the output: the first of its place's lines, and that place's values.
struct Place<'a> {
    line: &'a Line<'a>,
    values: Vec<(Column, Option<String>)>,
}

fn places<'a>(lines: &'a [Line]) -> Vec<Place<'a>> {
    let by_place = lines.iter().into_group_map_by(|line| line.id);
    let place = |line: &'a Line| {
        let mut values: Vec<(Column, _)> = Vec::new();
        for measure in by_place[line.id].iter().filter_map(|line| line.lasting_measure()) {
            let before = values.iter().filter(|((unit, _), _)| *unit == measure.unit).count();
            let text = Measure::text(&measure);
            values.push(((measure.unit, before), text));
        }
        Place { line, values }
    };
    lines.iter().unique_by(|line| line.id).map(place).collect()
}

fn heading((unit, before): &Column) -> String {
    let unit = printable(unit);
    if *before == 0 { unit.into_owned() } else { format!("{unit} ({})", before + 1) }
}

pub(super) fn write(
    out: &mut impl Write,
    style: &Style,
    time: Time,
    lines: &[Line],
    has_heading: bool,
) -> io::Result<()> {
    let places = places(lines);
    let all = places.iter().flat_map(|place| &place.values).map(|(column, _)| column);
    let columns: Vec<_> = all.unique().collect();
    let headings: Vec<_> = columns.iter().map(|column| heading(column)).collect();
    if has_heading {
        write_heading(out, style, time, &headings)?;
    }
    for Place { line, values } in &places {
        let value = |column: &Column| values.iter().find(|own| own.0 == *column)?.1.as_deref();
        let cells = headings.iter().zip(columns.iter().map(|column| value(column)));
        if style.form == Form::Table {
            let cells = cells.map(|(heading, value)| padded(value.unwrap_or("nan"), heading));
            writeln!(out, "{}{}", lead(style, time, line), cells.format(""))?;
        } else {
            let mut fields = leading_fields(style, time, line);
            fields.extend(cells.map(|(heading, value)| {
                let column = value.unwrap_or_default().to_owned();
                Field::text(heading, value.unwrap_or("none")).in_columns_as(column)
            }));
            fields.push(Field::blank());
            write_fields(out, style, fields)?;
        }
    }
    Ok(())
}

fn padded(text: &str, heading: &str) -> String {
    format!(" {text:>0$}", heading.len().max(LEAST_WIDTH))
}

fn write_heading(
    out: &mut impl Write,
    style: &Style,
    time: Time,
    headings: &[String],
) -> io::Result<()> {
    match style.form {
        Form::Table => {
            let headings = headings.iter().map(|heading| padded(heading, heading));
            writeln!(out, "{}{}", lead_heading(style, time), headings.format(""))
        }
        Form::Columns(_) => {
            let time = (!matches!(time, Time::None)).then_some("time");
            let lead = [time, style.place_name(), style.counts_cpus().then_some("ctrs")];
            let names = lead.into_iter().flatten().chain(headings.iter().map(String::as_str));
            write_fields(
                out,
                style,
                names.chain([""]).map(|name| Field::text("event", name)).collect(),
            )
        }
        Form::Json => Ok(()),
    }
}
