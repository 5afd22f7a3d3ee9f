//! The file form, kept whole all the while that it grows.
//!
//! ```text
//! header | ids | attrs | early sections | data ... | table of sections | late sections
//! ```
//!
//! The format fixes only the table's place, so the sections that are known at the start go ahead
//! of the data. Each append then needs to rewrite just the table and the header, and a file whose
//! recorder is killed is still one that any reader takes.

use std::collections::BTreeMap;
use std::io::{self, Seek, SeekFrom, Write};

use super::put::Put;
use super::{Description, Features, MAGIC, SECTION_SIZE, UNFINISHED, native_records};
use crate::feature::Feature;

const FILE_HEADER_SIZE: usize = 104;

/// `struct perf_file_section`: an offset and a size.
type Section = [u64; 2];

pub(super) struct Layout {
    attr_size: u64,
    attrs: Section,
    data: Section,
    early: BTreeMap<Feature, Section>,
}

impl Layout {
    /// Writes a file that has no records yet.
    pub(super) fn start(
        out: &mut (impl Write + Seek),
        description: &Description,
    ) -> io::Result<Self> {
        let mut front = vec![0; FILE_HEADER_SIZE];
        let mut attrs = Vec::new();
        for event in &description.events {
            description.put_attr(event, &mut attrs);
            attrs.words(place(&mut front, zerocopy::IntoBytes::as_bytes(&event.ids[..])));
        }
        let attrs = place(&mut front, &attrs);
        let features = description.all_features().0.into_iter();
        let early = features.map(|(feature, body)| (feature, place(&mut front, &body))).collect();
        let attr_size = u64::from(description.attr_size()) + SECTION_SIZE as u64;
        let layout = Self { attr_size, attrs, data: [front.len() as u64, 0], early };
        out.write_all(&front)?;
        layout.seal(out, None)?;
        Ok(layout)
    }

    fn data_end(&self) -> u64 {
        self.data[0] + self.data[1]
    }

    /// Adds `records` to the data. If the disk fills, those that fit with the table are kept.
    pub(super) fn append(
        &mut self,
        out: &mut (impl Write + Seek),
        records: &[u8],
    ) -> io::Result<()> {
        self.unseal(out)?;
        let start = self.data_end();
        out.seek(SeekFrom::Start(start))?;
        let table_size = (self.early.len() + 1) * SECTION_SIZE;
        let written = out.write_all(records).and_then(|()| out.write_all(&vec![0; table_size]));
        self.data[1] += match written {
            Ok(()) => records.len(),
            Err(_) => {
                let room = out.stream_position()?.saturating_sub(start) as usize;
                let fitting = &records[..room.saturating_sub(table_size)];
                native_records(fitting).map(|record| record.size()).sum()
            }
        } as u64;
        written.and(self.seal(out, None).map(drop))
    }

    /// Stops the header from pointing to the table, which may then be overwritten.
    pub(super) fn unseal(&self, out: &mut (impl Write + Seek)) -> io::Result<()> {
        self.write_header(out, [UNFINISHED])
    }

    /// Writes the table and then the header. `late` marks the file as finished. Returns its length.
    pub(super) fn seal(
        &self,
        out: &mut (impl Write + Seek),
        late: Option<&Features>,
    ) -> io::Result<u64> {
        let unfinished = Features([(UNFINISHED, Vec::new())].into());
        let late = &late.unwrap_or(&unfinished).0;
        let mut sections = self.early.clone();
        let mut end = self.data_end() + ((sections.len() + late.len()) * SECTION_SIZE) as u64;
        for (feature, body) in late {
            sections.insert(*feature, [end, body.len() as u64]);
            end += body.len() as u64;
        }
        let mut trailer = Vec::new();
        late.values().fold(trailer.words(sections.values().flatten().copied()), |trailer, body| {
            trailer.bytes(body)
        });
        out.seek(SeekFrom::Start(self.data_end()))?;
        out.write_all(&trailer)?;
        self.write_header(out, sections.into_keys())?;
        Ok(end)
    }

    fn write_header(
        &self,
        out: &mut (impl Write + Seek),
        features: impl IntoIterator<Item = Feature>,
    ) -> io::Result<()> {
        let mut bitmap = [0; 4];
        for Feature(number) in features {
            bitmap[usize::from(number / 64)] |= 1 << (number % 64);
        }
        let no_event_types = [0, 0];
        let mut header = Vec::with_capacity(FILE_HEADER_SIZE);
        header.words([MAGIC, FILE_HEADER_SIZE as u64, self.attr_size]);
        header.words(self.attrs).words(self.data).words(no_event_types).words(bitmap);
        out.rewind()?;
        out.write_all(&header)
    }
}

/// Appends `body` to the front of the file, keeping what follows aligned, and says where it is.
fn place(front: &mut Vec<u8>, body: &[u8]) -> Section {
    let section = [front.len() as u64, body.len() as u64];
    let end = (front.len() + body.len()).next_multiple_of(8);
    front.bytes(body).resize(end, 0);
    section
}
