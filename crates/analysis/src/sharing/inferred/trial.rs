//! Compares the threads that use each line, pair by pair.

use std::cmp::Reverse;
use std::hash::Hash;

use hashbrown::{HashMap, HashSet};
use hwtally_recording::timeline::Location;
use rayon::prelude::*;

use super::Visit;
use super::encounter::{Company, Encounter, FEWEST, Outcome, Side};
use super::running::{Running, Together};
use crate::IndexMap;
use crate::sharing::Verdict;
use crate::sharing::footprint::{Judgement, bytes_of};

/// Each thread is compared with this many others on a line: those that start there next after it.
const MOST_RIVALS: usize = 32;

/// What became of one line.
#[derive(Default)]
pub(super) struct Finding {
    /// The most suspicious that any two of its threads were, if two used it much.
    pub(super) outcome: Option<Outcome>,
    pub(super) judgement: Judgement,
    /// The threads that may have been waiting for each other, each with the others.
    opponents: HashMap<u32, Vec<u32>>,
}

/// One pair of threads on one line.
struct Meeting {
    line: usize,
    /// The one that uses the lower bytes comes first.
    tids: [u32; 2],
    /// The instruction of each one's first visit.
    code: [Location; 2],
    encounter: Encounter,
    outcome: Outcome,
}

pub(super) struct Trial<'a> {
    threads: &'a HashMap<u32, Running>,
    period: u64,
    line_size: u64,
    /// By the two threads, in order.
    pairs: HashMap<[u32; 2], (Together, Company)>,
}

fn ordered([one, other]: [u32; 2]) -> [u32; 2] {
    [one.min(other), one.max(other)]
}

/// The pairs of threads on a line of which one writes. `visits` are by thread, then by time.
fn pairs_on(visits: &[Visit]) -> Vec<[&[Visit]; 2]> {
    let threads = visits.chunk_by(|one, other| one.tid() == other.tid());
    let writes = |own: &[Visit]| own.iter().any(|visit| visit.touch.direction.writes());
    let mut threads: Vec<(&[Visit], bool)> = threads.map(|own| (own, writes(own))).collect();
    threads.sort_by_key(|(own, _)| own[0].moment);
    let mut pairs = Vec::new();
    for (index, &(own, writes)) in threads.iter().enumerate() {
        let later = threads[index + 1..].iter().filter(|(_, other_writes)| writes || *other_writes);
        pairs.extend(later.take(MOST_RIVALS).map(|(other, _)| [own, other]));
    }
    pairs
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        lines: &[Vec<Visit>],
        threads: &'a HashMap<u32, Running>,
        period: u64,
        line_size: u64,
    ) -> Self {
        let pairs = lines.iter().flat_map(|visits| pairs_on(visits));
        let pairs: HashSet<[u32; 2]> =
            pairs.map(|pair| ordered(pair.map(|own| own[0].tid()))).collect();
        let pairs = pairs.into_iter().filter_map(|tids| {
            let both = [threads.get(&tids[0])?, threads.get(&tids[1])?];
            let together = both[0].alongside(both[1]);
            let company = Company {
                periods: together.length as f64 / period as f64,
                polls: both.map(|thread| thread.polls_within(&together)),
                samples: both[0].samples() + both[1].samples(),
            };
            Some((tids, (together, company)))
        });
        Self { pairs: pairs.collect(), threads, period, line_size }
    }

    fn company(&self, tids: [u32; 2]) -> Company {
        let mut company =
            self.pairs.get(&ordered(tids)).map_or_else(Company::default, |pair| pair.1);
        if tids != ordered(tids) {
            company.polls.reverse();
        }
        company
    }

    /// Judges every line.
    pub(super) fn run(&self, lines: &[Vec<Visit>]) -> Vec<Finding> {
        let meetings = lines.par_iter().enumerate().flat_map_iter(|(line, visits)| {
            pairs_on(visits).into_iter().filter_map(move |pair| self.meet(line, pair))
        });
        let mut meetings: Vec<Meeting> = meetings.collect();
        let mut findings: Vec<Finding> = lines.iter().map(|_| Finding::default()).collect();
        let contending = meetings.iter().filter(|meeting| meeting.outcome == Outcome::Contend);
        let tries = contending.clone().count();
        for meeting in contending {
            findings[meeting.line].judgement.add(meeting.tids, meeting.encounter.relation(tries));
        }
        // Short-lived threads that take the same places in a line, one pair after another.
        let places = |meeting: &Meeting| {
            (meeting.line, meeting.encounter.sides.each_ref().map(|side| side.footprint.touched()))
        };
        self.pool(&mut meetings, &mut findings, places, |_| true);
        // Two threads that share out the elements of an array, over many lines. Only a pattern that
        // repeats from line to line shows here, so one that does not is no sign of true sharing.
        let code = |meeting: &Meeting| (meeting.tids, meeting.code);
        self.pool(&mut meetings, &mut findings, code, |verdict| verdict == Verdict::FalseSharing);
        for meeting in meetings {
            findings[meeting.line].note(&meeting);
        }
        findings
    }

    fn meet(&self, line: usize, mut pair: [&[Visit]; 2]) -> Option<Meeting> {
        pair.sort_by_key(|own| (own.iter().map(|visit| visit.offset).min(), own[0].tid()));
        let tids = pair.map(|own| own[0].tid());
        let (together, _) = self.pairs.get(&ordered(tids))?;
        let company = self.company(tids);
        let [(one, one_times), (other, other_times)] = pair.map(|own| self.side(own, together));
        let met = one.samples > 0 && other.samples > 0;
        let busy = pair.iter().all(|own| own.len() as u64 >= FEWEST);
        let times = [&one_times[..], &other_times[..]];
        let encounter = Encounter::new([one, other], times, self.period, company.periods);
        let outcome = (met || busy).then(|| encounter.outcome(&company))?;
        let code = pair
            .map(|own| own.iter().map(|visit| visit.touch.instruction).min().unwrap_or_default());
        Some(Meeting { line, tids, code, encounter, outcome })
    }

    fn side(&self, visits: &[Visit], together: &Together) -> (Side, Vec<u64>) {
        let (mut side, mut times) = (Side::default(), Vec::new());
        for sample in visits.chunk_by(|one, other| one.moment == other.moment) {
            let Some(time) = together.clock(sample[0].moment) else { continue };
            times.push(time);
            side.samples += 1;
            side.polls += u64::from(sample[0].polls);
            let writes = |atomic| {
                sample
                    .iter()
                    .any(|visit| visit.touch.direction.writes() && visit.touch.atomic == atomic)
            };
            side.atomics += u64::from(writes(true));
            side.plain_stores += u64::from(writes(false));
            // One sample is one piece of evidence, though it may show a load and a store.
            for field in sample.chunk_by(|one, other| one.extent() == other.extent()) {
                let writes = field.iter().any(|visit| visit.touch.direction.writes());
                side.footprint.add(self.line_size, field[0].extent(), 1, writes);
            }
            for visit @ Visit { touch, polls, .. } in sample {
                let bytes = bytes_of(self.line_size, visit.extent());
                if *polls || touch.swaps || (touch.direction.writes() && !touch.atomic) {
                    side.lock_like |= bytes;
                }
                if touch.atomic {
                    side.lock_free |= bytes;
                }
            }
        }
        (side, times)
    }

    /// Adds up meetings that are alike and too thin to judge alone, and judges the sums.
    fn pool<Key: Hash + Eq>(
        &self,
        meetings: &mut [Meeting],
        findings: &mut [Finding],
        key: impl Fn(&Meeting) -> Key,
        accept: impl Fn(Verdict) -> bool,
    ) {
        let mut pools: IndexMap<Key, Vec<&mut Meeting>> = IndexMap::default();
        for meeting in meetings.iter_mut().filter(|meeting| meeting.outcome <= Outcome::Seldom) {
            pools.entry(key(meeting)).or_default().push(meeting);
        }
        for mut members in pools.into_values().filter(|members| members.len() > 1) {
            let (encounter, company) = self.sum(&members);
            let mut judgement = Judgement::default();
            judgement.add(members[0].tids, encounter.relation(1));
            if encounter.outcome(&company) != Outcome::Contend || !accept(judgement.verdict().0) {
                continue;
            }
            members.retain(|member| member.encounter.sides.iter().all(|side| side.samples > 0));
            members.sort_by_key(|member| (member.line, Reverse(member.encounter.samples())));
            for same in members.chunk_by_mut(|one, other| one.line == other.line) {
                findings[same[0].line].judgement.add(same[0].tids, encounter.relation(1));
                same.iter_mut().for_each(|member| member.outcome = Outcome::Contend);
            }
        }
    }

    fn sum(&self, members: &[&mut Meeting]) -> (Encounter, Company) {
        let (mut encounter, mut company) = (Encounter::default(), Company::default());
        let mut pairs = HashSet::new();
        for member in members {
            encounter.absorb(&member.encounter);
            if pairs.insert(member.tids) {
                company.add(&self.company(member.tids));
            }
        }
        let tids: HashSet<u32> = pairs.into_iter().flatten().collect();
        company.samples =
            tids.iter().filter_map(|tid| self.threads.get(tid)).map(Running::samples).sum();
        (encounter, company)
    }

    /// Whether another thread that uses the line was running at the time of the visit.
    pub(super) fn was_opposed(&self, finding: &Finding, visit: &Visit) -> bool {
        finding.opponents.get(&visit.tid()).into_iter().flatten().any(|other| {
            let pair = self.pairs.get(&ordered([visit.tid(), *other]));
            pair.is_some_and(|(together, _)| together.clock(visit.moment).is_some())
        })
    }
}

impl Finding {
    fn note(&mut self, meeting: &Meeting) {
        self.outcome = self.outcome.max(Some(meeting.outcome));
        if meeting.outcome == Outcome::Contend {
            let [one, other] = meeting.tids;
            self.opponents.entry(one).or_default().push(other);
            self.opponents.entry(other).or_default().push(one);
        }
    }
}
