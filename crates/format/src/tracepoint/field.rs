//! One field of a tracepoint, and its value in a sample.

use std::borrow::Cow;

use crate::bytes::{self, ByteOrder};

/// A `field:` line of a format.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name, without any array bounds.
    pub name: String,
    offset: usize,
    size: usize,
    pub(super) signed: bool,
    place: Place,
    /// For an array, the size of one element.
    element_size: Option<usize>,
    is_text: bool,
    pub(super) is_pointer: bool,
}

/// Where the value lies. A field that is not inline holds its offset and length, 16 bits each.
#[derive(Clone, Copy, Debug)]
enum Place {
    Inline,
    FromStart,
    FromField,
}

/// A value in a sample, or one computed from them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Value<'a> {
    /// An integer, sign-extended if its type is signed.
    Integer(i64),
    /// A string.
    Text(Cow<'a, str>),
    /// An array's bytes, and the size of one element.
    Array(&'a [u8], usize),
}

impl Field {
    /// Reads `field:char comm[16]; offset:8; size:16; signed:0;`.
    pub(super) fn parse(line: &str, long_size: u8) -> Option<Self> {
        let part = |key| line.split(';').find_map(|part| part.trim().strip_prefix(key));
        let declaration = part("field:")?.trim();
        let (declared, bound) = match declaration.strip_suffix(']') {
            Some(array) => array.rsplit_once('[').map(|(name, bound)| (name, Some(bound)))?,
            None => (declaration, None),
        };
        let (kind, name) = declared.split_at(declared.rfind([' ', '*'])? + 1);
        let place = match kind.split(' ').next() {
            Some("__data_loc") => Place::FromStart,
            Some("__rel_loc") => Place::FromField,
            _ => Place::Inline,
        };
        let size: usize = part("size:")?.parse().ok()?;
        let is_array = bound.is_some() || size == 0 || !matches!(place, Place::Inline);
        let by_bound = bound.and_then(|bound| size.checked_div(bound.parse().ok()?));
        let is_pointer = kind.contains('*');
        Some(Self {
            name: name.to_owned(),
            offset: part("offset:")?.parse().ok()?,
            size,
            signed: part("signed:") == Some("1"),
            place,
            element_size: is_array.then(|| by_bound.unwrap_or_else(|| type_size(kind, long_size))),
            is_text: is_array && kind.contains("char") && !kind.contains("unsigned") && !is_pointer,
            is_pointer,
        })
    }

    /// Its part of `raw`, unless that is too short to hold it.
    pub(super) fn bytes<'a>(&self, raw: &'a [u8], order: ByteOrder) -> Option<&'a [u8]> {
        let from_field = raw.get(self.offset..)?;
        Some(match self.place {
            Place::Inline if self.size == 0 => from_field,
            Place::Inline => from_field.get(..self.size)?,
            Place::FromStart | Place::FromField => {
                let location = order.u32(from_field, 0)? as usize;
                let base =
                    if matches!(self.place, Place::FromStart) { raw } else { &from_field[4..] };
                base.get(location & 0xffff..)?.get(..location >> 16)?
            }
        })
    }

    pub(super) fn value<'a>(&self, raw: &'a [u8], order: ByteOrder) -> Option<Value<'a>> {
        let bytes = self.bytes(raw, order)?;
        Some(match self.element_size {
            _ if self.is_text => Value::Text(bytes::text(bytes)),
            Some(element_size) => Value::Array(bytes, element_size),
            None => {
                integer(bytes, self.signed, order).map_or(Value::Array(bytes, 1), Value::Integer)
            }
        })
    }
}

/// The integer that fills `bytes`.
pub(super) fn integer(bytes: &[u8], signed: bool, order: ByteOrder) -> Option<i64> {
    let value = match bytes.len() {
        1 => bytes[0].into(),
        2 => order.u16(bytes, 0)?.into(),
        4 => order.u32(bytes, 0)?.into(),
        8 => order.u64(bytes, 0)?,
        _ => return None,
    };
    Some(narrowed(value as i64, bytes.len(), signed))
}

/// `value` as a C integer of `size` bytes would hold it.
pub(super) fn narrowed(value: i64, size: usize, signed: bool) -> i64 {
    let unused = 64 - 8 * size.clamp(1, 8);
    if signed { value << unused >> unused } else { ((value as u64) << unused >> unused) as i64 }
}

/// The size of a C type, going by its name.
pub(super) fn type_size(name: &str, long_size: u8) -> usize {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match () {
        () if has(&["*"]) => long_size.into(),
        () if has(&["long long", "64"]) => 8,
        () if has(&["short", "16"]) => 2,
        () if has(&["char", "8", "bool"]) => 1,
        () if has(&["long", "size_t"]) => long_size.into(),
        () if has(&["int", "32"]) || name.trim() == "unsigned" => 4,
        () => long_size.into(),
    }
}
