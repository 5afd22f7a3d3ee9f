//! `mem report` with no flags, for people and as JSON.

use std::io::{self, Write};

use hwtally_analysis::memory::{Addresses, Cost, Kind, LevelCost, Named, Summary};
use hwtally_analysis::wording::bar;
use serde_json::{Value, json};

use crate::output::json::Hex;
use crate::output::number::{counted, grouped};
use crate::output::table::{Cell, Column, Table};
use crate::output::text::printable;
use crate::output::{Output, style};

/// How many functions and data are listed, unless `--percent-limit` says otherwise.
const MOST_ROWS: usize = 10;
const PERCENTILES: [u64; 3] = [50, 90, 99];

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Load => "load",
        Kind::Store => "store",
        Kind::Other => "access",
    }
}

fn or_dash(number: Option<u64>) -> String {
    number.map_or_else(|| "-".to_owned(), grouped)
}

fn share(summary: &Summary, cost: &Cost) -> [Cell; 2] {
    let percent = summary.percent(cost);
    let is_known = cost.timed > 0 || !summary.has_latencies();
    let text = if is_known { format!("{percent:.1}%") } else { "-".to_owned() };
    [text.into(), Cell::styled(bar(percent), style::BAD)]
}

fn label(named: &Named) -> String {
    let address = named.offset.map(|offset| format!("{offset:#x}"));
    named.name.clone().or(address).unwrap_or_else(|| "(unnamed)".to_owned())
}

pub(super) fn write(
    out: &mut Output,
    summary: &Summary,
    percent_limit: Option<f64>,
) -> io::Result<()> {
    let (bold, dim) = (out.style(style::HEADING), out.style(style::DIM));
    writeln!(
        out,
        "{bold}{}{bold:#}\n{dim}{}{dim:#}",
        printable(&finding(summary)),
        basis(summary)
    )?;
    if !summary.levels.is_empty() {
        writeln!(out)?;
        levels(summary).write(out)?;
    }
    for (heading, place, all) in
        [("Function", "Object", &summary.functions), ("Data", "In", &summary.data)]
    {
        let count = match percent_limit {
            Some(limit) => all.partition_point(|named| summary.percent(&named.cost) >= limit),
            None => all.len().min(MOST_ROWS),
        };
        if count > 0 {
            writeln!(out)?;
            costliest(summary, [heading, place], &all[..count]).write(out)?;
        }
        if count < all.len() {
            writeln!(
                out,
                "  {dim}and {} more; --percent-limit 0 lists all{dim:#}",
                grouped((all.len() - count) as u64)
            )?;
        }
    }
    Ok(())
}

fn finding(summary: &Summary) -> String {
    let percent = |cost| format!("{:.0}%", summary.percent(cost));
    let slowest = summary.levels.iter().max_by_key(|level| level.cost.latency);
    if let Some(LevelCost { kind, level, cost, latencies, .. }) =
        slowest.filter(|_| summary.has_latencies())
    {
        let (kind, median) = (kind_name(*kind), or_dash(latencies.percentile(50)));
        let kinds = if kind.ends_with('s') { format!("{kind}es") } else { format!("{kind}s") };
        return format!(
            "{} of the latency is in {kinds} from {}, at a median of {median} cycles",
            percent(cost),
            level.name()
        );
    }
    match summary.data.first() {
        Some(top) => {
            let unnamed =
                || format!("unnamed data in {}", top.object.as_deref().unwrap_or("unknown memory"));
            format!(
                "{} of the samples are on {}",
                percent(&top.cost),
                top.name.clone().unwrap_or_else(unnamed)
            )
        }
        None => "No sample could be tied to a memory access".to_owned(),
    }
}

fn basis(summary: &Summary) -> String {
    let Cost { samples, loads, stores, .. } = summary.total;
    let kinds = format!("{} and {}", counted(loads, "load"), counted(stores, "store"));
    match summary.addresses {
        Addresses::Inferred => format!(
            "Inferred: an address was recovered for {} of {} ({kinds}).\n\
             A timer shows where time goes, not which cache served it or how slowly.",
            grouped(samples),
            counted(summary.samples, "timer sample"),
        ),
        Addresses::Recorded if loads + stores == 0 => {
            format!("{} with addresses", counted(samples, "sample"))
        }
        Addresses::Recorded if summary.has_latencies() => {
            format!("{kinds} sampled; shares are of all latency, in cycles")
        }
        Addresses::Recorded => format!("{kinds} sampled, with no latencies; shares are of samples"),
    }
}

fn levels(summary: &Summary) -> Table<'static> {
    use Column::{Number, Text};
    let columns = [
        Number("Share"),
        Text(""),
        Number("Samples"),
        Number("HITM"),
        Number("p50"),
        Number("p90"),
        Number("p99"),
        Text("Level"),
        Text("Access"),
    ];
    let mut table = Table::new(columns).indent(2);
    for level in &summary.levels {
        let counts = [Some(level.cost.samples), Some(level.hitm).filter(|hitm| *hitm > 0)];
        let latencies = PERCENTILES.map(|percent| level.latencies.percentile(percent));
        let numbers = counts.into_iter().chain(latencies).map(|number| Cell::from(or_dash(number)));
        let names = [Cell::styled(level.level.name(), style::NAME), kind_name(level.kind).into()];
        table.row(share(summary, &level.cost).into_iter().chain(numbers).chain(names));
    }
    table
}

fn costliest<'a>(summary: &Summary, headings: [&'a str; 2], rows: &[Named]) -> Table<'a> {
    use Column::{Number, Text};
    let has_kinds = summary.total.loads + summary.total.stores > 0;
    let shown = [!has_kinds, has_kinds, has_kinds, summary.has_latencies()];
    let numbers =
        ["Samples", "Loads", "Stores", "Mean"].into_iter().zip(shown).filter(|(_, shown)| *shown);
    let columns =
        [Number("Share"), Text("")].into_iter().chain(numbers.map(|(name, _)| Number(name)));
    let mut table = Table::new(columns.chain(headings.map(Text))).indent(2);
    for named in rows {
        let Cost { samples, loads, stores, .. } = named.cost;
        let mean = named.cost.mean_latency().map(|mean| mean.round() as u64);
        let numbers = [Some(samples), Some(loads), Some(stores), mean].into_iter().zip(shown);
        let numbers =
            numbers.filter(|(_, shown)| *shown).map(|(number, _)| Cell::from(or_dash(number)));
        let names = [
            Cell::styled(label(named), style::NAME),
            named.object.as_deref().unwrap_or("unknown").into(),
        ];
        table.row(share(summary, &named.cost).into_iter().chain(numbers).chain(names));
    }
    table
}

pub(crate) fn to_json(summary: &Summary) -> Value {
    let latency = |cost: &Cost| (cost.timed > 0).then_some(cost.latency);
    let levels = summary.levels.iter().map(|level| {
        let [p50, p90, p99] = PERCENTILES.map(|percent| level.latencies.percentile(percent));
        json!({
            "access": kind_name(level.kind), "level": level.level.name(), "samples": level.cost.samples,
            "hitm": level.hitm, "latency": latency(&level.cost), "p50": p50, "p90": p90, "p99": p99,
        })
    });
    let named = |all: &[Named]| -> Vec<Value> {
        let rows = all.iter().map(|Named { name, object, offset, cost }| {
            json!({
                "name": name, "object": object, "address": offset.map(Hex), "samples": cost.samples,
                "loads": cost.loads, "stores": cost.stores, "latency": latency(cost),
            })
        });
        rows.collect()
    };
    json!({
        "samples": summary.samples,
        "accesses": summary.total.samples,
        "levels": levels.collect::<Vec<_>>(),
        "functions": named(&summary.functions),
        "data": named(&summary.data),
    })
}
