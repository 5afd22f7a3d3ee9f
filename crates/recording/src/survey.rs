//! Checks chunks ahead of the index, in parallel.
//!
//! Where a chunk's first record starts is known only by walking from the file's start, so a survey
//! guesses. The index uses it only on arriving at that very offset: a wrong guess costs time and
//! changes nothing.

use std::ops::Range;

use hashbrown::HashMap;
use hwtally_format::attr::SampleType;
use hwtally_format::read::{Header, Scanner};
use hwtally_format::record::RecordKind;
use hwtally_format::sample::Sample;

use crate::Options;
use crate::storage::Storage;
use crate::workers::share_out;

/// Small enough to share out evenly, large enough that taking one costs nothing.
const CHUNK_SIZE: usize = 2 << 20;

/// The offset at or after which the chunk that holds `offset` ends.
pub(crate) fn chunk_limit(offset: usize) -> usize {
    (offset + 1).next_multiple_of(CHUNK_SIZE)
}

/// What a run of whole records holds.
pub(crate) struct Survey {
    pub(crate) bytes: Range<usize>,
    /// The earliest and the latest time of its samples.
    pub(crate) first: u64,
    pub(crate) last: u64,
    /// By event.
    pub(crate) samples: Vec<u64>,
    pub(crate) sample_records: u64,
    pub(crate) addressed: u64,
    /// Where its other records are.
    pub(crate) others: Vec<usize>,
}

impl Survey {
    pub(crate) fn empty(offset: usize, events: usize) -> Self {
        let samples = vec![0; events];
        Self {
            bytes: offset..offset,
            first: u64::MAX,
            last: 0,
            samples,
            sample_records: 0,
            addressed: 0,
            others: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, sample: &Sample) {
        let time = sample.time().unwrap_or(0);
        (self.first, self.last) = (self.first.min(time), self.last.max(time));
        self.sample_records += 1;
        self.addressed += u64::from(sample.address().is_some_and(|address| address != 0));
    }
}

/// Surveys the chunks of `data` after the one that it starts in, by their offsets.
pub(crate) fn survey(
    storage: &Storage,
    data: Range<usize>,
    header: &Header,
    options: &Options,
) -> HashMap<usize, Survey> {
    // What a group's reading adds depends on all that came before it.
    if header.events.iter().any(|event| event.attr.sample_type.contains(SampleType::READ)) {
        return HashMap::new();
    }
    let starts: Vec<usize> = (chunk_limit(data.start)..data.end).step_by(CHUNK_SIZE).collect();
    let surveys = share_out(options.threads, &starts, Vec::new, |surveys, start| {
        let found = survey_chunk(&storage[..data.end], *start, header);
        surveys.extend(found.map(|survey| (survey.bytes.start, survey)));
        let covered = *start..chunk_limit(*start).min(data.end);
        options.progress.advance(covered.len());
        storage.release(covered);
    });
    surveys.into_iter().flatten().collect()
}

fn survey_chunk(bytes: &[u8], from: usize, header: &Header) -> Option<Survey> {
    let (scanner, events) = (Scanner::new(bytes, from, header.order), &header.events);
    let mut survey = Survey::empty(scanner.guess_start(events)?, events.len());
    let limit = chunk_limit(from);
    while survey.bytes.end < limit
        && let Some(next) = scanner.at(survey.bytes.end, events)
        && next.record.kind != RecordKind::ATTR
    {
        match &next.sample {
            Some((event, sample)) => {
                survey.add(sample);
                survey.samples[*event] += 1;
            }
            None => survey.others.push(next.offset),
        }
        survey.bytes.end += next.record.size();
    }
    Some(survey).filter(|survey| !survey.bytes.is_empty())
}
