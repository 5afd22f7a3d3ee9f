//! Counts two ways of summing a matrix: `cargo run --release -p hwtally-measure --example region`.
//!
//! An argument replaces the list of events.

use hwtally_measure::{Counters, Error};

const SIDE: usize = 1024;
const EVENTS: &str = "task-clock,page-faults,cycles,instructions,cache-misses";

fn main() -> Result<(), Error> {
    let events = std::env::args().nth(1).unwrap_or(EVENTS.to_owned());
    let mut counters = Counters::builder().allow_missing(true).open(&events)?;

    let (matrix, counts) = counters.measure(|| vec![1u64; SIDE * SIDE]);
    println!("filling\n{counts}\n");

    let (_, counts) = counters.measure(|| matrix.iter().sum::<u64>());
    println!("summing by rows\n{counts}\n");

    let column = |first| matrix[first..].iter().step_by(SIDE).sum::<u64>();
    let (_, counts) = counters.measure(|| (0..SIDE).map(column).sum::<u64>());
    println!("summing by columns\n{counts}");
    Ok(())
}
