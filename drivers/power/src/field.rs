//! A named run of bits.

/// A named run of bits in a register or an event code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    name: &'static str,
    meaning: &'static str,
    low: u8,
    width: u8,
    values: &'static [(u64, &'static str)],
}

impl Field {
    pub(crate) const fn new(name: &'static str, high: u8, low: u8, meaning: &'static str) -> Self {
        Self { name, meaning, low, width: high - low + 1, values: &[] }
    }

    pub(crate) const fn with_values(self, values: &'static [(u64, &'static str)]) -> Self {
        Self { values, ..self }
    }

    /// The manual's name for it or, in an event code, the one in Linux's `format` folder.
    pub const fn name(self) -> &'static str {
        self.name
    }

    /// What it does, as a phrase.
    pub const fn meaning(self) -> &'static str {
        self.meaning
    }

    /// What one of its values stands for, if the values have names.
    pub fn value_name(self, value: u64) -> Option<&'static str> {
        self.values.iter().find(|(known, _)| *known == value).map(|(_, name)| *name)
    }

    /// Its least significant bit.
    pub const fn low(self) -> u8 {
        self.low
    }

    /// Its most significant bit.
    pub const fn high(self) -> u8 {
        self.low + self.width - 1
    }

    /// Its bits, in place.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width) << self.low
    }

    /// Its value in `word`.
    #[inline]
    pub const fn get(self, word: u64) -> u64 {
        (word & self.mask()) >> self.low
    }

    /// Whether any of its bits is set in `word`.
    #[inline]
    pub const fn is_set(self, word: u64) -> bool {
        word & self.mask() != 0
    }

    /// `value` moved into place, without the bits that do not fit.
    #[inline]
    pub const fn place(self, value: u64) -> u64 {
        (value << self.low) & self.mask()
    }
}
