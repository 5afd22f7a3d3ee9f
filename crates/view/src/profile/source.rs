//! A function's samples by source line, beside the source itself where that is to be had.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use hwtally_analysis::filter::Filter;
use hwtally_analysis::frames::{self, Frame};
use hwtally_analysis::profile::{ProfileRow, SortKey, TableOptions, Totals};
use indexmap::IndexMap;

use super::settings::Profiles;
use super::table::share;
use crate::block::{Block, Text};
use crate::number::counted;
use crate::style;
use crate::table::{Cell, Column};
use crate::view::{Key, Response, Rows, Section, View};

const LARGEST_FILE: u64 = 8 << 20;
/// The lines that are shown on either side of one that has samples.
const CONTEXT: u32 = 5;

pub(crate) const SOURCE: Key =
    Key { keys: "a", hint: "source", help: "Show the function's samples by source line" };

/// Whose samples to show.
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
    text: Option<String>,
}

impl Entry {
    fn is_sampled(&self) -> bool {
        self.own.samples + self.with_callees.samples > 0
    }
}

impl Scope {
    pub(crate) fn open<'r>(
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
        let entry = |row: &ProfileRow| Entry {
            line: profile.frame(table.frame(row)).line.clone(),
            own: row.own,
            with_callees: row.with_children,
            text: None,
        };
        let sampled: Vec<Entry> = table.rows.iter().map(entry).collect();
        if sampled.iter().all(|entry| entry.line.is_none()) {
            return Response::Say(format!(
                "No source lines are known for {function}; that needs {object} built with -g, or \
                 its debug file"
            ));
        }
        let entries: Rc<[Entry]> = listing(sampled, settings.symfs.as_deref()).into();
        let whole = event.map_or(table.total, |(_, whole)| whole);
        let (samples, percent) = (counted(own.samples, "sample"), own.percent_of(whole));
        let words = format!("{samples} of its own, {percent:.2}% of {}", table.event_name());
        let lead = [Text::styled(&function, style::HEADING), Text::styled(words, style::DIM)];
        let view = View { lead: lead.map(|text| text.cut().into()).into(), ..View::new(function) };
        let has_totals = table.options.children;
        Response::Open(
            view.tab("Source", move || section(Rc::clone(&entries), [own, whole], has_totals)),
        )
    }
}

fn section<'r>(entries: Rc<[Entry]>, [own, whole]: [Totals; 2], has_totals: bool) -> Section<'r> {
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
        .column(Column::Number("Samples"), move |at| figure(&at, Cell::nonzero(at.own.samples)))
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
        Some(_) => "which may have changed since it was compiled",
        None => "which cannot be read here, or is not the file that was compiled",
    };
    let source = entry.text.iter().map(|words| Text::new(words.trim()).cut());
    let file = Text::styled(format!("{}, {state}", line.path), style::DIM);
    source.chain([file]).map(Block::from).collect()
}

/// The files in the order of their first entries, each with its lines in order.
fn listing(sampled: Vec<Entry>, symfs: Option<&Path>) -> Vec<Entry> {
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
        let copied = symfs.and_then(|root| read(&root.join(path.trim_start_matches('/'))));
        let source = copied.or_else(|| read(Path::new(&*path))).unwrap_or_default();
        add_file(&mut entries, &path, lines, &source);
    }
    entries.extend(lineless);
    entries
}

fn add_file(
    entries: &mut Vec<Entry>,
    path: &Arc<str>,
    mut lines: BTreeMap<u32, Entry>,
    source: &str,
) {
    let mut texts: Vec<&str> = source.trim_start_matches('\u{feff}').lines().collect();
    // A file that is too short is not the one that was compiled.
    if lines.keys().any(|number| *number as usize > texts.len()) {
        texts.clear();
    }
    let text = |number: u32| texts.get(number.checked_sub(1)? as usize);
    let around = |at: &u32| at.saturating_sub(CONTEXT)..=at.saturating_add(CONTEXT);
    let context = lines.keys().flat_map(around).filter(|number| text(*number).is_some());
    let numbers: BTreeSet<u32> = context.chain(lines.keys().copied()).collect();
    let mut previous = None;
    for number in numbers {
        let is_apart = previous.is_none_or(|previous| number - previous > 1 && !texts.is_empty());
        entries.extend((is_apart && !entries.is_empty()).then(Entry::default));
        entries.push(Entry {
            line: Some(frames::Line { path: Arc::clone(path), number }),
            text: text(number).map(|text| text.replace('\t', "    ")),
            ..lines.remove(&number).unwrap_or_default()
        });
        previous = Some(number);
    }
}

/// The path comes from a binary, so it may name a device, a pipe or something huge.
fn read(path: &Path) -> Option<String> {
    let facts = path.metadata().ok().filter(|facts| facts.is_file())?;
    let length = Some(facts.len()).filter(|length| (1..=LARGEST_FILE).contains(length))?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(length).read_to_end(&mut bytes).ok()?;
    // Compilers take a lone CR for the end of a line too.
    Some(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(path: &Path, numbers: &[u32]) -> Vec<(Option<u32>, Option<String>)> {
        let line =
            |number: &u32| frames::Line { path: path.to_str().unwrap().into(), number: *number };
        let sampled = numbers.iter().map(|at| Entry { line: Some(line(at)), ..Entry::default() });
        let entries = listing(sampled.collect(), None).into_iter();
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

    #[test]
    fn only_regular_files_of_a_fair_size_are_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(LARGEST_FILE + 1).unwrap();
        for path in [file.path(), Path::new("/dev/zero"), Path::new("/")] {
            assert_eq!(listed(path, &[1]), [(Some(1), None)]);
        }
    }
}
