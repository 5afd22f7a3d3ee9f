//! Sets what watchpoints saw beside the timer's verdicts.
//!
//! The timer measures the cost. Watchpoints see the accesses that it misses, and so can find the
//! other party to a line, or show that threads have bytes in common after all.

use hashbrown::HashMap;
use hwtally_format::record::CpuMode;
use hwtally_format::watch::{Hit, WATCHED_BYTES, Watch};
use hwtally_recording::timeline::Location;
use hwtally_symbols::{Architecture, ElfAddress};

use super::access::LineAccess;
use super::interleaving::{LEAST_PRESENCE, LEAST_PRESENCE_OF_STORES, Outcome};
use super::pairs::LineResult;
use super::pools::AMPLE;
use super::watch::Sighting;
use crate::decoded::FunctionCache;
use crate::sharing::line::{Contender, Row, RowKey, SampleInfo};
use crate::sharing::{Counts, Verdict};
use crate::symbols::Symbols;

/// One watch may have met a rare moment, unless the timer saw the same threads apart too.
const FEWEST_WATCHES: u32 = 2;

/// The verdicts of several watches.
#[derive(Clone, Copy, Default)]
struct Votes {
    watches: u32,
    /// In the order of [`Verdict::ALL`].
    by_verdict: [u32; 4],
}

impl Votes {
    fn add(&mut self, sighting: &Sighting) {
        self.watches += 1;
        sighting.verdict.into_iter().for_each(|verdict| self.by_verdict[verdict as usize] += 1);
    }

    /// The verdict of three quarters of those that have one. The other thread may not have been
    /// running, so a quarter of all watches is enough.
    fn verdict(&self, fewest: u32) -> Option<Verdict> {
        let cast: u32 = self.by_verdict.iter().sum();
        Verdict::ALL.into_iter().filter(|it| *it != Verdict::Unknown).find(|verdict| {
            let votes = self.by_verdict[*verdict as usize];
            votes >= fewest && 4 * votes >= 3 * cast && 4 * votes >= self.watches
        })
    }
}

/// A process, and the start of a line in it.
type Place = (u32, u64);

/// A recording's watches.
pub(super) struct Watched<'a> {
    line_size: u64,
    by_line: HashMap<Place, Vec<(&'a Watch, Sighting)>>,
}

impl<'a> Watched<'a> {
    pub(super) fn new(watches: &'a [Watch], line_size: u64) -> Self {
        let mut by_line: HashMap<Place, Vec<_>> = HashMap::new();
        for watch in watches.iter().filter(|_| line_size >= WATCHED_BYTES) {
            let place = (watch.pid, watch.address - watch.address % line_size);
            by_line.entry(place).or_default().push((watch, Sighting::of(watch)));
        }
        Self { line_size, by_line }
    }

    pub(super) fn lines(&self) -> u64 {
        self.by_line.len() as u64
    }

    fn at(&self, pid: u32, address: u64) -> &[(&'a Watch, Sighting)] {
        self.by_line.get(&(pid, address - address % self.line_size)).map_or(&[], Vec::as_slice)
    }

    fn of_line(&self, accesses: &[LineAccess]) -> &[(&'a Watch, Sighting)] {
        accesses.first().map_or(&[], |any| self.at(any.task.pid, any.inferred.address))
    }

    /// Whether another thread was seen in the way at this address's line.
    pub(super) fn saw_rival(&self, pid: u32, address: u64) -> bool {
        self.at(pid, address).iter().any(|(_, sighting)| sighting.verdict.is_some())
    }

    /// The pairs of threads that were seen in each other's way.
    pub(super) fn pairs(&self) -> impl Iterator<Item = [u32; 2]> {
        self.by_line.values().flatten().flat_map(pairs)
    }

    /// `all` is the summed period of all samples.
    pub(super) fn judge(
        &self,
        lines: &[Vec<LineAccess>],
        pools: &[usize],
        results: &mut [LineResult],
        all: u64,
    ) {
        let mut pooled: HashMap<usize, (Votes, f64)> = HashMap::new();
        for ((accesses, pool), result) in lines.iter().zip(pools).zip(&*results) {
            let (votes, weight) = pooled.entry(*pool).or_default();
            let sightings = self.of_line(accesses);
            sightings.iter().for_each(|(_, sighting)| votes.add(sighting));
            if !sightings.is_empty() || result.apart.is_some() {
                *weight += accesses.iter().map(presence).sum::<f64>() / all as f64;
            }
        }
        for ((accesses, pool), result) in lines.iter().zip(pools).zip(results) {
            let (sightings, (pool_votes, weight)) = (self.of_line(accesses), pooled[pool]);
            let mut own = Votes::default();
            sightings.iter().for_each(|(_, sighting)| own.add(sighting));
            let votes = if own.watches >= FEWEST_WATCHES { own } else { pool_votes };
            let is_seen_apart = result.apart.is_some() || result.verdict.blames_layout();
            let once = own.verdict(1).filter(|it| is_seen_apart && *it == Verdict::FalseSharing);
            if let Some(verdict) = votes.verdict(FEWEST_WATCHES).or(once) {
                let was_contended = result.is_contended();
                self.apply(verdict, sightings, weight >= 1.0, result);
                result.is_pooled |= !was_contended && accesses.len() < AMPLE;
            }
        }
    }

    fn apply(
        &self,
        seen: Verdict,
        sightings: &[(&Watch, Sighting)],
        matters: bool,
        result: &mut LineResult,
    ) {
        let rivals = sightings.iter().find_map(|(watch, sighting)| {
            let rival = sighting.rival.filter(|_| sighting.verdict == Some(seen))?;
            let suspect = (watch.tid, watch.suspect.offset);
            Some([suspect, (rival.tid, rival.piece.offset)].map(|(tid, offset)| Contender {
                tid,
                offset: (watch.address % self.line_size) as u16 + u16::from(offset),
            }))
        });
        let rivals = rivals.or(result.apart.filter(|_| seen == Verdict::FalseSharing));
        // Watchpoints cannot tell a lock's own fields from a queue's two ends, but the timer can.
        let overrules = match (result.is_contended().then_some(result.verdict), seen) {
            (None, _) if result.outcome == Some(Outcome::InTurns) || !matters => false,
            (None | Some(Verdict::Unknown), seen) => seen != Verdict::Mixed && rivals.is_some(),
            (Some(Verdict::TrueSharing), seen) => seen == Verdict::FalseSharing && rivals.is_some(),
            (Some(Verdict::FalseSharing), seen) => seen != Verdict::FalseSharing,
            (Some(Verdict::Mixed), _) => false,
        };
        if overrules {
            result.partners.extend(sightings.iter().flat_map(pairs));
            result.decide(seen, rivals.or(result.rivals));
        }
        result.is_confirmed =
            result.is_contended() && result.verdict.blames_layout() == seen.blames_layout();
    }

    /// Rows for the line's frequent uses that no timer sample shows.
    pub(super) fn unsampled_rows(
        &self,
        symbols: &Symbols,
        functions: &mut FunctionCache,
        accesses: &[LineAccess],
    ) -> Vec<(RowKey, Row)> {
        let mut rows = Vec::new();
        for (watch, Sighting { uses, .. }) in self.of_line(accesses) {
            let is_written = |hit: &Hit| {
                uses.iter()
                    .any(|it| (it.tid, it.piece, it.only_writes) == (hit.tid, hit.piece, true))
            };
            for hit in uses.iter().filter(|hit| hit.only_writes || !is_written(hit)) {
                let start = watch.address + u64::from(hit.piece.offset);
                let is_sampled = accesses.iter().any(|it| {
                    let at = it.inferred.address;
                    it.tid() == hit.tid
                        && (it.writes() || !hit.only_writes)
                        && at < start.saturating_add(hit.piece.size.into())
                        && start < at.saturating_add(it.inferred.size.into())
                });
                rows.extend(
                    (!is_sampled).then(|| self.row(symbols, functions, &accesses[0], hit, start)),
                );
            }
        }
        rows
    }

    /// `beside` is any access to the line.
    fn row(
        &self,
        symbols: &Symbols,
        functions: &mut FunctionCache,
        beside: &LineAccess,
        hit: &Hit,
        address: u64,
    ) -> (RowKey, Row) {
        let (recording, space, moment) = (symbols.recording(), beside.space, hit.time);
        let traps_after = recording.architecture() == Some(Architecture::X86_64);
        let within = hit.ip.wrapping_sub(traps_after.into());
        let code = recording.timeline().locate(space, moment, CpuMode::User, within);
        let into = functions.at(code).and_then(|(function, _, pc)| {
            function.instruction_holding(pc).map(|ElfAddress(start)| pc.0 - start)
        });
        let (exact, into) = (into.is_some(), into.unwrap_or(0));
        let task = recording.timeline().last_seen(beside.task.pid, hit.tid);
        let latest =
            SampleInfo { moment, task, space, address, ip: within.wrapping_sub(into), exact };
        let row = Row {
            size: Some(hit.piece.size.into()),
            writes: hit.only_writes,
            ..Row::new(latest, Counts { watched: 1, ..Counts::default() }, Some(hit.cpu))
        };
        let code = Location { offset: code.offset.wrapping_sub(into), ..code };
        (RowKey { offset: (address % self.line_size) as u16, tid: hit.tid, code }, row)
    }
}

/// The access's time, over the least share of all time that makes such accesses matter.
fn presence(access: &LineAccess) -> f64 {
    match access.writes() && !access.inferred.atomic {
        true => access.period as f64 / LEAST_PRESENCE_OF_STORES,
        false if access.inferred.blamed && !access.polls => access.period as f64 / LEAST_PRESENCE,
        false => 0.0,
    }
}

fn pairs<'s>((watch, sighting): &'s (&Watch, Sighting)) -> impl Iterator<Item = [u32; 2]> + 's {
    sighting.uses.iter().map(|hit| [watch.tid, hit.tid])
}
