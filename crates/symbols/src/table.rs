//! Symbols sorted by address, whatever their source.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;

use crate::address::ElfAddress;
use crate::bytes::{Bytes, string_at};
use crate::demangle::demangle;

/// A symbol's position in its table. Ids are dense, and rise with the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(pub u32);

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// A function, a stub or a label among instructions.
    Code,
    /// A variable or a constant.
    Data,
}

/// A named range of addresses of type `A`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol<'a, A = ElfAddress> {
    /// The name as stored: see [`demangle`].
    pub name: Cow<'a, str>,
    /// The first address.
    pub start: A,
    /// The length in bytes. Code that declares none reaches to the next symbol.
    pub size: u64,
    /// Code or data.
    pub kind: SymbolKind,
}

/// A symbol's binding, in the order in which names for one address are preferred: last is best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    Weak,
    Local,
    Global,
}

/// Where a name is, among a table's [`Names`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Name {
    pub(crate) strings: u8,
    pub(crate) offset: u32,
}

/// NUL-terminated names. Those of a binary stay in its mapped file until they are asked for.
#[derive(Default)]
pub(crate) struct Names {
    added: Vec<u8>,
    mapped: Vec<Bytes>,
    /// They are in a text, and end where their lines do.
    ends_at_lines: bool,
}

impl Names {
    const ADDED: u8 = u8::MAX;

    /// The names that end the lines of `text`, which is their string table number 0.
    pub(crate) fn in_lines(text: Bytes) -> Self {
        Self { added: Vec::new(), mapped: vec![text], ends_at_lines: true }
    }

    /// Takes in a whole string table, and returns the number for its [`Name::strings`].
    pub(crate) fn adopt(&mut self, strings: Bytes) -> u8 {
        self.mapped.push(strings);
        (self.mapped.len() - 1) as u8
    }

    pub(crate) fn add(&mut self, name: &[u8]) -> Name {
        let offset = u32::try_from(self.added.len()).unwrap_or(u32::MAX);
        self.added.extend_from_slice(name);
        self.added.push(0);
        Name { strings: Self::ADDED, offset }
    }

    pub(crate) fn get(&self, name: Name) -> &[u8] {
        let strings = self.mapped.get(usize::from(name.strings));
        let strings = strings.map_or(&self.added[..], |strings| strings);
        if !self.ends_at_lines {
            return string_at(strings, name.offset as usize);
        }
        let rest = strings.get(name.offset as usize..).unwrap_or_default();
        rest.split(|byte| b"\0\r\n".contains(byte)).next().unwrap_or_default().trim_ascii_end()
    }

    fn text(&self, name: Name) -> Cow<'_, str> {
        String::from_utf8_lossy(self.get(name))
    }

    /// The position of the name with the fewest leading underscores; of those, the longest.
    fn plainest(&self, names: impl Iterator<Item = Name>) -> usize {
        let plainness = |(_, name): &(usize, Name)| {
            let raw = self.text(*name);
            let name = demangle(&raw);
            (name.bytes().take_while(|&byte| byte == b'_').count(), Reverse(name.len()))
        };
        names.enumerate().min_by_key(plainness).map_or(0, |(position, _)| position)
    }
}

/// A symbol as its source declares it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) start: u64,
    pub(crate) size: u64,
    /// Whether `size` is only a limit, short of which the next symbol may end this one.
    pub(crate) open_ended: bool,
    pub(crate) name: Name,
    pub(crate) kind: SymbolKind,
    pub(crate) binding: Binding,
}

impl Entry {
    pub(crate) fn end(&self) -> u64 {
        self.start.saturating_add(self.size)
    }
}

/// A symbol with several names of equal standing. Choosing one means demangling them all, which is
/// left until it is shown: a large C++ library has tens of thousands of these.
struct Tie {
    id: SymbolId,
    /// Among the table's `tied_names`.
    names: Range<usize>,
    chosen: OnceLock<Name>,
}

/// Symbols by address, one name for each.
pub struct SymbolTable<A = ElfAddress> {
    names: Names,
    entries: Vec<Entry>,
    /// Disjoint ranges, each reaching to the next one's start. `owners` has the symbol of each.
    /// Both are empty if the entries are known to be disjoint.
    starts: Vec<u64>,
    owners: Vec<Option<SymbolId>>,
    /// Aliases and labels, which are found only by name.
    hidden: Vec<Entry>,
    /// In the order of their ids.
    ties: Vec<Tie>,
    tied_names: Vec<Name>,
    address: PhantomData<A>,
}

impl<A: From<u64> + Into<u64>> SymbolTable<A> {
    pub(crate) fn new(names: Names, mut declared: Vec<Entry>) -> Self {
        declared.sort_by_key(|entry| entry.start);
        let (mut entries, mut hidden) = (Vec::with_capacity(declared.len()), Vec::new());
        let (mut ties, mut tied_names, mut covered_to) = (Vec::new(), Vec::new(), 0);
        let mut groups = declared.chunk_by(|a, b| a.start == b.start).peekable();
        while let Some(aliases) = groups.next() {
            let candidates = strongest(aliases);
            let extent = |index: &usize| (aliases[*index].size, aliases[*index].kind);
            let are_alike = candidates.iter().all(|index| extent(index) == extent(&candidates[0]));
            let name = |index: &usize| aliases[*index].name;
            let shown = match are_alike {
                true => candidates[0],
                false => candidates[names.plainest(candidates.iter().map(name))],
            };
            let mut entry = aliases[shown];
            hidden.extend(aliases[..shown].iter().chain(&aliases[shown + 1..]));
            if entry.size == 0 || (entry.open_ended && entry.start < covered_to) {
                hidden.push(entry);
                continue;
            }
            if let Some(next) = groups.peek().filter(|_| entry.open_ended) {
                entry.size = entry.size.min(next[0].start - entry.start);
            }
            covered_to = covered_to.max(entry.end());
            if are_alike && candidates.len() > 1 {
                let (id, first) = (SymbolId(entries.len() as u32), tied_names.len());
                tied_names.extend(candidates.iter().map(name));
                ties.push(Tie { id, names: first..tied_names.len(), chosen: OnceLock::new() });
            }
            entries.push(entry);
        }
        let (starts, owners) = flatten(&entries).into_iter().unzip();
        Self { names, entries, starts, owners, hidden, ties, tied_names, address: PhantomData }
    }

    /// For `entries` that are sorted and do not overlap, which need no further index.
    pub(crate) fn of_disjoint(names: Names, entries: Vec<Entry>) -> Self {
        let (starts, owners, hidden, ties, tied_names) = Default::default();
        Self { names, entries, starts, owners, hidden, ties, tied_names, address: PhantomData }
    }

    /// The symbol that covers `address`; the innermost, if several do.
    pub fn symbol_at(&self, address: A) -> Option<SymbolId> {
        let address = address.into();
        if self.starts.is_empty() {
            let index =
                self.entries.partition_point(|entry| entry.start <= address).checked_sub(1)?;
            return (address < self.entries[index].end()).then_some(SymbolId(index as u32));
        }
        self.owners[self.starts.partition_point(|&start| start <= address).checked_sub(1)?]
    }

    /// The symbol with this id.
    ///
    /// # Panics
    /// May panic if the id came from another table.
    pub fn symbol(&self, id: SymbolId) -> Symbol<'_, A> {
        let mut entry = self.entries[id.0 as usize];
        if let Ok(index) = self.ties.binary_search_by_key(&id, |tie| tie.id) {
            let Tie { names, chosen, .. } = &self.ties[index];
            let names = &self.tied_names[names.clone()];
            entry.name = *chosen.get_or_init(|| names[self.names.plainest(names.iter().copied())]);
        }
        self.present(&entry)
    }

    /// That symbol's addresses and kind, without the cost of finding its name.
    pub fn extent(&self, id: SymbolId) -> (Range<A>, SymbolKind) {
        let entry = &self.entries[id.0 as usize];
        (entry.start.into()..entry.end().into(), entry.kind)
    }

    /// Finds a symbol, or an alias of one, by its raw name or else by its demangled name.
    pub fn named(&self, name: &str) -> Option<Symbol<'_, A>> {
        let all = || self.entries.iter().chain(&self.hidden);
        let exact = all().filter(|entry| self.names.get(entry.name) == name.as_bytes());
        let entry = exact.min_by_key(|entry| Reverse(entry.binding)).or_else(|| {
            all().find(|entry| {
                let raw = self.names.text(entry.name);
                demangle(raw.split_once("@@").map_or(&raw, |(name, _version)| name)) == name
            })
        });
        entry.map(|entry| self.present(entry))
    }

    /// Every symbol, in the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = Symbol<'_, A>> {
        (0..self.entries.len() as u32).map(|id| self.symbol(SymbolId(id)))
    }

    /// One more than the greatest id.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no symbols.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn present(&self, entry: &Entry) -> Symbol<'_, A> {
        let name = self.names.text(entry.name);
        Symbol { name, start: entry.start.into(), size: entry.size, kind: entry.kind }
    }
}

/// Which of several names for one address may be shown; the plainest of them is. The choice is the
/// one that perf is seen to make, so that the two tools' reports can be compared row by row.
fn strongest(aliases: &[Entry]) -> SmallVec<[usize; 4]> {
    let last = aliases.len() - 1;
    // Of the names without a size, only the last one declared is a candidate.
    let claim = |index: usize| {
        let entry = &aliases[index];
        (entry.size > 0 && (!entry.open_ended || index == last), entry.binding)
    };
    let strongest = (0..=last).map(claim).max();
    (0..=last).filter(|&index| Some(claim(index)) == strongest).collect()
}

/// Cuts sorted, possibly nested symbols into disjoint ranges, so that a lookup is one search.
fn flatten(entries: &[Entry]) -> Vec<(u64, Option<SymbolId>)> {
    let mut ranges: Vec<(u64, Option<SymbolId>)> = Vec::with_capacity(entries.len() * 2);
    let mut open: Vec<(u64, SymbolId)> = Vec::new();
    let close_up_to = |limit, open: &mut Vec<(u64, SymbolId)>, ranges: &mut Vec<_>| {
        while let Some((end, _)) = open.pop_if(|(end, _)| *end <= limit) {
            while open.pop_if(|(outer_end, _)| *outer_end <= end).is_some() {}
            ranges.push((end, open.last().map(|&(_, id)| id)));
        }
    };
    for (id, entry) in (0..).map(SymbolId).zip(entries) {
        close_up_to(entry.start, &mut open, &mut ranges);
        ranges.pop_if(|(start, _)| *start == entry.start);
        ranges.push((entry.start, Some(id)));
        open.push((entry.end(), id));
    }
    close_up_to(u64::MAX, &mut open, &mut ranges);
    ranges
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_covering_symbol_that_starts_last_is_found(
            sizes in prop::collection::btree_map(0..60u64, 1..30u64, 0..12),
        ) {
            let mut names = Names::default();
            let (name, kind, binding) = (names.add(b"name"), SymbolKind::Code, Binding::Global);
            let entry = |(&start, &size)| Entry { start, size, open_ended: false, name, kind, binding };
            let table = SymbolTable::<u64>::new(names, sizes.iter().map(entry).collect());
            for address in 0..100 {
                let covering = sizes.range(..=address).rfind(|&(start, size)| address < start + size);
                let found = table.symbol_at(address).map(|id| table.symbol(id).start);
                prop_assert_eq!(found, covering.map(|(&start, _)| start));
            }
        }
    }
}
