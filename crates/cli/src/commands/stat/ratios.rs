//! The figure that makes a count mean something: a rate, or a ratio to another event.

use std::collections::HashMap;

use hwtally_linux::counting::Status;

use super::tally::Row;

#[derive(Clone, Copy, Debug)]
pub(super) struct Ratio {
    pub(super) kind: &'static Kind,
    pub(super) value: Option<f64>,
    /// That of the worse of its two counts.
    pub(super) status: Status,
}

/// One event divided by another.
#[derive(Debug, PartialEq)]
pub(super) struct Kind {
    /// Its name among the metrics of a document.
    pub(super) name: &'static str,
    pub(super) unit: &'static str,
    /// What follows the value, in perf's words, which scripts look for.
    pub(super) label: &'static str,
    event: &'static str,
    per: &'static str,
    factor: f64,
}

const CLOCK: &str = "task-clock";

const fn share(
    name: &'static str,
    event: &'static str,
    per: &'static str,
    label: &'static str,
) -> Kind {
    Kind { name, unit: "%", label, event, per, factor: 100.0 }
}

pub(super) const CPUS_UTILIZED: Kind = Kind {
    name: "cpus_utilized",
    unit: "CPUs",
    label: "CPUs utilized",
    event: CLOCK,
    per: "",
    factor: 1.0,
};
/// A whole CPU's clock runs while it idles too, so it says nothing of how busy that was.
pub(super) static CPUS_MEASURED: Kind = Kind { name: "cpus_measured", ..CPUS_UTILIZED };
pub(super) static PER_SECOND: Kind =
    Kind { name: "", unit: "/s", label: "/sec", event: "", per: CLOCK, factor: 1.0 };

static KINDS: [Kind; 10] = [
    Kind {
        name: "frequency",
        unit: "GHz",
        label: "GHz",
        event: "cycles",
        per: CLOCK,
        factor: 1e-9,
    },
    Kind {
        name: "ipc",
        unit: "",
        label: "insn per cycle",
        event: "instructions",
        per: "cycles",
        factor: 1.0,
    },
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
    let known = rows.iter().rev().map(|row| ((identity(row), &row.spot, row.pmu.as_ref()), row));
    let known: HashMap<_, _> = known.collect();
    let ratio = |row: &Row| {
        let (name, modifiers) = identity(row);
        if name == CLOCK {
            let kind = if row.is_of_whole_cpus() { &CPUS_MEASURED } else { &CPUS_UTILIZED };
            return Some(Ratio::of(kind, row, Some(elapsed), Status::Counted));
        }
        let with_divisor = |kind: &'static Kind| {
            let modifiers = if kind.per == CLOCK { String::new() } else { modifiers.clone() };
            let per =
                known.get(&((kind.per.to_lowercase(), modifiers), &row.spot, row.pmu.as_ref()))?;
            Some(Ratio::of(kind, row, amount(per), per.figure.status))
        };
        // Part of the cycles over all of the time would not be the clock rate.
        let is_partial = !modifiers.is_empty() || row.figure.is_user_only();
        let applies = |kind: &&Kind| {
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
    Some(row.figure.value? * if row.unit == "msec" { 1e-3 } else { 1.0 })
}

impl Ratio {
    fn of(kind: &'static Kind, row: &Row, divisor: Option<f64>, status: Status) -> Self {
        let quotient =
            amount(row).zip(divisor).map(|(count, divisor)| kind.factor * count / divisor);
        let value = quotient.filter(|value| value.is_finite());
        let floor = if value.is_some() { Status::Counted } else { Status::NotCounted };
        Self { kind, value, status: row.figure.status.max(status).max(floor) }
    }
}
