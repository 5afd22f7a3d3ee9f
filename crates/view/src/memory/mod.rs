//! The memory summary: the levels that served the accesses, and the costliest code and data.

mod accesses;
mod wording;

use hwtally_analysis::filter::Filter;
use hwtally_analysis::inference::Addresses;
use hwtally_analysis::memory::{Cost, Kind, LevelCost, Named, Summary};
use hwtally_analysis::profile::{SortKey, TableOptions};

pub use self::wording::{describe, remedy, subject};
use crate::block::{Block, Text};
use crate::number::{counted, grouped};
use crate::profile::{self, ANNOTATE, Profiles, Scope};
use crate::style;
use crate::table::Cell;
use crate::table::Column::{self, Number, Subject};
use crate::view::{Key, Medium, Response, Rows, Section, View};

/// How many functions and data are printed, unless `--percent-limit` says otherwise.
const MOST_ROWS: usize = 10;

const TABLE: Key = Key { keys: "T", hint: "table", help: "Open the table of all accesses" };
const ACCESSES: Key = Key {
    keys: "\n",
    hint: "accesses",
    help: "Show where the function's accesses were served from",
};

/// The view of `summary`. The browser's keys lead on to `profiles`.
pub fn view<'r>(summary: &'r Summary, profiles: &'r Profiles, medium: Medium) -> View<'r> {
    let builder = Builder { summary, profiles, medium };
    let mut view = View::new("memory");
    view.lead = accesses::finding(summary);
    let unaddressed = 2 * summary.total.samples < summary.samples
        && summary.accesses.iter().all(|it| it.stall.is_none());
    if view.lead.is_empty() || summary.has_latencies() || unaddressed {
        view.lead.push(Text::styled(finding(summary), style::HEADING).into());
    }
    view.lead.extend(basis(summary).lines().map(|line| Text::styled(line, style::DIM).into()));
    if !summary.accesses.is_empty() {
        view = view.tab("Accesses", move || builder.hot_accesses());
    }
    if !summary.levels.is_empty() {
        view = view.tab("Levels", move || builder.levels());
    }
    view.tab("Functions", move || builder.functions()).tab("Data", move || builder.data())
}

/// One access of this kind.
pub fn singular(kind: Kind) -> &'static str {
    match kind {
        Kind::Load => "load",
        Kind::Store => "store",
        Kind::Other => "access",
    }
}

fn plural(kind: Kind) -> &'static str {
    match kind {
        Kind::Load => "loads",
        Kind::Store => "stores",
        Kind::Other => "accesses",
    }
}

fn label(named: &Named) -> Option<String> {
    named.name.clone().or_else(|| named.offset.map(|offset| format!("{offset:#x}")))
}

/// The number of the level with the most latency, if there is any.
fn slowest(summary: &Summary) -> Option<usize> {
    let levels = 0..summary.levels.len();
    levels.max_by_key(|at| summary.levels[*at].cost.latency).filter(|_| summary.has_latencies())
}

fn finding(summary: &Summary) -> String {
    let unaddressed: u64 = summary.functions.iter().map(|named| named.cost.unaddressed).sum();
    let worst = summary.functions.iter().max_by_key(|named| named.cost.unaddressed);
    if let Some(name) = worst.and_then(label).filter(|_| unaddressed > summary.total.samples) {
        let percent = summary.percent(&Cost { samples: unaddressed, ..Cost::default() });
        return format!("{percent:.0}% of the samples gave no data address, most often in {name}");
    }
    match (slowest(summary).map(|at| &summary.levels[at]), summary.data.first()) {
        (Some(LevelCost { kind, level, cost, latencies, .. }), _) => format!(
            "{:.0}% of the latency is in {} from {}, at a median of {} cycles",
            summary.percent(cost),
            plural(*kind),
            level.name(),
            Cell::Count(latencies.percentile(50)).words().0,
        ),
        (None, Some(top)) => {
            let place = top.object.as_deref().unwrap_or("unknown memory");
            let name = top.name.clone().unwrap_or_else(|| format!("unnamed data in {place}"));
            format!("{:.0}% of the samples are on {name}", summary.percent(&top.cost))
        }
        (None, None) => "No sample could be tied to a memory access".to_owned(),
    }
}

/// What the figures rest on.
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

#[derive(Clone, Copy)]
struct Builder<'r, 'a> {
    summary: &'r Summary,
    profiles: &'r Profiles<'a>,
    medium: Medium,
}

impl<'r> Builder<'r, '_> {
    /// The columns and the keys that every list starts with.
    fn rows<T>(self, items: &'r [T], cost: fn(&T) -> &Cost) -> Rows<'r, &'r T> {
        let Self { summary, profiles, .. } = self;
        Rows::of(items)
            .column(Number("Share"), move |item| match cost(item) {
                cost if cost.timed == 0 && summary.has_latencies() => Cell::Count(None),
                cost => Cell::Share(summary.percent(cost), |percent| format!("{percent:.1}%")),
            })
            .column(Column::Bar, move |item| Cell::Bar(summary.percent(cost(item))))
            .on_key(TABLE, move || {
                let options = profiles.settings.options.clone();
                Response::Open(profile::subtable(profiles, options, "all accesses"))
            })
            .refusing("\nstd", "T opens the table of accesses, which can be grouped and zoomed")
    }

    fn hot_accesses(self) -> Section<'r> {
        let Summary { accesses: all, caches, .. } = self.summary;
        let most = if self.medium == Medium::Print { MOST_ROWS } else { all.len() };
        let count = match self.profiles.settings.percent_limit {
            Some(limit) => all.partition_point(|access| access.percent >= limit),
            None => all.len().min(most),
        };
        accesses::section(accesses::rows(&all[..count], caches), self.summary)
    }

    fn levels(self) -> Section<'r> {
        // A narrow screen drops columns from the right, so there the names come first.
        let names = |rows: Rows<'r, &'r LevelCost>, medium| {
            let here = self.medium == medium;
            rows.column_if(here, Subject("Level"), |at| Cell::styled(at.level.name(), style::NAME))
                .column_if(here, Column::Text("Access"), |at| singular(at.kind).into())
        };
        let mut rows = names(self.rows(&self.summary.levels, |level| &level.cost), Medium::Screen)
            .column(Number("Samples"), |level| Cell::Count(Some(level.cost.samples)))
            .column(Number("HITM"), |level| Cell::nonzero(level.hitm));
        for (title, percent) in [("p50", 50), ("p90", 90), ("p99", 99)] {
            rows =
                rows.column(Number(title), move |at| Cell::Count(at.latencies.percentile(percent)));
        }
        let rows =
            names(rows, Medium::Print).preview(|LevelCost { kind, level, latencies, .. }, _| {
                let what = format!("{} from {}", plural(*kind), level.name());
                let title = match latencies.0.is_empty() {
                    true => format!("No latencies were recorded for {what}"),
                    false => format!("Latency in cycles of {what}"),
                };
                let histogram = Block::Histogram(latencies.0.clone(), "cycles");
                vec![Text::styled(title, style::HEADING).into(), histogram]
            });
        let hitm = "HITM counts loads of a line that another core had modified.";
        let hitm = (self.medium == Medium::Screen).then(|| Text::styled(hitm, style::DIM).into());
        let (hottest, below) = (Vec::from_iter(slowest(self.summary)), Vec::from_iter(hitm));
        Section { heading: Some("Memory levels"), hottest, below, ..rows.finish() }
    }

    fn functions(self) -> Section<'r> {
        let section = self.costliest(&self.summary.functions, ["Function", "Object"], |rows| {
            rows.on_row(ACCESSES, move |named, _| self.accesses(named))
                .on_row(ANNOTATE, move |named, _| self.source(named))
        });
        Section { heading: Some("Costliest functions"), ..section }
    }

    fn data(self) -> Section<'r> {
        let section = self.costliest(&self.summary.data, ["Data", "In"], |rows| rows);
        Section { heading: Some("Costliest data"), ..section }
    }

    fn costliest(
        self,
        all: &'r [Named],
        [name, place]: [&'static str; 2],
        add_keys: impl FnOnce(Rows<'r, &'r Named>) -> Rows<'r, &'r Named>,
    ) -> Section<'r> {
        let (summary, in_print) = (self.summary, self.medium == Medium::Print);
        let count = match self.profiles.settings.percent_limit {
            Some(limit) => all.partition_point(|named| summary.percent(&named.cost) >= limit),
            None if in_print => all.len().min(MOST_ROWS),
            None => all.len(),
        };
        let has_kinds = summary.total.loads + summary.total.stores > 0;
        let rows = (self.rows(&all[..count], |named| &named.cost))
            .column_if(!has_kinds || !in_print, Number("Samples"), |named| {
                Cell::Count(Some(named.cost.samples))
            })
            .column_if(has_kinds, Number("Loads"), |named| Cell::Count(Some(named.cost.loads)))
            .column_if(has_kinds, Number("Stores"), |named| Cell::Count(Some(named.cost.stores)))
            .column_if(
                all.iter().any(|named| named.cost.unaddressed > 0),
                Number("No address"),
                |named| Cell::Count(Some(named.cost.unaddressed)),
            )
            .column_if(summary.has_latencies(), Number("Mean"), |named| {
                Cell::Count(named.cost.mean_latency().map(|mean| mean.round() as u64))
            })
            .column(Subject(name), |named| {
                let name = label(named).unwrap_or_else(|| accesses::unnamed(named.cost.address));
                Cell::styled(&name, style::NAME)
            })
            .column(Column::Text(place), |named| {
                named.object.as_deref().unwrap_or("unknown").into()
            })
            .preview(|named, _| vec![Text::new(label(named).unwrap_or_default()).cut().into()]);
        let more = (count < all.len()).then(|| {
            let more = grouped((all.len() - count) as u64);
            let words = format!("and {more} more; --percent-limit 0 lists all");
            Text::styled(words, style::DIM).indented().into()
        });
        Section { sorted_by: Some(0), below: Vec::from_iter(more), ..add_keys(rows).finish() }
    }

    fn accesses(self, named: &Named) -> Response<'r> {
        let (function, settings) = (label(named).unwrap_or_default(), self.profiles.settings);
        let mut keys = match self.summary.levels.is_empty() {
            true => vec![SortKey::DataSymbol, SortKey::DataDso],
            false => vec![SortKey::Level, SortKey::Snoop, SortKey::DataDso],
        };
        keys.retain(|key| settings.query.keys.contains(key));
        let (symbols, dsos) = (vec![function.clone()], Vec::from_iter(named.object.clone()));
        let filter = Filter { symbols, dsos, ..settings.options.filter.clone() };
        let options = TableOptions { keys, filter, ..settings.options };
        Response::Open(profile::subtable(self.profiles, options, &function))
    }

    fn source(self, named: &Named) -> Response<'r> {
        let (Some(function), Some(object)) = (named.name.clone(), named.object.clone()) else {
            return Response::Say("This code has no symbol, and so no source lines".to_owned());
        };
        let threads = self.profiles.settings.options.filter.clone();
        let scope = Scope { function, object, threads, event: None };
        scope.open(self.profiles, |frame| frame.name(self.profiles.symbols) == named.name)
    }
}
