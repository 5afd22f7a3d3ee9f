//! Writes perf.data, in this machine's byte order, and builds the records that go in it.
//!
//! ```
//! use hwtally_format::attr::{Attr, AttrFlags, SampleType};
//! use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields, Writer};
//!
//! let sample_type = SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::PERIOD;
//! let attr = Attr { sample_type, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() };
//! let description = Description::new("x86_64", vec![Event::new("cycles", attr, 1)]);
//!
//! let mut records = Records::new(&attr, 1);
//! records.task(70, 70).exec("app").mmap2(&Mapping::code("/bin/app", 0x1000..0x2000, 0));
//! records.time(500).sample(&SampleFields { ip: 0x1234, ..SampleFields::default() });
//!
//! let mut writer = Writer::file(std::io::Cursor::new(Vec::new()), &description)?;
//! writer.records(records.as_bytes());
//! writer.finish()?;
//! assert!(writer.into_inner().into_inner().starts_with(b"PERFILE2"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod compress;
mod description;
mod features;
mod file;
mod pipe;
mod put;
mod records;
mod sample;
mod tracing;
mod writer;

pub use description::{Description, Event, Group};
pub use features::{Cache, Features, Node, Topology};
pub use records::{AuxBuffer, Backing, IdPlace, Mapping, Records};
pub use sample::SampleFields;
pub use tracing::TracingData;
pub use writer::{Sink, Writer};

use crate::attr::SampleType;
use crate::bytes::ByteOrder;
use crate::feature::Feature;
use crate::record::Record;

pub(crate) const PIPE_HEADER_SIZE: usize = 16;
/// `struct perf_file_section`: an offset and a size.
pub(crate) const SECTION_SIZE: usize = 16;
/// `PERF_EVENT_UPDATE__NAME`.
pub(crate) const NAME_UPDATE: u64 = 2;
/// The type of an `EVENT_UPDATE` record whose text is a note for the user. perf passes over it.
pub(crate) const NOTE_UPDATE: u64 = u64::from_le_bytes(*b"hwtally\0");

/// The fields that `sample_id_all` adds to other records, in order.
pub(crate) const ID_ORDER: [SampleType; 6] = {
    use SampleType as Field;
    [Field::TID, Field::TIME, Field::ID, Field::STREAM_ID, Field::CPU, Field::IDENTIFIER]
};

/// Set in a file's header until the recorder has finished it. Its section is never to be read.
pub(crate) const UNFINISHED: Feature = Feature(255);

/// "PERFILE2" when written little-endian.
const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");

/// The whole records at the start of `bytes`, which are in this machine's byte order.
pub fn native_records(mut bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let order = if cfg!(target_endian = "big") { ByteOrder::Big } else { ByteOrder::Little };
    std::iter::from_fn(move || {
        let record = Record::parse(bytes, order)?;
        bytes = &bytes[record.size()..];
        Some(record)
    })
}
