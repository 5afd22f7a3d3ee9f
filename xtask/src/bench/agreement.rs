//! Whether two tools gave the same answer, going by what both print in perf's layout.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use anyhow::{Result, bail, ensure};

/// Rows below this percentage are not compared: rounding would outweigh them.
const LEAST_PERCENT: f64 = 0.5;

fn same<T: PartialEq + Debug>(
    ours: &str,
    theirs: &str,
    read: impl Fn(&str) -> Vec<T>,
) -> Result<()> {
    let (ours, theirs) = (read(ours), read(theirs));
    ensure!(!theirs.is_empty(), "perf printed nothing to compare");
    if let Some((ours, theirs)) = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs) {
        bail!("ours has {ours:?} where perf has {theirs:?}");
    }
    ensure!(ours.len() == theirs.len(), "ours has {} items, and perf {}", ours.len(), theirs.len());
    Ok(())
}

/// The words of each table row.
fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    lines.filter(|words| words.len() > 2 && percent(words[0]).is_some())
}

fn percent(word: &str) -> Option<f64> {
    word.strip_suffix('%')?.parse().ok()
}

pub(super) fn totals(ours: &str, theirs: &str) -> Result<()> {
    same(ours, theirs, |text| {
        text.lines().filter(|line| line.starts_with("# Event count")).map(str::to_owned).collect()
    })
}

/// The totals, and the functions' own shares. The tools demangle differently, so not their names.
pub(super) fn shares_by_symbol(ours: &str, theirs: &str) -> Result<()> {
    totals(ours, theirs)?;
    same(ours, theirs, |text| {
        let own = rows(text).filter_map(|words| percent(words[1]).or(percent(words[0])));
        let mut shares: Vec<f64> = own.filter(|share| *share >= LEAST_PERCENT).collect();
        shares.sort_by(f64::total_cmp);
        shares
    })
}

pub(super) fn samples_by_row(ours: &str, theirs: &str) -> Result<()> {
    // perf 6.1 gives local and remote sources one row, so only its others can be matched.
    let counts = |text| rows(text).filter_map(|words| words[1].parse().ok()).collect::<Vec<u64>>();
    let (ours, theirs) = (counts(ours), counts(theirs));
    ensure!(
        ours.iter().sum::<u64>() == theirs.iter().sum::<u64>(),
        "the samples add up differently"
    );
    let unmatched = theirs.iter().filter(|count| !ours.contains(count)).count();
    ensure!(
        !theirs.is_empty() && unmatched <= 1,
        "ours has rows of {ours:?}, and perf of {theirs:?}"
    );
    Ok(())
}

pub(super) fn samples_by_latency(ours: &str, theirs: &str) -> Result<()> {
    same(ours, theirs, |text| {
        let mut samples = BTreeMap::<u64, u64>::new();
        for words in rows(text) {
            *samples.entry(words[2].parse().unwrap_or(0)).or_default() +=
                words[1].parse().unwrap_or(0);
        }
        samples.into_iter().collect()
    })
}

/// Each line's thread, CPU, time, period, event and data address, and its instruction and symbol.
pub(super) fn samples(ours: &str, theirs: &str) -> Result<()> {
    same(ours, theirs, |text| {
        let essence = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            let ends = words.iter().take(7).chain(words.iter().rev().take(4));
            ends.copied().collect::<Vec<_>>().join(" ")
        };
        let mut lines: Vec<String> = text.lines().map(essence).collect();
        lines.sort();
        lines
    })
}

pub(super) fn c2c_totals(ours: &str, theirs: &str) -> Result<()> {
    const TOTALS: [&str; 4] =
        ["Load Operations", "Store Operations", "Load Local HITM", "Load Remote HITM"];
    same(ours, theirs, |text| {
        let lines = text.lines().filter_map(|line| line.split_once(':'));
        let totals = lines.filter(|(label, _)| TOTALS.contains(&label.trim()));
        totals.map(|(label, count)| format!("{} {}", label.trim(), count.trim())).collect()
    })
}

/// Every instruction's count that perf prints. It leaves out stripped functions, which we list.
pub(super) fn samples_by_instruction(ours: &str, theirs: &str) -> Result<()> {
    let counts = |text: &str| {
        let rows = text.lines().filter_map(|line| {
            let mut fields = line.split(':').map(str::trim);
            let samples = fields.next()?.parse::<u64>().ok().filter(|samples| *samples > 0)?;
            Some((fields.next()?.to_owned(), samples))
        });
        rows.collect::<BTreeSet<_>>()
    };
    let (ours, theirs) = (counts(ours), counts(theirs));
    ensure!(!theirs.is_empty(), "perf printed nothing to compare");
    match theirs.difference(&ours).next() {
        Some((address, samples)) => bail!("only perf has {samples} samples at {address}"),
        None => Ok(()),
    }
}
