//! What is known of a recording before it starts.

use zerocopy::IntoBytes;

use super::put::Put;
use super::{Features, NAME_UPDATE, NOTE_UPDATE, compress};
use crate::attr::Attr;
use crate::feature::Feature;
use crate::record::RecordKind;

/// `PERF_COMP_ZSTD`.
const ZSTD: u32 = 1;

/// One event of a recording.
#[derive(Clone, Debug)]
pub struct Event {
    /// The name that reports show.
    pub name: String,
    /// As it was opened. The size is worked out when it is written.
    pub attr: Attr,
    /// The kernel's id for each time that it was opened.
    pub ids: Vec<u64>,
}

impl Event {
    /// An event that was opened once.
    pub fn new(name: &str, attr: Attr, id: u64) -> Self {
        Self { name: name.to_owned(), attr, ids: vec![id] }
    }
}

/// Events that were opened together.
#[derive(Clone, Debug)]
pub struct Group {
    /// The word before the braces.
    pub name: Option<String>,
    /// The members' places among the events, leader first.
    pub members: std::ops::Range<usize>,
}

/// Everything in a recording but its records.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// With several, each needs `IDENTIFIER` in its sample type.
    pub events: Vec<Event>,
    /// The groups of more than one event.
    pub groups: Vec<Group>,
    /// The machine.
    pub features: Features,
    /// What whoever reads the recording should be told.
    pub notes: Vec<String>,
    /// The zstd level, if the records are to be compressed.
    pub compression: Option<i32>,
}

impl Description {
    /// `events` on a machine of which only the architecture (`uname -m`) is known.
    pub fn new(arch: &str, events: Vec<Event>) -> Self {
        let mut features = Features::default();
        features.text(Feature::ARCH, arch);
        Self { events, features, ..Self::default() }
    }

    /// The shortest attr that holds what any event uses: a file has one size for all.
    pub(super) fn attr_size(&self) -> u32 {
        let sizes = self.events.iter().map(|event| event.attr.shortest_size());
        sizes.max().unwrap_or(Attr::SIZES[0])
    }

    pub(super) fn put_attr(&self, event: &Event, out: &mut Vec<u8>) {
        let size = self.attr_size();
        out.bytes(&Attr { size, ..event.attr }.as_bytes()[..size as usize]);
    }

    /// The machine's features, and those that follow from the rest of the description.
    pub(super) fn all_features(&self) -> Features {
        let mut features = self.features.clone();
        let out = features.section(Feature::EVENT_DESC);
        out.count(self.events.len()).u32(self.attr_size());
        for event in &self.events {
            self.put_attr(event, out);
            out.count(event.ids.len()).string(&event.name).words(event.ids.iter().copied());
        }
        if !self.groups.is_empty() {
            let out = features.section(Feature::GROUP_DESC).count(self.groups.len());
            for Group { name, members } in &self.groups {
                out.string(name.as_deref().unwrap_or("{anon_group}"));
                out.count(members.start).count(members.len());
            }
        }
        if let Some(level) = self.compression {
            let (version, unknown_ratio) = (0, 0);
            let out = features.section(Feature::COMPRESSED).u32(version).u32(ZSTD);
            out.u32(level as u32).u32(unknown_ratio).count(2 * compress::LARGEST_CONTENT);
        }
        features
    }

    /// The names and notes, as records: at the start of the data they outlast a cut.
    pub(super) fn put_updates(&self, out: &mut Vec<u8>) {
        for event in &self.events {
            if let Some(id) = event.ids.first() {
                put_update(out, NAME_UPDATE, *id, &event.name);
            }
        }
        self.notes.iter().for_each(|note| put_update(out, NOTE_UPDATE, self.first_id(), note));
    }

    /// A note must name some event.
    pub(super) fn first_id(&self) -> u64 {
        self.events.iter().flat_map(|event| &event.ids).next().map_or(0, |id| *id)
    }
}

pub(super) fn put_update(out: &mut Vec<u8>, kind: u64, id: u64, text: &str) {
    out.record(RecordKind::EVENT_UPDATE, 0, |out| {
        out.u64(kind).u64(id).terminated(text.as_bytes(), 8);
    });
}
