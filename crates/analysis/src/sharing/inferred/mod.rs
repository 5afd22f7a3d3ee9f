//! Finds contended lines in timer samples that have registers, and in what watchpoints saw.
//!
//! Each line is judged by its own samples, then with the lines that the same code uses, and last by
//! any watchpoints.

mod access;
mod blind_spots;
mod exclusion;
mod handovers;
mod interleaving;
mod pairs;
mod pools;
mod reader;
mod schedule;
mod unseen;
mod watch;
mod watched;

use std::cmp::Reverse;

use hashbrown::HashMap;

use self::access::LineAccess;
use self::interleaving::{FEWEST_SAMPLES, Outcome};
use self::pairs::{LineResult, Pairs};
use self::reader::Reader;
use self::schedule::Schedule;
use self::watched::Watched;
use super::footprint::NEGLIGIBLE;
use super::line::{Contended, RowKey};
use super::{Basis, Counts, Evidence, Options, Sharing, Source};
use crate::decoded::FunctionCache;
use crate::inference::{Error, NoAddress};
use crate::summed;
use crate::symbols::Symbols;

pub(super) fn analyse(
    symbols: &Symbols,
    line_size: u64,
    options: Options,
) -> Result<Sharing, Error> {
    let (recording, reader) = (symbols.recording(), Reader::new(symbols, line_size)?);
    let watched = Watched::new(&recording.header().watches, line_size);
    let mut first = reader.first_pass(&watched);
    let candidates = first.candidates();
    let schedules = first.ticks.drain().map(|(tid, ticks)| (tid, Schedule::new(ticks))).collect();
    let accesses = reader.by_line(&candidates);
    let pairs = Pairs::new(&accesses, watched.pairs(), &schedules, line_size);
    let (mut results, pools) = (pairs.judge(&accesses), pools::assign(symbols, &accesses));
    pools::judge(&pairs, &accesses, &pools, &mut results);
    watched.judge(&accesses, &pools, &mut results, first.time);

    let (mut lines, mut only_polled) = (Vec::new(), 0);
    let mut functions = FunctionCache::new(symbols);
    for (number, result) in results.iter().enumerate().filter(|(_, it)| it.is_contended()) {
        let accesses = &accesses[number];
        let Some(mut line) = contended(result, accesses, &pairs) else {
            only_polled += 1;
            continue;
        };
        (line.number, line.pool) = (number, result.is_pooled.then_some(pools[number]));
        line.rows.extend(watched.unsampled_rows(symbols, &mut functions, accesses));
        line.merge_rows();
        line.rows.shrink_to_fit();
        lines.push(line);
    }
    unseen::estimate(&reader, &mut lines, &accesses);

    let one_thread = first.threads.are_alone(recording);
    let mut totals = first.totals;
    totals.waits.samples = lines.iter().map(|line| line.counts().waits.samples).sum();
    let mut blind_spots = Vec::new();
    if !one_thread {
        let overlap = blind_spots::overlap(&first.threads, &schedules, &lines);
        blind_spots
            .extend(overlap.or_else(|| blind_spots::line_overlap(&results, &accesses, &lines)));
        blind_spots.extend(blind_spots::addresses(&first));
        blind_spots.extend(blind_spots::thin_lines(totals.samples, &results, &accesses));
        blind_spots.extend(blind_spots::buffered_stores(&first, &accesses, &lines));
    }
    let judged = results.iter().zip(&accesses);
    let evidence = evidence(totals.samples, &first.unaddressed, &schedules, judged);
    let mut sharing = Sharing {
        source: Source::Inferred,
        line_size,
        events: vec![recording.events()[reader.event].name.clone()],
        basis: Basis::Samples,
        totals,
        unaddressed: Counts { samples: totals.samples - evidence.addressed, ..Counts::default() },
        evidence: Some(Evidence { only_polled, watched: watched.lines(), ..evidence }),
        one_thread,
        blind_spots,
        ..Sharing::default()
    };
    sharing.list(symbols, options, (lines, first.time), |sample, rows| {
        reader.accesses(sample, |line, offset, inferred| {
            let key = RowKey { offset, tid: sample.task.tid, code: inferred.instruction };
            rows.extend(candidates.get(&line).map(|number| (*number, key)));
        });
    });
    Ok(sharing)
}

/// The line with its cost. Nothing if padding would only let a thread poll faster.
fn contended(result: &LineResult, accesses: &[LineAccess], pairs: &Pairs) -> Option<Contended> {
    let mut line = Contended {
        verdict: result.verdict,
        rivals: result.rivals,
        is_thin: result.is_pooled && (accesses.len() as u64) < FEWEST_SAMPLES,
        is_confirmed: result.is_confirmed,
        ..Contended::default()
    };
    let mut polls = Vec::new();
    for (access, was_contended) in accesses.iter().zip(pairs.were_contended(result, accesses)) {
        let waits = access.inferred.blamed && was_contended && !access.polls;
        line.cost += if waits { access.period } else { 0 };
        polls.extend(access.polls.then_some(((access.tid(), access.moment), access.period)));
        line.rows.push(access.row(waits));
    }
    polls.dedup();
    let polling = summed(polls.into_iter().map(|((tid, _), period)| (tid, period)));
    line.polling = polling.values().sum();
    let longest = polling.into_values().max().unwrap_or(0);
    (!line.verdict.blames_layout() || line.cost * NEGLIGIBLE >= longest).then_some(line)
}

fn evidence<'a>(
    samples: u64,
    unaddressed: &HashMap<NoAddress, u64>,
    threads: &HashMap<u32, Schedule>,
    lines: impl Iterator<Item = (&'a LineResult, &'a Vec<LineAccess>)>,
) -> Evidence {
    let mut evidence = Evidence {
        addressed: samples - unaddressed.values().sum::<u64>(),
        unaddressed: unaddressed.clone().into_iter().collect(),
        threads: threads.len() as u64,
        concurrent: schedule::concurrent_samples(threads.values()),
        ..Evidence::default()
    };
    evidence.unaddressed.sort_unstable_by_key(|(why, samples)| (Reverse(*samples), *why));
    for (result, _) in lines.filter(|(_, accesses)| accesses.len() as u64 >= 2 * FEWEST_SAMPLES) {
        match result.outcome {
            Some(Outcome::NeverConcurrent) => evidence.never_together += 1,
            Some(Outcome::InTurns) => evidence.taken_in_turns += 1,
            Some(Outcome::TooRare) | None => evidence.seldom_touched += 1,
            Some(Outcome::Contended) => {}
        }
    }
    evidence
}
