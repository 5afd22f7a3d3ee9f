//! Turns a failure to fit into the smallest clash and a way round it.

use itertools::Itertools;

use crate::Refusal;
use crate::clash::{Clash, regrouped};
use crate::constraints::{Changes, Origin, Rules};
use crate::pack::{Set, pack};
use crate::route::{RequestPart, RequestedEvent};

/// Subsets are searched in order of size until this many have been tried.
const SUBSETS_TRIED: usize = 20_000;

/// Events that do not fit in one group.
pub(crate) struct FailedGroup<'a, R: Rules> {
    pub(crate) rules: &'a R,
    pub(crate) events: &'a [RequestedEvent<'a>],
    pub(crate) demands: &'a [&'a R::Demand],
    pub(crate) changes: Changes,
    pub(crate) clash: Clash,
}

impl<R: Rules> FailedGroup<'_, R> {
    pub(crate) fn reason(&self) -> String {
        let (clashing, clash) = self.smallest();
        clash.sentence(&self.names(&clashing))
    }

    /// The refusal of `part`, whose events these are.
    pub(crate) fn refusal(&self, part: &RequestPart) -> Refusal {
        let (clashing, clash) = self.smallest();
        let mut split = self.split();
        if let Some(first) = split.first_mut() {
            first.extend(part.counterless.iter().map(|member| member.event.name.clone()));
        }
        Refusal {
            request: part.request,
            events: clashing.iter().map(|&index| self.events[index].at.index).collect(),
            resource: Some(clash.resource()),
            reason: clash.sentence(&self.names(&clashing)),
            remedy: self.remedy(&split),
            split,
            whole: self.changes == Changes::AsWritten,
        }
    }

    fn remedy(&self, split: &[Vec<String>]) -> Option<String> {
        let mut ways = Vec::new();
        match split.len() {
            0 => {}
            1 => ways.push(format!("write the group as {}", regrouped(split))),
            _ => ways.push(format!("split the group into {}", regrouped(split))),
        }
        if split.len() > 1 && self.rules.fit(self.demands, Changes::Recode).is_ok() {
            ways.push("drop the braces, and equivalent codes will put them in one group".into());
        }
        if self.clash == Clash::Watchdog {
            ways.push("free its counter with `sysctl kernel.nmi_watchdog=0`".into());
        }
        (!ways.is_empty()).then(|| ways.join(", or "))
    }

    fn names(&self, chosen: &[usize]) -> Vec<&str> {
        chosen.iter().map(|&index| self.events[index].event.name.as_str()).collect()
    }

    fn demands_of(&self, chosen: &[usize]) -> Vec<&R::Demand> {
        chosen.iter().map(|&index| self.demands[index]).collect()
    }

    fn clash_among(&self, chosen: &[usize]) -> Option<Clash> {
        let clash = self.rules.fit(&self.demands_of(chosen), self.changes).err()?;
        // Taking its partner away makes an L2/L3 event fail, but that is not the group's fault.
        (clash != Clash::NeedsPmc4 || clash == self.clash).then_some(clash)
    }

    /// The smallest set of the events that clashes, and how it does.
    fn smallest(&self) -> (Set, Clash) {
        let mut prefixes = (1..self.events.len()).map(|len| (0..len).collect::<Set>());
        let mut minimal = prefixes
            .find_map(|set| self.clash_among(&set).map(|clash| (set, clash)))
            .unwrap_or(((0..self.events.len()).collect(), self.clash));
        for dropped in (0..minimal.0.len()).rev() {
            let rest: Set = minimal.0.iter().copied().filter(|&kept| kept != dropped).collect();
            if let Some(clash) = self.clash_among(&rest) {
                minimal = (rest, clash);
            }
        }
        // The first event to lack a partner is at fault, whichever others would lack one alone.
        let sizes = if minimal.1 == Clash::NeedsPmc4 { 0..0 } else { 1..minimal.0.len() };
        let smaller = sizes.flat_map(|size| (0..self.events.len()).combinations(size));
        let mut smaller = smaller.take(SUBSETS_TRIED);
        smaller.find_map(|set| self.clash_among(&set).map(|clash| (set, clash))).unwrap_or(minimal)
    }

    /// The fewest groups that would each be accepted between braces, by their events' names.
    fn split(&self) -> Vec<Vec<String>> {
        let lay_out = |chosen: &[usize]| self.rules.fit(&self.demands_of(chosen), Changes::Reorder);
        let singles: Vec<Set> = (0..self.events.len()).map(|index| vec![index]).collect();
        let bins = pack(&singles, |chosen| lay_out(chosen).is_ok());
        let parts = bins.iter().map(|bin| {
            let assignments = lay_out(&bin.items).ok()?.into_iter();
            let names = assignments.map(|assignment| match assignment.origin {
                Origin::Requested(index) => self.events[bin.items[index]].event.name.clone(),
                Origin::Added(added) => added.name(),
            });
            Some(names.collect())
        });
        parts.collect::<Option<_>>().unwrap_or_default()
    }
}
