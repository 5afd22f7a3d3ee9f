//! The DDR controller of NXP's i.MX9, by the rules of `hwtally-imx9-ddr`.

use hwtally_events::Event;
use hwtally_imx9_ddr::{self as ddr, Config, Conflict, Encoding, Group, Request, Soc};

use crate::Counter;
use crate::clash::Clash;
use crate::constraints::{AddedEvent, Assignment, Changes, Origin, PmuContext, Rules, take_turns};

/// The bits of `config` that the early driver's `format/event` covers.
const EARLY_EVENT_BITS: u64 = 0xff;

const SEPARATOR: AddedEvent = AddedEvent {
    name: Some("cycles"),
    code: 0,
    why: "groups that all count cycles never run at once, so none rewrites another's filter",
    like: 0,
};

pub(crate) struct Imx9 {
    soc: Soc,
    encoding: Encoding,
    sampling: bool,
}

impl Imx9 {
    pub(super) fn new(PmuContext { pmu, options, .. }: PmuContext) -> Option<Self> {
        let soc =
            Soc::from_identifier(pmu.identifier().filter(|_| pmu.name.starts_with("imx9_ddr"))?)?;
        let is_early = pmu.format("event")?.mask == EARLY_EVENT_BITS;
        let encoding = if is_early { Encoding::Early } else { Encoding::Extended };
        Some(Self { soc, encoding, sampling: options.sampling })
    }

    fn solve<'s>(
        &self,
        assignments: impl IntoIterator<Item = &'s Assignment<Request>>,
    ) -> Option<Group> {
        let requests: Vec<Request> =
            assignments.into_iter().map(|assignment| assignment.demand).collect();
        Group::solve(self.soc, &requests).ok()
    }

    fn can_share(&self, first: &[Assignment<Request>], second: &[Assignment<Request>]) -> bool {
        let both = self.solve(first).zip(self.solve(second));
        both.is_some_and(|(first, second)| first.can_share_with(&second, self.encoding))
    }

    fn lay_out(
        &self,
        requests: &[Request],
        origins: &[Origin],
    ) -> Result<Vec<Assignment<Request>>, Clash> {
        let group = Group::solve(self.soc, requests).map_err(|conflict| match conflict {
            Conflict::Counter { counter, .. } => Clash::Counter(Counter::General(counter.number())),
            Conflict::Filter { .. } => Clash::Setting("the AXI filter"),
            _ => Clash::Full {
                counters: ddr::Counter::all().count() as u8 - 1,
                kind: "event counter",
            },
        })?;
        let assignments = group.openings(self.encoding).map(|opening| {
            let Config { config, config1, config2 } = opening.config;
            Assignment {
                origin: origins[opening.index],
                demand: requests[opening.index].on(opening.counter),
                open: Some([config, config1, config2]),
                code: Some(config),
                counter: Some(Counter::General(opening.counter.number())),
            }
        });
        Ok(assignments.collect())
    }

    fn add_cycles(&self, assignments: &mut Vec<Assignment<Request>>) {
        let (mut requests, mut origins): (Vec<_>, Vec<_>) =
            assignments.iter().map(|assignment| (assignment.demand, assignment.origin)).unzip();
        requests.push(ddr::Event::CYCLES.into());
        origins.push(Origin::Added(SEPARATOR));
        // This fails only for a group that counts cycles already.
        if let Ok(with_cycles) = self.lay_out(&requests, &origins) {
            *assignments = with_cycles;
        }
    }
}

impl Rules for Imx9 {
    type Demand = Request;

    fn describe(&self) -> String {
        let driver = if self.encoding == Encoding::Early { "early" } else { "Linux 6.12" };
        format!("{} DDR controller, with the {driver} driver's encoding", self.soc)
    }

    fn demand(&self, event: &Event, _: &Event) -> Result<Request, String> {
        if self.sampling {
            return Err("the DDR controller counts, but cannot sample".into());
        }
        if event.modifiers.levels_chosen {
            return Err("the DDR controller cannot tell user space from the kernel".into());
        }
        let config = event.encoding().map_or_else(Config::default, |encoding| Config {
            config: encoding.config,
            config1: encoding.config1,
            config2: encoding.config2,
        });
        // The early driver's names leave out the counter, which gives a code its meaning.
        let mut words = event.name.split(['/', ',', ':']);
        let name = words.find(|word| ddr::Event::named(self.soc, word).is_some());
        Request::from_named_config(self.soc, name.unwrap_or_default(), config)
            .map_err(|error| error.to_string())
    }

    fn fit(&self, demands: &[&Request], _: Changes) -> Result<Vec<Assignment<Request>>, Clash> {
        let requests: Vec<Request> = demands.iter().map(|&&request| request).collect();
        self.lay_out(&requests, &(0..requests.len()).map(Origin::Requested).collect::<Vec<_>>())
    }

    fn choices(&self, demand: &Request) -> u32 {
        demand.counter().is_none().into()
    }

    fn are_equivalent(&self, first: &Request, second: &Request) -> bool {
        first == second
    }

    fn registers(&self, assignments: &[Assignment<Request>]) -> Vec<(String, u64)> {
        let Some(group) = self.solve(assignments) else { return Vec::new() };
        group.filter_registers().map(|(name, value)| (name.to_lowercase(), value.into())).collect()
    }

    fn keep_apart(&self, groups: &mut [&mut Vec<Assignment<Request>>]) -> Vec<usize> {
        let mut pairs =
            (0..groups.len()).flat_map(|later| (0..later).map(move |first| (first, later)));
        if self.encoding == Encoding::Extended
            && pairs.any(|(first, later)| !self.can_share(groups[first], groups[later]))
        {
            groups.iter_mut().for_each(|assignments| self.add_cycles(assignments));
        }
        take_turns(groups.len(), |first, later| !self.can_share(groups[first], groups[later]))
    }
}
