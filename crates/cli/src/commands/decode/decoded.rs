//! A value taken apart, before it is shown.

use std::ops::RangeInclusive;

use hwtally_format::bytes::set_bits;

/// A field that the driver's accessor of the same name reads.
macro_rules! field {
    ($register:ident($value:expr).$accessor:ident, $name:literal, $meaning:expr) => {
        Field::probed(
            $name,
            |bit| u64::from($register::from_bits(bit as _).$accessor()) != 0,
            $value,
            $meaning,
        )
    };
}
pub(super) use field;

pub(super) struct Decoded {
    /// `MMCR0`, `Event`.
    pub(super) subject: &'static str,
    /// The CPU or PMU whose layout was used, where that matters.
    pub(super) context: Option<String>,
    pub(super) value: u64,
    /// What it amounts to, as labelled facts.
    pub(super) findings: Vec<(String, String)>,
    /// Most significant first.
    pub(super) fields: Vec<Field>,
    /// Whether its manual counts bits from the most significant, as IBM's do.
    pub(super) ibm_numbering: bool,
}

pub(super) struct Field {
    pub(super) name: String,
    /// 0 for the value itself; 1 to 3 for an event's `config1` to `config3`.
    pub(super) word: usize,
    pub(super) mask: u64,
    pub(super) value: u64,
    pub(super) meaning: String,
    /// Whether zero says something here, rather than "off".
    pub(super) zero_matters: bool,
}

impl Decoded {
    pub(super) fn new(subject: &'static str, value: u64, mut fields: Vec<Field>) -> Self {
        fields.sort_by_key(|field| (field.word, field.mask.leading_zeros()));
        Self { subject, context: None, value, findings: Vec::new(), fields, ibm_numbering: false }
    }

    pub(super) fn add_finding(&mut self, label: impl Into<String>, fact: impl Into<String>) {
        self.findings.push((label.into(), fact.into()));
    }

    /// The value of the field called `name`.
    pub(super) fn value_of(&self, name: &str) -> u64 {
        self.fields.iter().find(|field| field.name == name).map_or(0, |field| field.value)
    }

    /// The set bits that belong to no known field.
    pub(super) fn unknown_bits(&self) -> u64 {
        let own = self.fields.iter().filter(|field| field.word == 0);
        own.fold(self.value, |left, field| left & !field.mask)
    }

    pub(super) fn unknown_bits_warning(&self) -> Option<String> {
        let (subject, value, unknown) = (self.subject, self.value, self.unknown_bits());
        (unknown != 0).then(|| {
            format!("{subject} {value:#x}: bits {unknown:#x} are in no field that hwtally knows")
        })
    }
}

impl Field {
    /// The field of `word` that lies under `mask`.
    pub(super) fn new(name: &str, mask: u64, word: u64, meaning: impl Into<String>) -> Self {
        let bits = set_bits(mask).rev();
        let value = bits.fold(0, |value, bit| value << 1 | word >> bit & 1);
        Self {
            name: name.to_owned(),
            word: 0,
            mask,
            value,
            meaning: meaning.into(),
            zero_matters: false,
        }
    }

    /// The fields of `word`, from rows of a name, a mask and a meaning.
    pub(super) fn each<'a>(
        rows: impl IntoIterator<Item = &'a (&'a str, u64, &'a str)>,
        word: u64,
    ) -> impl Iterator<Item = Self> {
        rows.into_iter().map(move |(name, mask, meaning)| Self::new(name, *mask, word, *meaning))
    }

    /// The field that `is_set` looks at. Probing it leaves the layout to the one crate that owns it.
    pub(super) fn probed(
        name: &str,
        is_set: impl Fn(u64) -> bool,
        word: u64,
        meaning: impl Into<String>,
    ) -> Self {
        let mask = (0..u64::BITS).map(|bit| 1 << bit).filter(|&bit| is_set(bit)).sum();
        Self::new(name, mask, word, meaning)
    }

    pub(super) fn even_if_zero(self) -> Self {
        Self { zero_matters: true, ..self }
    }

    /// Its runs of bits, highest first.
    pub(super) fn runs(&self) -> Vec<RangeInclusive<u32>> {
        let bits: Vec<u32> = set_bits(self.mask).rev().collect();
        bits.chunk_by(|high, low| *high == low + 1).map(|run| run[run.len() - 1]..=run[0]).collect()
    }
}
