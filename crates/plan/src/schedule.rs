//! Plans everything that one PMU has to count.

use std::cmp::Reverse;

use crate::draft::Draft;
use crate::explain::Misfit;
use crate::outcome::Wanted;
use crate::pack::{Bin, Set, pack};
use crate::route::{Asked, Job, Work};
use crate::rules::{Latitude, Rules, Slot};
use crate::{Binding, Options, Plan, Refusal, Split, publish};

pub(crate) fn schedule<R: Rules>(rules: &R, work: &Work, options: &Options, plan: &mut Plan) {
    let mut scheduler =
        Scheduler { rules, plan, drafts: Vec::new(), items: Vec::new(), bundles: Vec::new() };
    // Metrics come last, so that they find the events that are counted anyway.
    let is_metric = |job: &&Job| matches!(job.binding, Binding::Metric { .. });
    for job in
        work.jobs.iter().filter(|job| !is_metric(job)).chain(work.jobs.iter().filter(is_metric))
    {
        match job.binding {
            Binding::Braced | Binding::Weak => scheduler.add_braces(job),
            Binding::Loose => scheduler.add_loose(job),
            Binding::Metric { together } => scheduler.add_metric(job, together),
        }
    }
    scheduler.pack_bundles(R::PACKS && !options.separate);
    publish::drafts(rules, work, scheduler.drafts, scheduler.plan);
}

/// One thing to count, however many requests want it.
struct Item<'a, D> {
    asked: Asked<'a>,
    demand: D,
}

/// Requested events that should be in one group, and the item that serves each.
type Bundle = Vec<(Wanted, usize)>;

/// The members of a group that fits, in the order in which to open them.
type Layout<R> = Vec<Slot<<R as Rules>::Demand>>;

struct Scheduler<'a, R: Rules> {
    rules: &'a R,
    plan: &'a mut Plan,
    drafts: Vec<Draft<'a, R::Demand>>,
    items: Vec<Item<'a, R::Demand>>,
    bundles: Vec<Bundle>,
}

impl<'a, R: Rules> Scheduler<'a, R> {
    fn add_braces(&mut self, job: &Job<'a>) {
        match self.as_written(job) {
            Ok(slots) => {
                self.drafts.push(Draft::new(job.events.clone(), slots, job.riders.clone()))
            }
            Err(refusal) if job.binding == Binding::Braced => self.plan.refusals.push(*refusal),
            Err(refusal) => {
                self.plan.splits.push(Split { request: job.request, reason: refusal.reason });
                self.add_loose(job);
                for &rider in &job.riders {
                    publish::alone(rider, self.plan);
                }
            }
        }
    }

    fn as_written(&self, job: &Job<'a>) -> Result<Layout<R>, Box<Refusal>> {
        let members = job.events.iter().chain(&job.riders);
        let Some(leader) = members.min_by_key(|asked| asked.at) else { return Ok(Vec::new()) };
        let demands = job.events.iter().map(|&asked| {
            let demand = self.rules.demand(asked.event, leader.event);
            demand.map_err(|fault| Box::new(invalid(asked, &fault, true)))
        });
        let demands = demands.collect::<Result<Vec<_>, _>>()?;
        let (demands, latitude) = (&demands.iter().collect::<Vec<_>>(), Latitude::AsWritten);
        self.rules.fit(demands, latitude).map_err(|clash| {
            let misfit =
                Misfit { rules: self.rules, events: &job.events, demands, latitude, clash };
            Box::new(misfit.refusal(job))
        })
    }

    fn add_loose(&mut self, job: &Job<'a>) {
        for &asked in &job.events {
            let Some((demand, slots)) = self.alone(job, asked) else { continue };
            let modifiers = &asked.event.modifiers;
            // These speak of a whole group, which the user meant to be this one event.
            if modifiers.pinned || modifiers.exclusive || modifiers.sample_read {
                self.drafts.push(Draft::new(vec![asked], slots, Vec::new()));
            } else {
                self.bundles.push(vec![(asked.at, self.items.len())]);
                self.items.push(Item { asked, demand });
            }
        }
    }

    /// What `asked` needs and how it sits alone on the PMU; or nothing, and it is refused.
    fn alone(&mut self, job: &Job, asked: Asked) -> Option<(R::Demand, Layout<R>)> {
        let refusal = match self.rules.demand(asked.event, asked.event) {
            Err(fault) => invalid(asked, &fault, false),
            Ok(demand) => match self.rules.fit(&[&demand], Latitude::Recode) {
                Ok(slots) => return Some((demand, slots)),
                Err(clash) => {
                    let (rules, latitude) = (self.rules, Latitude::Recode);
                    Misfit { rules, events: &[asked], demands: &[&demand], latitude, clash }
                        .refusal(job)
                }
            },
        };
        self.plan.refusals.push(refusal);
        None
    }

    fn add_metric(&mut self, job: &Job<'a>, together: bool) {
        if self.serve_from_braces(job) {
            return;
        }
        let mut bundle = Bundle::new();
        for &asked in &job.events {
            let Some((demand, _)) = self.alone(job, asked) else { continue };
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
            self.plan.splits.push(Split { request: job.request, reason });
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
    fn serve_from_braces(&mut self, job: &Job<'a>) -> bool {
        let Some(wanted) = self.items_for(&job.events) else { return false };
        let found = self.drafts.iter().enumerate().find_map(|(index, draft)| {
            let held = self.items_for(&draft.events)?;
            let served = wanted.iter().map(|item| Some((item.asked.at, self.find(item, &held)?)));
            Some((index, served.collect::<Option<Bundle>>()?))
        });
        found.map(|(index, served)| self.drafts[index].served.extend(served)).is_some()
    }

    fn items_for(&self, events: &[Asked<'a>]) -> Option<Vec<Item<'a, R::Demand>>> {
        let demand = |asked: Asked| self.rules.demand(asked.event, asked.event).ok();
        events.iter().map(|&asked| Some(Item { asked, demand: demand(asked)? })).collect()
    }

    fn why_not_together(&self, items: &[usize]) -> Option<String> {
        let (demands, latitude) = (&self.demands(items), Latitude::Recode);
        let clash = self.rules.fit(demands, latitude).err()?;
        let events = &self.asked(items);
        Some(Misfit { rules: self.rules, events, demands, latitude, clash }.reason())
    }

    fn demands(&self, items: &[usize]) -> Vec<&R::Demand> {
        items.iter().map(|&item| &self.items[item].demand).collect()
    }

    fn asked(&self, items: &[usize]) -> Vec<Asked<'a>> {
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
        let pinned = self.drafts.iter().filter(|draft| draft.contender(0).pinned);
        let pinned: Vec<&Slot<R::Demand>> = pinned.flat_map(|draft| &draft.slots).collect();
        let leaves_room = |slots: Layout<R>| {
            let together: Vec<_> = pinned.iter().copied().chain(&slots).collect();
            pinned.is_empty() || self.rules.coexist(&together)
        };
        let fit = |items: &[usize]| self.rules.fit(&self.demands(items), Latitude::Recode);
        let bins = pack(&sets, |items| packs && fit(items).is_ok_and(leaves_room));
        for Bin { bundles: held, items } in bins {
            let Ok(slots) = self.rules.fit(&self.demands(&items), Latitude::Recode) else {
                continue;
            };
            let served = held.iter().flat_map(|&bundle| &bundles[bundle]);
            let served = served.map(|&(at, item)| (at, items.partition_point(|&i| i < item)));
            let (events, served) = (self.asked(&items), served.collect());
            self.drafts.push(Draft { events, slots, riders: Vec::new(), served });
        }
    }
}

fn items_of(bundle: &Bundle) -> Set {
    let mut items: Set = bundle.iter().map(|&(_, item)| item).collect();
    items.sort_unstable();
    items.dedup();
    items
}

fn invalid(asked: Asked, fault: &str, whole: bool) -> Refusal {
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
