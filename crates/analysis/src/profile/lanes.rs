//! Shares out the lanes of a timeline among threads.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashMap;
use hwtally_recording::timeline::Task;

use super::Profile;

/// One thread, or several.
#[derive(Clone, Debug, Default)]
pub struct Lane {
    /// The threads' name; `None` for the lane that takes all that have none of their own.
    pub comm: Option<String>,
    /// The threads.
    pub tids: Vec<u32>,
    /// The cost in each slice of time.
    pub costs: Vec<u64>,
}

/// At most `most` lanes, costliest first, and the lane of each of the profile's contexts.
pub(super) fn lanes(profile: &Profile, event: usize, most: usize) -> (Vec<Lane>, Vec<u16>) {
    let timeline = profile.symbols.recording().timeline();
    let entries = || {
        let all = profile.entries_of(event);
        all.map(|(key, totals)| (profile.contexts[key.context as usize], totals.cost))
    };
    let mut by_task = BTreeMap::<Task, u64>::new();
    entries().for_each(|(context, cost)| add(by_task.entry(context.task).or_default(), cost));
    let mut threads = BTreeMap::<(String, u32), (u64, Vec<Task>)>::new();
    for (task, cost) in by_task {
        let (sum, tasks) = threads.entry((timeline.comm(task).into(), task.tid)).or_default();
        add(sum, cost);
        tasks.push(task);
    }
    let mut threads = Vec::from_iter(threads);
    threads.sort_by_key(|(_, (cost, _))| Reverse(*cost));

    // If there are too many, the costliest keep half of the lanes and the rest share by name.
    let alone = if threads.len() <= most { most } else { most / 2 };
    let slices = profile.slices.as_ref().map_or(1, |slices| slices.count.into());
    let (mut lanes, mut by_name, mut of_task) = (Vec::new(), HashMap::new(), HashMap::new());
    for ((comm, tid), (_, tasks)) in threads {
        let is_shared = lanes.len() >= alone;
        let has_room =
            !is_shared || lanes.len() + 1 < most || by_name.contains_key(&Some(comm.clone()));
        let comm = has_room.then_some(comm);
        let mut add_lane = || {
            lanes.push(Lane { comm: comm.clone(), tids: Vec::new(), costs: vec![0; slices] });
            lanes.len() - 1
        };
        let lane = match is_shared {
            true => *by_name.entry(comm.clone()).or_insert_with(add_lane),
            false => add_lane(),
        };
        lanes[lane].tids.push(tid);
        of_task.extend(tasks.into_iter().map(|task| (task, lane as u16)));
    }
    for (context, cost) in entries() {
        let costs = &mut lanes[usize::from(of_task[&context.task])].costs;
        add(&mut costs[usize::from(profile.slice(context))], cost);
    }
    let lane = |task| of_task.get(task).copied().unwrap_or(0);
    (lanes, profile.contexts.iter().map(|context| lane(&context.task)).collect())
}

fn add(sum: &mut u64, cost: u64) {
    *sum = sum.saturating_add(cost);
}
