//! Plans everything that one PMU has to count.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::constraints::{Assignment, Changes, Rules};
use crate::draft::Draft;
use crate::explain::FailedGroup;
use crate::outcome::EventIndex;
use crate::pack::{Bin, Set, pack};
use crate::route::{PmuRequests, RequestPart, RequestedEvent};
use crate::{Binding, Options, Plan, Refusal, Split, publish};

pub(crate) fn schedule<R: Rules>(
    rules: &R,
    work: &PmuRequests,
    options: &Options,
    plan: &mut Plan,
) {
    let mut scheduler =
        Scheduler { rules, plan, drafts: Vec::new(), items: Vec::new(), bundles: Vec::new() };
    // Metrics come last, so that they find the events that are counted anyway.
    let is_metric = |part: &&RequestPart| matches!(part.binding, Binding::Metric { .. });
    for part in
        work.parts.iter().filter(|part| !is_metric(part)).chain(work.parts.iter().filter(is_metric))
    {
        match part.binding {
            Binding::Braced | Binding::Weak => scheduler.add_braces(part),
            Binding::Loose => scheduler.add_loose(part),
            Binding::Metric { together } => scheduler.add_metric(part, together),
        }
    }
    scheduler.pack_bundles(R::PACKS && !options.separate);
    publish::drafts(rules, work, scheduler.drafts, scheduler.plan);
}

/// One thing to count, however many requests want it.
struct Item<'a, D> {
    asked: RequestedEvent<'a>,
    demand: D,
}

/// Requested events that should be in one group, and the item that serves each.
type Bundle = Vec<(EventIndex, usize)>;

/// The members of a group that fits, in the order in which to open them.
type Layout<R> = Vec<Assignment<<R as Rules>::Demand>>;

struct Scheduler<'a, R: Rules> {
    rules: &'a R,
    plan: &'a mut Plan,
    drafts: Vec<Draft<'a, R::Demand>>,
    items: Vec<Item<'a, R::Demand>>,
    bundles: Vec<Bundle>,
}

impl<'a, R: Rules> Scheduler<'a, R> {
    fn add_braces(&mut self, part: &RequestPart<'a>) {
        match self.as_written(part) {
            Ok(assignments) => self.drafts.push(Draft::new(
                part.events.clone(),
                assignments,
                part.counterless.clone(),
            )),
            Err(refusal) if part.binding == Binding::Braced => self.plan.refusals.push(*refusal),
            Err(refusal) => {
                self.plan.splits.push(Split { request: part.request, reason: refusal.reason });
                self.add_loose(part);
                for &member in &part.counterless {
                    publish::alone(member, self.plan);
                }
            }
        }
    }

    fn as_written(&self, part: &RequestPart<'a>) -> Result<Layout<R>, Box<Refusal>> {
        let members = part.events.iter().chain(&part.counterless);
        let Some(leader) = members.min_by_key(|asked| asked.at) else { return Ok(Vec::new()) };
        let demands = part.events.iter().map(|&asked| {
            let demand = self.rules.demand(asked.event, leader.event);
            demand.map_err(|fault| Box::new(invalid(asked, &fault, true)))
        });
        let demands = demands.collect::<Result<Vec<_>, _>>()?;
        let (demands, changes) = (&demands.iter().collect::<Vec<_>>(), Changes::AsWritten);
        self.rules.fit(demands, changes).map_err(|clash| {
            let failed =
                FailedGroup { rules: self.rules, events: &part.events, demands, changes, clash };
            Box::new(failed.refusal(part))
        })
    }

    fn add_loose(&mut self, part: &RequestPart<'a>) {
        for &asked in &part.events {
            let Some((demand, assignments)) = self.alone(part, asked) else { continue };
            let modifiers = &asked.event.modifiers;
            // These speak of a whole group, which the user meant to be this one event.
            if modifiers.pinned || modifiers.exclusive || modifiers.sample_read {
                self.drafts.push(Draft::new(vec![asked], assignments, Vec::new()));
            } else {
                self.bundles.push(vec![(asked.at, self.items.len())]);
                self.items.push(Item { asked, demand });
            }
        }
    }

    /// What `asked` needs and how it sits alone on the PMU; or nothing, and it is refused.
    fn alone(
        &mut self,
        part: &RequestPart,
        asked: RequestedEvent,
    ) -> Option<(R::Demand, Layout<R>)> {
        let refusal = match self.rules.demand(asked.event, asked.event) {
            Err(fault) => invalid(asked, &fault, false),
            Ok(demand) => match self.rules.fit(&[&demand], Changes::Recode) {
                Ok(assignments) => return Some((demand, assignments)),
                Err(clash) => {
                    let (rules, changes) = (self.rules, Changes::Recode);
                    FailedGroup { rules, events: &[asked], demands: &[&demand], changes, clash }
                        .refusal(part)
                }
            },
        };
        self.plan.refusals.push(refusal);
        None
    }

    fn add_metric(&mut self, part: &RequestPart<'a>, together: bool) {
        if self.serve_from_braces(part) {
            return;
        }
        let mut bundle = Bundle::new();
        for &asked in &part.events {
            let Some((demand, _)) = self.alone(part, asked) else { continue };
            let item = Item { asked, demand };
            let known = self.find(&item, &self.items);
            bundle.push((asked.at, known.unwrap_or(self.items.len())));
            if known.is_none() {
                self.items.push(item);
            }
        }
        if together && R::PACKS && !bundle.is_empty() {
            let Some(reason) = self.why_not_together(&items_of(&bundle)) else {
                return self.bundles.push(bundle);
            };
            self.plan.splits.push(Split { request: part.request, reason });
        }
        self.bundles.extend(bundle.into_iter().map(|served| vec![served]));
    }

    /// The first of `items` that counts the same as `wanted`.
    fn find(&self, wanted: &Item<R::Demand>, items: &[Item<R::Demand>]) -> Option<usize> {
        items.iter().position(|item| {
            let (own, other) = (wanted.asked.event, item.asked.event);
            (self.rules.are_equivalent(&wanted.demand, &item.demand) || own.source == other.source)
                && own.modifiers == other.modifiers
                && own.terms == other.terms
        })
    }

    /// Lets a metric read from a group in braces, if one holds all of its events.
    fn serve_from_braces(&mut self, part: &RequestPart<'a>) -> bool {
        let Some(wanted) = self.items_for(&part.events) else { return false };
        let found = self.drafts.iter().enumerate().find_map(|(index, draft)| {
            let held = self.items_for(&draft.events)?;
            let served = wanted.iter().map(|item| Some((item.asked.at, self.find(item, &held)?)));
            Some((index, served.collect::<Option<Bundle>>()?))
        });
        found.map(|(index, served)| self.drafts[index].served.extend(served)).is_some()
    }

    fn items_for(&self, events: &[RequestedEvent<'a>]) -> Option<Vec<Item<'a, R::Demand>>> {
        let demand = |asked: RequestedEvent| self.rules.demand(asked.event, asked.event).ok();
        events.iter().map(|&asked| Some(Item { asked, demand: demand(asked)? })).collect()
    }

    fn why_not_together(&self, items: &[usize]) -> Option<String> {
        let (demands, changes) = (&self.demands(items), Changes::Recode);
        let clash = self.rules.fit(demands, changes).err()?;
        let events = &self.asked(items);
        Some(FailedGroup { rules: self.rules, events, demands, changes, clash }.reason())
    }

    fn demands(&self, items: &[usize]) -> Vec<&R::Demand> {
        items.iter().map(|&item| &self.items[item].demand).collect()
    }

    fn asked(&self, items: &[usize]) -> Vec<RequestedEvent<'a>> {
        items.iter().map(|&item| self.items[item].asked).collect()
    }

    fn pack_bundles(&mut self, packs: bool) {
        let mut bundles = std::mem::take(&mut self.bundles);
        bundles.sort_by_cached_key(|bundle| {
            let choices =
                bundle.iter().map(|&(_, item)| self.rules.choices(&self.items[item].demand));
            (Reverse(bundle.len()), choices.sum::<u32>())
        });
        let sets: Vec<Set> = bundles.iter().map(items_of).collect();
        let pinned = self.drafts.iter().filter(|draft| draft.flags(0).pinned);
        let pinned: Vec<&Assignment<R::Demand>> =
            pinned.flat_map(|draft| &draft.assignments).collect();
        let leaves_room = |assignments: Layout<R>| {
            let together: Vec<_> = pinned.iter().copied().chain(&assignments).collect();
            pinned.is_empty() || self.rules.coexist(&together)
        };
        let fit = |items: &[usize]| self.rules.fit(&self.demands(items), Changes::Recode);
        let bins = pack(&sets, |items| packs && fit(items).is_ok_and(leaves_room));
        for Bin { bundles: held, items } in bins {
            let Ok(assignments) = self.rules.fit(&self.demands(&items), Changes::Recode) else {
                continue;
            };
            let served = held.iter().flat_map(|&bundle| &bundles[bundle]);
            let served = served.map(|&(at, item)| (at, items.partition_point(|&i| i < item)));
            let (events, served) = (self.asked(&items), served.collect());
            self.drafts.push(Draft { events, assignments, counterless: Vec::new(), served });
        }
    }
}

fn items_of(bundle: &Bundle) -> Set {
    bundle.iter().map(|&(_, item)| item).sorted_unstable().dedup().collect()
}

fn invalid(asked: RequestedEvent, fault: &str, whole: bool) -> Refusal {
    Refusal {
        request: asked.at.request,
        events: vec![asked.at.index],
        resource: None,
        reason: format!("{} cannot be counted: {fault}", asked.event.name),
        remedy: None,
        split: Vec::new(),
        whole,
    }
}
