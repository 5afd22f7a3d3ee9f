//! A recording's samples by function and by instruction.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashMap;
use hwtally_format::record::CpuMode;
use hwtally_recording::timeline::{Location, ObjectId};
use hwtally_symbols::without_clone_suffixes;
use rayon::prelude::*;

use crate::filter::{Filter, Window};
use crate::frames::{Detail, Frame, Function};
use crate::profile::{Totals, Weight};
use crate::resolve::{Resolver, is_late};
use crate::summed;
use crate::symbols::Symbols;

/// The samples that landed on one instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    pub(super) location: Location,
    /// Whether they have skid.
    pub(super) is_late: bool,
    pub(super) totals: Totals,
}

/// One event's samples in one function.
#[derive(Clone, Debug)]
pub struct SampledFunction {
    /// The event's index.
    pub event: usize,
    /// The function. It is never an inlined one.
    pub frame: Frame,
    /// The sum of its samples.
    pub totals: Totals,
    /// In the order of their addresses. There is at least one.
    pub(super) hits: Vec<Hit>,
}

impl SampledFunction {
    /// Its demangled name, or its address if it has none.
    pub fn label(&self, symbols: &Symbols) -> String {
        let address = || self.frame.address().map(|address| format!("{address:#x}"));
        self.frame.name(symbols).or_else(address).unwrap_or_else(|| "[unknown]".to_owned())
    }

    /// Whether there is a file with its instructions.
    pub fn has_code(&self, symbols: &Symbols) -> bool {
        let binary = symbols.elf_address(self.hits[0].location);
        binary.is_some_and(|(elf, at)| {
            elf.function_range(at).is_some() && elf.bytes_at(at, 1).is_some()
        })
    }

    /// The cost of the samples that landed in inlined copies of the functions that are `wanted`.
    pub fn cost_inlined(&self, symbols: &Symbols, wanted: impl Fn(&Frame) -> bool) -> u64 {
        let is_within = |hit: &&Hit| {
            let Some((elf, address)) = symbols.elf_address(hit.location) else { return false };
            let mut names =
                elf.frames_at(address).into_iter().rev().skip(1).flat_map(|it| it.function);
            names.any(|name| {
                wanted(&Frame { function: Function::Inlined(name.into()), ..self.frame.clone() })
            })
        };
        self.hits.iter().filter(is_within).map(|hit| hit.totals.cost).sum()
    }
}

/// The functions that have samples.
#[derive(Clone, Debug)]
pub struct Sampled {
    /// By event, and the costliest first.
    pub functions: Vec<SampledFunction>,
    /// By event: all its samples in the window, which shares are taken of.
    pub totals: Vec<Totals>,
}

type Hits = HashMap<(usize, Location, CpuMode, bool), Totals>;

impl Sampled {
    /// Reads the recording of `symbols`.
    pub fn collect(symbols: &Symbols, window: &Window, filter: &Filter) -> Self {
        let recording = symbols.recording();
        let no_totals = || vec![Totals::default(); recording.events().len()];
        let start = || (Resolver::new(symbols, Detail::default(), None), Hits::new(), no_totals());
        let workers = recording.fold(start, |(resolver, hits, all), sample| {
            if !window.holds(sample) {
                return;
            }
            let totals = Totals::of(sample, Weight::Period);
            all[sample.event] += totals;
            if filter.allows_task(recording.timeline(), sample.task) {
                let (location, is_late) = (resolver.location(sample), is_late(symbols, sample));
                *hits.entry((sample.event, location, sample.mode(), is_late)).or_default() +=
                    totals;
            }
        });
        let mut totals = no_totals();
        for (_, _, own) in &workers {
            totals.iter_mut().zip(own).for_each(|(all, own)| *all += *own);
        }
        let hits = summed(workers.into_iter().flat_map(|(_, hits, _)| hits));
        let mut functions = by_function(symbols, hits);
        // A firmware's readings are samples with no address.
        functions.retain(|function| function.hits[0].location != Location::default());
        functions.retain(|function| filter.allows_frame(symbols, &function.frame));
        functions.sort_by_key(|function| (function.event, Reverse(function.totals.cost)));
        Self { functions, totals }
    }

    /// The functions that `name` means: those of that name, with the compiler's clones of them; else
    /// those whose path ends so; else those into which such a function was inlined.
    pub fn named(&self, symbols: &Symbols, name: &str) -> Vec<&SampledFunction> {
        let exact = Filter { symbols: vec![name.to_owned()], ..Filter::default() };
        let is_exact = |frame: &Frame| {
            let is_clone =
                |own: String| own.split("@@").next().map(without_clone_suffixes) == Some(name);
            exact.allows_frame(symbols, frame) || frame.name(symbols).is_some_and(is_clone)
        };
        // perf shows C++ functions with their parameters in a listing, and people copy that.
        let bare =
            name.split_once('(').filter(|(bare, _)| !bare.is_empty()).map_or(name, |it| it.0);
        let is_alike = |frame: &Frame| frame.name(symbols).is_some_and(|own| ends_in(&own, bare));
        let tests: [&(dyn Fn(&SampledFunction) -> bool + Sync); 3] = [
            &|function| is_exact(&function.frame),
            &|function| is_alike(&function.frame),
            &|function| function.cost_inlined(symbols, is_alike) > 0,
        ];
        let mut found = tests.into_iter().map(|test| {
            self.functions.par_iter().filter(|function| test(function)).collect::<Vec<_>>()
        });
        found.find(|found| !found.is_empty()).unwrap_or_default()
    }
}

/// Whether `name` is all or the last parts of `path`, with or without its generic arguments. A
/// runtime's name for a function may also have a result's type, parameters and a file.
fn ends_in(path: &str, name: &str) -> bool {
    let plain = without_generics(path);
    let words = plain.split(' ').filter_map(|word| word.split('(').next());
    let mut paths = [path, &plain].into_iter().chain(words).map(|path| path.trim_end_matches("::"));
    paths.any(|path| {
        let rest = path.strip_suffix(name).filter(|_| !name.is_empty());
        rest.is_some_and(|rest| {
            rest.is_empty() || rest.ends_with([':', '.', '/', '*', '+', '~', '^'])
        })
    })
}

/// `map<int, int>::find` as `map::find`.
pub fn without_generics(name: &str) -> String {
    let (path, operator) = name.split_at(name.rfind("operator").unwrap_or(name.len()));
    let mut depth = 0_u32;
    let outside = path.chars().filter(|character| {
        depth += u32::from(*character == '<');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(u32::from(*character == '>'));
        is_outside
    });
    String::from_iter(outside) + operator
}

fn by_function(symbols: &Symbols, hits: Hits) -> Vec<SampledFunction> {
    let mut hits = Vec::from_iter(hits);
    hits.sort_unstable_by_key(|(key, _)| *key);
    let mut functions = BTreeMap::<(usize, ObjectId, Function), SampledFunction>::new();
    for ((event, location, mode, is_late), totals) in hits {
        let object = location.object;
        let function = match symbols.symbol_at(location) {
            Some((symbol, _)) => Function::Symbol(symbol),
            None => Function::Unnamed(location.offset),
        };
        let sampled = functions.entry((event, object, function.clone())).or_insert_with(|| {
            let frame = Frame { object, function, line: None, offset: 0, mode };
            SampledFunction { event, frame, totals: Totals::default(), hits: Vec::new() }
        });
        sampled.totals += totals;
        sampled.hits.push(Hit { location, is_late, totals });
    }
    functions.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_means_whole_parts_of_a_path() {
        for path in ["find", "map<int, a::b>::find", "app::find<T>", "app::find::<T>", "main.find"]
        {
            assert!(ends_in(path, "find"), "{path}");
        }
        assert!(
            ends_in("JS:*find /app/a.js:1:16", "find") && ends_in("int App.find(long)", "find")
        );
        for path in ["rfind", "find_if", "vector<app::find>", "app::find::next"] {
            assert!(!ends_in(path, "find"), "{path}");
        }
    }
}
