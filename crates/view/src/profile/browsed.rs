//! A profile in the browser: a tab for each event, whose rows can be regrouped, zoomed and opened.

use std::any::Any;
use std::rc::Rc;

use hwtally_analysis::filter::Filter;
use hwtally_analysis::frames::FrameId;
use hwtally_analysis::profile::{
    Branch, Direction, ProfileRow, ProfileTable, SortKey, TableOptions,
};
use hwtally_format::attr::SampleType;

use super::annotation::ANNOTATE;
use super::settings::{self, Profiles};
use super::source::Scope;
use super::table::{self, Entry, has_latencies, title};
use crate::block::{Block, Text};
use crate::number::{counted, grouped};
use crate::style;
use crate::table::{Cell, Column};
use crate::text::shorten;
use crate::tree::Node;
use crate::view::{Key, Medium, Response, Rows, Section, View};

/// Unless `-g` says otherwise, calls with less than this part of their row are left out.
const LEAST_CALL: f64 = 0.005;
/// The selected function's name is spelled out up to this length.
const LONGEST_NAME: usize = 240;

const THREAD: Key = Key {
    keys: "t",
    hint: "zoom",
    help: "Zoom to the row's thread, process or command, or back out",
};
const OBJECT: Key = Key { keys: "d", hint: "zoom", help: "Zoom to the row's object, or back out" };
const GROUP: Key = Key {
    keys: "s",
    hint: "group",
    help: "Choose what tells rows apart: function, object, thread...",
};
const RELATIVE: Key =
    Key { keys: "F", hint: "", help: "Take shares of all samples, or of those that are zoomed to" };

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

/// The table that the command line asked for.
pub fn browsed<'r>(profiles: &'r Profiles) -> View<'r> {
    State::new(profiles, profiles.settings.options.clone(), "").view(None)
}

/// The table whose [`View::bookmark`] that is, from a newer profile.
pub fn reopened<'r>(profiles: &'r Profiles, bookmark: &dyn Any) -> View<'r> {
    let Some(Bookmark { options, relative, title, zoomed_by }) = bookmark.downcast_ref().cloned()
    else {
        return browsed(profiles);
    };
    State { profiles, options, relative, title, zoomed_by }.view(None)
}

/// A [`State`] without its profile.
#[derive(Clone)]
struct Bookmark {
    options: TableOptions,
    relative: bool,
    title: String,
    zoomed_by: &'static str,
}

/// A table for another view to open. It starts on the first event that has rows, since a function
/// may only load, or only store.
pub(crate) fn subtable<'r>(profiles: &'r Profiles, options: TableOptions, title: &str) -> View<'r> {
    let (profile, least) = (profiles.profile(), profiles.settings.least_row());
    let has_rows = |event: &usize| !profile.table(*event, &options).rows_above(least).is_empty();
    let event = (profile.events().count() > 1).then(|| profile.events().find(has_rows)).flatten();
    State::new(profiles, options, title).view(event)
}

/// How the user has grouped and narrowed the profile.
#[derive(Clone)]
struct State<'r, 'a> {
    profiles: &'r Profiles<'a>,
    options: TableOptions,
    relative: bool,
    title: String,
    /// The key that zoomed here, and that zooms out again.
    zoomed_by: &'static str,
}

impl<'r, 'a> State<'r, 'a> {
    fn new(profiles: &'r Profiles<'a>, options: TableOptions, title: &str) -> Self {
        let relative = profiles.settings.relative;
        Self { profiles, options, relative, title: title.to_owned(), zoomed_by: "" }
    }

    fn view(self, first: Option<usize>) -> View<'r> {
        let (events, recording) = (self.profiles.events(), self.profiles.symbols.recording());
        let first_tab = events.iter().position(|event| Some(*event) == first).unwrap_or(0);
        let Self { options, relative, title, zoomed_by, .. } = self.clone();
        let bookmark: Rc<dyn Any> = Rc::new(Bookmark { options, relative, title, zoomed_by });
        let view =
            View { first_tab, is_main: true, bookmark: Some(bookmark), ..View::new(&self.title) };
        events.into_iter().fold(view, |view, event| {
            let state = self.clone();
            view.tab(&recording.events()[event].name, move || state.section(event))
        })
    }

    fn section(&self, event: usize) -> Section<'r> {
        let (profile, settings) = (self.profiles.profile(), self.profiles.settings);
        let table = Rc::new(settings::table(profile, event, &self.options, self.relative));
        let len = table.rows_above(settings.least_row()).len();
        let rows = (len, |table: &ProfileTable, at| table.rows[at]);
        let mut rows = table::rows(&table, settings, Medium::Screen, rows);
        if table.has_stacks() {
            rows = rows.tree("calls", {
                let state = self.clone();
                move |(table, row)| state.calls(&table, &row)
            });
        }
        if let Some(live) = self.profiles.live {
            rows = live.add_keys(rows);
        }
        let has_source = self.is_by_function() && self.profiles.live.is_none();
        let hint = if has_source { ANNOTATE.hint } else { "" };
        let (grouped, relative) = (self.clone(), Self { relative: !self.relative, ..self.clone() });
        let rows = rows
            .preview(self.bind(Self::whole_name))
            .on_row(Key { keys: "a\n", hint, ..ANNOTATE }, self.bind(Self::source))
            .on_row(THREAD, self.bind(Self::zoom_to_thread))
            .on_row(OBJECT, self.bind(Self::zoom_to_object))
            .on_key(GROUP, move || Response::Open(grouped.menu(event)))
            .on_key(RELATIVE, move || Response::Replace(relative.clone().view(Some(event))))
            .refusing("+", "There are no call stacks here; record with -g or --call-graph dwarf");
        let mut section = rows.finish();
        let total = section.columns.iter().position(|(column, _)| column.title() == "Total");
        section.sorted_by = total.filter(|_| settings.by_children).or(Some(0));
        section.above = vec![Text::styled(self.summary(&table, len), style::DIM).into()];
        section.above.extend(table::blame_note(&table));
        section
    }

    /// A method as a function of the selected row and node.
    fn bind<T>(
        &self,
        method: fn(&Self, &ProfileTable, &ProfileRow, Option<FrameId>) -> T,
    ) -> impl Fn(Entry<'r>, Option<u32>) -> T + use<'r, 'a, T> {
        let state = self.clone();
        move |(table, row), node| method(&state, &table, &row, node.map(FrameId))
    }

    fn has(&self, key: SortKey) -> bool {
        self.options.keys.contains(&key)
    }

    fn is_by_function(&self) -> bool {
        self.has(SortKey::Symbol) || self.has(SortKey::Instruction)
    }

    fn summary(&self, table: &ProfileTable, listed: usize) -> String {
        let settings = self.profiles.settings;
        let mut words = counted(table.total.samples, "sample");
        if table.profile.events().count() == 1 {
            words += &format!(" of {}", table.event_name());
        }
        if table.shown != table.total {
            let (kept, share) = (table.shown.samples, table.shown.percent_of(table.total));
            words += &format!("; {} of them here ({share:.2}%)", grouped(kept));
        } else if self.relative {
            words += " here; shares are of these alone";
        }
        if has_latencies(table, settings) {
            words += "; shares are by latency";
        }
        if listed < table.rows.len() {
            words += &format!("; rows under {}% are left out", settings.least_row());
        }
        if let Some(live) = self.profiles.live {
            words += &format!("; {}", live.status());
        }
        words
    }

    fn menu(&self, event: usize) -> View<'r> {
        const TITLE: &str = "One row for each";
        let (settings, state) = (self.profiles.settings, self.clone());
        let is_there = |key: &SortKey| {
            matches!(key.field(), SampleType::TID | SampleType::IP)
                || settings.query.keys.contains(key)
        };
        let (own, others) = (&settings.options.keys[..], GROUPINGS.iter().copied());
        let others = others.filter(|keys| *keys != own && keys.iter().all(is_there));
        let choices: Vec<&'r [SortKey]> = std::iter::once(own).chain(others).collect();
        View::new(TITLE).tab(TITLE, move || {
            let (choices, state) = (choices.clone(), state.clone());
            Rows::new(choices.len(), move |at| choices[at])
                .column(Column::Subject(TITLE), |keys| {
                    Cell::from(Vec::from_iter(keys.iter().copied().map(title)).join(", "))
                })
                .on_row(Key { keys: "\n", hint: "choose", help: "" }, move |keys, _| {
                    let mut state = state.clone();
                    state.options.keys = keys.to_vec();
                    Response::Return(state.view(Some(event)))
                })
                .finish()
        })
    }

    /// The function of the selected caller or callee, or else of the row.
    fn function(
        &self,
        table: &ProfileTable,
        row: &ProfileRow,
        node: Option<FrameId>,
    ) -> Option<FrameId> {
        node.or_else(|| self.is_by_function().then(|| table.frame(row)))
    }

    fn whole_name(
        &self,
        table: &ProfileTable,
        row: &ProfileRow,
        node: Option<FrameId>,
    ) -> Vec<Block> {
        let Some(id) = self.function(table, row, node) else { return Vec::new() };
        let timeline = self.profiles.symbols.recording().timeline();
        let (label, object) = (table.profile.label(id), table.profile.frame(id).object);
        let (label, object) = (shorten(&label, LONGEST_NAME), timeline.object(object).long_name());
        vec![Text::new(format!("{label} in {object}")).into()]
    }

    /// The filter that keeps just the threads of `row`, and what to call them. `None` if the keys
    /// do not tell threads apart.
    fn threads(&self, table: &ProfileTable, row: &ProfileRow) -> Option<(Filter, String)> {
        let (task, mut filter) = (table.task(row), self.options.filter.clone());
        let comm = self.profiles.symbols.recording().timeline().comm(task);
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

    fn zoom_to_thread(
        &self,
        table: &ProfileTable,
        row: &ProfileRow,
        _: Option<FrameId>,
    ) -> Response<'r> {
        self.zoom((THREAD, "thread"), table.event, self.threads(table, row))
    }

    fn zoom_to_object(
        &self,
        table: &ProfileTable,
        row: &ProfileRow,
        node: Option<FrameId>,
    ) -> Response<'r> {
        let own = || self.has(SortKey::Dso).then(|| table.frame(row));
        let target = self.function(table, row, node).or_else(own).map(|frame| {
            let name = table.profile.object_name(table.profile.frame(frame).object);
            let filter = Filter { dsos: vec![name.to_owned()], ..self.options.filter.clone() };
            (filter, format!("object {name}"))
        });
        self.zoom((OBJECT, "object"), table.event, target)
    }

    fn zoom(
        &self,
        (key, what): (Key, &str),
        event: usize,
        target: Option<(Filter, String)>,
    ) -> Response<'r> {
        let Some((filter, title)) = target else {
            return Response::Say(format!("These rows are not by {what}; s changes that"));
        };
        // Having zoomed to the one thing that a row stood for, its functions are what is left to see.
        let keys = match self.options.keys[..] {
            [_] if !self.is_by_function() => vec![SortKey::Symbol, SortKey::Dso],
            _ => self.options.keys.clone(),
        };
        match filter == self.options.filter {
            true if self.zoomed_by == key.keys => Response::Back,
            true => Response::Say(format!("Only {title} is shown already")),
            false => {
                let options = TableOptions { keys, filter, ..self.options };
                Response::Open(
                    Self { options, title, zoomed_by: key.keys, ..*self }.view(Some(event)),
                )
            }
        }
    }

    fn source(
        &self,
        table: &ProfileTable,
        row: &ProfileRow,
        node: Option<FrameId>,
    ) -> Response<'r> {
        if self.profiles.live.is_some() {
            return Response::Say(
                "A listing needs a recording; --sort +srcline gives lines here".to_owned(),
            );
        }
        let Some(id) = self.function(table, row, node) else {
            return Response::Say("These rows are not by function; s changes that".to_owned());
        };
        let (frame, threads) = (table.profile.frame(id), self.threads(table, row));
        let scope = Scope {
            function: table.profile.label(id),
            object: table.profile.object_name(frame.object).to_owned(),
            threads: threads.map_or_else(|| self.options.filter.clone(), |(filter, _)| filter),
            event: Some((table.event, table.total)),
        };
        scope.open(self.profiles, |other| other.function == frame.function)
    }

    fn calls(&self, table: &ProfileTable, row: &ProfileRow) -> Vec<Node> {
        let settings = self.profiles.settings;
        let has_code = self.options.keys.iter().any(|key| key.field() == SampleType::IP);
        let order: &[Direction] = match settings.direction {
            // Nothing calls a thread: its stacks are listed from the outside in.
            _ if !has_code => &[Direction::Callees],
            Some(Direction::Callees) => &[Direction::Callees, Direction::Callers],
            _ => &[Direction::Callers, Direction::Callees],
        };
        let usual = table.rank(row).percent_of(table.total) * LEAST_CALL;
        let trees = order.iter().flat_map(|&direction| {
            let graph = self.graph(table, row, direction, settings.graph_limit.unwrap_or(usual));
            let mut nodes = table::tree(table, &graph, direction, 1);
            // The costliest path is what most people came for.
            nodes.first_mut().into_iter().for_each(|first| first.is_open = true);
            let title = if direction == Direction::Callers { "Callers" } else { "Callees" };
            let remark = match graph.is_empty() {
                false => "",
                true if self.graph(table, row, direction, 0.0).is_empty() => ": none",
                true => ": each too small to list",
            };
            std::iter::once(Node::words(0, format!("{title}{remark}"))).chain(nodes)
        });
        trees.collect()
    }

    fn graph(
        &self,
        table: &ProfileTable,
        row: &ProfileRow,
        way: Direction,
        least: f64,
    ) -> Vec<Branch> {
        let mut graph = match way {
            Direction::Callers if !table.options.children => table.own_stacks(row, way, least),
            _ => table.graph(row, way, least),
        };
        // A graph starts with the row's own function, which is on the line above.
        let has_one_root = graph.iter().filter(|branch| branch.depth == 0).count() == 1;
        if has_one_root && self.has(SortKey::Symbol) {
            graph.remove(0);
        }
        graph
    }
}
