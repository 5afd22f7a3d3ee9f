//! A function's samples by source line, beside the source itself where that is to be had.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use hwtally_analysis::annotate::SourceFile;
use hwtally_analysis::filter::Filter;
use hwtally_analysis::frames::{self, Frame};
use hwtally_analysis::profile::{ProfileRow, SortKey, TableOptions, Totals};
use indexmap::IndexMap;

use super::settings::Profiles;
use super::table::{blame_note, share};
use crate::block::{Block, Text};
use crate::number::counted;
use crate::style;
use crate::table::{Cell, Column};
use crate::view::{Response, Rows, Section, View};

/// The lines that are shown on either side of one that has samples.
const CONTEXT: u32 = 5;

/// Whose samples to show.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) function: String,
    pub(crate) object: String,
    /// Only what it says of threads counts.
    pub(crate) threads: Filter,
    /// The event, and what its shares are of. `None` takes the one where the function costs most.
    pub(crate) event: Option<(usize, Totals)>,
}

#[derive(Clone, Default)]
struct Entry {
    /// `None` for code that has no line, and for a gap.
    line: Option<frames::Line>,
    own: Totals,
    with_callees: Totals,
    landed: u64,
    text: Option<String>,
}

impl Entry {
    fn is_sampled(&self) -> bool {
        self.own.samples + self.with_callees.samples > 0
    }
}

impl Scope {
    pub(super) fn by_line<'r>(
        self,
        profiles: &Profiles,
        is_function: impl Fn(&Frame) -> bool,
    ) -> Response<'r> {
        let Self { function, object, threads, event } = self;
        let (profile, settings) = (profiles.by_line(), profiles.settings);
        let filter = Filter { dsos: vec![object.clone()], symbols: Vec::new(), ..threads };
        let keys = vec![SortKey::Symbol, SortKey::Srcline];
        let options = TableOptions { keys, filter, ..settings.options };
        let events = profile.events().filter(|at| event.is_none_or(|(event, _)| event == *at));
        let tables = events.map(|event| {
            let mut table = profile.table(event, &options);
            let rows = std::mem::take(&mut table.rows).into_iter();
            table.rows = rows.filter(|row| is_function(profile.frame(table.frame(row)))).collect();
            (table.rows.iter().map(|row| row.own).sum::<Totals>(), table)
        });
        let costliest = tables.max_by_key(|(own, _)| own.cost);
        let Some((own, table)) = costliest.filter(|(_, table)| !table.rows.is_empty()) else {
            return Response::Say(format!("No sample is in {function} itself"));
        };
        let landed = table.landed();
        let entry = |row: &ProfileRow| Entry {
            line: profile.frame(table.frame(row)).line.clone(),
            own: row.own,
            with_callees: row.with_children,
            landed: landed.as_ref().and_then(|all| all.get(&row.id())).copied().unwrap_or(0),
            text: None,
        };
        let sampled: Vec<Entry> = table.rows.iter().map(entry).collect();
        if sampled.iter().all(|entry| entry.line.is_none()) {
            return Response::Say(format!(
                "No source lines are known for {function}; that needs {object} built with -g, or \
                 its debug file"
            ));
        }
        let (frame, mut stale) = (profile.frame(table.frame(&table.rows[0])), None);
        let entries: Rc<[Entry]> = Rc::from(listing(sampled, |path| {
            let file = profiles.sources.of(profiles.symbols, frame, path);
            stale = stale.take().or(file.warning());
            file
        }));
        let whole = event.map_or(table.total, |(_, whole)| whole);
        let (samples, percent) = (counted(own.samples, "sample"), own.percent_of(whole));
        let words = format!("{samples} of its own, {percent:.2}% of {}", table.event_name());
        let lead = [Text::styled(&function, style::HEADING), Text::styled(words, style::DIM)];
        let mut view =
            View { lead: lead.map(|text| text.cut().into()).into(), ..View::new("lines") };
        view.lead.extend(blame_note(&table));
        view.lead
            .extend(stale.map(|words| Text::labelled("Warning:", style::WARNING, words).into()));
        let columns = [table.options.children, table.is_blamed()];
        Response::Open(
            view.tab("Source", move || section(Rc::clone(&entries), [own, whole], columns)),
        )
    }
}

fn section<'r>(
    entries: Rc<[Entry]>,
    [own, whole]: [Totals; 2],
    [has_totals, is_blamed]: [bool; 2],
) -> Section<'r> {
    let heat = |at: &usize| (entries[*at].own.cost, entries[*at].with_callees.cost);
    let mut hottest: Vec<usize> = (0..entries.len()).filter(|at| heat(at) > (0, 0)).collect();
    hottest.sort_by_key(|at| Reverse(heat(at)));
    let figure = |entry: &Entry, cell| if entry.is_sampled() { cell } else { Cell::Blank };
    let lit = |entry: &Entry, style| if entry.is_sampled() { style } else { style::DIM };
    let first = Column::Number(if has_totals { "Self" } else { "Share" });
    let rows = Rows::new(entries.len(), move |at| entries[at].clone())
        .column(first, move |at| figure(&at, share(at.own, whole)))
        // Half as long as other bars, to leave room for the source.
        .column(Column::Bar, move |at| Cell::Bar(at.own.percent_of(own) / 2.0))
        .column_if(has_totals, Column::Number("Total"), move |at| {
            figure(&at, share(at.with_callees, whole))
        })
        .column(Column::Number(if is_blamed { "Blamed" } else { "Samples" }), move |at| {
            figure(&at, Cell::nonzero(at.own.samples))
        })
        .column_if(is_blamed, Column::Number("Landed"), move |at| {
            figure(&at, Cell::nonzero(at.landed))
        })
        .column(Column::Text("Line"), move |at| match &at.line {
            Some(line) => {
                Cell::Numbered(line.number.into(), line.to_string(), lit(&at, style::NAME))
            }
            None if at.is_sampled() => "no line".into(),
            None => Cell::styled("⋮", style::DIM),
        })
        .column(Column::Subject("Source"), move |at| {
            Cell::styled(at.text.as_deref().unwrap_or_default(), lit(&at, style::PLAIN))
        })
        .preview(|entry, _| whole_line(&entry));
    Section { hottest, ..rows.finish() }
}

fn whole_line(entry: &Entry) -> Vec<Block> {
    let Some(line) = &entry.line else { return Vec::new() };
    let state = match entry.text {
        Some(_) => "",
        None => ", which cannot be read here, or is not the file that was compiled",
    };
    let source = entry.text.iter().map(|words| Text::new(words.trim()).cut());
    let file = Text::styled(format!("{}{state}", line.path), style::DIM);
    source.chain([file]).map(Block::from).collect()
}

/// The files in the order of their first entries, each with its lines in order.
fn listing(sampled: Vec<Entry>, mut open: impl FnMut(&Arc<str>) -> Arc<SourceFile>) -> Vec<Entry> {
    let mut files: IndexMap<Arc<str>, BTreeMap<u32, Entry>> = IndexMap::new();
    let mut lineless = Vec::new();
    for entry in sampled {
        match entry.line.clone() {
            Some(line) => drop(files.entry(line.path).or_default().insert(line.number, entry)),
            None => lineless.push(entry),
        }
    }
    let mut entries = Vec::new();
    for (path, lines) in files {
        add_file(&mut entries, lines, &open(&path));
    }
    entries.extend(lineless);
    entries
}

fn add_file(entries: &mut Vec<Entry>, mut lines: BTreeMap<u32, Entry>, file: &SourceFile) {
    // A file that is too short is not the one that was compiled.
    let fits = lines.keys().all(|number| *number == 0 || file.line(*number).is_some());
    let text = |number: u32| file.line(number).filter(|_| fits);
    let around = |at: &u32| at.saturating_sub(CONTEXT)..=at.saturating_add(CONTEXT);
    let context = lines.keys().flat_map(around).filter(|number| text(*number).is_some());
    let numbers: BTreeSet<u32> = context.chain(lines.keys().copied()).collect();
    let mut previous = None;
    for number in numbers {
        let is_apart = previous.is_none_or(|previous| number - previous > 1 && fits);
        entries.extend((is_apart && !entries.is_empty()).then(Entry::default));
        entries.push(Entry {
            line: Some(frames::Line { path: Arc::clone(&file.path), number }),
            text: text(number).map(|text| text.replace('\t', "    ")),
            ..lines.remove(&number).unwrap_or_default()
        });
        previous = Some(number);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use hwtally_analysis::annotate::SourceSearch;

    use super::*;

    fn listed(path: &Path, numbers: &[u32]) -> Vec<(Option<u32>, Option<String>)> {
        let line =
            |number: &u32| frames::Line { path: path.to_str().unwrap().into(), number: *number };
        let sampled = numbers.iter().map(|at| Entry { line: Some(line(at)), ..Entry::default() });
        let open = |path: &Arc<str>| SourceSearch::default().open(path, None, None).into();
        let entries = listing(sampled.collect(), open).into_iter();
        entries.map(|entry| (entry.line.map(|line| line.number), entry.text)).collect()
    }

    #[test]
    fn sampled_lines_get_their_context_and_gaps_are_marked() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let line = |number: usize| format!("\tline {number}{}", ["\r\n", "\r", "\n"][number % 3]);
        let source: String = (1..=30).map(line).collect();
        std::fs::write(&file, source).unwrap();
        let (numbers, texts): (Vec<_>, Vec<_>) = listed(file.path(), &[29, 2]).into_iter().unzip();
        let expected = (1..=7).map(Some).chain([None]).chain((24..=30).map(Some));
        assert_eq!(numbers, expected.collect::<Vec<_>>());
        assert_eq!(texts[1].as_deref(), Some("    line 2"));
        assert_eq!(listed(file.path(), &[2, 31]), [(Some(2), None), (Some(31), None)]);
    }
}
