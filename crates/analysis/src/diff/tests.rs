//! Verdicts on seeded samples of known costs.

use std::collections::BTreeMap;

use fastrand::Rng;
use hwtally_format::attr::Attr;
use hwtally_format::record::CpuMode;

use super::*;
use crate::profile::{SortKey, Totals};

const TRIALS: u32 = 200;
const MS: f64 = 1e6;

/// How a program is run and sampled.
#[derive(Clone, Copy)]
struct Setup {
    functions: usize,
    /// The nanoseconds of the costliest function. The nth takes an nth of that.
    first: f64,
    /// For each side, the periods that each take an equal part of the time.
    periods: [&'static [f64]; 2],
    runs: [usize; 2],
    /// The standard deviations of the machine's speed, and of each function's own, between runs.
    drift: f64,
    spread: f64,
}

const PLAIN: Setup = Setup {
    functions: 5,
    first: 1000.0 * MS,
    periods: [&[0.25 * MS]; 2],
    runs: [1, 1],
    drift: 0.0,
    spread: 0.0,
};

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn poisson(random: &mut Rng, mean: f64) -> u64 {
    if mean > 100.0 {
        return (mean + mean.sqrt() * normal(random)).round() as u64;
    }
    let mut time = 0.0;
    let arrivals = std::iter::repeat_with(|| {
        time -= (1.0 - random.f64()).ln();
        time
    });
    arrivals.take_while(|time| *time < mean).count() as u64
}

impl Setup {
    fn record(&self, random: &mut Rng, side: usize, factor: impl Fn(usize) -> f64) -> Costs {
        let (mut functions, mut shown) = (BTreeMap::new(), Amount::default());
        let speed = (self.drift * normal(random)).exp();
        for nth in 0..self.functions {
            let own_speed = (self.spread * normal(random)).exp();
            let time = self.first / (nth + 1) as f64 * factor(nth) * speed * own_speed;
            let mut own = Amount::default();
            for period in self.periods[side] {
                let samples = poisson(random, time / self.periods[side].len() as f64 / period);
                let cost = samples * *period as u64;
                own += Amount::of_alike(Totals { samples, period: cost, cost });
            }
            shown += own;
            let key = FunctionKey { object: None, name: CodeName::Symbol(format!("f{nth}")) };
            let cost = RowCost { own, with_children: own, mode: Some(CpuMode::User), wait: None };
            functions.extend((own.totals.samples > 0).then_some((key, cost)));
        }
        let row = |(key, cost): (&FunctionKey, &RowCost)| {
            (RowKey(vec![KeyPart::Code(key.clone(), None)]), *cost)
        };
        let event = EventCosts {
            name: "cpu-clock".to_owned(),
            measure: Measure::CpuTime,
            total: shown.totals,
            shown,
            has_children: false,
            rows: functions.iter().map(row).collect(),
            flame: None,
            attr: Attr::default(),
            least_spread: 0.0,
            functions,
            courses: BTreeMap::new(),
        };
        Costs { events: vec![event], ..Costs::default() }
    }

    /// The percentage of trials whose diff `holds`, where the later side's costs grew by `factor`.
    fn rate(&self, factor: fn(usize) -> f64, holds: impl Fn(&Diff) -> bool) -> u32 {
        let random = &mut Rng::with_seed(1);
        let trials = (0..TRIALS).filter(|_| {
            let before = Vec::from_iter((0..self.runs[0]).map(|_| self.record(random, 0, |_| 1.0)));
            let after = Vec::from_iter((0..self.runs[1]).map(|_| self.record(random, 1, factor)));
            holds(&Diff::new(&before, &after, &[SortKey::Symbol]).unwrap())
        });
        100 * trials.count() as u32 / TRIALS
    }
}

fn claims(diff: &Diff) -> Vec<(String, Verdict)> {
    let rows = diff.rows().into_iter().filter(|(_, row)| row.change.is_real());
    rows.map(|(_, row)| (row.key.0[0].to_string(), row.change.verdict())).collect()
}

#[test]
fn identical_programs_are_seldom_called_different() {
    const VARYING: &[f64] = &[0.06 * MS, 0.5 * MS, 10.0 * MS];
    for (name, setup) in [
        ("plain", PLAIN),
        ("few samples", Setup { first: 2.0 * MS, ..PLAIN }),
        ("many rows", Setup { functions: 60, first: 20.0 * MS, ..PLAIN }),
        ("varying periods", Setup { periods: [VARYING; 2], ..PLAIN }),
        (
            "unlike rates",
            Setup {
                periods: [&[10.0 * MS], &[0.1 * MS]],
                first: 30.0 * MS,
                functions: 20,
                ..PLAIN
            },
        ),
        ("a drifting machine", Setup { drift: 0.05, ..PLAIN }),
        ("noisy runs, 3 a side", Setup { runs: [3, 3], drift: 0.1, spread: 0.1, ..PLAIN }),
        ("noisy runs, 5 and 1", Setup { runs: [5, 1], spread: 0.05, ..PLAIN }),
        ("noisy runs, 3 and 8", Setup { runs: [3, 8], spread: 0.05, ..PLAIN }),
    ] {
        let rate = setup.rate(|_| 1.0, Diff::is_different);
        println!("{name}: {rate}%");
        assert!(rate <= 7, "{name}: {rate}%");
    }
}

#[test]
fn a_tenth_more_in_one_function_is_found() {
    for (name, setup) in [
        ("plain", PLAIN),
        ("alone", Setup { functions: 1, ..PLAIN }),
        ("many rows", Setup { functions: 60, first: 2000.0 * MS, ..PLAIN }),
        ("8 a side, drifting", Setup { runs: [8, 8], drift: 0.05, ..PLAIN }),
        ("5 a side", Setup { runs: [5, 5], drift: 0.01, spread: 0.01, ..PLAIN }),
    ] {
        let is_found = |diff: &Diff| claims(diff) == [("f0".to_owned(), Verdict::Higher)];
        let rate = setup.rate(|nth| if nth == 0 { 1.1 } else { 1.0 }, is_found);
        println!("{name}: {rate}%");
        assert!(rate >= 85, "{name}: {rate}%");
    }
}

#[test]
fn costs_are_compared_and_not_shares() {
    let only_it_fell = |diff: &Diff| claims(diff) == [("f0".to_owned(), Verdict::Lower)];
    assert!(PLAIN.rate(|nth| if nth == 0 { 0.3 } else { 1.0 }, only_it_fell) >= 93);
    let all_rose = |diff: &Diff| claims(diff).len() == 5 && diff.events[0].total.exceeds(40.0);
    assert_eq!(PLAIN.rate(|_| 1.5, all_rose), 100);
}
