//! What one read costs, in user space and through `read()`:
//! `cargo run --release -p hwtally-measure --example read_cost`.
//!
//! The counters measure themselves. The kernel's instructions are included for a user who may
//! count them. Without a core PMU there is only the time that `read()` takes.

use std::error::Error;
use std::hint::black_box;
use std::io::{Write, stdout};
use std::time::Instant;

use hwtally_measure::Counters;

const READS: u32 = 1000;
const ROUNDS: usize = 9;

fn main() -> Result<(), Box<dyn Error>> {
    let event = match Counters::new("instructions") {
        Ok(_) => "instructions",
        Err(error) => {
            eprintln!("{error}");
            "page-faults"
        }
    };
    writeln!(stdout(), "{:<12}{:>14}{:>10}", "read", "instructions", "ns")?;
    for (way, in_user_space) in [("user space", true), ("read()", false)] {
        let mut counters = Counters::builder().user_space_reads(in_user_space).open(event)?;
        if counters.reads_in_user_space() != in_user_space {
            writeln!(
                stdout(),
                "{way:<12}not offered here; on arm64, set kernel.perf_user_access to 1"
            )?;
            continue;
        }
        // Interrupts only ever add, so the cheapest round is the truest.
        let rounds: Vec<_> = (0..ROUNDS).map(|_| round(&mut counters)).collect();
        let instructions = rounds.iter().filter_map(|round| round.0).min();
        let instructions = instructions.map_or("unknown".to_owned(), |count| count.to_string());
        let nanoseconds = rounds.iter().map(|round| round.1).min().unwrap_or_default();
        let is_partial =
            counters.read().get("instructions").is_some_and(|count| count.is_user_only());
        let caveat = if is_partial { "  (without the kernel's instructions)" } else { "" };
        writeln!(stdout(), "{way:<12}{instructions:>14}{nanoseconds:>10}{caveat}")?;
    }
    Ok(())
}

/// The instructions and nanoseconds of one read.
fn round(counters: &mut Counters) -> (Option<u64>, u128) {
    let began = Instant::now();
    counters.start();
    for _ in 1..READS {
        black_box(counters.read());
    }
    let instructions = counters.read().value("instructions");
    (instructions.map(|count| count / u64::from(READS)), (began.elapsed() / READS).as_nanos())
}
