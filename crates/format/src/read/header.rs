//! What describes a recording: the file header, or the records that stand in for it in a pipe.

use std::io;
use std::ops::Range;

use super::events::{Events, parse_attr};
use super::features::{self, Features};
use super::{MOST_EVENTS, ReadError};
use crate::attr::{Attr, kind};
use crate::bytes::{self, ByteOrder, Cursor};
use crate::feature::Feature;
use crate::record::{Record, RecordKind};
use crate::tracepoint::Tracepoints;
use crate::watch::{WATCH_UPDATE, Watch};
use crate::write::{
    Description, NAME_UPDATE, NOTE_UPDATE, PIPE_HEADER_SIZE, SECTION_SIZE, UNFINISHED, Writer,
};

const FEATURE_BITMAP_OFFSET: usize = 72;

/// What a note from the recorder is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoteKind {
    /// Where memory samples came from, and why.
    MemorySource,
    /// A timer was sampled in place of cycles, as the event's name also shows.
    TimerForCycles,
    /// Something that may affect the result.
    Warning,
}

impl NoteKind {
    /// A note's record holds only text, so these words are a part of the format.
    fn of(text: &str) -> Self {
        if text.starts_with(crate::MEMORY_SOURCE_NOTE) {
            Self::MemorySource
        } else if text.contains(crate::CPU_CLOCK_NOTE) {
            Self::TimerForCycles
        } else {
            Self::Warning
        }
    }
}

/// Everything about a recording but its samples and side-band records.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The producer's byte order.
    pub order: ByteOrder,
    /// Whether it was written to a pipe.
    pub is_pipe: bool,
    /// The events.
    pub events: Events,
    /// The machine and the command.
    pub features: Features,
    /// The formats of the tracepoints among the events.
    pub tracepoints: Tracepoints,
    /// What the recorder wants its reader to know.
    pub notes: Vec<(NoteKind, String)>,
    /// What watchpoints saw of suspect cache lines.
    pub watches: Vec<Watch>,
    /// Where the records lie.
    pub data: Range<usize>,
    /// The recorder never closed the file.
    pub unfinished: bool,
    /// The file ends before its header says that it does.
    pub cut: bool,
    /// Sections that could not be read.
    pub damaged_features: Vec<Feature>,
}

impl Header {
    /// Reads the start of a recording. In a pipe, the rest arrives through [`Self::absorb`].
    pub fn parse(file: &[u8]) -> Result<Self, ReadError> {
        let order = Self::byte_order(file)?;
        let bad_header = ReadError::BadHeader("header");
        let mut header = Self { order, ..Self::default() };
        let Some(size) = order.u64(file, 8) else { return Err(bad_header) };
        if size == PIPE_HEADER_SIZE as u64 {
            return Ok(Self { is_pipe: true, data: PIPE_HEADER_SIZE..file.len(), ..header });
        }
        let fixed = (order.u64(file, 16), header.section(file, 24), header.section(file, 40));
        let (Some(entry_size), Some(attrs), Some(data)) = fixed else { return Err(bad_header) };
        header.read_attrs(file, attrs, entry_size as usize)?;
        if data.start < FEATURE_BITMAP_OFFSET {
            return Err(bad_header);
        }
        // perf fills in the size of the data, and writes the sections after it, only at its end.
        header.unfinished = data.is_empty() && data.start < file.len();
        header.cut = data.end > file.len();
        let end = if header.unfinished || header.cut { file.len() } else { data.end };
        header.data = data.start.min(end)..end;
        if size > FEATURE_BITMAP_OFFSET as u64 && !header.unfinished && !header.cut {
            header.read_features(file, data.end);
        }
        Ok(header)
    }

    /// What a reader would make of the start of a recording with this description.
    pub fn describing(description: &Description) -> io::Result<Self> {
        let mut writer = Writer::file(io::Cursor::new(Vec::new()), description)?;
        // A file with no records looks unfinished, and its sections would not be read.
        writer.finish_round();
        writer.finish()?;
        Self::parse(writer.into_inner().get_ref()).map_err(io::Error::other)
    }

    /// The byte order that a recording's first eight bytes announce.
    pub fn byte_order(start: &[u8]) -> Result<ByteOrder, ReadError> {
        match start.first_chunk() {
            Some(b"PERFILE2") => Ok(ByteOrder::Little),
            Some(b"2ELIFREP") => Ok(ByteOrder::Big),
            // The first version's magic is a string, so only the header's size tells.
            Some(b"PERFFILE") if start.get(8) == Some(&0) => Ok(ByteOrder::Big),
            Some(b"PERFFILE") => Ok(ByteOrder::Little),
            _ if start.is_empty() => Err(ReadError::Empty),
            _ => Err(ReadError::NotARecording),
        }
    }

    fn section(&self, bytes: &[u8], at: usize) -> Option<Range<usize>> {
        let start = usize::try_from(self.order.u64(bytes, at)?).ok()?;
        let size = usize::try_from(self.order.u64(bytes, at.checked_add(8)?)?).ok()?;
        Some(start..start.saturating_add(size))
    }

    fn read_attrs(&mut self, file: &[u8], at: Range<usize>, size: usize) -> Result<(), ReadError> {
        let damaged = || ReadError::BadHeader("list of events");
        let attr_size = size.checked_sub(SECTION_SIZE).filter(|n| *n >= Attr::SIZES[0] as usize);
        let attr_size = attr_size.ok_or_else(damaged)?;
        let entries = file.get(at).ok_or_else(damaged)?.chunks_exact(size);
        if entries.len() > MOST_EVENTS {
            return Err(ReadError::TooManyEvents);
        }
        let mut unclaimed = file.len();
        for entry in entries {
            let ids = self.section(entry, attr_size).and_then(|ids| file.get(ids));
            let ids = ids.ok_or_else(damaged)?;
            // Lists that overlap would let a small file claim any amount of memory.
            unclaimed = unclaimed.checked_sub(ids.len()).ok_or_else(damaged)?;
            self.events.add(parse_attr(&entry[..attr_size], self.order), self.ids(ids))?;
        }
        if self.events.is_empty() { Err(damaged()) } else { Ok(()) }
    }

    fn ids(&self, bytes: &[u8]) -> Vec<u64> {
        bytes.chunks_exact(8).filter_map(|id| self.order.u64(id, 0)).collect()
    }

    fn read_features(&mut self, file: &[u8], table: usize) {
        for (index, feature) in self.flagged_features(file).into_iter().enumerate() {
            if feature == UNFINISHED {
                self.unfinished = true;
                continue;
            }
            let section = self.section(file, table + index * SECTION_SIZE);
            match section.and_then(|section| file.get(section)) {
                Some(body) => self.read_feature(feature, body),
                None => self.cut = true,
            }
        }
    }

    fn flagged_features(&self, file: &[u8]) -> Vec<Feature> {
        let flagged = |word_bits: u8| -> Vec<Feature> {
            let word = |bit: u8| {
                let offset = FEATURE_BITMAP_OFFSET + usize::from((bit - bit % word_bits) / 8);
                let narrow = || self.order.u32(file, offset).map(u64::from);
                if word_bits == 64 { self.order.u64(file, offset) } else { narrow() }.unwrap_or(0)
            };
            (0..=u8::MAX)
                .filter(|bit| word(*bit) >> (bit % word_bits) & 1 != 0)
                .map(Feature)
                .collect()
        };
        // The bitmap is of the producer's longs. Every producer stores a host name, which tells
        // their width where it matters.
        let narrow = flagged(32);
        if narrow.contains(&Feature::HOSTNAME) { narrow } else { flagged(64) }
    }

    fn read_feature(&mut self, feature: Feature, body: &[u8]) {
        let cursor = Cursor::new(body, self.order);
        let read = match feature {
            _ if body.is_empty() => Some(()),
            // A producer that lays sections out its own way also names events its own way.
            Feature::EVENT_DESC if !self.damaged_features.is_empty() => Some(()),
            Feature::EVENT_DESC => self.read_event_names(cursor),
            Feature::TRACING_DATA => self.read_tracepoints(body),
            _ => self.features.read(feature, cursor),
        };
        let list =
            if read.is_some() { &mut self.features.present } else { &mut self.damaged_features };
        if !list.contains(&feature) {
            list.push(feature);
        }
    }

    fn read_event_names(&mut self, mut body: Cursor) -> Option<()> {
        let (count, attr_size) = (body.u32()?, body.u32()?);
        for index in 0..count as usize {
            let (_attr, id_count) = (body.take(attr_size)?, body.u32()?);
            let (name, ids) = (body.sized_text()?, body.words(id_count.into())?);
            let by_id = ids.get(0).and_then(|id| self.events.with_id(id));
            self.events.rename(by_id.unwrap_or(index), name);
        }
        Some(())
    }

    fn read_tracepoints(&mut self, body: &[u8]) -> Option<()> {
        self.tracepoints = Tracepoints::parse(body)?;
        for index in 0..self.events.len() {
            let event = &self.events[index];
            if event.attr.kind == kind::TRACEPOINT
                && !event.named_by_recorder
                && let Some(format) = self.tracepoints.get(event.attr.config)
            {
                self.events.rename(index, format.name.clone());
            }
        }
        Some(())
    }

    /// Takes in `record` if it is one of those that describe the recording.
    pub fn absorb(&mut self, record: &Record) -> Result<(), ReadError> {
        match record.kind {
            RecordKind::ATTR => {
                let attr = parse_attr(record.body, self.order);
                let ids = record.body.get(attr.size.max(Attr::SIZES[0]) as usize..);
                self.events.add(attr, self.ids(ids.unwrap_or_default()))?;
            }
            RecordKind::FEATURE => {
                let mut body = record.cursor();
                if let Some(Ok(number)) = body.u64().map(u8::try_from) {
                    self.read_feature(Feature(number), body.rest());
                }
            }
            RecordKind::TRACING_DATA => self.read_feature(Feature::TRACING_DATA, record.payload),
            RecordKind::BUILD_ID => self.features.build_ids.extend(features::build_id(record)),
            RecordKind::EVENT_UPDATE => _ = self.update_event(record.cursor()),
            _ => {}
        }
        Ok(())
    }

    fn update_event(&mut self, mut body: Cursor) -> Option<()> {
        let (what, id) = (body.u64()?, body.u64()?);
        let text = bytes::text(body.rest()).into_owned();
        match what {
            WATCH_UPDATE => self.watches.extend(Watch::read(body)),
            NAME_UPDATE => self.events.rename(self.events.with_id(id)?, text),
            NOTE_UPDATE if self.notes.iter().all(|(_, known)| *known != text) => {
                self.notes.push((NoteKind::of(&text), text));
            }
            _ => {}
        }
        Some(())
    }
}
