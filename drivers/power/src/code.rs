//! Raw event codes, which Linux takes as `config`, and their fields.

use core::fmt;

use crate::Generation::{self, Power8, Power9};
use crate::{Field, Pmc};

/// A raw event code: the number in `perf stat -e r600f4`.
///
/// ```
/// use hwtally_power::{Code, CodeField, Generation::Power9};
///
/// let code = Code(0).with(Power9, CodeField::Pmc, 4)?.with(Power9, CodeField::Pmcxsel, 0xf0)?;
/// assert_eq!(code, Code(0x400f0));
/// assert_eq!(code.get(Power9, CodeField::Pmc), Some(4));
/// assert_eq!(code.get(Power9, CodeField::RadixScope), None);
/// # Ok::<(), hwtally_power::FieldError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Code(pub u64);

impl Code {
    /// Processor cycles, on any programmable counter.
    pub const CYCLES: Self = Self(0x1e);
    /// Completed instructions, on any programmable counter.
    pub const INSTRUCTIONS: Self = Self(0x2);
    /// PMC6's only event: cycles, before POWER10 only while the run latch is set.
    pub const RUN_CYCLES: Self = Self(0x600f4);
    /// PMC5's only event: instructions, before POWER10 only while the run latch is set.
    pub const RUN_INSTRUCTIONS: Self = Self(0x500fa);

    /// The value of `field`, or `None` if this generation has no such field.
    pub fn get(self, generation: Generation, field: CodeField) -> Option<u64> {
        field.layout(generation).map(|layout| layout.get(self.0))
    }

    /// This code with `field` changed to `value`.
    pub fn with(
        self,
        generation: Generation,
        field: CodeField,
        value: u64,
    ) -> Result<Self, FieldError> {
        let layout = field.layout(generation).ok_or(FieldError::Absent { field, generation })?;
        let largest = layout.get(u64::MAX);
        if value > largest {
            return Err(FieldError::TooLarge { field, largest });
        }
        Ok(Self(self.0 & !layout.mask() | layout.place(value)))
    }

    /// The counter that the code names. With none, any programmable counter will do.
    #[inline]
    pub fn counter(self) -> Option<Pmc> {
        Pmc::new(self.value(Power8, CodeField::Pmc) as u8)
    }

    /// Whether it comes from the L2 or L3 cache's event bus, which has rules of its own.
    #[inline]
    pub fn is_l2_l3(self) -> bool {
        matches!(self.value(Power8, CodeField::Unit), 6..=9)
    }

    /// Whether it is one of POWER8's two events whose threshold control is a value to match.
    #[inline]
    pub(crate) fn is_fabric_match(self, generation: Generation) -> bool {
        generation == Power8 && matches!(self.0 & 0xff0fe, 0x30056 | 0x4f052)
    }

    /// The value of `field`, which is 0 where the generation lacks it.
    #[inline(always)]
    pub(crate) fn value(self, generation: Generation, field: CodeField) -> u64 {
        match field.layout(generation) {
            Some(layout) => layout.get(self.0),
            None => 0,
        }
    }

    #[inline(always)]
    pub(crate) fn has(self, generation: Generation, field: CodeField) -> bool {
        self.0 & field.mask(generation) != 0
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Code({self})")
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// Why a field of a code could not be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FieldError {
    /// The generation has no such field.
    #[error("{generation} event codes have no {field} field")]
    Absent {
        /// The field asked for.
        field: CodeField,
        /// The generation that lacks it.
        generation: Generation,
    },
    /// The value is wider than the field.
    #[error("{field} holds at most {largest:#x}")]
    TooLarge {
        /// The field asked for.
        field: CodeField,
        /// The most that it holds.
        largest: u64,
    },
}

/// Declares [`CodeField`] from one table: name, meaning, and bits on POWER8, POWER9 and POWER10.
macro_rules! code_fields {
    ($($variant:ident $name:literal $p8:tt $p9:tt $p10:tt $meaning:literal;)*) => {
        /// A field of an event code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum CodeField {
            $(#[doc = concat!("`", $name, "`: ", $meaning, ".")] $variant,)*
        }

        impl CodeField {
            /// Every field of any generation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in Linux's `format` folder.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Where it lies in this generation's codes, if they have it.
            #[inline(always)]
            pub const fn layout(self, generation: Generation) -> Option<Field> {
                match self {
                    $(Self::$variant => match generation {
                        Power8 => code_fields!(@field $name $meaning $p8),
                        Power9 => code_fields!(@field $name $meaning $p9),
                        _ => code_fields!(@field $name $meaning $p10),
                    },)*
                }
            }
        }
    };
    (@field $name:literal $meaning:literal []) => { None };
    (@field $name:literal $meaning:literal [$high:literal : $low:literal]) => {
        const { Some(Field::new($name, $high, $low, $meaning)) }
    };
}

code_fields! {
    Pmcxsel     "pmcxsel"      [7:0]   [7:0]   [7:0]   "the event within its unit and counter";
    Mark        "mark"         [8:8]   [8:8]   [8:8]   "count only instructions marked for sampling";
    RadixScope  "radix_scope"  []      []      [9:9]   "process or partition scope of radix events";
    Combine     "combine"      [11:11] [11:10] [11:10] "how the unit's event lines are combined";
    Unit        "unit"         [15:12] [15:12] [15:12] "the unit that drives the event bus";
    Pmc         "pmc"          [19:16] [19:16] [19:16] "the counter, or 0 for any of PMC1 to PMC4";
    CacheSel    "cache_sel"    [23:20] [23:20] [21:20] "which cache reloads count";
    SdarMode    "sdar_mode"    []      [51:50] [23:22] "what updates SDAR when nothing is marked";
    SampleMode  "sample_mode"  [28:24] [28:24] [28:24] "which instructions are marked, and how";
    ThreshSel   "thresh_sel"   [31:29] [31:29] [31:29] "what the threshold counter counts";
    ThreshStop  "thresh_stop"  [35:32] [35:32] [35:32] "what stops the threshold counter";
    ThreshStart "thresh_start" [39:36] [39:36] [39:36] "what starts the threshold counter";
    ThreshCmp   "thresh_cmp"   [49:40] [49:40] []      "the threshold, as exponent and mantissa";
    L2l3Sel     "l2l3_sel"     []      []      [44:40] "the set of L2 and L3 events on the bus";
    SrcSel      "src_sel"      []      []      [46:45] "which kind of reload source is matched";
    InvertBit   "invert_bit"   []      []      [47:47] "count the sources that do not match";
    SrcMask     "src_mask"     []      []      [53:48] "the bits of the reload source to compare";
    SrcMatch    "src_match"    []      []      [59:54] "the reload source to match";
    Ifm         "ifm"          [61:60] [61:60] [61:60] "which branches the history buffer keeps";
    Bhrb        "bhrb"         [62:62] [62:62] [62:62] "let user space read the branch history";
    Ebb         "ebb"          [63:63] [63:63] [63:63] "deliver overflows as event-based branches";
}

impl CodeField {
    /// Its bits in this generation's codes: none if they lack it.
    #[inline(always)]
    pub(crate) const fn mask(self, generation: Generation) -> u64 {
        match self.layout(generation) {
            Some(layout) => layout.mask(),
            None => 0,
        }
    }
}

impl fmt::Display for CodeField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A threshold as the hardware holds it: mantissa × 4<sup>exponent</sup>.
///
/// ```
/// use hwtally_power::{Generation::Power10, Threshold};
///
/// let threshold = Threshold::at_most(Power10, 1001);
/// assert_eq!((threshold.bits(), threshold.value()), (0x1fa, 1000));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threshold {
    exponent: u8,
    mantissa: u8,
    mantissa_width: u8,
}

impl Threshold {
    /// The largest threshold that can be held and does not exceed `value`.
    pub fn at_most(generation: Generation, value: u64) -> Self {
        let mantissa_width = Self::mantissa_width(generation);
        let largest = if generation <= Power9 { 127 << 14 } else { 255 << 10 };
        let (mut mantissa, mut exponent) = (value.min(largest), 0);
        while mantissa >> mantissa_width != 0 {
            mantissa /= 4;
            exponent += 1;
        }
        Self { exponent, mantissa: mantissa as u8, mantissa_width }
    }

    /// Reads the form that `thresh_cmp` and MMCRA hold.
    pub fn from_bits(generation: Generation, bits: u64) -> Self {
        let mantissa_width = Self::mantissa_width(generation);
        let mantissa = (bits & ((1 << mantissa_width) - 1)) as u8;
        Self { exponent: (bits >> mantissa_width) as u8 & 7, mantissa, mantissa_width }
    }

    /// The form that `thresh_cmp` and MMCRA hold.
    pub fn bits(self) -> u64 {
        u64::from(self.exponent) << self.mantissa_width | u64::from(self.mantissa)
    }

    /// The number of cycles or events that it stands for.
    pub fn value(self) -> u64 {
        u64::from(self.mantissa) << (2 * self.exponent)
    }

    /// An exponent requires one of the mantissa's two top bits.
    pub(crate) fn is_malformed(self) -> bool {
        self.exponent != 0 && self.mantissa >> (self.mantissa_width - 2) == 0
    }

    fn mantissa_width(generation: Generation) -> u8 {
        if generation <= Power9 { 7 } else { 8 }
    }
}
