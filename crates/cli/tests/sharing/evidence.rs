//! Pooled evidence, polling, costs and watchpoints, on simulated threads.

use hwtally_format::record::RecordKind;
use hwtally_format::watch::{HITS_EACH, Hit, Piece, Watch};
use serde_json::{Value, json};

use crate::inferred::{BASE, CODE, Doing, LINE, PERIOD, Simulation, X86, own_word_if};
use crate::is_clear;

/// Places in [`X86`]'s code, each just after an access.
const LOADING: u64 = 16;
const POLLING: u64 = 19;
const STORING: u64 = 27;

/// How long a watchpoint's trap takes.
const TRAP: u64 = 12_000;
const FIRST_WORD: Piece = Piece { offset: 0, size: 8 };

fn summary(report: &Value) -> Value {
    let findings = report["findings"].as_array().into_iter().flatten();
    findings.map(|finding| json!([finding["verdict"], finding["evidence"]])).collect()
}

#[test]
fn thousands_of_lines_with_a_sample_or_two_are_one_finding() {
    // With fields of 24 bytes, an offset in the line has no fixed owner.
    for (lines, field) in [(4096, 8), (3000, 24)] {
        let visit = |side: u64, tick: u64, chance: u64| {
            let slot = fastrand::Rng::with_seed(tick * 200 + chance * 2 + side).u64(..);
            Doing::Adding(LINE + (slot % (lines * 32 / field) * 2 + side) * field)
        };
        let mut simulation = Simulation::new(&X86);
        let report = simulation.pair(visit).report();
        assert_eq!(summary(&report), json!([["false-sharing", ["timer"]]]), "{field}");
        assert!(report["findings"][0]["lines"].as_array().is_some_and(|all| all.len() > 300));
        assert!(report["false_sharing_percent"].as_f64() > Some(85.0), "all the time is there");
        let run = simulation.save().hwtally("c2c report --symfs .").ok();
        let text = run.prints("lines like this one").prints("may be far off").stdout;
        assert_eq!(text.matches("False sharing:").count(), 1, "{text}");
    }
}

#[test]
fn lines_that_each_have_one_user_and_a_rare_visitor_are_not_pooled() {
    let mostly_own = |side, tick: u64, chance: u64| match tick.is_multiple_of(150) {
        true => Doing::Adding(LINE + 64 * (chance % 2 * 2 + 1 - side) + 8),
        false => Doing::Adding(LINE + 64 * (chance % 2 * 2 + side)),
    };
    is_clear(&Simulation::new(&X86).pair(mostly_own).save());
}

#[test]
fn tasks_keep_their_bytes_when_they_change_threads() {
    let swapping = |side, tick: u64, _| own_word_if(true, (side + tick / 100) % 2);
    let report = Simulation::new(&X86).pair(swapping).report();
    assert_eq!(summary(&report), json!([["false-sharing", ["timer"]]]));
}

#[test]
fn a_few_strays_overrule_nothing() {
    let with_strays = |side, tick: u64, _| own_word_if(true, side ^ u64::from(tick % 500 == 7));
    let report = Simulation::new(&X86).pair(with_strays).report();
    assert_eq!(summary(&report), json!([["false-sharing", ["timer"]]]));
}

#[test]
fn threads_with_three_samples_each_add_up() {
    for (second_word, verdict) in [(1, "false-sharing"), (0, "true-sharing")] {
        let mut simulation = Simulation::new(&X86);
        for (round, side) in (0..200).flat_map(|round| [(round, 0), (round, 1)]) {
            let start = u64::from(round) * 4;
            simulation.thread((100 + 2 * round + side, side), start..start + 3, |_, _| {
                own_word_if(true, u64::from(side) * second_word)
            });
        }
        assert_eq!(summary(&simulation.report()), json!([[verdict, ["timer"]]]));
    }
}

#[test]
fn polling_is_not_a_cost() {
    let beside_a_poller = |percent| {
        let mut simulation = Simulation::new(&X86);
        simulation.pair(|side, _, chance| match side {
            0 => Doing::At(POLLING, LINE),
            _ => own_word_if(chance < percent, 1),
        });
        simulation
    };
    beside_a_poller(4).has_no_lines_but("lines_only_polled");
    let finding = &beside_a_poller(60).report()["findings"][0];
    let shares = ["percent", "polling_percent"]
        .map(|key| finding[key].as_f64().map(|it| (it / 10.0).round()));
    assert_eq!(shares, [Some(3.0), Some(5.0)], "{finding}");
}

#[test]
fn the_cost_of_plain_stores_is_not_given_as_certain() {
    let filling = |side, _, chance| match chance < 3 {
        true => Doing::At(STORING, LINE + 8 * side),
        false => Doing::At(STORING, LINE + 4096 * (1 + side)),
    };
    let folder = Simulation::new(&X86).pair(filling).save();
    folder.hwtally("c2c report --symfs .").ok().prints("The cost may be far off");
    folder.hwtally("c2c report --symfs . --fail-on-sharing=20").exits(1).says("other stores");
    let atomic = Simulation::new(&X86).pair(|side, _, _| own_word_if(true, side)).report();
    assert_eq!(atomic["findings"][0]["cost_caveat"], Value::Null);
}

/// One thread's hits on one word: its thread and CPU, the word's offset, whether it writes, and the
/// time from one hit to the next.
type Use = ((u32, u32), u8, bool, u64);

/// Adds three watches of thread 71 at the first word of the line, which all see `uses`.
fn watch(simulation: &mut Simulation, uses: &[Use]) {
    for start in [100, 700, 1300].map(|tick| tick * PERIOD) {
        let mut hits = Vec::new();
        let mut burst = 0;
        for &(thread, offset, writes, gap) in uses {
            for only_writes in [false, true].into_iter().take(1 + usize::from(writes)) {
                let suspect = ((71, 0), FIRST_WORD, false, TRAP);
                let probe = (thread, Piece { offset, size: 8 }, only_writes, gap);
                for ((tid, cpu), piece, only_writes, gap) in [suspect, probe] {
                    hits.extend((0..HITS_EACH as u64).map(|nth| {
                        let time = start + u64::from(burst) * 1_000_000 + nth * gap;
                        let ip = BASE + CODE + if only_writes { STORING } else { LOADING };
                        Hit { time, ip, tid, cpu, burst, piece, only_writes }
                    }));
                }
                burst += 1;
            }
        }
        let mut record = Vec::new();
        Watch { pid: 70, tid: 71, address: LINE, suspect: FIRST_WORD, hits }.write(1, &mut record);
        simulation.records.other(RecordKind::EVENT_UPDATE, 0, &record[8..]);
    }
}

/// The timer sees thread 71 read the first word, and never sees thread 72 at the line.
fn watched_reader(uses: &[Use]) -> Simulation {
    let mut simulation = Simulation::new(&X86);
    simulation.pair(|side, _, chance| match side == 0 && chance < 50 {
        true => Doing::At(LOADING, LINE),
        false => Doing::Computing,
    });
    watch(&mut simulation, uses);
    simulation
}

#[test]
fn watchpoints_find_the_writer_that_the_timer_never_sees() {
    let simulation = watched_reader(&[((72, 1), 8, true, TRAP + 300)]);
    let report = simulation.report();
    assert_eq!(summary(&report), json!([["false-sharing", ["timer", "watchpoints"]]]));
    let seen = ["offset", "tid", "writes", "samples", "watched", "ip"];
    let seen = seen.map(|key| &report["lines"][0]["accesses"][1][key]);
    assert_eq!(
        json!(seen),
        json!([8, 72, true, 0, 3, format!("{:#x}", BASE + CODE + STORING - 3)])
    );
    assert_eq!(report["false_sharing_percent"].as_f64().map(|it| (it / 5.0).round()), Some(5.0));
    simulation.save().hwtally("c2c report --symfs .").ok().prints("Watchpoints confirmed it.");

    let same_word = watched_reader(&[((72, 1), 0, true, TRAP)]).report();
    assert_eq!(summary(&same_word), json!([["true-sharing", ["timer", "watchpoints"]]]));
}

#[test]
fn a_watched_neighbour_that_only_reads_or_seldom_writes_or_shares_the_cpu_is_cleared() {
    for neighbour in
        [((72, 1), 8, false, TRAP), ((72, 1), 8, true, 60_000), ((72, 0), 8, true, TRAP)]
    {
        is_clear(&watched_reader(&[neighbour]).save());
    }
}

#[test]
fn watchpoints_show_the_common_bytes_that_the_timer_misses() {
    // The receiver stalls at a message's first word, and the sender at its second.
    let mut simulation = Simulation::new(&X86);
    simulation.pair(|side, _, _| match side {
        0 => Doing::At(LOADING, LINE),
        _ => own_word_if(true, 1),
    });
    assert_eq!(summary(&simulation.report()), json!([["false-sharing", ["timer"]]]));
    watch(&mut simulation, &[((72, 1), 0, true, TRAP), ((72, 1), 8, true, TRAP)]);
    assert_eq!(summary(&simulation.report()), json!([["true-sharing", ["timer", "watchpoints"]]]));
}
