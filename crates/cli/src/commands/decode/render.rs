//! Decoded values as text and as JSON.

use std::io::{self, Write};

use hwtally_view::style;
use hwtally_view::table::{Cell, Column, Table};
use hwtally_view::text::printable;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::decoded::{Decoded, Field};
use crate::output::json::Hex;
use crate::output::{self, Output};

/// The list of clear fields is wrapped here when there is no terminal to ask.
const USUAL_WIDTH: usize = 100;

pub(super) fn text(out: &mut Output, all: &[Decoded]) -> io::Result<()> {
    for (index, decoded) in all.iter().enumerate() {
        let (gap, heading) = (if index == 0 { "" } else { "\n" }, out.style(style::HEADING));
        write!(out, "{gap}{heading}{} {:#x}{heading:#}", decoded.subject, decoded.value)?;
        match &decoded.context {
            Some(context) => writeln!(out, " on {}", printable(context))?,
            None => writeln!(out)?,
        }
        let mut findings = Table::new([Column::Text(""); 2]).indent(2);
        for (label, fact) in &decoded.findings {
            findings.row([Cell::styled(label, style::DIM), fact.into()]);
        }
        findings.write(out)?;
        write_fields(out, decoded)?;
    }
    Ok(())
}

fn write_fields(out: &mut Output, decoded: &Decoded) -> io::Result<()> {
    let (shown, clear): (Vec<&Field>, Vec<&Field>) =
        decoded.fields.iter().partition(|field| field.value != 0 || field.zero_matters);
    let ibm = decoded.ibm_numbering;
    let has_meanings = shown.iter().any(|field| !field.meaning.is_empty());
    let columns = [Column::Number("Bits")].into_iter().chain(ibm.then_some(Column::Number("IBM")));
    let meaning = Column::Text(if has_meanings { "Meaning" } else { "" });
    let columns = columns.chain([Column::Text("Field"), Column::Number("Value"), meaning]);
    let mut table = Table::new(columns).indent(2);
    for field in &shown {
        let ibm_bits = ibm.then(|| Cell::styled(bits(field, |bit| 63 - bit), style::DIM));
        let value =
            if field.value < 10 { field.value.to_string() } else { format!("{:#x}", field.value) };
        let rest = [Cell::styled(&field.name, style::NAME), value.into(), (&field.meaning).into()];
        table.row([place(field).into()].into_iter().chain(ibm_bits).chain(rest));
    }
    if !shown.is_empty() {
        writeln!(out)?;
        table.write(out)?;
    }
    write_clear(out, &clear)
}

fn write_clear(out: &mut Output, clear: &[&Field]) -> io::Result<()> {
    const LABEL: &str = "  Zero: ";
    let (dim, width) = (out.style(style::DIM), out.width().unwrap_or(USUAL_WIDTH));
    let names = clear.iter().map(|field| printable(&field.name)).join(" ");
    let lines = hwtally_view::text::wrap(&names, width.saturating_sub(LABEL.len()), false);
    let text = lines.join(&format!("\n{:1$}", "", LABEL.len()));
    if lines.is_empty() { Ok(()) } else { writeln!(out, "\n{dim}{LABEL}{text}{dim:#}") }
}

/// `7:0`, or `config1 15:0`.
fn place(field: &Field) -> String {
    match field.word {
        0 => bits(field, |bit| bit),
        word => format!("config{word} {}", bits(field, |bit| bit)),
    }
}

fn bits(field: &Field, number: impl Fn(u32) -> u32) -> String {
    let runs =
        field.runs().into_iter().map(|run| match (number(*run.end()), number(*run.start())) {
            (high, low) if high == low => high.to_string(),
            (high, low) => format!("{high}:{low}"),
        });
    runs.format(",").to_string()
}

pub(super) fn json(out: &mut Output, all: &[Decoded], warnings: &[String]) -> io::Result<()> {
    let field = |field: &Field| {
        json!({
            "name": field.name,
            "bits": place(field),
            "mask": Hex(field.mask),
            "value": Hex(field.value),
            "meaning": Some(&field.meaning).filter(|meaning| !meaning.is_empty()),
        })
    };
    let values = all.iter().map(|decoded| {
        let findings = decoded.findings.iter();
        let findings =
            findings.map(|(label, fact)| (label.to_lowercase().replace(' ', "_"), json!(fact)));
        json!({
            "kind": decoded.subject.to_lowercase(),
            "context": decoded.context,
            "value": Hex(decoded.value),
            "findings": findings.collect::<Map<_, _>>(),
            "fields": decoded.fields.iter().map(field).collect::<Value>(),
            "unknown_bits": Hex(decoded.unknown_bits()),
        })
    });
    output::json::write(out, &json!({"values": values.collect::<Value>()}), warnings)
}
