//! Listings as JSON and CSV. Both stream, as a recording can have millions of instructions.

use std::cell::RefCell;
use std::io::{self, Write};

use hwtally_analysis::annotate::{Listing, Row};
use hwtally_analysis::frames::Line;
use hwtally_view::annotate::Functions;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::output::csv::{self, Cell};
use crate::output::json::{self, Hex};

#[derive(Serialize)]
struct Instruction<'a> {
    address: Hex,
    text: Option<String>,
    srcline: Option<String>,
    samples: u64,
    blamed: u64,
    period: u64,
    blamed_period: u64,
    data: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Hex>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_symbol: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inlined: Vec<Inlined<'a>>,
}

#[derive(Serialize)]
struct Inlined<'a> {
    function: &'a str,
    called_at: Option<String>,
}

fn instruction<'a>(row: &'a Row) -> Instruction<'a> {
    let inlined = row.place.inlined.iter().map(|inlined| Inlined {
        function: &inlined.function,
        called_at: inlined.call.as_ref().map(Line::to_string),
    });
    Instruction {
        address: Hex(row.address),
        text: row.text(),
        srcline: row.place.line.as_ref().map(Line::to_string),
        samples: row.costs.landed.samples,
        blamed: row.costs.blamed.samples,
        period: row.costs.landed.period,
        blamed_period: row.costs.blamed.period,
        data: row.data.as_deref(),
        target: row.target.as_ref().map(|target| Hex(target.address)),
        target_symbol: row.target.as_ref().and_then(|target| Some(&*target.symbol.as_ref()?.0)),
        inlined: inlined.collect(),
    }
}

struct Function<'r>(Functions<'r>, Listing<'r>);

impl Serialize for Function<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Whole<Instructions> {
            #[serde(flatten)]
            summary: serde_json::Value,
            instructions: Instructions,
        }
        let Self(functions, listing) = self;
        let lines = listing.lines().into_iter().map(|it| {
            json!({
                "srcline": it.line.to_string(),
                "path": &*it.line.path,
                "text": listing.source(&it.line),
                "samples": it.costs.landed.samples,
                "blamed": it.costs.blamed.samples,
                "percent": it.costs.blamed.percent_of(listing.totals),
            })
        });
        let files =
            listing.files.iter().map(|it| json!({"path": &*it.path, "state": it.freshness.key()}));
        let summary = json!({
            "symbol": listing.name,
            "dso": listing.object,
            "event": event_name(*functions, listing),
            "samples": listing.totals.samples,
            "period": listing.totals.period,
            "percent": listing.totals.percent_of(functions.totals[listing.event]),
            "blame": match (listing.is_blamed, listing.has_skid_left) {
                (true, _) => "inferred",
                (_, true) => "unknown",
                _ => "precise",
            },
            "no_code": listing.why_no_code,
            "files": Vec::from_iter(files),
            "lines": Vec::from_iter(lines),
        });
        Whole { summary, instructions: json::Sequence(listing.rows.iter().map(instruction)) }
            .serialize(serializer)
    }
}

fn event_name<'r>(functions: Functions<'r>, listing: &Listing) -> &'r str {
    &functions.annotator.symbols.recording().events()[listing.event].name
}

/// The `warnings` are asked for once the listings have been made.
pub(crate) fn write_json<'r>(
    out: &mut impl Write,
    functions: Functions<'r>,
    listings: impl Iterator<Item = Listing<'r>>,
    warnings: impl Fn() -> Vec<String>,
) -> io::Result<()> {
    struct Once<I>(RefCell<I>);
    impl<I: Iterator<Item: Serialize>> Serialize for Once<I> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(&mut *self.0.borrow_mut())
        }
    }
    #[derive(Serialize)]
    struct Document<All> {
        functions: All,
    }
    let functions = Once(listings.map(|listing| Function(functions, listing)).into());
    json::write_then_warn(out, &Document { functions }, warnings)
}

pub(crate) fn write_csv<'r>(
    out: &mut impl Write,
    functions: Functions<'r>,
    listings: impl Iterator<Item = Listing<'r>>,
) -> io::Result<()> {
    let header = [
        "event",
        "dso",
        "symbol",
        "address",
        "text",
        "srcline",
        "data",
        "samples",
        "blamed",
        "period",
        "blamed_period",
    ];
    let mut csv = csv::Writer::new(out, &header)?;
    for listing in listings {
        for row in listing.rows.iter().map(instruction) {
            let address = format!("{:#x}", row.address.0);
            let names = [event_name(functions, &listing), &listing.object, &listing.name, &address];
            let known = [row.text.as_deref(), row.srcline.as_deref(), row.data];
            let known = known.map(|text| text.map_or(Cell::Unknown, Cell::Text));
            let numbers =
                [row.samples, row.blamed, row.period, row.blamed_period].map(Cell::Integer);
            csv.row(names.map(Cell::Text).into_iter().chain(known).chain(numbers))?;
        }
    }
    csv.flush()
}
