//! The driver against the architecture's tables, and against the models.

mod counting;
mod encodings;
mod filters;
mod sharing;
mod timer;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() }
}
