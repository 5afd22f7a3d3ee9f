//! Times the solver, from events to register values: `cargo bench -p hwtally-power`.

use std::hint::black_box;
use std::time::Instant;

use hwtally_power::Generation::{Power8, Power9, Power10};
use hwtally_power::{Code, Core, Event, Generation};

const ROUNDS: u32 = 200;
const SOLVES_PER_ROUND: u32 = 1000;

const CASES: &[(&str, Generation, &[u64])] = &[
    ("one event", Power10, &[0x600f4]),
    ("six events", Power10, &[0x600f4, 0x500fa, 0x100fc, 0x200fd, 0x300f6, 0x400f0]),
    ("four L2 events", Power9, &[0x46080, 0x16080, 0x26080, 0x36080]),
    ("six, with alternatives", Power8, &[0x200f4, 0x400fa, 0x200f2, 0x20036, 0x10134, 0x2013c]),
    ("refused", Power9, &[0x200f4, 0x400fa, 0x1001e, 0x10002]),
];

fn main() {
    for &(name, generation, codes) in CASES {
        let core = Core::new(generation);
        let events: Vec<_> = codes.iter().map(|&code| Event::new(Code(code))).collect();
        assert_eq!(core.solve(&events).is_err(), name == "refused", "{name}");
        // The fastest round is the one that the rest of the machine disturbed least.
        let rounds = (0..ROUNDS).map(|_| {
            let start = Instant::now();
            for _ in 0..SOLVES_PER_ROUND {
                let _ = black_box(black_box(core).solve(black_box(&events)));
            }
            start.elapsed() / SOLVES_PER_ROUND
        });
        let fastest = rounds.min().unwrap_or_default();
        println!("{generation:<8} {name:<24} {:>5} ns", fastest.as_nanos());
    }
}
