//! What the command line asked for, and the profiles that answer it.

use std::cell::OnceCell;
use std::path::PathBuf;

use hwtally_analysis::Symbols;
use hwtally_analysis::profile::{Direction, Profile, Query, SortKey, TableOptions};

/// The flags of `report`.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What to read.
    pub query: Query,
    /// The first table.
    pub view: TableOptions,
    /// Whether rows are ranked with their callees' cost, rather than by their own.
    pub by_children: bool,
    /// Rows with a smaller share are left out.
    pub percent_limit: f64,
    /// Whether shares are of the samples that the filters keep, rather than of all.
    pub relative: bool,
    /// Whether rows show their number of events.
    pub show_period: bool,
    /// Calls with a smaller share of the event are left out. `None` goes by the row's own share.
    pub graph_limit: Option<f64>,
    /// Which of callers and callees comes first.
    pub direction: Option<Direction>,
    /// A copy of the recorded machine's root, where source files are looked for first.
    pub symfs: Option<PathBuf>,
}

/// A recording's profiles. Each is collected when it is first needed.
pub struct Report<'a> {
    pub(crate) symbols: &'a Symbols<'a>,
    pub(crate) settings: Settings,
    profile: OnceCell<Profile<'a>>,
    by_line: OnceCell<Profile<'a>>,
}

impl<'a> Report<'a> {
    /// Reads nothing yet.
    pub fn new(symbols: &'a Symbols<'a>, settings: Settings) -> Self {
        Self { symbols, settings, profile: OnceCell::new(), by_line: OnceCell::new() }
    }

    /// The profile behind the tables.
    pub fn profile(&self) -> &Profile<'a> {
        self.profile.get_or_init(|| Profile::collect(self.symbols, &self.settings.query))
    }

    pub(crate) fn by_line(&self) -> &Profile<'a> {
        self.by_line.get_or_init(|| {
            let query = Query { keys: vec![SortKey::Srcline], ..self.settings.query.clone() };
            Profile::collect(self.symbols, &query)
        })
    }
}
