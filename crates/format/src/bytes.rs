//! Reads integers and strings in a recording's byte order, without trusting any length.

use std::borrow::Cow;

/// The byte order of the machine that made a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    /// x86, Arm, ppc64le.
    #[default]
    Little,
    /// s390x, ppc64.
    Big,
}

macro_rules! integer_readers {
    ($($integer:ident)*) => {
        impl ByteOrder {$(
            #[doc = concat!("The `", stringify!($integer), "` at `offset`, if `bytes` holds it.")]
            #[inline]
            pub fn $integer(self, bytes: &[u8], offset: usize) -> Option<$integer> {
                let end = offset.checked_add(size_of::<$integer>())?;
                let bytes = bytes.get(offset..end)?.try_into().ok()?;
                Some(match self {
                    Self::Little => $integer::from_le_bytes(bytes),
                    Self::Big => $integer::from_be_bytes(bytes),
                })
            }
        )*}

        impl Cursor<'_> {$(
            #[doc = concat!("Takes a `", stringify!($integer), "`.")]
            #[inline]
            pub fn $integer(&mut self) -> Option<$integer> {
                self.order.$integer(self.take(size_of::<$integer>())?, 0)
            }
        )*}
    };
}

integer_readers!(u16 u32 u64);

/// Takes values from the front of some bytes. Every method gives `None` past their end.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    order: ByteOrder,
}

impl<'a> Cursor<'a> {
    /// A cursor at the start of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { rest: bytes, order }
    }

    /// The order in which integers are read.
    pub fn order(&self) -> ByteOrder {
        self.order
    }

    /// What has not been taken.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Takes `length` bytes.
    #[inline]
    pub fn take(&mut self, length: impl TryInto<usize>) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(length.try_into().ok()?)?;
        self.rest = rest;
        Some(taken)
    }

    /// Takes `count` 64-bit words.
    #[inline]
    pub fn words(&mut self, count: u64) -> Option<Words<'a>> {
        Some(Words { words: self.take(count.checked_mul(8)?)?.as_chunks().0, order: self.order })
    }

    /// Takes a string that ends in a NUL, and the NUL.
    pub fn terminated_text(&mut self) -> Option<Cow<'a, str>> {
        let length = self.rest.iter().position(|byte| *byte == 0)?;
        self.take(length + 1).map(text)
    }

    /// Takes a `perf_header_string`: a length, then padded text.
    pub fn sized_text(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(text(self.take(length)?).into_owned())
    }

    /// Takes a 32-bit count, then that many items. `item` must take at least one byte.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.u32()?).map(|_| item(self)).collect()
    }
}

/// The text in `bytes`, up to the first NUL.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or(bytes))
}

/// The numbers of the bits that are set in `mask`, lowest first.
pub fn set_bits(mask: u64) -> impl DoubleEndedIterator<Item = u32> {
    (0..u64::BITS).filter(move |bit| mask >> bit & 1 == 1)
}

/// An array of 64-bit words inside a record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    order: ByteOrder,
}

impl<'a> Words<'a> {
    /// The number of words.
    #[inline]
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The word at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<u64> {
        self.order.u64(self.words.get(index)?, 0)
    }

    /// The words, in order.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + use<'a> {
        self.words.iter().map(move |word| match self.order {
            ByteOrder::Little => u64::from_le_bytes(*word),
            ByteOrder::Big => u64::from_be_bytes(*word),
        })
    }
}
