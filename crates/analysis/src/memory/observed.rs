//! One pass that notes where samples landed, and the addresses that each instruction was seen to use.

use hashbrown::{HashMap, HashSet};
use hwtally_format::attr::SampleType;
use hwtally_format::data_source::Level;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, SpaceId};

use crate::filter::{Filter, SampleFilter, Window};
use crate::frames::Detail;
use crate::inference::Inference;
use crate::resolve::Resolver;
use crate::summed;
use crate::symbols::Symbols;

/// Addresses are kept for about this many samples.
const MOST_SAMPLES: u64 = 200_000;
/// They are kept or dropped in spans of 2^25 ns, so that those kept still follow each other.
const SPAN_BITS: u32 = 25;

/// One use of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Touch {
    pub(crate) space: SpaceId,
    pub(crate) tid: u32,
    pub(crate) moment: u64,
    pub(crate) address: u64,
    pub(crate) writes: bool,
    /// What the loop adds to the address, where only a register says.
    pub(crate) stride: Option<u64>,
}

/// Some samples, added up.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Charge {
    pub(crate) samples: u64,
    period: u64,
    latency: u64,
    /// Those whose level the hardware gave.
    pub(crate) levelled: u64,
    /// Those of them that the second level did not serve.
    pub(crate) missed: u64,
}

impl std::ops::AddAssign for Charge {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.period = self.period.saturating_add(other.period);
        self.latency = self.latency.saturating_add(other.latency);
        self.levelled += other.levelled;
        self.missed += other.missed;
    }
}

/// Where a sample landed, and the access that it is known to have waited for.
pub(crate) type Landing = (Location, Option<Location>);

#[derive(Default)]
pub(crate) struct Observed {
    total: Charge,
    /// In the order of the code.
    pub(crate) landings: Vec<(Landing, Charge)>,
    /// By instruction, each in order.
    pub(crate) touches: HashMap<Location, Vec<Touch>>,
    /// The threads that were sampled at each place.
    pub(crate) threads: HashMap<Location, Vec<u32>>,
}

#[derive(Default)]
struct Tables {
    landings: HashMap<Landing, Charge>,
    touches: HashMap<Location, Vec<Touch>>,
    threads: HashSet<(Location, u32)>,
}

impl Observed {
    pub(crate) fn collect<'a>(
        symbols: &'a Symbols<'a>,
        inference: Option<&'a Inference<'a>>,
        window: &Window,
        filter: &Filter,
    ) -> Self {
        let recording = symbols.recording();
        let thinning = recording.statistics().samples.iter().sum::<u64>() / MOST_SAMPLES + 1;
        let workers = recording.fold(
            || {
                let resolver = Resolver::new(symbols, Detail::default(), None);
                (Tables::default(), SampleFilter::new(symbols, window, filter), resolver)
            },
            |(tables, filter, resolver), sample| {
                if says_of_memory(inference, sample) && filter.allows(sample) {
                    let keeps = (sample.moment >> SPAN_BITS).is_multiple_of(thinning);
                    match inference {
                        Some(inference) => tables.infer(symbols, inference, sample, keeps),
                        None => tables.read(symbols, resolver, sample, keeps),
                    }
                }
            },
        );
        let (mut observed, mut landings, mut threads) =
            (Self::default(), Vec::new(), HashSet::new());
        for (tables, ..) in workers {
            landings.extend(tables.landings);
            threads.extend(tables.threads);
            for (instruction, touches) in tables.touches {
                observed.touches.entry(instruction).or_default().extend(touches);
            }
        }
        observed.touches.values_mut().for_each(|touches| touches.sort_unstable());
        landings.iter().for_each(|(_, charge)| observed.total += *charge);
        threads.into_iter().for_each(|(at, tid)| observed.threads.entry(at).or_default().push(tid));
        observed.landings = summed(landings).into_iter().collect();
        observed.landings.sort_unstable_by_key(|(landing, _)| *landing);
        observed
    }

    /// `charge` as a percentage of all latency, or else of all periods.
    pub(crate) fn percent(&self, charge: &Charge) -> f64 {
        let (part, whole) = match self.total.latency {
            0 => (charge.period, self.total.period),
            latency => (charge.latency, latency),
        };
        100.0 * part as f64 / whole.max(1) as f64
    }

    /// The lines that one thread writes and another uses.
    pub(crate) fn shared_lines(&self, line_size: u64) -> HashSet<(SpaceId, u64)> {
        let mut lines = HashMap::new();
        for touch in self.touches.values().flatten() {
            let line = lines.entry((touch.space, touch.address / line_size));
            let (first, by_others, written) = line.or_insert((touch.tid, false, false));
            *by_others |= touch.tid != *first;
            *written |= touch.writes;
        }
        let shared =
            lines.into_iter().filter(|(_, (_, by_others, written))| *by_others && *written);
        shared.map(|(line, _)| line).collect()
    }

    pub(crate) fn touches_of(&self, instruction: Location) -> &[Touch] {
        self.touches.get(&instruction).map_or(&[], Vec::as_slice)
    }
}

impl Tables {
    fn infer(&mut self, symbols: &Symbols, inference: &Inference, sample: &Sample, keeps: bool) {
        let mut blamed = None;
        inference.accesses(sample, |access| {
            blamed = blamed.or(access.blamed.then_some(access.instruction));
            if keeps {
                let touch = touch(sample, access.address, access.direction.writes());
                let touch = Touch { stride: access.stride.map(u64::from), ..touch };
                self.touches.entry(access.instruction).or_default().push(touch);
            }
        });
        self.land((symbols.recording().locate(sample), blamed), sample, Charge::default());
    }

    fn read(&mut self, symbols: &Symbols, resolver: &Resolver, sample: &Sample, keeps: bool) {
        let Ok(access) = resolver.access(sample) else { return };
        let (instruction, is_exact) = access.instruction(symbols, sample);
        let level = sample.data_source().map(|it| it.level()).filter(|it| *it != Level::Unknown);
        let charge = Charge {
            latency: sample.weight().unwrap_or_default().access,
            levelled: level.is_some().into(),
            missed: level.is_some_and(|it| it == Level::FillBuffer || it > Level::L2).into(),
            ..Charge::default()
        };
        self.land((instruction, is_exact.then_some(instruction)), sample, charge);
        if let Some(address) = access.address.filter(|_| keeps && is_exact) {
            self.touches.entry(instruction).or_default().push(touch(
                sample,
                address,
                access.stores,
            ));
        }
    }

    fn land(&mut self, landing: Landing, sample: &Sample, charge: Charge) {
        *self.landings.entry(landing).or_default() +=
            Charge { samples: 1, period: sample.period, ..charge };
        self.threads.insert((landing.0, sample.task.tid));
    }
}

/// A recording may have other events, whose samples say nothing of memory.
pub(super) fn says_of_memory(inference: Option<&Inference>, sample: &Sample) -> bool {
    match inference {
        Some(_) => sample.attr().infers_accesses(),
        None => sample.attr().sample_type.contains(SampleType::ADDR),
    }
}

fn touch(sample: &Sample, address: u64, writes: bool) -> Touch {
    let (space, tid, moment) = (sample.space, sample.task.tid, sample.moment);
    Touch { space, tid, moment, address, writes, stride: None }
}
