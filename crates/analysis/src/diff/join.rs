//! Joins one event's rows across recordings, and judges each.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hwtally_format::record::CpuMode;

use super::builds::{Builds, MovedLines};
use super::bursts::{self, Course};
use super::costs::{Amount, EventCosts, Measure, RowCost, WaitKind};
use super::key::{FunctionKey, KeyPart, RowKey};
use super::speed::Witnesses;
use super::statistics::{Allowance, Change, Trial};
use crate::profile::Flame;

/// The part of an event's risk that its total takes. Its rows share the rest.
const RISK_OF_TOTAL: f64 = 0.2;
/// Even on an idle machine, runs of one program differ by about this part of each cost.
const LEAST_SPREAD: f64 = 0.01;
/// Interrupts and the scheduler are charged to whatever runs, so the kernel's rows vary by about
/// this part of the whole, however small they are.
const KERNEL_SPREAD: f64 = 0.005;
/// A wait for another thread or a device depends on timing, and varies by about this part.
const WAIT_SPREAD: f64 = 0.1;

/// What changed in one event.
#[derive(Clone, Debug)]
pub struct EventDiff {
    /// Its name in the latest recording.
    pub name: String,
    /// What its costs are of.
    pub measure: Measure,
    /// Whether the kernel's part is left out, since some recording lacks it.
    pub is_user_only: bool,
    /// All its rows together.
    pub total: Change,
    /// The largest change first.
    pub rows: Vec<DiffRow>,
    /// By what part most functions rose together, as they do on a slower machine. It counts as
    /// noise. It is 0 where several recordings a side show that noise themselves.
    pub drift: f64,
    /// The stacks, if they were read: the earlier in lane 0 and the later in lane 1.
    pub flame: Option<Flame>,
    /// With the stacks, the functions whose own cost changed beyond the noise.
    pub changed_functions: Vec<(FunctionKey, Change)>,
}

impl EventDiff {
    /// Whether a row has at least `percent` of either side.
    pub fn has_share(&self, row: &DiffRow, percent: f64) -> bool {
        let has = |part: f64, whole: f64| part > 0.0 && 100.0 * part >= percent * whole;
        percent == 0.0
            || has(row.change.before, self.total.before)
            || has(row.change.after, self.total.after)
    }
}

/// One row, compared.
#[derive(Clone, Debug)]
pub struct DiffRow {
    /// Its names in the latest build.
    pub key: RowKey,
    /// The number that its line had before, if it has moved.
    pub moved_from: Option<u32>,
    /// Its cost, with its callees' if those were asked for.
    pub change: Change,
}

pub(super) fn by_size(one: &DiffRow, other: &DiffRow) -> Ordering {
    other.change.difference().abs().total_cmp(&one.change.difference().abs())
}

/// Whether only some of the recordings have the kernel's samples.
pub(super) fn hides_kernel(event: &[&EventCosts]) -> bool {
    event.iter().any(|it| it.has_kernel()) && event.iter().any(|it| !it.has_kernel())
}

fn is_kernel(cost: &RowCost) -> bool {
    matches!(cost.mode, Some(CpuMode::Kernel | CpuMode::GuestKernel))
}

/// One key's cost in every recording.
#[derive(Default)]
struct Joined {
    amounts: Vec<Amount>,
    /// The same without callees.
    own: Vec<Amount>,
    wait: Option<WaitKind>,
    is_kernel: bool,
    moved_from: Option<u32>,
    /// The function that it is part of.
    function: Option<FunctionKey>,
}

impl Joined {
    fn add(&mut self, nth: usize, recordings: usize, cost: &RowCost) {
        self.amounts.resize(recordings, Amount::default());
        self.amounts[nth] += cost.with_children;
        self.own.resize(recordings, Amount::default());
        self.own[nth] += cost.own;
        self.is_kernel |= is_kernel(cost);
        self.wait = WaitKind::of_both(self.wait, cost.wait);
    }

    /// A wait that slowed the program in any recording is compared in all.
    fn is_idle(&self) -> bool {
        self.wait.is_some_and(|wait| wait.is_idle)
    }

    fn cost(&self) -> f64 {
        self.amounts.iter().map(|amount| amount.totals.cost as f64).sum()
    }
}

/// What is the same for every event.
pub(super) struct Join<'a> {
    pub(super) builds: &'a Builds,
    /// For each recording.
    pub(super) moved: Vec<MovedLines>,
    /// How many recordings are of the earlier side.
    pub(super) earlier: usize,
    /// How many sort keys there are.
    pub(super) columns: usize,
}

impl Join<'_> {
    /// `event` has its costs in each recording.
    pub(super) fn event(&self, event: &[&EventCosts], risk: f64) -> EventDiff {
        let (rows, wholes) = self.rows(event);
        let (functions, latest) = (self.functions(event), event[event.len() - 1]);
        let trial = Trial { wholes: &wholes, earlier: self.earlier };
        let witnesses = functions.iter().filter(|(_, it)| latest.follows_speed() && !it.is_kernel);
        let witnesses = Witnesses::of(&trial, witnesses.map(|(key, it)| (key, &it.amounts[..])));
        let judge = Judge {
            whole: trial.sides(&wholes)[0].mean,
            least_spread: event[0].least_spread,
            bursts: self.bursts(event),
            trial,
            witnesses,
        };

        let risk_of_rows = risk * (1.0 - RISK_OF_TOTAL);
        let rows = judge.all(&rows, risk_of_rows).map(|(key, row, change)| DiffRow {
            key: key.clone(),
            moved_from: row.moved_from,
            change,
        });
        let mut rows = Vec::from_iter(rows);
        rows.sort_by(by_size);
        let flame = self.flame(event);
        let changed = judge.all(&functions, risk_of_rows).take_while(|_| flame.is_some());
        let changed = changed.filter(|(.., change)| change.is_real());
        let changed_functions = changed.map(|(key, _, change)| (key.clone(), change)).collect();
        let is_kernel = functions.values().any(|function| function.is_kernel);
        let wait = functions.values().map(|function| function.wait).fold(None, WaitKind::of_both);
        let all = Joined { amounts: wholes.clone(), is_kernel, wait, ..Joined::default() };
        let allowance = judge.allowance(&all, risk * RISK_OF_TOTAL);
        let total = judge.trial.judge(&wholes, &allowance);
        let drift = if judge.trial.has_repeats() { 0.0 } else { judge.witnesses.drift(None) };
        let (name, measure) = (latest.name.clone(), latest.measure);
        let is_user_only = event.iter().any(|costs| !costs.has_kernel());
        EventDiff { name, measure, is_user_only, total, rows, drift, flame, changed_functions }
    }

    /// The rows, and their sum in each recording.
    fn rows(&self, event: &[&EventCosts]) -> (BTreeMap<RowKey, Joined>, Vec<Amount>) {
        let (mut rows, hides_kernel) = (BTreeMap::<_, Joined>::new(), hides_kernel(event));
        for (nth, costs) in event.iter().enumerate() {
            for (key, cost) in costs.rows.iter().filter(|(_, it)| !(hides_kernel && is_kernel(it)))
            {
                let later = self.builds.row(key, self.columns, &self.moved[nth]);
                let moved_from = line(key).filter(|number| Some(*number) != line(&later));
                let row = rows.entry(later).or_default();
                row.add(nth, event.len(), cost);
                row.moved_from = row.moved_from.or(moved_from);
                row.function = key.function().map(|function| self.builds.function(function));
            }
        }
        rows.retain(|_, row| !row.is_idle());
        let mut wholes = vec![Amount::default(); event.len()];
        for row in rows.values() {
            wholes.iter_mut().zip(&row.own).for_each(|(whole, own)| *whole += *own);
        }
        (rows, wholes)
    }

    fn functions(&self, event: &[&EventCosts]) -> BTreeMap<FunctionKey, Joined> {
        let (mut functions, hides_kernel) = (BTreeMap::<_, Joined>::new(), hides_kernel(event));
        for (nth, costs) in event.iter().enumerate() {
            for (key, cost) in
                costs.functions.iter().filter(|(_, it)| !(hides_kernel && is_kernel(it)))
            {
                let later = self.builds.function(key);
                let function = functions.entry(later.clone()).or_default();
                function.add(nth, event.len(), cost);
                function.function = Some(later);
            }
        }
        functions.retain(|_, function| !function.is_idle());
        functions
    }

    /// By what part each function's cost varies in bursts, if it does; and under `None`, the whole's.
    fn bursts(&self, event: &[&EventCosts]) -> BTreeMap<Option<FunctionKey>, f64> {
        let mut courses = BTreeMap::<_, [Vec<Course>; 2]>::new();
        for (nth, costs) in event.iter().enumerate() {
            for (key, course) in &costs.courses {
                let sides = courses.entry(self.builds.function(key)).or_default();
                sides[usize::from(nth >= self.earlier)].push(*course);
            }
        }
        let (mut parts, mut varying, mut whole) = (BTreeMap::new(), 0.0, 0.0);
        for (function, [before, after]) in courses {
            let cost: f64 = before.iter().flatten().map(|cost| *cost as f64).sum();
            whole += cost;
            if let Some(part) = bursts::spread(&before, &after) {
                varying += part * cost;
                parts.insert(Some(function), part);
            }
        }
        parts.insert(None, varying / whole.max(1.0));
        parts
    }

    fn flame(&self, event: &[&EventCosts]) -> Option<Flame> {
        let sides = event.iter().enumerate();
        let flames =
            sides.map(|(nth, it)| Some((u16::from(nth >= self.earlier), it.flame.as_ref()?)));
        Some(Flame::merged(Option::<Vec<_>>::from_iter(flames)?, |part| self.builds.part(part)))
    }
}

fn line(key: &RowKey) -> Option<u32> {
    key.0.iter().find_map(|part| match part {
        KeyPart::Line { number, .. } => Some(*number),
        _ => None,
    })
}

struct Judge<'a> {
    trial: Trial<'a>,
    witnesses: Witnesses<'a>,
    bursts: BTreeMap<Option<FunctionKey>, f64>,
    /// The earlier side's total.
    whole: f64,
    least_spread: f64,
}

impl Judge<'_> {
    fn allowance(&self, row: &Joined, risk: f64) -> Allowance {
        let (function, has_repeats) = (row.function.as_ref(), self.trial.has_repeats());
        let part =
            if row.wait.is_some_and(|wait| !wait.is_sleep) { WAIT_SPREAD } else { LEAST_SPREAD };
        let in_bursts = self.bursts.get(&row.function).filter(|_| !has_repeats);
        let part = in_bursts.map_or(part, |in_bursts| part.max(*in_bursts));
        Allowance {
            risk,
            spread: (
                part,
                if row.is_kernel { KERNEL_SPREAD * self.whole } else { self.least_spread },
            ),
            drift: if has_repeats { 0.0 } else { self.witnesses.effect(function) },
            slowness: function.filter(|_| has_repeats).and_then(|it| self.witnesses.slowness(it)),
        }
    }

    /// Each row takes a part of `risk` in proportion to its cost (a weighted Bonferroni test), so
    /// that thousands of rows with a few samples do not blunt the test of those that matter.
    fn all<'r, Key>(
        &self,
        rows: &'r BTreeMap<Key, Joined>,
        risk: f64,
    ) -> impl Iterator<Item = (&'r Key, &'r Joined, Change)> {
        let whole = rows.values().map(Joined::cost).sum::<f64>().max(1.0);
        rows.iter().map(move |(key, row)| {
            (
                key,
                row,
                self.trial.judge(&row.amounts, &self.allowance(row, risk * row.cost() / whole)),
            )
        })
    }
}
