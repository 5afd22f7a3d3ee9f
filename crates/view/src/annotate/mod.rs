//! Functions as source and instructions, with their samples.

mod arrows;
mod function;
mod lines;

use std::rc::Rc;
use std::sync::Arc;

pub(crate) use function::{Annotated, BLAME, Links};
use hwtally_analysis::Symbols;
use hwtally_analysis::annotate::{Annotator, Sampled, SampledFunction, SourceFiles, SourceSearch};
use hwtally_analysis::filter::{Filter, Window};
use hwtally_analysis::profile::Totals;
use itertools::Itertools;
pub use lines::Shown;

use crate::block::Text;
use crate::number::{counted, percent_with_tenths};
use crate::style;
use crate::table::{Cell, Column};
use crate::view::{Medium, Rows, Section, View};

/// With no function named, print has the listings of this many for each event...
const MOST_PRINTED: usize = 3;
/// ...if they have this share of it, and names this many others.
const LEAST_PRINTED_PERCENT: f64 = 5.0;
const MOST_NAMED: usize = 10;
const MOST_WITH_A_PROFILE: usize = 5;

/// Some of a recording's functions, and how to show them.
#[derive(Clone, Copy)]
pub struct Functions<'r> {
    /// Makes their listings.
    pub annotator: &'r Annotator<'r>,
    /// By event, and the costliest first.
    pub functions: &'r [SampledFunction],
    /// All of each event's samples.
    pub totals: &'r [Totals],
    /// What to show of each.
    pub shown: Shown,
    /// Whether instructions' shares are of the event, rather than of their function.
    pub is_global: bool,
}

impl<'r> Functions<'r> {
    fn annotated(self, function: &SampledFunction, medium: Medium) -> Annotated<'r> {
        let name = &self.annotator.symbols.recording().events()[function.event].name;
        Annotated {
            listing: Rc::new(self.annotator.listing(function, true)),
            event: (name, self.totals[function.event]),
            shown: self.shown,
            is_global: self.is_global,
            medium,
            links: None,
        }
    }

    fn share(self, function: &SampledFunction) -> f64 {
        function.totals.percent_of(self.totals[function.event])
    }

    /// A tab for each event, whose section `finish` makes from the table of its first `most` functions.
    pub(crate) fn by_event(
        self,
        most: usize,
        finish: impl Fn(Rows<'r, &'r SampledFunction>, &'r [SampledFunction]) -> Section<'r>
        + Clone
        + 'r,
    ) -> View<'r> {
        let symbols = self.annotator.symbols;
        let events = self.functions.chunk_by(|one, next| one.event == next.event);
        events.fold(View::default(), |view, functions| {
            let finish = finish.clone();
            view.tab(&symbols.recording().events()[functions[0].event].name, move || {
                let rows = Rows::new(functions.len().min(most), move |at| &functions[at])
                    .column(Column::Number("Share"), move |it| {
                        Cell::Share(self.share(it), percent_with_tenths)
                    })
                    .column(Column::Number("Samples"), |it| Cell::nonzero(it.totals.samples))
                    .column(Column::Subject("Function"), move |it| {
                        Cell::styled(it.label(symbols), style::NAME)
                    })
                    .column(Column::Text("Object"), move |it| {
                        symbols.recording().timeline().object(it.frame.object).name().into()
                    });
                finish(rows, functions)
            })
        })
    }

    /// The listings of the hottest, or of `all`, and a table of the next.
    pub fn printed(self, all: bool) -> View<'r> {
        let most = if all { usize::MAX } else { MOST_PRINTED + MOST_NAMED };
        self.by_event(most, move |rows, functions| {
            let section =
                rows.detail("", move |it| self.annotated(it, Medium::Print).view()).finish();
            let readable =
                (0..section.len).filter(|at| functions[*at].has_code(self.annotator.symbols));
            let is_hot = |(nth, at): &(usize, usize)| {
                *nth == 0 || self.share(&functions[*at]) >= LEAST_PRINTED_PERCENT
            };
            let hottest = readable.take(MOST_PRINTED).enumerate().filter(is_hot).map(|(_, at)| at);
            // The hottest of all is there even without code, to say why it has none.
            let featured = match all {
                true => Vec::from_iter(0..section.len),
                false => [0].into_iter().chain(hottest).dedup().collect(),
            };
            let others = (functions.len() - featured.len()) as u64;
            let words = format!(
                "{} not listed; `hwtally annotate FUNCTION` lists one",
                counted(others, "function")
            );
            let below = Vec::from_iter(
                (others > 0).then(|| Text::styled(words, style::DIM).indented().into()),
            );
            Section { featured, below, ..section }
        })
    }

    /// For a page: one function's listing, or a table of at most `most` that open to theirs.
    pub fn paged(self, most: usize) -> View<'r> {
        let events = self.functions.chunk_by(|one, next| one.event == next.event).count();
        let mut view = self.by_event((most / events.max(1)).max(1), move |rows, functions| {
            let section =
                rows.detail("", move |it| self.annotated(it, Medium::Screen).view()).finish();
            let others = (functions.len() - section.len) as u64;
            let words = format!("{} not listed.", counted(others, "colder function"));
            let below =
                Vec::from_iter((others > 0).then(|| Text::styled(words, style::DIM).into()));
            Section { below, ..section }
        });
        view.tabs.truncate(most);
        for tab in &mut view.tabs {
            tab.name = if events == 1 { "Code".to_owned() } else { format!("Code: {}", tab.name) };
        }
        view
    }
}

/// The functions whose listings go with a profile's page.
pub struct Hottest<'a> {
    annotator: Annotator<'a>,
    sampled: Sampled,
}

impl<'a> Hottest<'a> {
    /// Reads the recording.
    pub fn collect(
        symbols: &'a Symbols<'a>,
        window: &Window,
        filter: &Filter,
        search: Option<&SourceSearch>,
    ) -> Self {
        let mut sampled = Sampled::collect(symbols, window, filter);
        sampled.functions.retain(|function| function.has_code(symbols));
        let sources = search.map(|search| Arc::new(SourceFiles::new(search.clone())));
        Self {
            annotator: Annotator {
                symbols,
                disassembler: Default::default(),
                sources,
                explains: true,
            },
            sampled,
        }
    }

    /// Their table. It is empty if no function's code can be read.
    pub fn view(&self) -> View<'_> {
        let Self { annotator, sampled: Sampled { functions, totals } } = self;
        let shown = Shown { cold: false, ..Shown::default() };
        Functions { annotator, functions, totals, shown, is_global: false }
            .paged(MOST_WITH_A_PROFILE)
    }
}
