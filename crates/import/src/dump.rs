//! Finds copies of buffers in a memory dump or a console log.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use hwtally_buffer::header::{self, Header};
use hwtally_buffer::record::{self, Record};
use hwtally_buffer::text::{self, Line};
use memchr::memmem;

use crate::Error;

const LARGEST_FILE: u64 = 1 << 30;

/// The buffers in some files, in the order in which they were captured.
#[derive(Debug, Default)]
pub struct Dump {
    pub(crate) captures: Vec<Capture>,
    pub(crate) headerless: u64,
}

/// One buffer at one moment, as much of it as arrived.
#[derive(Debug)]
pub(crate) struct Capture {
    pub(crate) header: Header,
    /// Unbroken bytes, each beginning with a record, by their offset among the records.
    spans: Vec<(usize, Vec<u8>)>,
}

impl Capture {
    /// Its whole records, with their offsets. Nothing that follows a damaged one is trusted until
    /// the next span.
    pub(crate) fn records(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.spans.iter().flat_map(|(start, bytes)| {
            let mut rest = &bytes[..];
            std::iter::from_fn(move || {
                let offset = start + bytes.len() - rest.len();
                let (first, others) = record::split(rest)?;
                Record::parse(first)?;
                rest = others;
                Some((offset, first))
            })
        })
    }
}

impl Dump {
    /// Adds the buffers in a file, which must have at least one.
    pub fn read(&mut self, path: &Path) -> Result<(), Error> {
        let unreadable = |cause| Error::Unreadable { path: path.to_owned(), cause };
        let file = File::open(path).map_err(unreadable)?;
        let mut bytes = Vec::new();
        let fits = file.metadata().map_err(unreadable)?.len() <= LARGEST_FILE;
        if !fits
            || file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64
                > LARGEST_FILE
        {
            return Err(Error::TooLarge(path.to_owned()));
        }
        self.add(path, &bytes)
    }

    /// The same for the `bytes` of the file at `path`.
    pub fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Error> {
        let before = (self.captures.len(), self.headerless);
        let printed = printings(bytes).into_iter().map(|lines| assemble(&lines));
        for found in printed.chain(in_memory(bytes)) {
            match found {
                Ok(capture) => self.captures.push(capture),
                Err(header::Error::Version(version)) => {
                    return Err(Error::Version { path: path.to_owned(), version });
                }
                Err(_) => self.headerless += 1,
            }
        }
        let error = match bytes {
            _ if self.captures.len() > before.0 => return Ok(()),
            _ if self.headerless > before.1 => Error::NoHeader,
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Error::Utf16,
            _ => Error::NoBuffer,
        };
        Err(error(path.to_owned()))
    }
}

/// The buffers anywhere in a dump of memory.
fn in_memory(mut rest: &[u8]) -> impl Iterator<Item = Result<Capture, header::Error>> {
    std::iter::from_fn(move || {
        loop {
            let found = &rest[memmem::find(rest, &header::MAGIC)?..];
            rest = &found[header::MAGIC.len()..];
            let header = match Header::parse(found) {
                Ok(header) => header,
                Err(header::Error::NotABuffer) => continue,
                Err(error) => return Some(Err(error)),
            };
            let body = &found[header::SIZE..];
            let records;
            (records, rest) = body.split_at(body.len().min(header.used as usize));
            return Some(Ok(Capture { header, spans: vec![(0, records.to_vec())] }));
        }
    })
}

/// The intact lines of each printing in a log, by offset. Cores may print at the same time.
fn printings(log: &[u8]) -> Vec<BTreeMap<u32, Line>> {
    let mut printings: Vec<BTreeMap<u32, Line>> = Vec::new();
    let mut by_tag: HashMap<u32, usize> = HashMap::new();
    let starts = memmem::find_iter(log, text::PREFIX);
    for line in starts.filter_map(|start| Line::parse(&log[start + text::PREFIX.len()..])) {
        // Two boots may print equal headers and different records.
        let agrees =
            |index: &usize| printings[*index].get(&line.offset).is_none_or(|it| *it == line);
        let index = by_tag.get(&line.tag).copied().filter(agrees).unwrap_or_else(|| {
            printings.push(BTreeMap::new());
            printings.len() - 1
        });
        by_tag.insert(line.tag, index);
        printings[index].insert(line.offset, line);
    }
    printings
}

fn assemble(lines: &BTreeMap<u32, Line>) -> Result<Capture, header::Error> {
    let mut header = Vec::new();
    let mut spans: Vec<(usize, Vec<u8>)> = Vec::new();
    for line in lines.values() {
        let (offset, data) = (line.offset as usize, line.data());
        match (offset.checked_sub(header::SIZE), spans.last_mut(), line.first_record) {
            (None, ..) if offset == header.len() => header.extend(data),
            (Some(offset), Some((start, span)), _) if *start + span.len() == offset => {
                span.extend(data);
            }
            (Some(offset), _, Some(first)) => {
                spans.push((offset + usize::from(first), data[first.into()..].to_vec()));
            }
            _ => {}
        }
    }
    Ok(Capture { header: Header::parse(&header)?, spans })
}
