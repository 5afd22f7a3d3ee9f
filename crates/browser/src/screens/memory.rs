//! The memory summary: the levels that served the accesses, and the costliest code and data.

use hwtally_analysis::filter::Filter;
use hwtally_analysis::memory::{Addresses, Cost, Kind, Latencies, LevelCost, Named, Summary};
use hwtally_analysis::profile::{SortKey, TableOptions};
use hwtally_analysis::wording::{counted, grouped};
use ratatui::text::{Line, Span};

use super::rows::{Rows, Zoom};
use super::source::{Scope, Source};
use crate::grid::{Cell, Column};
use crate::keys::Command;
use crate::report::Report;
use crate::screen::{self, Outcome, Screen, Selection};
use crate::text::{self, BOLD, DIM, HOT, NAME, PLAIN};

/// The most bars in a histogram. The last takes all that is slower.
const MOST_BARS: u32 = 10;
const LONGEST_BAR: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
enum List {
    Levels,
    Functions,
    Data,
}

impl List {
    fn name(self) -> &'static str {
        match self {
            Self::Levels => "Levels",
            Self::Functions => "Functions",
            Self::Data => "Data",
        }
    }
}

type Field<Row> = (Column, fn(&Summary, &Row) -> Cell);

pub(crate) struct Memory<'r, 'a> {
    report: &'r Report<'a>,
    summary: &'r Summary,
    lists: Vec<List>,
    current: usize,
}

fn share(summary: &Summary, cost: &Cost) -> Cell {
    Cell::Share((cost.timed > 0 || !summary.has_latencies()).then(|| summary.percent(cost)))
}

fn label(named: &Named) -> Option<String> {
    named.name.clone().or_else(|| named.offset.map(|offset| format!("{offset:#x}")))
}

fn access(level: &LevelCost) -> &'static str {
    match level.kind {
        Kind::Load => "loads",
        Kind::Store => "stores",
        Kind::Other => "accesses",
    }
}

/// What the figures rest on.
fn basis(summary: &Summary) -> String {
    let (accesses, samples) = (grouped(summary.total.samples), counted(summary.samples, "sample"));
    match (summary.addresses, summary.has_latencies()) {
        (Addresses::Inferred, _) => format!(
            "Inferred from a timer, not measured: {accesses} of {samples} gave an address. Shares \
             are of all samples."
        ),
        (_, true) => format!("{samples}; shares are of all latency, which is in cycles"),
        (_, false) => format!("{samples}, with no latencies; shares are of samples"),
    }
}

const LEVEL_FIELDS: [Field<LevelCost>; 9] = [
    (Column::number("Share"), |summary, level| share(summary, &level.cost)),
    (Column::BAR, |summary, level| Cell::Bar(summary.percent(&level.cost))),
    (Column::subject("Level"), |_, level| Cell::Text(level.level.name().to_string(), NAME)),
    (Column::text("Access"), |_, level| Cell::plain(access(level))),
    (Column::number("Samples"), |_, level| Cell::nonzero(level.cost.samples)),
    (Column::number("HITM"), |_, level| Cell::nonzero(level.hitm)),
    (Column::number("p50"), |_, level| Cell::Count(level.latencies.percentile(50))),
    (Column::number("p90"), |_, level| Cell::Count(level.latencies.percentile(90))),
    (Column::number("p99"), |_, level| Cell::Count(level.latencies.percentile(99))),
];

const NAMED_FIELDS: [Field<Named>; 8] = [
    (Column::number("Share"), |summary, named| share(summary, &named.cost)),
    (Column::BAR, |summary, named| Cell::Bar(summary.percent(&named.cost))),
    (Column::number("Samples"), |_, named| Cell::nonzero(named.cost.samples)),
    (Column::number("Loads"), |_, named| Cell::nonzero(named.cost.loads)),
    (Column::number("Stores"), |_, named| Cell::nonzero(named.cost.stores)),
    (Column::number("Mean"), |_, named| {
        Cell::Count(named.cost.mean_latency().map(|mean| mean.round() as u64))
    }),
    (Column::subject("Name"), |_, named| match label(named) {
        Some(label) => Cell::Text(label, NAME),
        None => Cell::Text("(unnamed)".to_owned(), DIM),
    }),
    (Column::text("In"), |_, named| Cell::plain(named.object.as_deref().unwrap_or("unknown"))),
];

impl<'r, 'a> Memory<'r, 'a> {
    pub(crate) fn new(report: &'r Report<'a>, summary: &'r Summary) -> Self {
        let levels = (!summary.levels.is_empty()).then_some(List::Levels);
        let lists = levels.into_iter().chain([List::Functions, List::Data]).collect();
        Self { report, summary, lists, current: 0 }
    }

    fn list(&self) -> List {
        self.lists[self.current]
    }

    fn named(&self) -> &'r [Named] {
        let Self { summary, report, .. } = *self;
        let all = if self.list() == List::Data { &summary.data } else { &summary.functions };
        let limit = report.settings.percent_limit;
        &all[..all.partition_point(|named| summary.percent(&named.cost) >= limit)]
    }

    fn table(&self, view: TableOptions, title: String) -> Outcome<'r> {
        let zoom = Zoom { command: Command::Table, title };
        Outcome::Push(Box::new(Rows::new(self.report, view, Some(zoom)).with_rows()))
    }

    fn open_function(&self, command: Command, named: &Named) -> Outcome<'r> {
        let (function, filter) =
            (label(named).unwrap_or_default(), &self.report.settings.view.filter);
        if command == Command::Open {
            let (symbols, dsos) = (vec![function.clone()], named.object.iter().cloned().collect());
            let mut keys = match self.summary.levels.is_empty() {
                true => vec![SortKey::DataSymbol, SortKey::DataDso],
                false => vec![SortKey::Level, SortKey::Snoop, SortKey::DataDso],
            };
            keys.retain(|key| self.report.settings.query.keys.contains(key));
            let filter = Filter { symbols, dsos, ..filter.clone() };
            return self
                .table(TableOptions { keys, filter, ..self.report.settings.view }, function);
        }
        let (Some(_), Some(object)) = (&named.name, named.object.clone()) else {
            return Outcome::say("This code has no symbol, and so no source lines");
        };
        let scope = Scope { function, object, threads: filter.clone(), event: None };
        Source::open(self.report, scope, |frame| frame.name(self.report.symbols) == named.name)
    }
}

/// A bar for each power of two, from the fastest sample to the slowest.
fn histogram(latencies: &Latencies, width: usize) -> Vec<Line<'static>> {
    let power = |(latency, _): &(u64, u64)| latency.checked_ilog2().unwrap_or(0);
    let Some((first, slowest)) = latencies.0.first().map(power).zip(latencies.0.last().map(power))
    else {
        return Vec::new();
    };
    let last = slowest.min(first + MOST_BARS - 1);
    let mut counts = vec![0; (last - first + 1) as usize];
    for entry in &latencies.0 {
        counts[(power(entry).min(last) - first) as usize] += entry.1;
    }
    let most = counts.iter().copied().max().unwrap_or(1);
    let (digits, longest) = (grouped(most).len(), width.saturating_sub(30).min(LONGEST_BAR));
    let bars = (first..).zip(counts).map(|(power, count)| {
        let from = 1u64 << power;
        let range = match power == last && slowest > last {
            true => format!("{} and up", grouped(from)),
            false => format!("{}-{}", grouped(from), grouped(from - 1 + from)),
        };
        let cells = (count as f64 / most as f64 * longest as f64).round() as usize;
        let bar = if cells == 0 && count > 0 { "▏".to_owned() } else { "█".repeat(cells) };
        let figures = format!("{range:>14}  {:>digits$}  ", grouped(count));
        Line::from(vec![Span::raw(figures), Span::styled(bar, HOT)])
    });
    bars.collect()
}

impl<'r> Screen<'r> for Memory<'r, '_> {
    fn title(&self) -> String {
        "memory".to_owned()
    }

    fn columns(&self) -> Vec<Column> {
        match self.list() {
            List::Levels => LEVEL_FIELDS.map(|(column, _)| column).to_vec(),
            _ => NAMED_FIELDS.map(|(column, _)| column).to_vec(),
        }
    }

    fn rows(&self) -> usize {
        if self.list() == List::Levels { self.summary.levels.len() } else { self.named().len() }
    }

    fn cell(&self, row: usize, column: usize) -> Cell {
        match self.list() {
            List::Levels => LEVEL_FIELDS[column].1(self.summary, &self.summary.levels[row]),
            _ => NAMED_FIELDS[column].1(self.summary, &self.named()[row]),
        }
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        let mut hints = vec![("Tab", "next list"), ("T", "table"), ("/", "search"), ("<>", "sort")];
        if self.list() == List::Functions {
            hints.splice(1..1, [("Enter", "accesses"), ("a", "source")]);
        }
        hints
    }

    fn sorted_by(&self) -> Option<usize> {
        (self.list() != List::Levels).then_some(0)
    }

    fn start(&self) -> Option<usize> {
        let levels = &self.summary.levels;
        let costliest = (0..levels.len()).max_by_key(|at| levels[*at].cost.latency);
        costliest.filter(|_| self.list() == List::Levels && self.summary.has_latencies())
    }

    fn is_main(&self) -> bool {
        true
    }

    fn above(&self, _: Option<Selection>, width: usize) -> Vec<Line<'static>> {
        let names: Vec<&str> = self.lists.iter().map(|list| list.name()).collect();
        let mut lines = vec![text::tabs(&names, self.current, width)];
        lines.extend(text::paragraph(&basis(self.summary), DIM, width));
        lines
    }

    fn below(&self, selected: Selection, width: usize) -> Vec<Line<'static>> {
        if self.list() != List::Levels {
            let name = label(&self.named()[selected.row]).unwrap_or_default();
            return vec![Line::styled(text::fit(&name, width), PLAIN)];
        }
        let level = &self.summary.levels[selected.row];
        let bars = histogram(&level.latencies, width);
        let what = format!("{} from {}", access(level), level.level.name());
        let title = match bars.is_empty() {
            true => format!("No latencies were recorded for {what}"),
            false => format!("Latency in cycles of {what}"),
        };
        std::iter::once(Line::styled(title, BOLD)).chain(bars).collect()
    }

    fn act(&mut self, command: Command, selected: Option<Selection>) -> Outcome<'r> {
        match (command, selected) {
            (Command::Table, _) => {
                self.table(self.report.settings.view.clone(), "all accesses".to_owned())
            }
            (Command::Open | Command::Source, Some(at)) if self.list() == List::Functions => {
                self.open_function(command, &self.named()[at.row])
            }
            (Command::Open | Command::Group | Command::Thread | Command::Object, _) => {
                Outcome::say("T opens the table of accesses, which can be grouped and zoomed")
            }
            _ => screen::switched(command, self.current, self.lists.len()).map_or(
                Outcome::Nothing,
                |nth| {
                    self.current = nth;
                    Outcome::Changed
                },
            ),
        }
    }
}
