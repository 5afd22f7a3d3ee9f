//! The recording's events, which must all be known before its first sample is written.

use std::collections::BTreeMap;

use hwtally_buffer::Event;
use hwtally_buffer::record::{Counts, Record};
use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_format::write;

use crate::Error;
use crate::run::Stream;

const MOST_EVENTS: usize = 256;

/// What a count is. Counts of one event in different roles overlap, and are never added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Sampled,
    Region,
    Reading,
}

/// One event of the recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) role: Role,
    pub(super) event: Event,
    /// A record may have an event more than once, as with different filters. The first is 1.
    occurrence: usize,
}

impl Key {
    pub(super) fn sampled(event: Event) -> Self {
        Self { role: Role::Sampled, event, occurrence: 1 }
    }

    pub(super) fn each(role: Role, counts: Counts) -> impl Iterator<Item = (Self, Option<u64>)> {
        let mut seen = BTreeMap::new();
        counts.map(move |(event, count)| {
            let occurrence = *seen.entry(event).and_modify(|times| *times += 1).or_insert(1);
            (Self { role, event, occurrence }, count)
        })
    }

    pub(super) fn name(self) -> String {
        match self.occurrence {
            1 => self.event.to_string(),
            later => format!("{}#{later}", self.event),
        }
    }
}

/// Each event's attr and id. Sampled events come first, so that reports open with them.
pub(super) struct Events(BTreeMap<Key, (Attr, u64)>);

impl Events {
    pub(super) fn of(streams: &[Stream], timed: bool) -> Result<Self, Error> {
        use SampleType as Field;
        let mut common = Field::IDENTIFIER | Field::IP | Field::TID | Field::CPU | Field::PERIOD;
        common.set(Field::TIME, timed);
        let mut attrs = BTreeMap::new();
        let mut note = |key: Key, fields| {
            let attr = attrs.entry(key).or_insert_with(|| Attr {
                kind: kind::RAW,
                config: key.event.code,
                sample_period: 1,
                sample_type: common,
                // There is no Linux kernel in it, whose symbols perf would otherwise look for.
                flags: AttrFlags::SAMPLE_ID_ALL | AttrFlags::EXCLUDE_KERNEL,
                ..Attr::default()
            });
            attr.sample_type |= fields;
            let too_many = Error::TooMany { what: "events", limit: MOST_EVENTS };
            if attrs.len() > MOST_EVENTS { Err(too_many) } else { Ok(()) }
        };
        for record in streams.iter().flat_map(Stream::records) {
            let (role, counts) = match record {
                Record::Sample(sample, mut callers) => {
                    let mut fields = Field::empty();
                    let access = Field::ADDR | Field::DATA_SRC | Field::WEIGHT_STRUCT;
                    fields.set(access, sample.access.is_some());
                    fields.set(Field::CALLCHAIN, sample.link.or(callers.next()).is_some());
                    note(Key::sampled(sample.event), fields)?;
                    continue;
                }
                Record::Region { counts, .. } => (Role::Region, counts),
                Record::Readings { totals, .. } => (Role::Reading, totals),
            };
            Key::each(role, counts).try_for_each(|(key, _)| note(key, Field::empty()))?;
        }
        if attrs.is_empty() {
            return Err(Error::Empty);
        }
        Ok(Self(attrs.into_iter().zip(1..).map(|((key, attr), id)| (key, (attr, id))).collect()))
    }

    pub(super) fn get(&self, key: Key) -> &(Attr, u64) {
        &self.0[&key]
    }

    pub(super) fn described(&self) -> Vec<write::Event> {
        let describe = |(key, (attr, id)): (&Key, &(Attr, u64))| {
            let prefix = match key.role {
                Role::Sampled => "",
                Role::Region => "region:",
                Role::Reading => "reading:",
            };
            write::Event::new(&format!("{prefix}{}", key.name()), *attr, *id)
        };
        self.0.iter().map(describe).collect()
    }
}
