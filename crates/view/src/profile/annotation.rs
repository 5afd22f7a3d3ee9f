//! Opens a function's listing in the browser, from a table of a profile or from `annotate`.

use std::rc::Rc;
use std::sync::Arc;

use hwtally_analysis::annotate::{Annotator, Sampled, SampledFunction};
use hwtally_analysis::filter::Filter;
use hwtally_analysis::frames::Frame;

use super::settings::Profiles;
use super::source::Scope;
use crate::annotate::{Annotated, Functions, Links, Shown};
use crate::view::{Key, Medium, Response, View};

pub(crate) const ANNOTATE: Key = Key {
    keys: "a",
    hint: "annotate",
    help: "Show the function's source and instructions, with their samples",
};

/// The samples of one scope's threads, and how to show a function of them.
#[derive(Clone)]
struct Opener<'r, 'a> {
    profiles: &'r Profiles<'a>,
    sampled: Rc<Sampled>,
    threads: Filter,
    shown: Shown,
    is_global: bool,
}

impl Scope {
    /// Opens the function, or the one that holds most of it if it was inlined.
    pub(crate) fn open<'r>(
        self,
        profiles: &'r Profiles,
        is_function: impl Fn(&Frame) -> bool,
    ) -> Response<'r> {
        let symbols = profiles.symbols;
        let filter =
            Filter { dsos: vec![self.object.clone()], symbols: Vec::new(), ..self.threads.clone() };
        let sampled = Rc::new(Sampled::collect(symbols, &profiles.settings.query.window, &filter));
        let functions = sampled
            .functions
            .iter()
            .filter(|it| self.event.is_none_or(|(event, _)| event == it.event));
        let own =
            functions.clone().filter(|it| is_function(&it.frame)).max_by_key(|it| it.totals.cost);
        let holders = functions
            .map(|it| (it.cost_inlined(symbols, &is_function), it))
            .filter(|(cost, _)| *cost > 0);
        match own.or_else(|| Some(holders.max_by_key(|(cost, _)| *cost)?.1)) {
            Some(function) => {
                let (sampled, shown) = (Rc::clone(&sampled), Shown::default());
                let opener =
                    Opener { profiles, sampled, threads: self.threads, shown, is_global: false };
                Response::Open(opener.view(function))
            }
            // It only calls others, and its lines say which.
            None => self.by_line(profiles, is_function),
        }
    }
}

impl<'r> Opener<'r, '_> {
    fn view(&self, function: &SampledFunction) -> View<'r> {
        let (profiles, event) = (self.profiles, function.event);
        let annotator = Annotator {
            symbols: profiles.symbols,
            disassembler: profiles.settings.disassembler.clone(),
            sources: Some(Arc::clone(&profiles.sources)),
            explains: true,
        };
        let listing = Rc::new(annotator.listing(function, true));
        let scope = Scope {
            function: listing.name.clone(),
            object: listing.object.clone(),
            threads: self.threads.clone(),
            event: Some((event, self.sampled.totals[event])),
        };
        let (opener, own, object) =
            (self.clone(), function.frame.function.clone(), function.frame.object);
        let links = Links {
            callee: Box::new(move |name| {
                let mut all = opener
                    .sampled
                    .functions
                    .iter()
                    .filter(|it| (it.event, it.frame.object) == (event, object));
                match all.find(|it| it.label(profiles.symbols) == name) {
                    Some(callee) => Response::Open(opener.view(callee)),
                    None => Response::Say(format!("No sample is in {name} itself")),
                }
            }),
            by_line: Box::new(move || {
                scope.clone().by_line(profiles, |frame| frame.function == own)
            }),
        };
        let event =
            (&*profiles.symbols.recording().events()[event].name, self.sampled.totals[event]);
        let Self { shown, is_global, .. } = *self;
        Annotated {
            listing,
            event,
            shown,
            is_global,
            medium: Medium::Screen,
            links: Some(Rc::new(links)),
        }
        .view()
    }
}

/// What `annotate` browses: its one function, or a table of them. Calls lead to any of `sampled`.
pub fn annotated<'r>(
    profiles: &'r Profiles,
    functions: Functions<'r>,
    sampled: Rc<Sampled>,
) -> View<'r> {
    let (threads, shown) =
        (profiles.settings.options.filter.clone(), Shown { cold: true, ..functions.shown });
    let opener = Opener { profiles, sampled, threads, shown, is_global: functions.is_global };
    if let [only] = functions.functions {
        return opener.view(only);
    }
    functions.by_event(usize::MAX, move |rows, _| {
        let opener = opener.clone();
        rows.on_row(Key { keys: "a\n", ..ANNOTATE }, move |function, _| {
            Response::Open(opener.view(function))
        })
        .finish()
    })
}
