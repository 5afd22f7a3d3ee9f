//! `mem layout` as JSON and CSV.

use std::collections::BTreeSet;
use std::io::{self, Write};

use hwtally_analysis::inference::Addresses;
use hwtally_analysis::layout::{Goal, Language, Layouts, Proposal, Record, TypeLayout};
use hwtally_view::layout::{declaration, rounded_lines, verdict};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::output::csv::{Cell, Writer};

pub(crate) fn document(layouts: &Layouts) -> Value {
    json!({
        "source": if layouts.addresses == Addresses::Inferred { "inferred" } else { "hardware" },
        "line_size": layouts.caches.line,
        "types": Vec::from_iter(layouts.types.iter().map(|it| of_type(it, layouts.caches.line))),
    })
}

fn rounded(percent: f64) -> f64 {
    (percent * 100.0).round() / 100.0
}

fn of_type(layout: &TypeLayout, line: u64) -> Value {
    let TypeLayout { record, uses, .. } = layout;
    let fields = record.fields.iter().zip(uses).map(|(field, used)| {
        json!({
            "name": field.name, "type": field.type_name, "offset": field.offset, "size": field.size,
            "bit_offset": field.bits.map(|bits| bits.0), "bit_size": field.bits.map(|bits| bits.1),
            "line": field.offset / line, "samples": used.samples, "percent": rounded(used.percent),
            "readers": used.readers, "writers": used.writers,
        })
    });
    let holes =
        layout.holes().into_iter().map(|(offset, size)| json!({"offset": offset, "size": size}));
    json!({
        "name": record.name, "object": layout.object, "language": record.language.map(Language::name),
        "size": record.size, "alignment": record.alignment,
        "samples": layout.samples, "percent": rounded(layout.percent),
        "fields": fields.collect::<Vec<_>>(), "holes": holes.collect::<Vec<_>>(),
        "summary": verdict(layout),
        "proposal": layout.proposal.as_ref().ok().map(|it| proposal(record, it)),
        "no_proposal": layout.proposal.as_ref().err().map(|why| why.key()),
    })
}

fn proposal(record: &Record, proposal: &Proposal) -> Value {
    let fields = proposal
        .slots
        .iter()
        .filter_map(|slot| Some((&record.fields[slot.field?].name, slot.offset)));
    let (order, offsets): (Vec<_>, Vec<_>) = fields.unzip();
    let lines = |mean| match rounded_lines(mean) {
        whole if whole.fract() == 0.0 => json!(whole as u64),
        mean => json!(mean),
    };
    json!({
        "goal": match proposal.goal {
            Goal::Locality => "locality",
            Goal::Separation(_) => "separate-fields",
            Goal::Isolation => "separate-objects",
        },
        "order": order, "offsets": offsets, "size": proposal.size, "alignment": proposal.alignment,
        "lines_before": lines(proposal.lines_before), "lines_after": lines(proposal.lines_after),
        "declaration": declaration(record, proposal).join("\n") + "\n",
    })
}

pub(crate) fn write_csv(out: &mut impl Write, layouts: &Layouts) -> io::Result<()> {
    let header = [
        "type",
        "field",
        "offset",
        "size",
        "samples",
        "percent",
        "readers",
        "writers",
        "proposed_offset",
    ];
    let mut csv = Writer::new(out, &header)?;
    let (number, tids) = (
        |it: Option<u64>| it.map_or(Cell::Unknown, Cell::Integer),
        |it: &BTreeSet<u32>| it.iter().join(" "),
    );
    for TypeLayout { record, uses, proposal, .. } in &layouts.types {
        for (index, (field, used)) in record.fields.iter().zip(uses).enumerate() {
            let slot =
                proposal.iter().flat_map(|it| &it.slots).find(|slot| slot.field == Some(index));
            csv.row([
                Cell::Text(&record.name),
                Cell::Text(&field.name),
                Cell::Integer(field.offset),
                number(field.size),
                Cell::Integer(used.samples),
                Cell::Real(rounded(used.percent)),
                Cell::Text(&tids(&used.readers)),
                Cell::Text(&tids(&used.writers)),
                number(slot.map(|slot| slot.offset)),
            ])?;
        }
    }
    csv.flush()
}
