//! perf's numbers for its aggregation modes. It has added modes in the middle of the list twice.

use hwtally_format::stat::Config;

use crate::stat::AggregationMode::{self, Cache, Core, Cpu, Die, Node, Socket, Thread};

const ALL: AggregationMode = AggregationMode::None;

/// Where perf has a mode that we lack, or none, the counts are shown together.
const BEFORE_6_5: &[AggregationMode] = &[Cpu, ALL, Socket, Die, Core, Thread, ALL, Node];
const BEFORE_6_9: &[AggregationMode] =
    &[Cpu, ALL, Socket, Die, Cache(None), Core, Thread, ALL, Node];
const NEWEST: &[AggregationMode] =
    &[Cpu, ALL, Socket, Die, ALL, Cache(None), Core, Thread, ALL, Node];

/// What perf writes for the deepest level.
const ANY_LEVEL: u32 = 5;

pub(super) fn with_mode(config: Config, mode: AggregationMode) -> Config {
    let (mode, level) = match mode {
        Cache(level) => (Cache(None), level.unwrap_or(ANY_LEVEL)),
        mode => (mode, ANY_LEVEL),
    };
    let aggregation = NEWEST.iter().position(|known| *known == mode).unwrap_or(1) as u64;
    Config { aggregation, cache_level: Some(level.into()), ..config }
}

/// `version` is the recorder's.
pub(super) fn mode_of(config: &Config, version: &str) -> AggregationMode {
    let modes = match version.split('.').collect::<Vec<_>>()[..] {
        _ if config.cache_level.is_none() => BEFORE_6_5,
        ["6", "5" | "6" | "7" | "8", ..] => BEFORE_6_9,
        _ => NEWEST,
    };
    let level = config.cache_level.filter(|level| (1..ANY_LEVEL.into()).contains(level));
    match usize::try_from(config.aggregation).ok().and_then(|number| modes.get(number)) {
        Some(Cache(_)) => Cache(level.map(|level| level as u32)),
        mode => mode.copied().unwrap_or_default(),
    }
}
