//! What the command line asked for, and the profiles that answer it.

use std::cell::OnceCell;
use std::sync::Arc;

use hwtally_analysis::Symbols;
use hwtally_analysis::annotate::{Disassembler, SourceFiles, SourceSearch};
use hwtally_analysis::profile::{Direction, Profile, ProfileTable, Query, SortKey, TableOptions};
use hwtally_format::attr::Attr;

use super::live::Live;

/// Which call graphs are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Graphs {
    /// The main paths of the whole event.
    #[default]
    Overview,
    /// One for each row.
    ByRow,
    /// None.
    Hidden,
}

/// The flags of `report`.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What to read.
    pub query: Query,
    /// The first table.
    pub options: TableOptions,
    /// Whether rows are ranked with their callees' cost, rather than by their own.
    pub by_children: bool,
    /// Rows with a smaller share are left out.
    pub percent_limit: Option<f64>,
    /// Whether shares are of the samples that the filters keep, rather than of all.
    pub relative: bool,
    /// Whether rows show their number of events.
    pub show_period: bool,
    /// Which call graphs are printed.
    pub graphs: Graphs,
    /// Calls with a smaller share of the event are left out.
    pub graph_limit: Option<f64>,
    /// Which of callers and callees comes first.
    pub direction: Option<Direction>,
    /// Where source files are sought.
    pub sources: SourceSearch,
    /// How instructions are written.
    pub disassembler: Disassembler,
}

impl Settings {
    /// The table of each event that has samples.
    pub fn tables<'p>(&self, profile: &'p Profile) -> Vec<ProfileTable<'p>> {
        profile.events().map(|event| table(profile, event, &self.options, self.relative)).collect()
    }

    /// The least share that a row must have.
    pub fn least_row(&self) -> f64 {
        self.percent_limit.unwrap_or(0.0)
    }

    /// The least share that a printed call graph, or a branch of one, must have.
    pub fn least_branch(&self) -> f64 {
        self.graph_limit.unwrap_or(self.least_row().max(0.5))
    }

    /// The way in which a table's call graphs are printed.
    pub fn direction_in(&self, table: &ProfileTable) -> Direction {
        let usual = if table.options.children { Direction::Callees } else { Direction::Callers };
        self.direction.unwrap_or(usual)
    }
}

pub(super) fn table<'p>(
    profile: &'p Profile,
    event: usize,
    options: &TableOptions,
    relative: bool,
) -> ProfileTable<'p> {
    let mut table = profile.table(event, options);
    if relative {
        table.total = table.shown;
    }
    table
}

/// A recording's profiles. Each is collected when it is first needed.
pub struct Profiles<'a> {
    pub(crate) symbols: &'a Symbols<'a>,
    pub(crate) settings: &'a Settings,
    pub(super) live: Option<&'a Live>,
    pub(super) sources: Arc<SourceFiles>,
    by_function: OnceCell<Profile<'a>>,
    by_line: OnceCell<Profile<'a>>,
}

impl<'a> Profiles<'a> {
    /// Reads nothing yet.
    pub fn new(symbols: &'a Symbols<'a>, settings: &'a Settings) -> Self {
        Self {
            symbols,
            settings,
            live: None,
            sources: SourceFiles::new(settings.sources.clone()).into(),
            by_function: OnceCell::new(),
            by_line: OnceCell::new(),
        }
    }

    /// For a profile that is still being taken, whose samples cannot be read again.
    pub fn live(profile: Profile<'a>, settings: &'a Settings, live: &'a Live) -> Self {
        let empty = Self::new(profile.symbols(), settings);
        Self { live: Some(live), by_function: profile.into(), ..empty }
    }

    /// The events that have samples or, in a live profile, may get some.
    pub(super) fn events(&self) -> Vec<usize> {
        let all = self.symbols.recording().events().iter().enumerate();
        let is_sampling = |attr: &Attr| self.live.is_some() && attr.sample_period > 0;
        let sampled = Vec::from_iter(self.profile().events());
        all.filter(|(at, event)| sampled.contains(at) || is_sampling(&event.attr))
            .map(|(at, _)| at)
            .collect()
    }

    /// The profile behind the tables.
    pub fn profile(&self) -> &Profile<'a> {
        self.by_function.get_or_init(|| Profile::collect(self.symbols, &self.settings.query))
    }

    pub(super) fn by_line(&self) -> &Profile<'a> {
        self.by_line.get_or_init(|| {
            let query =
                Query { keys: vec![SortKey::Srcline], blame: true, ..self.settings.query.clone() };
            Profile::collect(self.symbols, &query)
        })
    }
}
