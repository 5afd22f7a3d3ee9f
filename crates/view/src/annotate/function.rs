//! One function: which line is to blame, its costliest lines, and its listing.

use std::cmp::Reverse;
use std::rc::Rc;

use hwtally_analysis::annotate::{Costs, Freshness, Listing};
use hwtally_analysis::profile::Totals;

use super::lines::{Kind, Line, Shown, lines, short_name, tidied};
use crate::block::{Block, Text};
use crate::number::{counted, percent_with_tenths as percent};
use crate::style;
use crate::table::{Cell, Column};
use crate::view::{Key, Medium, Response, Rows, Section, View};

pub(crate) const BLAME: &str =
    "Ranked by blame, which is inferred: a sample lands after the instruction that it waited for.";
const MOST_LINES: usize = 8;
const LEAST_LINE_PERCENT: f64 = 1.0;
/// An instruction with this much of its function stands out.
const HOT_PERCENT: f64 = 5.0;

const FOLLOW: Key =
    Key { keys: "\n", hint: "follow", help: "Follow a jump, or open the function that is called" };
const TOGGLE_SOURCE: Key = Key { keys: "s", hint: "source", help: "Hide or show the source lines" };
const BY_LINE: Key = Key {
    keys: "l",
    hint: "lines",
    help: "Show the function by source line, without instructions",
};

/// What the browser opens from a listing.
pub(crate) struct Links<'r> {
    /// The function that has this name, in the same binary.
    pub(crate) callee: Box<dyn Fn(&str) -> Response<'r> + 'r>,
    pub(crate) by_line: Box<dyn Fn() -> Response<'r> + 'r>,
}

/// A listing, and how to show it.
#[derive(Clone)]
pub(crate) struct Annotated<'r> {
    pub(crate) listing: Rc<Listing<'r>>,
    /// Its event, and all of that event's samples.
    pub(crate) event: (&'r str, Totals),
    pub(crate) shown: Shown,
    /// Whether shares are of the event, rather than of the function.
    pub(crate) is_global: bool,
    pub(crate) medium: Medium,
    /// Only the browser has them.
    pub(crate) links: Option<Rc<Links<'r>>>,
}

impl<'r> Annotated<'r> {
    pub(crate) fn view(&self) -> View<'r> {
        let Listing { name, object, totals, .. } = &*self.listing;
        let (samples, share) =
            (counted(totals.samples, "sample"), percent(totals.percent_of(self.event.1)));
        let amount = format!("{name} ({object}): {samples}, {share} of {}", self.event.0);
        let mut lead: Vec<Block> = vec![
            Text::styled(self.finding(), style::HEADING).cut().into(),
            Text::styled(amount, style::DIM).cut().into(),
        ];
        lead.extend(self.remarks().map(Block::from));
        let (view, this) = (View { lead, ..View::new(name) }, self.clone());
        // In the browser, Tab visits the hottest instructions, and so there is one section.
        let view = match self.links {
            Some(_) => view,
            None => view.tab("Lines", move || this.costliest_lines()),
        };
        let this = self.clone();
        view.tab("Instructions", move || this.instructions())
    }

    fn whole(&self) -> Totals {
        if self.is_global { self.event.1 } else { self.listing.totals }
    }

    fn finding(&self) -> String {
        let listing = &*self.listing;
        let Some(row) = listing.rows.iter().min_by_key(|row| Reverse(row.costs.blamed.cost)) else {
            return String::new();
        };
        let line = listing
            .lines()
            .into_iter()
            .next()
            .filter(|it| it.costs.blamed.cost >= row.costs.blamed.cost);
        let (costs, row) =
            line.as_ref().map_or((row.costs, row), |it| (it.costs, &listing.rows[it.hottest]));
        let place = line.map_or(format!("{:#x}", row.address), |it| self.shown.location(&it.line));
        let detail = match (&row.data, &*row.mnemonic) {
            (_, "") => String::new(),
            (Some(data), mnemonic) => format!(" ({mnemonic}, which accesses {data})"),
            (None, mnemonic) => format!(" ({mnemonic})"),
        };
        let verb = if listing.is_blamed { "is blamed on" } else { "is at" };
        let share = percent(costs.blamed.percent_of(listing.totals));
        format!("{share} of {} {verb} {place}{detail}", short_name(&listing.name))
    }

    fn remarks(&self) -> impl Iterator<Item = Text> {
        let listing = &*self.listing;
        let has_lines = listing.rows.iter().any(|row| row.place.line.is_some());
        let hottest_file = listing.lines().first().and_then(|hottest| {
            listing.files.iter().find(|file| file.path == hottest.line.path).cloned()
        });
        let missing = hottest_file.filter(|file| file.freshness == Freshness::Missing);
        let notes = [
            listing.is_blamed.then(|| BLAME.to_owned()),
            listing.has_skid_left.then(|| {
                "These are where samples landed, which is after the slow instruction.".to_owned()
            }),
            listing
                .why_no_code
                .as_ref()
                .map(|why| format!("There are no instructions to show: {why}.")),
            (!has_lines && listing.why_no_code.is_none() && self.shown.source).then(|| {
                "No source lines are known; that needs a build with -g, or its debug file."
                    .to_owned()
            }),
            missing.map(|file| {
                format!(
                    "{} cannot be read here; `annotate --prefix DIR` looks elsewhere.",
                    file.path
                )
            }),
        ];
        let notes =
            notes.into_iter().flatten().map(|note| Text { style: style::DIM, ..Text::new(note) });
        // In print, the command gives these as warnings.
        let stale = listing
            .files
            .iter()
            .filter_map(|file| file.warning())
            .filter(|_| self.medium == Medium::Screen);
        notes
            .chain(stale.take(1).map(|warning| Text::labelled("Warning:", style::WARNING, warning)))
    }

    /// The columns of figures, for rows that may have `costs`.
    fn figures<Row: 'r>(
        &self,
        rows: Rows<'r, Row>,
        costs: impl Fn(Row) -> Costs + Clone + 'r,
    ) -> Rows<'r, Row> {
        let (whole, is_blamed) = (self.whole(), self.listing.is_blamed);
        let count = |totals: Totals| {
            if totals.samples == 0 { Cell::Blank } else { Cell::Count(Some(totals.samples)) }
        };
        let (for_share, for_count) = (costs.clone(), costs.clone());
        rows.column(Column::Number("Share"), move |row| match for_share(row).blamed {
            Totals { samples: 0, .. } => Cell::Blank,
            blamed => Cell::Share(blamed.percent_of(whole), percent),
        })
        .column(Column::Number(if is_blamed { "Blamed" } else { "Samples" }), move |row| {
            count(for_count(row).blamed)
        })
        .column_if(is_blamed, Column::Number("Landed"), move |row| count(costs(row).landed))
    }

    fn costliest_lines(&self) -> Section<'r> {
        let (listing, shown) = (Rc::clone(&self.listing), self.shown);
        let is_notable = |Costs { landed, blamed }: Costs| {
            [landed, blamed]
                .iter()
                .any(|part| part.percent_of(listing.totals) >= LEAST_LINE_PERCENT)
        };
        let lines =
            listing.lines().into_iter().filter(|line| is_notable(line.costs)).take(MOST_LINES);
        let lines = Vec::from_iter(lines.map(|line| {
            let mut text = listing.source(&line.line).map(tidied).unwrap_or_default();
            let inlined = &listing.rows[line.hottest].place.inlined;
            if let Some((inner, call)) =
                inlined.first().zip(inlined.last().and_then(|it| it.call.as_ref()))
            {
                text += &format!(
                    "  [{}, inlined at {}]",
                    short_name(&inner.function),
                    shown.location(call)
                );
            }
            (line.costs, shown.location(&line.line), text.trim_start().to_owned())
        }));
        let rows =
            self.figures(Rows::new(lines.len(), move |at| lines[at].clone()), |(costs, ..)| costs);
        rows.column(Column::Text("Line"), |(_, line, _)| Cell::styled(line, style::NAME))
            .column(Column::Subject("Source"), |(.., text)| text.into())
            .finish()
    }

    fn instructions(&self) -> Section<'r> {
        let (listing, lines) =
            (&self.listing, Rc::<[Line]>::from(lines(&self.listing, self.shown)));
        let entry = {
            let (listing, lines) = (Rc::clone(listing), Rc::clone(&lines));
            move |at| Entry { listing: Rc::clone(&listing), lines: Rc::clone(&lines), at }
        };
        let heat = |at: &usize| entry(*at).costs().blamed.cost;
        let mut hottest = Vec::from_iter((0..lines.len()).filter(|at| heat(at) > 0));
        hottest.sort_by_cached_key(|at| Reverse(heat(at)));
        let rows = self
            .figures(Rows::new(lines.len(), entry), |entry| entry.costs())
            .column(Column::Number("Address"), |entry| entry.address())
            .column(Column::Subject("Code"), |entry| entry.code());
        let rows = match &self.links {
            Some(links) => self.with_keys(rows, links),
            None => rows,
        };
        Section { hottest, is_listing: true, ..rows.finish() }
    }

    fn with_keys(&self, rows: Rows<'r, Entry<'r>>, links: &Rc<Links<'r>>) -> Rows<'r, Entry<'r>> {
        let toggled =
            Self { shown: Shown { source: !self.shown.source, ..self.shown }, ..self.clone() };
        let (for_calls, for_lines) = (Rc::clone(links), Rc::clone(links));
        rows.preview(|entry, _| entry.origin())
            .on_row(FOLLOW, move |entry, _| entry.follow(&for_calls))
            .on_key(TOGGLE_SOURCE, move || Response::Replace(toggled.view()))
            .on_key(BY_LINE, move || (for_lines.by_line)())
    }
}

/// One line of a listing.
struct Entry<'r> {
    listing: Rc<Listing<'r>>,
    lines: Rc<[Line]>,
    at: usize,
}

impl<'r> Entry<'r> {
    fn row(&self) -> Option<&hwtally_analysis::annotate::Row<'r>> {
        let Kind::Instruction(row) = self.lines[self.at].kind else { return None };
        Some(&self.listing.rows[row])
    }

    fn costs(&self) -> Costs {
        self.row().map(|row| row.costs).unwrap_or_default()
    }

    fn address(&self) -> Cell {
        let cell = |address| Cell::Numbered(address, format!("{address:x}"), style::DIM);
        self.row().map_or(Cell::Blank, |row| cell(row.address))
    }

    fn code(&self) -> Cell {
        let Line { kind, gutter, text } = &self.lines[self.at];
        let style = match kind {
            Kind::Source(_) => style::NAME,
            Kind::Gap => style::DIM,
            _ if self.costs().blamed.percent_of(self.listing.totals) >= HOT_PERCENT => {
                style::HEADING
            }
            Kind::Instruction(_) => style::PLAIN,
        };
        Cell::styled(format!("{gutter} {text}").trim_end(), style)
    }

    /// The line's whole path, and the inlined calls that lead there.
    fn origin(&self) -> Vec<Block> {
        let (Kind::Instruction(row) | Kind::Source(row)) = self.lines[self.at].kind else {
            return Vec::new();
        };
        let place = &self.listing.rows[row].place;
        let Some(line) = &place.line else { return Vec::new() };
        let calls = place.inlined.iter().map(|inlined| {
            let call = inlined.call.as_ref().map(|call| format!(" at {call}")).unwrap_or_default();
            format!(", in {} inlined{call}", short_name(&inlined.function))
        });
        let words = format!("{}:{}{}", line.path, line.number, String::from_iter(calls));
        vec![Text::styled(words, style::DIM).cut().into()]
    }

    fn follow(&self, links: &Links<'r>) -> Response<'r> {
        let target = self.row().and_then(|row| row.target.as_ref()).filter(|target| target.is_code);
        let line_of = |row| self.lines.iter().position(|line| line.kind == Kind::Instruction(row));
        match target.map(|target| (target.row.and_then(line_of), &target.symbol)) {
            Some((Some(line), _)) => Response::Select(line),
            Some((_, Some((name, _)))) => (links.callee)(name),
            _ => Response::Say("This is no direct jump, nor a call of a known function".to_owned()),
        }
    }
}
