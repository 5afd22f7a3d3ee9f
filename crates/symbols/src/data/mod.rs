//! Data in source terms: `stats.rx` for a global's address, `Queue.tail` for an operand.

mod location;
mod nodes;
mod path;
mod record;
mod spelling;
mod typed_offset;
mod types;
mod variables;

pub(crate) use self::location::Base;
pub(crate) use self::nodes::tree_field;
pub(crate) use self::record::find as find_record;
pub use self::record::{InRecord, Record, RecordField, RecordId, Role, is_called};
pub use self::spelling::Language;
use self::typed_offset::Indexing;
pub(crate) use self::typed_offset::{Candidate, Root, TypedOffset};
pub(crate) use self::types::Type;
pub(crate) use self::variables::{Globals, offsets_of_register};

/// A named piece of data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// As a person would write it: `slots[3].count`, or `Queue.tail`. Where no member is known,
    /// a symbol and an offset: `slots+0x18`.
    pub path: String,
    /// How far into the field the address is.
    pub offset: u64,
    /// The field's length; 1 if only a symbol is known. A lock or an atomic is one field.
    pub size: u64,
}

/// The type of the object that a byte is in, as perf's keys `type` and `typeoff` have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataType {
    /// `struct Node`, `double`. That of an array is its elements'.
    pub name: String,
    /// Where the byte is in the object.
    pub offset: u64,
    /// The path to the member that holds it, if it has members.
    pub member: Option<String>,
}

/// An address, as offsets into objects of known types.
///
/// Several variables may describe one address: a structure, and the first member of it that an
/// inlined method was called on. All are kept until the place is named. It means something only
/// to the [`Object`](crate::Object) that made it.
#[derive(Clone, Debug)]
pub struct Place(pub(crate) Vec<TypedOffset>);

impl Place {
    pub(crate) fn new(offsets: impl IntoIterator<Item = TypedOffset>) -> Option<Self> {
        Some(Self(offsets.into_iter().collect())).filter(|place| !place.0.is_empty())
    }

    /// The place so many bytes further on.
    pub fn offset(mut self, bytes: i64) -> Self {
        for typed in &mut self.0 {
            typed.offset = typed.offset.saturating_add(bytes);
        }
        self
    }

    /// The place after an unknown multiple of `stride` has been added.
    pub fn strided(mut self, stride: u64) -> Self {
        for typed in &mut self.0 {
            typed.indexing = Indexing::Unknown(match typed.indexing {
                Indexing::Unknown(before) if stride.is_multiple_of(before) => before,
                Indexing::Unknown(before) if !before.is_multiple_of(stride) => 1,
                _ => stride,
            });
        }
        self
    }

    /// The place after an index has been added, with the bytes that it came to if they are known.
    /// If not, subscripts read `[]`, and a place that the index leaves in doubt has no name.
    pub fn indexed(mut self, bytes: Option<i64>) -> Self {
        for typed in &mut self.0 {
            typed.indexing = match (typed.indexing, bytes) {
                (Indexing::Unknown(_), _) | (_, None) => Indexing::Unknown(1),
                (Indexing::None, Some(bytes)) => Indexing::Known(bytes),
                (Indexing::Known(before), Some(bytes)) => {
                    Indexing::Known(before.saturating_add(bytes))
                }
            };
        }
        self.offset(bytes.unwrap_or(0))
    }
}
