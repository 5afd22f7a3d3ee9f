//! A function's samples by source line, beside the source itself where that is to be had.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use hwtally_analysis::filter::Filter;
use hwtally_analysis::frames::{self, Frame};
use hwtally_analysis::profile::{ProfileRow, SortKey, TableOptions, Totals};
use hwtally_analysis::wording::counted;
use ratatui::text::Line;

use crate::grid::{Cell, Column};
use crate::keys::Command;
use crate::report::Report;
use crate::screen::{self, Outcome, Screen, Selection};
use crate::text::{self, BOLD, DIM, NAME, PLAIN};

const LARGEST_FILE: u64 = 8 << 20;
/// The lines that are shown on either side of one that has samples.
const CONTEXT: u32 = 5;

/// Whose samples to show.
pub(super) struct Scope {
    pub(super) function: String,
    pub(super) object: String,
    /// Only what it says of threads counts.
    pub(super) threads: Filter,
    /// The event, and what its shares are of. `None` takes the one where the function costs most.
    pub(super) event: Option<(usize, Totals)>,
}

#[derive(Default)]
struct Entry {
    /// `None` for code that has no line, and for a gap.
    line: Option<frames::Line>,
    own: Totals,
    with_callees: Totals,
    text: Option<String>,
}

pub(super) struct Source {
    function: String,
    event: String,
    whole: Totals,
    has_totals: bool,
    entries: Vec<Entry>,
    /// The entries that have samples, hottest first.
    hot: Vec<usize>,
}

impl Source {
    pub(super) fn open<'r>(
        report: &Report,
        scope: Scope,
        is_function: impl Fn(&Frame) -> bool,
    ) -> Outcome<'r> {
        let Scope { function, object, threads, event } = scope;
        let profile = report.by_line();
        let filter = Filter { dsos: vec![object.clone()], symbols: Vec::new(), ..threads };
        let keys = vec![SortKey::Symbol, SortKey::Srcline];
        let view = TableOptions { keys, children: report.settings.view.children, filter };
        let events = profile.events().filter(|at| event.is_none_or(|(event, _)| event == *at));
        let tables = events.map(|event| {
            let mut table = profile.table(event, &view);
            let rows = std::mem::take(&mut table.rows).into_iter();
            table.rows = rows.filter(|row| is_function(profile.frame(table.frame(row)))).collect();
            table
        });
        let table =
            tables.max_by_key(|table| table.rows.iter().map(|row| row.own).sum::<Totals>().cost);
        let Some(table) = table.filter(|table| !table.rows.is_empty()) else {
            return Outcome::Say(format!("No sample is in {function} itself"));
        };
        let entry = |row: &ProfileRow| Entry {
            line: profile.frame(table.frame(row)).line.clone(),
            own: row.own,
            with_callees: row.with_children,
            text: None,
        };
        let sampled: Vec<Entry> = table.rows.iter().map(entry).collect();
        if sampled.iter().all(|entry| entry.line.is_none()) {
            return Outcome::Say(format!(
                "No source lines are known for {function}; that needs {object} built with -g, or \
                 its debug file"
            ));
        }
        let entries = listing(sampled, report.settings.symfs.as_deref());
        let heat = |at: &usize| (entries[*at].own.cost, entries[*at].with_callees.cost);
        let mut hot: Vec<usize> = (0..entries.len()).filter(|at| heat(at) > (0, 0)).collect();
        hot.sort_by_key(|at| Reverse(heat(at)));
        Outcome::Push(Box::new(Self {
            function,
            event: table.event_name().to_owned(),
            whole: event.map_or(table.total, |(_, whole)| whole),
            has_totals: table.options.children,
            entries,
            hot,
        }))
    }

    fn own(&self) -> Totals {
        self.entries.iter().map(|entry| entry.own).sum()
    }
}

/// The files in the order of their first entries, each with its lines in order.
fn listing(sampled: Vec<Entry>, symfs: Option<&Path>) -> Vec<Entry> {
    let mut files: Vec<(Arc<str>, BTreeMap<u32, Entry>)> = Vec::new();
    let mut lineless = Vec::new();
    for entry in sampled {
        let Some(frames::Line { path, number }) = entry.line.clone() else {
            lineless.push(entry);
            continue;
        };
        match files.iter_mut().find(|(known, _)| *known == path) {
            Some((_, lines)) => drop(lines.insert(number, entry)),
            None => files.push((path, BTreeMap::from([(number, entry)]))),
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
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

impl<'r> Screen<'r> for Source {
    fn title(&self) -> String {
        self.function.clone()
    }

    fn columns(&self) -> Vec<Column> {
        let own = Column::number(if self.has_totals { "Self" } else { "Share" });
        let total = self.has_totals.then(|| Column::number("Total"));
        let rest = [Column::number("Samples"), Column::text("Line"), Column::subject("Source")];
        [own, Column::BAR].into_iter().chain(total).chain(rest).collect()
    }

    fn rows(&self) -> usize {
        self.entries.len()
    }

    fn cell(&self, row: usize, column: usize) -> Cell {
        let entry = &self.entries[row];
        let is_sampled = entry.own.samples + entry.with_callees.samples > 0;
        let style = if is_sampled { PLAIN } else { DIM };
        match (column + usize::from(column > 1 && !self.has_totals), &entry.line) {
            (0..4, _) if !is_sampled => Cell::Blank,
            (0, _) => Cell::share(entry.own, self.whole),
            // Half as long as other bars, to leave room for the source.
            (1, _) => Cell::Bar(entry.own.percent_of(self.own()) / 2.0),
            (2, _) => Cell::share(entry.with_callees, self.whole),
            (3, _) => Cell::nonzero(entry.own.samples),
            (4, Some(line)) => {
                let style = if is_sampled { NAME } else { DIM };
                Cell::Numbered(line.number.into(), line.to_string(), style)
            }
            (4, None) => Cell::Text(if is_sampled { "no line" } else { "⋮" }.to_owned(), style),
            _ => Cell::Text(entry.text.clone().unwrap_or_default(), style),
        }
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("Tab", "next hottest"), ("H", "hottest"), ("/", "search"), ("<>", "sort")]
    }

    fn start(&self) -> Option<usize> {
        self.hot.first().copied()
    }

    fn above(&self, _: Option<Selection>, width: usize) -> Vec<Line<'static>> {
        let (samples, share) =
            (counted(self.own().samples, "sample"), self.own().percent_of(self.whole));
        let words = format!("{samples} of its own, {share:.2}% of {}", self.event);
        vec![
            Line::styled(text::fit(&self.function, width), BOLD),
            Line::styled(text::fit(&words, width), DIM),
        ]
    }

    fn below(&self, selected: Selection, width: usize) -> Vec<Line<'static>> {
        let entry = &self.entries[selected.row];
        let Some(line) = &entry.line else { return Vec::new() };
        let state = match entry.text {
            Some(_) => "which may have changed since it was compiled",
            None => "which cannot be read here, or is not the file that was compiled",
        };
        let source = entry.text.iter().map(|words| Line::raw(text::fit(words.trim(), width)));
        source.chain(text::paragraph(&format!("{}, {state}", line.path), DIM, width)).collect()
    }

    fn act(&mut self, command: Command, selected: Option<Selection>) -> Outcome<'r> {
        let current = selected.and_then(|at| self.hot.iter().position(|row| *row == at.row));
        let nth = match (command, current) {
            (Command::Next | Command::Previous, Some(current)) => {
                screen::switched(command, current, self.hot.len())
            }
            (Command::Hottest | Command::Next | Command::Previous, _) => Some(0),
            _ => None,
        };
        nth.and_then(|nth| self.hot.get(nth)).map_or(Outcome::Nothing, |row| Outcome::Select(*row))
    }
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
        let source: String = (1..=30).map(|number| format!("\tline {number}\r\n")).collect();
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
