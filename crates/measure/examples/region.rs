//! Counts two ways of summing a matrix: `cargo run --release -p hwtally-measure --example region`.
//!
//! An argument replaces the list of events.

use std::error::Error;
use std::io::{Write, stdout};

use hwtally_measure::Counters;

const SIDE: usize = 1024;
const EVENTS: &str = "task-clock,page-faults,cycles,instructions,cache-misses";

fn main() -> Result<(), Box<dyn Error>> {
    let events = std::env::args().nth(1).unwrap_or(EVENTS.to_owned());
    let mut counters = Counters::builder().allow_missing(true).open(&events)?;

    let (matrix, counts) = counters.measure(|| vec![1u64; SIDE * SIDE]);
    writeln!(stdout(), "filling\n{counts}\n")?;

    let (_, counts) = counters.measure(|| matrix.iter().sum::<u64>());
    writeln!(stdout(), "summing by rows\n{counts}\n")?;

    let column = |first| matrix[first..].iter().step_by(SIDE).sum::<u64>();
    let (_, counts) = counters.measure(|| (0..SIDE).map(column).sum::<u64>());
    writeln!(stdout(), "summing by columns\n{counts}")?;
    Ok(())
}
