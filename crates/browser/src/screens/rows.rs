//! A profile's table: the screen that `report` opens on.

use hwtally_analysis::filter::Filter;
use hwtally_analysis::frames::FrameId;
use hwtally_analysis::profile::{
    Branch, Direction, ProfileRow, ProfileTable, SortKey, TableOptions, Value, Weight,
};
use hwtally_analysis::wording::{counted, grouped};
use hwtally_format::attr::SampleType;
use ratatui::text::Line;

use super::pages::Menu;
use super::source::{Scope, Source};
use crate::grid::{Cell, Column};
use crate::keys::Command;
use crate::report::Report;
use crate::screen::{self, Outcome, Screen, Selection};
use crate::text::{self, DIM, NAME, PLAIN};
use crate::tree::{self, Twig};

/// Unless `-g` says otherwise, calls with less than this part of their row are left out.
const LEAST_CALL: f64 = 0.005;
/// The most lines that a row's long names are spelled out on.
const DETAIL_LINES: usize = 3;

/// Besides the command line's own. Those whose keys the profile lacks are not offered.
const GROUPINGS: &[&[SortKey]] = {
    use SortKey::*;
    &[
        &[Symbol, Dso],
        &[Dso],
        &[Tid],
        &[Pid],
        &[Comm],
        &[Symbol, Dso, Tid],
        &[Level, Snoop],
        &[Symbol, Level],
        &[DataSymbol, DataDso],
        &[DataSymbol, Symbol, Level],
    ]
};

#[derive(Clone, Copy)]
enum Field {
    Own,
    Bar,
    Total,
    Samples,
    Period,
    Key(usize),
}

/// How a table is narrower than the one that it was opened from.
#[derive(Clone)]
pub(crate) struct Zoom {
    /// The key that did it, and that undoes it.
    pub(super) command: Command,
    pub(super) title: String,
}

pub(crate) struct Rows<'r, 'a> {
    report: &'r Report<'a>,
    view: TableOptions,
    zoom: Option<Zoom>,
    relative: bool,
    /// Those that have samples.
    events: Vec<usize>,
    table: ProfileTable<'r>,
    fields: Vec<Field>,
    count: usize,
}

impl<'r, 'a> Rows<'r, 'a> {
    pub(crate) fn new(report: &'r Report<'a>, view: TableOptions, zoom: Option<Zoom>) -> Self {
        let event = report.profile().events().next().unwrap_or(0);
        Self::of_event(report, event, view, zoom, report.settings.relative)
    }

    fn of_event(
        report: &'r Report<'a>,
        event: usize,
        view: TableOptions,
        zoom: Option<Zoom>,
        relative: bool,
    ) -> Self {
        let mut table = report.profile().table(event, &view);
        if relative {
            table.total = table.shown;
        }
        let figures = [
            Some(Field::Own),
            Some(Field::Bar),
            table.options.children.then_some(Field::Total),
            Some(Field::Samples),
            report.settings.show_period.then_some(Field::Period),
        ];
        let keys = table.column_order().into_iter().map(Field::Key);
        let fields = figures.into_iter().flatten().chain(keys).collect();
        let count = table.rows_above(report.settings.percent_limit).len();
        let events = report.profile().events().collect();
        Self { report, view, zoom, relative, events, table, fields, count }
    }

    /// Moves to the first event that has rows, since a function may only load, or only store.
    pub(super) fn with_rows(mut self) -> Self {
        for event in self.events.clone().into_iter().skip(1) {
            if self.count == 0 {
                self.show(event);
            }
        }
        self
    }

    fn show(&mut self, event: usize) -> Outcome<'r> {
        *self =
            Self::of_event(self.report, event, self.view.clone(), self.zoom.take(), self.relative);
        Outcome::Changed
    }

    fn has(&self, key: SortKey) -> bool {
        self.view.keys.contains(&key)
    }

    fn is_by_function(&self) -> bool {
        self.has(SortKey::Symbol) || self.has(SortKey::Instruction)
    }

    fn nth_event(&self) -> usize {
        self.events.iter().position(|event| *event == self.table.event).unwrap_or(0)
    }

    fn groupings(&self) -> Vec<&'r [SortKey]> {
        let settings = &self.report.settings;
        let is_there = |key: &SortKey| {
            matches!(key.field(), SampleType::TID | SampleType::IP)
                || settings.query.keys.contains(key)
        };
        let others = GROUPINGS.iter().copied();
        let others = others.filter(|keys| *keys != settings.view.keys && keys.iter().all(is_there));
        std::iter::once(&settings.view.keys[..]).chain(others).collect()
    }

    fn menu(&self) -> Menu {
        let choices = self
            .groupings()
            .into_iter()
            .map(|keys| keys.iter().map(|key| key.title()).collect::<Vec<_>>().join(", "));
        Menu { title: "One row for each", choices: choices.collect() }
    }

    /// The filter that keeps just the threads of `row`, and what to call them. `None` if the keys
    /// do not tell threads apart.
    fn threads_of(&self, row: &ProfileRow) -> Option<(Filter, String)> {
        let (task, mut filter) = (self.table.task(row), self.view.filter.clone());
        let comm = self.report.symbols.recording().timeline().comm(task);
        let mut title = None;
        if self.has(SortKey::Comm) {
            (filter.comms, title) = (vec![comm.to_string()], Some(format!("command {comm}")));
        }
        if self.has(SortKey::Pid) {
            (filter.pids, title) = (vec![task.pid], Some(format!("process {}", task.pid as i32)));
        }
        if self.has(SortKey::Tid) {
            (filter.tids, title) = (vec![task.tid], Some(format!("thread {}", task.tid as i32)));
        }
        Some((filter, title?))
    }

    /// The frame under the cursor, if `row_has_one` or if it is on a caller or a callee.
    fn frame(&self, selected: Selection, row_has_one: bool) -> Option<FrameId> {
        let own = || row_has_one.then(|| self.table.frame(&self.table.rows[selected.row]));
        selected.frame.or_else(own)
    }

    fn object_of(&self, selected: Selection) -> Option<(Filter, String)> {
        let frame = self.frame(selected, self.is_by_function() || self.has(SortKey::Dso))?;
        let name = self.table.profile.object_name(self.table.profile.frame(frame).object);
        let filter = Filter { dsos: vec![name.to_owned()], ..self.view.filter.clone() };
        Some((filter, format!("object {name}")))
    }

    fn zoom(&self, command: Command, selected: Selection) -> Outcome<'r> {
        let (target, what) = match command {
            Command::Thread => (self.threads_of(&self.table.rows[selected.row]), "thread"),
            _ => (self.object_of(selected), "object"),
        };
        let Some((filter, title)) = target else {
            return Outcome::Say(format!("These rows are not by {what}; s changes that"));
        };
        // Having zoomed to the one thing that a row stood for, its functions are what is left to see.
        let keys = match self.view.keys[..] {
            [_] if !self.is_by_function() => vec![SortKey::Symbol, SortKey::Dso],
            _ => self.view.keys.clone(),
        };
        match filter == self.view.filter {
            true if self.zoom.as_ref().is_some_and(|zoom| zoom.command == command) => Outcome::Pop,
            true => Outcome::Say(format!("Only {title} is shown already")),
            false => {
                let (view, zoom) =
                    (TableOptions { keys, filter, ..self.view }, Zoom { command, title });
                let event = self.table.event;
                let rows = Self::of_event(self.report, event, view, Some(zoom), self.relative);
                Outcome::Push(Box::new(rows))
            }
        }
    }

    fn source(&self, selected: Selection) -> Outcome<'r> {
        let Some(id) = self.frame(selected, self.is_by_function()) else {
            return Outcome::say("These rows are not by function; s changes that");
        };
        let (profile, threads) =
            (self.table.profile, self.threads_of(&self.table.rows[selected.row]));
        let frame = profile.frame(id);
        let scope = Scope {
            function: profile.label(id),
            object: profile.object_name(frame.object).to_owned(),
            threads: threads.map_or_else(|| self.view.filter.clone(), |(filter, _)| filter),
            event: Some((self.table.event, self.table.total)),
        };
        Source::open(self.report, scope, |other| other.function == frame.function)
    }

    fn graph(&self, row: &ProfileRow, direction: Direction, limit: f64) -> Vec<Branch> {
        let table = &self.table;
        let mut graph = match direction {
            Direction::Callers if !table.options.children => {
                table.own_stacks(row, direction, limit)
            }
            _ => table.graph(row, direction, limit),
        };
        // A graph starts with the row's own function, which is on the line above.
        let has_one_root = graph.iter().filter(|branch| branch.depth == 0).count() == 1;
        if has_one_root && self.has(SortKey::Symbol) {
            graph.remove(0);
        }
        graph
    }

    fn calls(&self, row: &ProfileRow, direction: Direction) -> Vec<Twig> {
        let table = &self.table;
        let usual = || table.rank(row).percent_of(table.total) * LEAST_CALL;
        let graph =
            self.graph(row, direction, self.report.settings.graph_limit.unwrap_or_else(usual));
        let (title, arrow) = match direction {
            Direction::Callers => ("Callers", '←'),
            Direction::Callees => ("Callees", '→'),
        };
        let mut twigs = tree::of_graph(table.profile, &graph, arrow, table.total);
        // The costliest path is what most people came for.
        twigs.first_mut().into_iter().for_each(|first| first.is_open = true);
        let remark = match graph.is_empty() {
            false => "",
            true if self.graph(row, direction, 0.0).is_empty() => ": none",
            true => ": each too small to list",
        };
        twigs.insert(0, Twig::words(0, format!("{title}{remark}")));
        twigs
    }

    fn summary(&self) -> String {
        let (table, settings) = (&self.table, &self.report.settings);
        let mut words = counted(table.total.samples, "sample");
        if self.events.len() == 1 {
            words += &format!(" of {}", table.event_name());
        }
        if table.shown != table.total {
            let (kept, share) = (table.shown.samples, table.shown.percent_of(table.total));
            words += &format!("; {} of them here ({share:.2}%)", grouped(kept));
        } else if self.relative {
            words += " here; shares are of these alone";
        }
        if settings.query.weight == Weight::Latency {
            words += "; shares are by latency";
        }
        if self.count < table.rows.len() {
            words += &format!("; rows under {}% are left out", settings.percent_limit);
        }
        words
    }
}

/// Whether a key's values are amounts, which sort largest first.
fn is_amount(key: SortKey) -> bool {
    matches!(key.field(), SampleType::WEIGHT | SampleType::WEIGHT_STRUCT)
}

impl<'r> Screen<'r> for Rows<'r, '_> {
    fn title(&self) -> String {
        self.zoom.as_ref().map_or(self.table.event_name(), |zoom| &zoom.title).to_owned()
    }

    fn columns(&self) -> Vec<Column> {
        let keys = &self.view.keys;
        let columns = self.fields.iter().map(|field| match *field {
            Field::Own => {
                Column::number(if self.table.options.children { "Self" } else { "Share" })
            }
            Field::Bar => Column::BAR,
            Field::Total => Column::number("Total"),
            Field::Samples => Column::number("Samples"),
            Field::Period => Column::number("Period"),
            Field::Key(key) if is_amount(keys[key]) => Column::number(keys[key].title()),
            Field::Key(key) if keys[key] == SortKey::Symbol || keys.len() == 1 => {
                Column::subject(keys[key].title())
            }
            Field::Key(key) => Column::text(keys[key].title()),
        });
        columns.collect()
    }

    fn rows(&self) -> usize {
        self.count
    }

    fn cell(&self, row: usize, column: usize) -> Cell {
        let (table, row) = (&self.table, &self.table.rows[row]);
        let key = match self.fields[column] {
            Field::Own => return Cell::share(row.own, table.total),
            Field::Bar => return Cell::Bar(row.own.percent_of(table.total)),
            Field::Total => return Cell::share(row.with_children, table.total),
            Field::Samples => return Cell::nonzero(row.own.samples),
            Field::Period => return Cell::nonzero(row.own.period),
            Field::Key(key) => key,
        };
        let style = if self.view.keys[key] == SortKey::Symbol { NAME } else { PLAIN };
        match (table.value(row, key), is_amount(self.view.keys[key])) {
            (Value::Number(amount), true) => Cell::Count(Some(amount)),
            (_, true) => Cell::Count(None),
            (Value::Number(number) | Value::Address(number), _) => {
                Cell::Numbered(number, table.text(row, key), style)
            }
            _ => Cell::Text(table.text(row, key), style),
        }
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        let hints = [
            self.zoom.is_some().then_some(("Esc", "out")),
            self.has_trees().then_some(("Enter", "calls")),
            self.is_by_function().then_some(("a", "source")),
            (self.events.len() > 1).then_some(("Tab", "event")),
            Some(("/", "search")),
            Some(("t/d", "zoom")),
            Some(("s", "group")),
            Some(("<>", "sort")),
        ];
        hints.into_iter().flatten().collect()
    }

    fn sorted_by(&self) -> Option<usize> {
        let total = self.fields.iter().position(|field| matches!(field, Field::Total));
        Some(total.filter(|_| self.report.settings.by_children).unwrap_or(0))
    }

    fn is_main(&self) -> bool {
        true
    }

    fn above(&self, _: Option<Selection>, width: usize) -> Vec<Line<'static>> {
        let events = self.report.symbols.recording().events();
        let names: Vec<&str> = self.events.iter().map(|event| &*events[*event].name).collect();
        let tabs = (names.len() > 1).then(|| text::tabs(&names, self.nth_event(), width));
        tabs.into_iter().chain(text::paragraph(&self.summary(), DIM, width)).collect()
    }

    fn below(&self, selected: Selection, width: usize) -> Vec<Line<'static>> {
        let Some(id) = self.frame(selected, self.is_by_function()) else { return Vec::new() };
        let profile = self.table.profile;
        let object = profile.symbols().recording().timeline().object(profile.frame(id).object);
        let words = format!("{} in {}", profile.label(id), object.long_name());
        text::paragraph(&words, PLAIN, width).into_iter().take(DETAIL_LINES).collect()
    }

    fn has_trees(&self) -> bool {
        self.table.has_stacks()
    }

    fn tree(&self, row: usize) -> Vec<Twig> {
        let has_code = self.view.keys.iter().any(|key| key.field() == SampleType::IP);
        let order: &[Direction] = match self.report.settings.direction {
            // Nothing calls a thread: its stacks are listed from the outside in.
            _ if !has_code => &[Direction::Callees],
            Some(Direction::Callees) => &[Direction::Callees, Direction::Callers],
            _ => &[Direction::Callers, Direction::Callees],
        };
        order.iter().flat_map(|direction| self.calls(&self.table.rows[row], *direction)).collect()
    }

    fn act(&mut self, command: Command, selected: Option<Selection>) -> Outcome<'r> {
        match (command, selected) {
            (Command::Source | Command::Open, Some(selected)) => self.source(selected),
            (Command::Thread | Command::Object, Some(selected)) => self.zoom(command, selected),
            (Command::Fold(_), _) => {
                Outcome::say("There are no call stacks here; record with -g or --call-graph dwarf")
            }
            (Command::Group, _) => Outcome::Push(Box::new(self.menu())),
            (Command::Chosen(choice), _) => {
                self.view.keys = self.groupings()[choice].to_vec();
                self.show(self.table.event)
            }
            (Command::Relative, _) => {
                self.relative = !self.relative;
                self.show(self.table.event)
            }
            _ => match screen::switched(command, self.nth_event(), self.events.len()) {
                Some(nth) if nth != self.nth_event() => self.show(self.events[nth]),
                _ => Outcome::Nothing,
            },
        }
    }
}
