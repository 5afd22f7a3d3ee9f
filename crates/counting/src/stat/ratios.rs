//! The value shown beside a count (perf's shadow stats): a rate, or a ratio to another event.

use std::collections::HashMap;

use hwtally_linux::counting::Status;

use super::report::{CLOCK, CPUS_MEASURED, CPUS_UTILIZED, PER_SECOND, Ratio, RatioKind, Row};

const fn share(name: Word, event: Word, per: Word, label: Word) -> RatioKind {
    RatioKind { name, unit: "%", label, event, per, factor: 100.0 }
}

type Word = &'static str;

static KINDS: [RatioKind; 10] = [
    RatioKind { unit: "GHz", factor: 1e-9, ..share("frequency", "cycles", CLOCK, "GHz") },
    RatioKind { unit: "", factor: 1.0, ..share("ipc", "instructions", "cycles", "insn per cycle") },
    share("branch_miss_rate", "branch-misses", "branches", "of all branches"),
    share("cache_miss_rate", "cache-misses", "cache-references", "of all cache refs"),
    share("l1d_miss_rate", "L1-dcache-load-misses", "L1-dcache-loads", "of all L1-dcache accesses"),
    share("l1i_miss_rate", "L1-icache-load-misses", "L1-icache-loads", "of all L1-icache accesses"),
    share("llc_miss_rate", "LLC-load-misses", "LLC-loads", "of all LL-cache accesses"),
    share("dtlb_misses_per_access", "dTLB-load-misses", "dTLB-loads", "of all dTLB cache accesses"),
    share("frontend_idle", "stalled-cycles-frontend", "cycles", "frontend cycles idle"),
    share("backend_idle", "stalled-cycles-backend", "cycles", "backend cycles idle"),
];

/// An event's usual name in lower case, and the modifiers that decide what it covers.
fn identity(row: &Row) -> (String, String) {
    let (name, modifiers) = row.plain_name.split_once(':').unwrap_or((&row.plain_name, ""));
    let name = name.to_lowercase();
    let name = match name.as_str() {
        "cpu-clock" => CLOCK,
        "cpu-cycles" => "cycles",
        "branch-instructions" => "branches",
        other => other,
    };
    let covering = "ukhIGH".chars().filter(|letter| modifiers.contains(*letter) && name != CLOCK);
    (name.to_owned(), covering.collect())
}

pub(super) fn fill_in(rows: &mut [Row], elapsed: f64) {
    // Backwards, so that the first of two rows with one name is the one that is kept.
    let known = rows.iter().rev().map(|row| ((identity(row), &row.id, row.pmu.as_ref()), row));
    let known: HashMap<_, _> = known.collect();
    let ratio = |row: &Row| {
        let (name, modifiers) = identity(row);
        if name == CLOCK {
            let kind = if row.is_of_whole_cpus() { &CPUS_MEASURED } else { &CPUS_UTILIZED };
            return Some(Ratio::of(kind, row, Some(elapsed), Status::Counted));
        }
        let with_divisor = |kind: &'static RatioKind| {
            let modifiers = if kind.per == CLOCK { String::new() } else { modifiers.clone() };
            let per =
                known.get(&((kind.per.to_lowercase(), modifiers), &row.id, row.pmu.as_ref()))?;
            Some(Ratio::of(kind, row, amount(per), per.stats.status))
        };
        // Part of the cycles over all of the time would not be the clock rate.
        let is_partial = !modifiers.is_empty() || row.stats.is_user_only();
        let applies = |kind: &&RatioKind| {
            kind.event.eq_ignore_ascii_case(&name) && !(kind.per == CLOCK && is_partial)
        };
        let rate = || with_divisor(&PER_SECOND).filter(|_| row.unit.is_empty());
        KINDS.iter().find(applies).and_then(with_divisor).or_else(rate)
    };
    let ratios: Vec<_> = rows.iter().map(ratio).collect();
    rows.iter_mut().zip(ratios).for_each(|(row, ratio)| row.ratio = ratio);
}

/// A row's value, in seconds if it is a clock's.
fn amount(row: &Row) -> Option<f64> {
    Some(row.stats.value? * if row.unit == "msec" { 1e-3 } else { 1.0 })
}

impl Ratio {
    fn of(kind: &'static RatioKind, row: &Row, divisor: Option<f64>, status: Status) -> Self {
        let quotient =
            amount(row).zip(divisor).map(|(count, divisor)| kind.factor * count / divisor);
        let value = quotient.filter(|value| value.is_finite());
        let floor = if value.is_some() { Status::Counted } else { Status::NotCounted };
        Self { kind, value, status: row.stats.status.max(status).max(floor) }
    }
}
