//! A buffer as lines of text, each of which can be checked and placed by itself.
//!
//! A line is [`PREFIX`] and then, in hexadecimal: a tag (4 bytes), an offset (4), the place of the
//! first record that starts in it (1), up to 32 bytes of the buffer, and a checksum of all those (4).

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use crate::{checksum, header, record};

/// What marks a line. Anything may come before it, such as a console's time stamp.
pub const PREFIX: &str = "hwtally:";
/// The most characters in a line.
pub const LONGEST_LINE: usize = PREFIX.len() + 2 * MOST_BYTES;

const BEFORE_DATA: usize = 9;
const MOST_DATA: usize = 32;
const CHECKSUM: usize = 4;
const MOST_BYTES: usize = BEFORE_DATA + MOST_DATA + CHECKSUM;
const NO_RECORD: u8 = 0xff;

/// One line's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    /// The checksum of the header, which tells one printing's lines from another's.
    pub tag: u32,
    /// Where its bytes lie, from the start of the header.
    pub offset: u32,
    /// Where among them a record first starts. Reading resumes there after a lost line.
    pub first_record: Option<u8>,
    data: [u8; MOST_DATA],
    length: u8,
}

impl Line {
    /// Reads the text that follows a [`PREFIX`]. `None` if it is damaged.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let digits = text.iter().take(2 * MOST_BYTES).take_while(|it| it.is_ascii_hexdigit());
        let mut bytes = [0; MOST_BYTES];
        let bytes = &mut bytes[..digits.count() / 2];
        hex::decode_to_slice(&text[..2 * bytes.len()], bytes).ok()?;
        let (checked, sum) = bytes.split_last_chunk()?;
        (checksum(checked) == u32::from_le_bytes(*sum)).then_some(())?;
        let (tag, rest) = checked.split_first_chunk()?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (&first_record, found) = rest.split_first()?;
        let mut data = [0; MOST_DATA];
        data[..found.len()].copy_from_slice(found);
        Some(Self {
            tag: u32::from_le_bytes(*tag),
            offset: u32::from_le_bytes(*offset),
            first_record: Some(first_record).filter(|first| usize::from(*first) < found.len()),
            data,
            length: found.len() as u8,
        })
    }

    /// Its part of the buffer.
    pub fn data(&self) -> &[u8] {
        &self.data[..self.length.into()]
    }
}

struct Printer<'a> {
    tag: u32,
    put_line: &'a mut dyn FnMut(&str),
}

/// The header goes before the records and again after them, so a log may lose either end.
pub(crate) fn print(
    header: &[u8; header::SIZE],
    records: &[AtomicU8],
    put_line: &mut dyn FnMut(&str),
) {
    let mut printer = Printer { tag: checksum(header), put_line };
    printer.header(header);
    let byte_at = |offset: usize| records.get(offset).map_or(0, |byte| byte.load(Relaxed));
    let mut next_record = 0;
    for (line, data) in records.chunks(MOST_DATA).enumerate() {
        let start = line * MOST_DATA;
        let end = start + data.len();
        let first = if next_record < end { (next_record - start) as u8 } else { NO_RECORD };
        while next_record < end {
            let length = u16::from_le_bytes([byte_at(next_record + 1), byte_at(next_record + 2)]);
            next_record += record::PREFIX + usize::from(length);
        }
        printer.line(header::SIZE + start, first, &mut data.iter().map(|byte| byte.load(Relaxed)));
    }
    printer.header(header);
}

impl Printer<'_> {
    fn header(&mut self, header: &[u8; header::SIZE]) {
        for (line, data) in header.chunks(MOST_DATA).enumerate() {
            self.line(line * MOST_DATA, NO_RECORD, &mut data.iter().copied());
        }
    }

    fn line(&mut self, offset: usize, first_record: u8, data: &mut dyn Iterator<Item = u8>) {
        let mut bytes = [0; MOST_BYTES];
        bytes[..4].copy_from_slice(&self.tag.to_le_bytes());
        bytes[4..8].copy_from_slice(&(offset as u32).to_le_bytes());
        bytes[8] = first_record;
        let places = bytes[BEFORE_DATA..][..MOST_DATA].iter_mut();
        let filled = places.zip(data).map(|(place, byte)| *place = byte).count().min(MOST_DATA);
        let (checked, rest) = bytes.split_at_mut(BEFORE_DATA + filled);
        rest[..CHECKSUM].copy_from_slice(&checksum(checked).to_le_bytes());

        let mut text = [0; LONGEST_LINE];
        let (prefix, digits) = text.split_at_mut(PREFIX.len());
        prefix.copy_from_slice(PREFIX.as_bytes());
        let length = PREFIX.len() + 2 * (BEFORE_DATA + filled + CHECKSUM);
        if hex::encode_to_slice(bytes, digits).is_ok()
            && let Ok(text) = str::from_utf8(&text[..length])
        {
            (self.put_line)(text);
        }
    }
}
