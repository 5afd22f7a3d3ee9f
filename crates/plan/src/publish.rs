//! Gives a PMU's settled groups their turns and shares of time, and adds them to the plan.

use crate::constraints::Rules;
use crate::draft::Draft;
use crate::route::{Kind, PmuRequests, RequestedEvent};
use crate::share::shares;
use crate::{Group, Member, Plan, PmuSummary};

pub(crate) fn drafts<R: Rules>(
    rules: &R,
    work: &PmuRequests,
    mut drafts: Vec<Draft<R::Demand>>,
    plan: &mut Plan,
) {
    drafts.sort_by_key(Draft::first_wanted);
    let mut layouts: Vec<_> = drafts.iter_mut().map(|draft| &mut draft.assignments).collect();
    let turns = rules.keep_apart(&mut layouts);
    let flags: Vec<_> = drafts.iter().zip(turns).map(|(draft, turn)| draft.flags(turn)).collect();
    let coexist = |running: &[usize]| {
        rules.coexist(
            &running.iter().flat_map(|&draft| &drafts[draft].assignments).collect::<Vec<_>>(),
        )
    };
    let shares = R::PACKS.then(|| shares(&flags, coexist));
    for (index, draft) in drafts.iter().enumerate() {
        let share = shares.as_ref().map(|shares| shares[index]);
        let share =
            share.filter(|share| rules.is_sure_of(*share)).or(unconstrained_share(work.kind));
        let (group, served) = draft.finish(rules, work.pmu, flags[index], share);
        if share == Some(0.0) {
            let name = &draft.events[0].event.name;
            plan.warn(format!("{name} will never count: pinned events leave its group no room"));
        }
        let shares_pmu =
            || (0..drafts.len()).any(|other| other != index && coexist(&[index, other]));
        rules
            .caveats(&draft.assignments, |assignment| draft.name(assignment), shares_pmu)
            .into_iter()
            .for_each(|caveat| plan.warn(caveat));
        plan.push(group, &served);
    }
    if let (Some(name), Kind::Hardware) = (work.pmu, work.kind) {
        plan.pmus.push(PmuSummary { name: name.to_owned(), description: rules.describe() });
    }
}

/// Adds a group of one event that uses no counter whose constraints are known.
pub(crate) fn alone(asked: RequestedEvent, plan: &mut Plan) {
    let group = Group {
        pmu: asked.pmu_name().map(str::to_owned),
        members: vec![Member::as_asked(asked.event)],
        share: unconstrained_share(asked.kind),
        turn: 0,
        registers: Vec::new(),
    };
    plan.push(group, &[(asked.at, 0)]);
}

fn unconstrained_share(kind: Kind) -> Option<f64> {
    (kind == Kind::Software).then_some(1.0)
}
