//! Picks one run of one image out of a dump, with each of its records exactly once.
//!
//! A log may hold several boots, buffers of other boot stages, and a buffer printed many times.

use std::collections::BTreeMap;

use hwtally_buffer::header::Header;
use hwtally_buffer::record::Record;

use crate::dump::Capture;
use crate::{Dump, Error, Images, Warning};

/// Every buffer of one run.
pub(crate) struct Run<'a> {
    pub(crate) streams: Vec<Stream<'a>>,
    pub(crate) warnings: Vec<Warning>,
}

/// All that one buffer held, from when it was set up.
pub(crate) struct Stream<'a> {
    /// Its latest header.
    pub(crate) header: Header,
    /// How far the firmware was moved.
    pub(crate) bias: u64,
    /// Its contents after each number of drains.
    fillings: BTreeMap<u32, Filling<'a>>,
}

#[derive(Default)]
struct Filling<'a> {
    used: u32,
    by_offset: BTreeMap<usize, &'a [u8]>,
}

impl<'a> Run<'a> {
    pub(crate) fn last(dump: &'a Dump, images: &Images) -> Result<Self, Error> {
        // By core, and then by the buffer's address.
        let mut streams: BTreeMap<(u32, u64), Stream> = BTreeMap::new();
        let (mut runs, mut foreign) = (1, 0);
        for capture in &dump.captures {
            let header = capture.header;
            let Some(bias) = images.bias(&header) else {
                foreign += 1;
                continue;
            };
            let key = (header.core, header.address);
            let mut of_core = streams.range((header.core, 0)..=(header.core, u64::MAX));
            let has_moved = of_core.next().is_some_and(|(_, stream)| stream.bias != bias);
            if has_moved || streams.get(&key).is_some_and(|stream| !stream.continues_in(capture)) {
                streams.clear();
                runs += 1;
            }
            let new = || Stream { header, bias, fillings: BTreeMap::new() };
            streams.entry(key).or_insert_with(new).add(capture);
        }
        let streams: Vec<_> = streams.into_values().collect();
        if streams.is_empty() {
            return Err(Error::OtherBuild(images.firmware.path.clone()));
        }
        if streams.iter().all(|stream| stream.records().next().is_none()) {
            let was_used = streams.iter().any(|stream| stream.missing_bytes() > 0);
            return Err(if was_used { Error::NoWholeRecord } else { Error::Empty });
        }
        let unchecked = streams.iter().any(|stream| stream.header.fingerprint.is_none());
        let general = [
            (runs > 1).then_some(Warning::SeveralRuns(runs)),
            (foreign > 0).then_some(Warning::OtherImages(foreign)),
            (dump.headerless > 0).then_some(Warning::Headerless(dump.headerless)),
            unchecked.then_some(Warning::Unchecked),
        ];
        let each = streams.iter().flat_map(Stream::warnings);
        Ok(Self { warnings: general.into_iter().chain(each).flatten().collect(), streams })
    }
}

impl<'a> Stream<'a> {
    /// Whether `capture` is of this buffer since the same setting up. Boots may start at the same
    /// tick, so the records that both have must agree too.
    fn continues_in(&self, capture: &Capture) -> bool {
        let agrees = |filling: &Filling| {
            let known = |offset| filling.by_offset.get(&offset);
            capture.records().all(|(offset, bytes)| known(offset).is_none_or(|it| *it == bytes))
        };
        self.header.start == capture.header.start
            && self.fillings.get(&capture.header.drains).is_none_or(agrees)
    }

    fn add(&mut self, capture: &'a Capture) {
        let progress = |it: &Header| (it.drains, it.used, it.dropped_full, it.dropped_busy);
        self.header = std::cmp::max_by_key(self.header, capture.header, progress);
        let filling = self.fillings.entry(capture.header.drains).or_default();
        filling.used = filling.used.max(capture.header.used);
        filling.by_offset.extend(capture.records());
    }

    /// In the order in which they were written.
    pub(crate) fn records(&self) -> impl Iterator<Item = Record<'a>> {
        let bytes = self.fillings.values().flat_map(|filling| filling.by_offset.values());
        bytes.filter_map(|bytes| Record::parse(bytes))
    }

    fn missing_bytes(&self) -> u64 {
        let missing = |filling: &Filling| {
            let found: usize = filling.by_offset.values().map(|bytes| bytes.len()).sum();
            u64::from(filling.used).saturating_sub(found as u64)
        };
        self.fillings.values().map(missing).sum()
    }

    fn warnings(&self) -> [Option<Warning>; 4] {
        let Header { core, dropped_full, dropped_busy, drains, .. } = self.header;
        let drains = u64::from(drains) + 1 - self.fillings.len() as u64;
        let bytes = self.missing_bytes();
        [
            (dropped_full > 0).then_some(Warning::Full { core, records: dropped_full }),
            (dropped_busy > 0).then_some(Warning::Busy { core, records: dropped_busy }),
            (drains > 0).then_some(Warning::MissingDrains { core, drains }),
            (bytes > 0).then_some(Warning::Damaged { core, bytes }),
        ]
    }
}
