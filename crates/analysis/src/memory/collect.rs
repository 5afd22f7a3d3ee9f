//! Folds accesses by level, instruction and datum, and names the distinct ones afterwards.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use hwtally_format::data_source::{DataSource, Level, Snoop};
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, ObjectId};

use super::hot::{hot_accesses, over_elements};
use super::observed::says_of_memory;
use super::{Caches, Cost, HotAccess, Kind, Latencies, LevelCost, Named, Summary};
use crate::filter::{Filter, SampleFilter, Window};
use crate::frames::Detail;
use crate::inference::{Addresses, DataNames, Error, Inference};
use crate::resolve::{Access, Data, Resolver};
use crate::summed;
use crate::symbols::Symbols;

/// An array with more distinct places than this is summed over its elements.
const MOST_ELEMENTS: usize = 8;

/// Data, and the instruction that may name it if it is no global.
type Datum = (Data, Option<Location>);

#[derive(Default)]
struct Tables {
    samples: u64,
    levels: HashMap<(DataSource, Kind, u64), Cost>,
    code: HashMap<Location, Cost>,
    data: HashMap<Datum, Cost>,
}

impl Summary {
    /// Reads the recording of `symbols`.
    pub fn collect<'a>(
        symbols: &'a Symbols<'a>,
        window: &Window,
        filter: &Filter,
    ) -> Result<Self, Error> {
        let inference = Inference::if_needed(symbols)?;
        let workers = symbols.recording().fold(
            || {
                let resolver = Resolver::new(symbols, Detail::default(), inference.as_ref());
                (Tables::default(), SampleFilter::new(symbols, window, filter), resolver)
            },
            |(tables, filter, resolver), sample| {
                if says_of_memory(inference.as_ref(), sample) && filter.allows(sample) {
                    tables.samples += 1;
                    match resolver.access(sample) {
                        Ok(access) => tables.add(symbols, sample, &access),
                        Err(_) if inference.is_some() => {
                            let code = tables.code.entry(symbols.recording().locate(sample));
                            *code.or_default() +=
                                Cost { samples: 1, unaddressed: 1, ..Cost::default() };
                        }
                        Err(_) => {}
                    }
                }
            },
        );
        let (mut samples, mut by_level, mut by_code, mut by_datum) = (0, vec![], vec![], vec![]);
        for (tables, ..) in workers {
            samples += tables.samples;
            by_level.extend(tables.levels);
            by_code.extend(tables.code);
            by_datum.extend(tables.data);
        }
        let mut total = Cost::default();
        by_level.iter().for_each(|(_, cost)| total += *cost);
        let levels = levels(by_level);
        // Page faults and breakpoints have addresses too, but say nothing of the caches.
        let is_of_caches = inference.is_some() || !levels.is_empty();
        let accesses =
            is_of_caches.then(|| hot_accesses(symbols, inference.as_ref(), window, filter));
        let accesses = accesses.unwrap_or_default();
        Ok(Self {
            caches: Caches::of(symbols.recording()),
            addresses: Addresses::of(symbols.recording()),
            samples,
            total,
            levels,
            functions: functions(symbols, by_code),
            data: data(symbols, by_datum, if inference.is_some() { &accesses } else { &[] }),
            accesses,
        })
    }
}

impl Tables {
    fn add(&mut self, symbols: &Symbols, sample: &Sample, access: &Access) {
        let kind = match access {
            Access { loads: true, .. } => Kind::Load,
            Access { stores: true, .. } => Kind::Store,
            _ => Kind::Other,
        };
        let source = sample.data_source().unwrap_or(DataSource::NOT_AVAILABLE);
        let latency = sample.weight().unwrap_or_default().access;
        let cost = Cost {
            samples: 1,
            unaddressed: 0,
            loads: (kind == Kind::Load).into(),
            stores: (kind == Kind::Store).into(),
            timed: (latency > 0).into(),
            latency,
            address: access.address,
        };
        let (instruction, is_exact) = access.instruction(symbols, sample);
        let data = access.data(symbols, sample);
        let named_by = (is_exact && !matches!(data, Data::Global(..))).then_some(instruction);
        *self.levels.entry((source, kind, latency)).or_default() += cost;
        *self.code.entry(instruction).or_default() += cost;
        *self.data.entry((data, named_by)).or_default() += cost;
    }
}

fn levels(found: Vec<((DataSource, Kind, u64), Cost)>) -> Vec<LevelCost> {
    type SamplesByLatency = BTreeMap<u64, u64>;
    let mut levels: BTreeMap<(Kind, Level), (Cost, u64, SamplesByLatency)> = BTreeMap::new();
    for ((source, kind, latency), cost) in found {
        let (total, hitm, latencies) = levels.entry((kind, source.level())).or_default();
        *total += cost;
        *hitm += if source.snoop().contains(Snoop::HIT_MODIFIED) { cost.samples } else { 0 };
        if latency > 0 {
            *latencies.entry(latency).or_default() += cost.samples;
        }
    }
    if levels.iter().all(|((_, level), (cost, ..))| *level == Level::Unknown && cost.timed == 0) {
        return Vec::new();
    }
    let levels = levels.into_iter().map(|((kind, level), (cost, hitm, latencies))| LevelCost {
        kind,
        level,
        cost,
        hitm,
        latencies: Latencies(latencies.into_iter().collect()),
    });
    levels.collect()
}

/// A name, its object and, for code with no name, an offset.
type Label = (Option<String>, ObjectId, Option<u64>);

fn ranked(symbols: &Symbols, costs: impl Iterator<Item = (Label, Cost)>) -> Vec<Named> {
    let timeline = symbols.recording().timeline();
    let object_name =
        |object| (object != ObjectId::UNKNOWN).then(|| timeline.object(object).name());
    let costs =
        costs.map(|((name, object, offset), cost)| ((name, object_name(object), offset), cost));
    let mut costs: Vec<_> = summed(costs).into_iter().collect();
    costs.sort_by(|(a, a_cost), (b, b_cost)| {
        let rank = |cost: &Cost| Reverse((cost.latency, cost.samples));
        (rank(a_cost), a).cmp(&(rank(b_cost), b))
    });
    costs
        .into_iter()
        .map(|((name, object, offset), cost)| Named { name, object, offset, cost })
        .collect()
}

fn functions(symbols: &Symbols, code: Vec<(Location, Cost)>) -> Vec<Named> {
    let by_symbol = code.into_iter().map(|(location, cost)| {
        (symbols.symbol_at(location).map(|(symbol, _)| symbol).ok_or(location), cost)
    });
    let labelled = summed(by_symbol).into_iter().map(|(function, cost)| match function {
        Ok(symbol) => ((Some(symbols.name(symbol)), symbol.object, None), cost),
        Err(location) => ((None, location.object, Some(location.offset)), cost),
    });
    ranked(symbols, labelled)
}

/// What is read beside the link of one of `chains` is charged to that link.
fn data<'a>(
    symbols: &'a Symbols<'a>,
    mut data: Vec<(Datum, Cost)>,
    chains: &[HotAccess],
) -> Vec<Named> {
    let function = |at: Location| symbols.symbol_at(at).map(|(symbol, _)| symbol);
    let link = |name: &String, at: Location| {
        let is_beside =
            |it: &&HotAccess| it.beside.contains(name) && function(it.instruction) == function(at);
        chains.iter().find(is_beside)?.data.clone()
    };
    let mut names = DataNames::new(symbols);
    // In the order of the code, so that each function is decoded once.
    data.sort_unstable_by_key(|((_, instruction), _)| *instruction);
    let named = data.into_iter().map(|((data, instruction), cost)| {
        let object = match (data, instruction) {
            (Data::ThreadLocal(_), Some(instruction)) => instruction.object,
            _ => data.object(),
        };
        let name = data.name(symbols, &mut names, instruction);
        let link = name.as_ref().zip(instruction).and_then(|(name, at)| link(name, at));
        ((link.or(name), object, None), cost)
    });
    let named: HashMap<Label, Cost> = summed(named);
    let mut places: HashMap<String, usize> = HashMap::new();
    for name in named.keys().filter_map(|(name, ..)| name.as_deref()) {
        *places.entry(over_elements(name)).or_default() += 1;
    }
    let large: HashSet<String> =
        places.into_iter().filter(|(_, n)| *n > MOST_ELEMENTS).map(|(name, _)| name).collect();
    let folded = named.into_iter().map(|((name, object, offset), cost)| {
        let whole = name.as_deref().map(over_elements).filter(|whole| large.contains(whole));
        ((whole.or(name), object, offset), cost)
    });
    ranked(symbols, folded)
}
