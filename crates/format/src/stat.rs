//! The records of `stat record`, which hold counts in place of samples.
//!
//! A file has the threads, the CPUs and the configuration, and then rounds. A round is the running
//! total of each counter, followed by a record that says when they were read.

use crate::bytes;
use crate::record::{Record, RecordKind};
use crate::write::Records;

const COMM_LENGTH: usize = 16;
/// The most threads that a file can name, as they must fit in one record.
pub const MOST_THREADS: usize = 2700;

/// `PERF_STAT_CONFIG_TERM__*`.
const AGGREGATION_TERM: u64 = 0;
const INTERVAL_TERM: u64 = 1;
const SCALE_TERM: u64 = 2;
const CACHE_LEVEL_TERM: u64 = 3;

/// `PERF_EVENT_UPDATE__*`.
const UNIT_UPDATE: u64 = 0;
const SCALE_UPDATE: u64 = 1;

/// `PERF_STAT_ROUND_TYPE__FINAL`.
const FINAL_ROUND: u64 = 1;

/// How the counts were shown when they were recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Config {
    /// perf's `enum aggr_mode`, whose numbers depend on its release.
    pub aggregation: u64,
    /// The level of `--per-cache`. Releases that lack that flag lack this term.
    pub cache_level: Option<u64>,
    /// 0 without `-I`.
    pub interval_ms: u64,
    /// False with `--no-scale`.
    pub scale: bool,
}

/// One counter's running total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are the kernel's")]
pub struct Count {
    pub id: u64,
    /// `None` for a counter that follows its thread everywhere.
    pub cpu: Option<u32>,
    /// An index into the threads.
    pub thread: u32,
    pub value: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
}

/// One record of a file of counts.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant says what its fields are")]
pub enum StatRecord {
    /// Each thread's id and name. Whole CPUs are counted under one thread with no id.
    Threads(Vec<(Option<u32>, String)>),
    /// The CPUs, or none where counters follow threads. It is only written: counts name their CPU.
    Cpus(Vec<u32>),
    /// How the counts were shown.
    Config(Config),
    /// The unit of the event that has this id.
    Unit { id: u64, unit: String },
    /// What a count of that event is multiplied by to be in its unit.
    Scale { id: u64, scale: f64 },
    /// A counter's total.
    Count(Count),
    /// The end of an interval or, if it `is_final`, of the run, in nanoseconds from the start.
    Round { is_final: bool, time: u64 },
}

impl StatRecord {
    /// The kinds that [`Self::parse`] reads.
    pub const KINDS: [RecordKind; 5] = [
        RecordKind::THREAD_MAP,
        RecordKind::STAT_CONFIG,
        RecordKind::EVENT_UPDATE,
        RecordKind::STAT,
        RecordKind::STAT_ROUND,
    ];

    /// `None` for other kinds of record, and for one that is too short.
    pub fn parse(record: &Record) -> Option<Self> {
        let mut body = record.cursor();
        let known = |id: u32| Some(id).filter(|id| *id != u32::MAX);
        Some(match (record.kind, body.u64()?) {
            (RecordKind::THREAD_MAP, count) => {
                let thread = |_| {
                    let id = known(body.u64()? as u32);
                    Some((id, bytes::text(body.take(COMM_LENGTH)?).into_owned()))
                };
                Self::Threads((0..count).map(thread).collect::<Option<_>>()?)
            }
            (RecordKind::STAT_CONFIG, count) => {
                let mut config = Config::default();
                for _ in 0..count {
                    match (body.u64()?, body.u64()?) {
                        (AGGREGATION_TERM, mode) => config.aggregation = mode,
                        (INTERVAL_TERM, length) => config.interval_ms = length,
                        (SCALE_TERM, scale) => config.scale = scale != 0,
                        (CACHE_LEVEL_TERM, level) => config.cache_level = Some(level),
                        _ => {}
                    }
                }
                Self::Config(config)
            }
            (RecordKind::EVENT_UPDATE, UNIT_UPDATE) => {
                Self::Unit { id: body.u64()?, unit: bytes::text(body.rest()).into_owned() }
            }
            (RecordKind::EVENT_UPDATE, SCALE_UPDATE) => {
                Self::Scale { id: body.u64()?, scale: f64::from_bits(body.u64()?) }
            }
            (RecordKind::STAT, id) => Self::Count(Count {
                id,
                cpu: known(body.u32()?),
                thread: body.u32()?,
                value: body.u64()?,
                enabled_ns: body.u64()?,
                running_ns: body.u64()?,
            }),
            (RecordKind::STAT_ROUND, kind) => {
                Self::Round { is_final: kind == FINAL_ROUND, time: body.u64()? }
            }
            _ => return None,
        })
    }

    /// Adds it to `records`.
    pub fn write(&self, records: &mut Records) {
        let words =
            |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes()));
        let (kind, body): (_, Vec<u8>) = match self {
            Self::Threads(threads) => {
                let mut body = words(&[threads.len() as u64]);
                for (id, name) in threads {
                    body.extend(id.map_or(u64::MAX, u64::from).to_ne_bytes());
                    let name = name.bytes().take(COMM_LENGTH - 1).chain(std::iter::repeat(0));
                    body.extend(name.take(COMM_LENGTH));
                }
                (RecordKind::THREAD_MAP, body)
            }
            Self::Cpus(cpus) => {
                let cpus =
                    cpus.iter().map(|cpu| *cpu as u16).chain(cpus.is_empty().then_some(u16::MAX));
                let as_list = [0, cpus.clone().count() as u16];
                (
                    RecordKind::CPU_MAP,
                    as_list.into_iter().chain(cpus).flat_map(u16::to_ne_bytes).collect(),
                )
            }
            Self::Config(Config { aggregation, cache_level, interval_ms, scale }) => {
                let terms = [
                    [AGGREGATION_TERM, *aggregation],
                    [INTERVAL_TERM, *interval_ms],
                    [SCALE_TERM, u64::from(*scale)],
                ];
                let terms = Vec::from_iter(
                    terms.into_iter().chain(cache_level.map(|level| [CACHE_LEVEL_TERM, level])),
                );
                (
                    RecordKind::STAT_CONFIG,
                    words(&[&[terms.len() as u64], terms.as_flattened()].concat()),
                )
            }
            Self::Unit { id, unit } => (
                RecordKind::EVENT_UPDATE,
                [&words(&[UNIT_UPDATE, *id])[..], unit.as_bytes(), &[0]].concat(),
            ),
            Self::Scale { id, scale } => {
                (RecordKind::EVENT_UPDATE, words(&[SCALE_UPDATE, *id, scale.to_bits()]))
            }
            Self::Count(count) => {
                let place = [count.cpu.unwrap_or(u32::MAX), count.thread].map(u32::to_ne_bytes);
                let totals = words(&[count.value, count.enabled_ns, count.running_ns]);
                (
                    RecordKind::STAT,
                    [&count.id.to_ne_bytes()[..], place.as_flattened(), &totals[..]].concat(),
                )
            }
            Self::Round { is_final, time } => {
                (RecordKind::STAT_ROUND, words(&[u64::from(*is_final), *time]))
            }
        };
        records.other(kind, 0, &body);
    }
}
