//! Whole trials on a simulated machine whose noise is seeded.

use std::convert::Infallible;
use std::hash::{BuildHasher, DefaultHasher, Hasher};
use std::time::Duration;

use fastrand::Rng;
use hwtally_linux::counting::{Raw, Reading, Status};

use super::outcome::{Limit, Outcome, Quantity};
use super::runner::command_lines;
use super::statistics::{Change, Verdict};
use super::trial::{Design, Run, Side, Stage};

struct Seeded(u64);

impl BuildHasher for Seeded {
    type Hasher = DefaultHasher;

    fn build_hasher(&self) -> DefaultHasher {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.0);
        hasher
    }
}

/// What scales a count, given the number of runs so far.
type Noise = fn(&mut Rng, u32) -> f64;

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

const STEADY: Noise = |rng, _| 1.0 + 0.02 * normal(rng);
const NOISES: [(&str, Noise); 8] = [
    ("normal", STEADY),
    ("skewed", |rng, _| (0.5 * normal(rng)).exp()),
    ("rare stalls", |rng, run| STEADY(rng, run) + if rng.f64() < 0.05 { 3.0 } else { 0.0 }),
    ("drift", |rng, run| STEADY(rng, run) + 0.03 * f64::from(run)),
    ("second is faster", |rng, run| STEADY(rng, run) - 0.1 * f64::from(run % 2)),
    ("every fourth is slow", |rng, run| STEADY(rng, run) + 0.2 * f64::from(run % 4 == 0)),
    ("cold start", |rng, run| STEADY(rng, run) * if run < 2 { 10.0 } else { 1.0 }),
    ("off by one", |rng, _| 1.0 + 1e-6 * f64::from(rng.bool())),
];

fn counted(values: impl Iterator<Item = f64>) -> Run {
    let reading = |value: f64| Reading {
        value: Some(value.round() as u64),
        raw: Raw::default(),
        status: Status::Counted,
        reason: None,
    };
    Run { took: Duration::from_millis(50), readings: values.map(reading).collect() }
}

/// A trial of independently noisy events, in which B does `work` times as much as A.
fn trial(
    seed: u64,
    events: usize,
    pairs: u32,
    work: f64,
    noise: Noise,
    limit: Option<f64>,
) -> Outcome {
    let (mut rng, mut runs) = (Rng::with_seed(seed), 0..);
    let design = Design { warm_ups: 1, pairs: Some(pairs) };
    let Ok(pairs) = design.run(&Seeded(seed), |side, _| {
        let (run, size) = (runs.next().unwrap(), if side == Side::B { 1e6 * work } else { 1e6 });
        Ok::<_, Infallible>(Some(counted((0..events).map(|_| size * noise(&mut rng, run)))))
    });
    let quantity = Quantity {
        name: "event".into(),
        unit: String::new(),
        scale: 1.0,
        limit,
        events: Vec::new(),
    };
    Outcome::of(Default::default(), 1, &vec![quantity; events], &pairs)
}

/// The share of a thousand trials for which `holds` does.
fn share(holds: impl Fn(u64) -> bool) -> f64 {
    (0..1000).filter(|seed| holds(*seed)).count() as f64 / 1000.0
}

#[test]
fn identical_commands_differ_in_no_more_than_about_one_trial_in_twenty() {
    for (name, noise) in NOISES {
        for (events, pairs) in [(1, 3), (1, 30), (8, 10)] {
            let alarms = share(|seed| trial(seed, events, pairs, 1.0, noise, None).different);
            eprintln!("{name}, {events} events, {pairs} runs: {alarms}");
            // 5%, and three standard errors of a thousand trials.
            assert!(alarms <= 0.07, "{name}, {events} events, {pairs} runs: {alarms}");
        }
    }
}

#[test]
fn a_tenth_more_work_is_found_and_its_interval_holds_the_truth() {
    let change =
        |seed, events| trial(seed, events, 10, 1.1, STEADY, None).events.remove(0).change.unwrap();
    assert!(share(|seed| change(seed, 8).verdict == Verdict::Higher) > 0.99);
    let covered = share(|seed| {
        let percent = change(seed, 1).percent.unwrap();
        (percent.low.unwrap()..=percent.high.unwrap()).contains(&10.0)
    });
    assert!((0.93..=0.97).contains(&covered), "{covered}");
}

#[test]
fn a_count_never_falls_by_more_than_all_of_it() {
    let stalls = Change::between(vec![10.0, 11.0, 9.0, 10.0], vec![1.0, 1.0, 30.0, 1.0], 1.0, 0.05);
    let percent = stalls.percent.unwrap();
    assert!(
        (-99.0..-90.0).contains(&percent.low.unwrap()) && percent.high > Some(0.0),
        "{percent:?}"
    );
    let gone = Change::between(vec![10.0, 11.0, 9.0, 10.0], vec![0.0; 4], 1.0, 0.05);
    assert_eq!((gone.verdict, gone.percent.unwrap().low), (Verdict::Lower, Some(-100.0)));

    for ((name, noise), work) in NOISES[..3].iter().zip([0.5, 0.5, 1.0]) {
        for pairs in [4, 10] {
            let too_high = share(|seed| {
                let change =
                    trial(seed, 1, pairs, work, *noise, None).events.remove(0).change.unwrap();
                let Some(low) = change.percent.unwrap().low else { return false };
                assert!(
                    low > -100.0 && (low > 0.0) == (change.verdict == Verdict::Higher),
                    "{change:?}"
                );
                low > 100.0 * (work - 1.0)
            });
            // 2.5%, and three standard errors of a thousand trials.
            assert!(too_high <= 0.04, "{name}, {pairs} runs: {too_high}");
        }
    }
}

/// Student's sleep data, whose paired 95% interval is widely published as 0.7001 to 2.4599.
#[test]
fn the_interval_is_students() {
    let a = vec![0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0];
    let b = vec![1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4];
    let change = Change::between(a, b, 0.0, 0.05);
    assert!((change.difference.low.unwrap() - 0.7001).abs() < 1e-4);
    assert!((change.difference.high.unwrap() - 2.4599).abs() < 1e-4);
    assert_eq!(change.percent.unwrap().low, None, "A's mean might be 0");
}

#[test]
fn counts_without_spread_are_exact_once_there_are_enough_of_them() {
    let change = |a: f64, b: f64, runs| Change::between(vec![a; runs], vec![b; runs], 1.0, 0.05);
    let one_more = change(1e12, 1e12 + 1.0, 10);
    assert_eq!((one_more.verdict, one_more.difference.low), (Verdict::Higher, Some(1.0)));
    assert_eq!(change(0.1, 0.1, 10).verdict, Verdict::Identical);
    assert_eq!(change(0.0, 0.0, 10).verdict, Verdict::Identical);
    assert_eq!(change(5.0, 4.0, 3).verdict, Verdict::Lower);
    assert_eq!(change(5.0, 4.0, 2).verdict, Verdict::WithinNoise);
    let from_nothing = change(0.0, 3.0, 10);
    assert!(from_nothing.verdict == Verdict::Higher && from_nothing.percent.is_none());
}

#[test]
fn a_limit_is_broken_only_by_a_real_rise_that_exceeds_it() {
    let check = |work, noise, limit| {
        let outcome = trial(1, 1, 10, work, noise, Some(limit));
        (outcome.events[0].regression.unwrap(), !outcome.warnings.is_empty())
    };
    assert_eq!(check(1.1, STEADY, 5.0), (true, false));
    assert_eq!(check(1.1, STEADY, 20.0), (false, false));
    assert_eq!(check(0.9, STEADY, 0.0), (false, false));
    assert_eq!(check(1.0, |_, _| 1.0, 0.0), (false, false));
    assert_eq!(check(1.1, NOISES[1].1, 1.0), (false, true), "too noisy to tell, which is said");

    let limit: Limit = "cpu/event=0x3c/=2.5%".parse().unwrap();
    assert_eq!((limit.event.as_str(), limit.percent), ("cpu/event=0x3c/", 2.5));
    for bad in ["cycles", "=3", "cycles=-1", "cycles=nan", "cpu/event=3/"] {
        assert!(bad.parse::<Limit>().is_err(), "{bad}");
    }
}

#[test]
fn the_order_is_balanced_and_the_warm_up_sets_the_length() {
    let mut order = Vec::new();
    let Ok(pairs) = Design { warm_ups: 2, pairs: None }.run(&Seeded(1), |side, stage| {
        order.push((side, stage));
        Ok::<_, Infallible>(Some(counted([f64::from(side as u8)].into_iter())))
    });
    assert_eq!(pairs.len(), 50);
    assert!(
        pairs.iter().all(|[a, b]| (a.readings[0].value, b.readings[0].value) == (Some(0), Some(1)))
    );
    assert!(order[..4].iter().all(|(_, stage)| *stage == Stage::WarmUp));
    assert_eq!(order[4..].iter().step_by(2).filter(|(side, _)| *side == Side::A).count(), 25);
}

#[test]
fn both_commands_get_a_shell_or_neither_does() {
    let [a, b] = command_lines(["grep 'a b' file", "true"], false).unwrap();
    assert!(a == ["grep", "a b", "file"] && b == ["true"]);
    for needs_shell in ["a | b", "a > b", "X=1 a", "exit 0", "ls *.rs"] {
        assert_eq!(
            command_lines(["true", needs_shell], false).unwrap()[0],
            ["/bin/sh", "-c", "true"]
        );
    }
    assert!(command_lines(["", "true"], false).is_err());
    assert!(command_lines(["echo 'open", "true"], false).is_err());
}
