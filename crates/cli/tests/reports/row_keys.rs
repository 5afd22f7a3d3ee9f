//! Rows of two recordings can be joined, though every address differs between the builds.

use std::collections::{BTreeMap, BTreeSet};

use hwtally_analysis::Symbols;
use hwtally_analysis::profile::{Profile, Query, RowKey, SortKey, TableOptions};
use hwtally_recording::{Options, Recording};
use hwtally_symbols::Search;

use super::planted;
use super::stacks::{USER, compile, recording, sample};

const BEFORE: &str = "
    int parse(int n) { return n + 1; }
    int lex(int n) { return n * 3; }
    int main(int n) { return parse(n) + lex(n); }";
/// It has a new function, another order, and `parse` in two parts as an optimiser names them.
const AFTER: &str = r#"
    int added(int n) { return n * n - 7; }
    int lex(int n) { return n * 5 + 1; }
    int parse(int) __asm__("parse.constprop.0"), rare(int) __asm__("parse.constprop.0.cold");
    int parse(int n) { return n + 1; }
    int rare(int n) { return n + 2; }
    int main(int n) { return parse(n) + lex(n); }"#;

/// The samples by key, of a recording with the given number in each symbol and one in no symbol.
fn samples_by_key(source: &str, counts: &[(&str, usize)]) -> Option<BTreeMap<Option<RowKey>, u64>> {
    let (built, addresses) = compile(source, "-O0")?;
    let each = counts.iter().flat_map(|(name, count)| vec![addresses[*name] + 4; *count]);
    let callchains = Vec::from_iter(each.chain([0x9999]).map(|ip| [USER, ip]));
    let samples = Vec::from_iter(callchains.iter().map(|callchain| sample(callchain)));
    let folder = recording(std::env::consts::ARCH, planted::attr(), &samples);
    let recording = Recording::open(&folder.join("perf.data"), Options::default()).unwrap();
    let symbols =
        Symbols::new(&recording, Search { symfs: Some(built.path().into()), ..Search::default() });
    let keys = vec![SortKey::Tid, SortKey::Dso, SortKey::Symbol];
    let profile = Profile::collect(&symbols, &Query::default());
    let table = profile.table(0, &TableOptions { keys, ..TableOptions::default() });
    let mut sums = BTreeMap::new();
    table
        .rows
        .iter()
        .for_each(|row| *sums.entry(table.row_key(row)).or_default() += row.own.samples);
    Some(sums)
}

#[test]
fn functions_are_joined_across_builds() {
    let Some(before) = samples_by_key(BEFORE, &[("parse", 10), ("lex", 20), ("main", 30)]) else {
        return;
    };
    let after =
        [("parse.constprop.0", 4), ("parse.constprop.0.cold", 1), ("lex", 40), ("added", 7)];
    let after = samples_by_key(AFTER, &after).unwrap();
    let keys = before.keys().chain(after.keys()).filter(|key| key.is_some());
    let joined =
        BTreeSet::from_iter(keys.map(|key| (before.get(key).copied(), after.get(key).copied())));
    let expected = [(Some(10), Some(5)), (Some(20), Some(40)), (Some(30), None), (None, Some(7))];
    assert_eq!(joined, BTreeSet::from(expected));
    assert_eq!((before[&None], after[&None]), (1, 1), "a runtime address has no key");
}
