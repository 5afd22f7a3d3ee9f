//! The fields of the control and sample registers.
//!
//! Names are those of the Power ISA, Book III, "Performance Monitor Facility". Fields that the ISA
//! leaves to the implementation are named after the event code's field that fills them. Each
//! module's `fields` lists a generation's fields, for programs that explain a value.

use crate::{Field, Generation};

/// Declares a register's fields, each with the generations that have it, and lists them.
macro_rules! fields {
    ($(
        $constant:ident $name:literal [$high:literal : $low:literal] $generations:pat,
        $meaning:literal $(, $values:expr)?;
    )*) => {
        $(
            #[doc = concat!($name, ", bits ", $high, ":", $low, ": ", $meaning, ".")]
            pub const $constant: Field =
                Field::new($name, $high, $low, $meaning)$(.with_values($values))?;
        )*

        fn single_fields(generation: Generation) -> impl Iterator<Item = Field> {
            [$(($constant, matches!(generation, $generations))),*]
                .into_iter()
                .filter_map(|(field, exists)| exists.then_some(field))
        }
    };
}

/// One field for each counter, the first at `[high:low]` and the others `step` bits apart below it.
macro_rules! per_counter {
    ($before:literal [$($n:literal)*] $after:literal, [$high:literal : $low:literal] $step:literal, $meaning:literal) => {
        [$(Field::new(
            concat!($before, $n, $after),
            $high - ($n - 1) * $step,
            $low - ($n - 1) * $step,
            concat!("PMC", $n, ": ", $meaning),
        )),*]
    };
}

/// Monitor Mode Control Register 0: freezing and alerts.
pub mod mmcr0 {
    use super::Generation::{Power10, Power11};
    use super::{Field, Generation};

    const ACCESS: &[(u64, &str)] = &[
        (0, "user space may read the counters"),
        (1, "user space has no access"),
        (2, "user space may read and write PMC1 to PMC6"),
        (3, "user space may read and write PMC1 to PMC4"),
    ];

    fields! {
        FC "FC" [31:31] _, "freeze all counters";
        FCS "FCS" [30:30] _, "freeze in privileged state";
        FCP "FCP" [29:29] _, "freeze in problem state";
        FCM1 "FCM1" [28:28] _, "freeze while the MSR's mark bit is 1";
        FCM0 "FCM0" [27:27] _, "freeze while the MSR's mark bit is 0";
        PMAE "PMAE" [26:26] _, "alerts are enabled (Linux's PMXE)";
        FCECE "FCECE" [25:25] _, "freeze all counters on an enabled condition";
        TBSEL "TBSEL" [24:23] _, "the time base bit whose rise is an event";
        TBEE "TBEE" [22:22] _, "time base events are enabled";
        BHRBA "BHRBA" [21:21] _, "user space may read the branch history";
        EBE "EBE" [20:20] _, "alerts arrive as event-based branches";
        PMCC "PMCC" [19:18] _, "user access", ACCESS;
        PMC1CE "PMC1CE" [15:15] _, "PMC1 going negative is a condition";
        PMCJCE "PMCjCE" [14:14] _, "any of PMC2 to PMC6 going negative is a condition";
        TRIGGER "TRIGGER" [13:13] _, "PMC2 to PMC6 wait for PMC1 to go negative";
        PMCCEXT "PMCCEXT" [9:9] Power10 | Power11, "restrict user reads while PMCC is 0";
        C56RUN "C56RUN" [8:8] Power10 | Power11, "PMC5 and PMC6 ignore the run latch";
        PMAO "PMAO" [7:7] _, "an alert has occurred";
        FC14 "FC14" [5:5] _, "freeze PMC1 to PMC4";
        FC56 "FC56" [4:4] _, "freeze PMC5 and PMC6";
        FCH "FCH" [0:0] _, "freeze in hypervisor state";
    }

    /// The fields that this generation has.
    pub fn fields(generation: Generation) -> impl Iterator<Item = Field> {
        single_fields(generation)
    }
}

/// Monitor Mode Control Register 1: what PMC1 to PMC4 count.
pub mod mmcr1 {
    use super::Generation::{Power8, Power10, Power11};
    use super::{Field, Generation};

    /// The unit of each programmable counter.
    pub const UNIT: [Field; 4] =
        per_counter!("PMC" [1 2 3 4] "UNIT", [63:60] 4, "the unit that drives its event bus");
    /// The event of each programmable counter.
    pub const SEL: [Field; 4] = per_counter!("PMC" [1 2 3 4] "SEL", [31:24] 8, "the event");

    fields! {
        CACHE_SEL "CACHE_SEL" [47:46] _, "which cache reloads count";
        RADIX_SCOPE "RADIX_SCOPE" [45:45] Power10 | Power11, "scope of radix events";
        FAB_MATCH "FAB_MATCH" [43:36] Power8, "the fabric response and type to match";
    }

    /// How each programmable counter combines its unit's event lines.
    #[inline]
    pub const fn combine(generation: Generation) -> &'static [Field; 4] {
        match generation {
            Power8 => {
                &const { per_counter!("PMC" [1 2 3 4] "COMB", [35:35] 1, "how lines combine") }
            }
            _ => &const { per_counter!("PMC" [1 2 3 4] "COMB", [39:38] 2, "how lines combine") },
        }
    }

    /// The fields that this generation has.
    pub fn fields(generation: Generation) -> impl Iterator<Item = Field> {
        UNIT.into_iter().chain(single_fields(generation)).chain(*combine(generation)).chain(SEL)
    }
}

/// Monitor Mode Control Register 2: the states in which each counter is frozen.
pub mod mmcr2 {
    use super::Generation::{Power10, Power11};
    use super::{Field, Generation};

    /// Freezes a counter in privileged state.
    pub const FCS: [Field; 6] =
        per_counter!("FC" [1 2 3 4 5 6] "S", [63:63] 9, "freeze in privileged state");
    /// Freezes a counter in problem state.
    pub const FCP: [Field; 6] =
        per_counter!("FC" [1 2 3 4 5 6] "P", [62:62] 9, "freeze in problem state");
    /// Freezes a counter while the run latch is clear.
    pub const FCWAIT: [Field; 6] =
        per_counter!("FC" [1 2 3 4 5 6] "WAIT", [58:58] 9, "freeze while idle");
    /// Freezes a counter in hypervisor state.
    pub const FCH: [Field; 6] =
        per_counter!("FC" [1 2 3 4 5 6] "H", [57:57] 9, "freeze in hypervisor state");

    fields! {
        L2L3_SEL "L2L3_SEL" [7:3] Power10 | Power11, "the set of L2 and L3 events on the bus";
    }

    /// The fields that this generation has.
    pub fn fields(generation: Generation) -> impl Iterator<Item = Field> {
        [FCS, FCP, FCWAIT, FCH].into_iter().flatten().chain(single_fields(generation))
    }
}

/// Monitor Mode Control Register 3, from POWER10 on: the reload sources that each counter matches.
pub mod mmcr3 {
    use super::{Field, Generation};

    /// The event code's `src_match`, for each programmable counter.
    pub const SRC_MATCH: [Field; 4] =
        per_counter!("PMC" [1 2 3 4] "_SRC_MATCH", [63:58] 15, "the reload source to match");
    /// The event code's `src_mask`.
    pub const SRC_MASK: [Field; 4] =
        per_counter!("PMC" [1 2 3 4] "_SRC_MASK", [57:52] 15, "the source bits to compare");
    /// The event code's `invert_bit`.
    pub const INVERT: [Field; 4] =
        per_counter!("PMC" [1 2 3 4] "_INVERT", [51:51] 15, "count sources that do not match");
    /// The event code's `src_sel`.
    pub const SRC_SEL: [Field; 4] =
        per_counter!("PMC" [1 2 3 4] "_SRC_SEL", [50:49] 15, "the kind of reload source");

    /// The fields that this generation has: none before POWER10.
    pub fn fields(generation: Generation) -> impl Iterator<Item = Field> {
        let all = [SRC_MATCH, SRC_MASK, INVERT, SRC_SEL].into_iter().flatten();
        all.filter(move |_| generation >= Generation::Power10)
    }
}

/// Monitor Mode Control Register A: sampling, thresholds and branch history.
pub mod mmcra {
    use super::Generation::{Power8, Power9, Power10, Power11};
    use super::{Field, Generation};

    const SDAR_MODES: &[(u64, &str)] =
        &[(0, "only marked instructions"), (1, "TLB misses"), (2, "data cache misses")];
    const FILTERS: &[(u64, &str)] = &[
        (0, "all taken branches"),
        (1, "calls"),
        (2, "indirect calls, from POWER10 on"),
        (3, "conditional branches, from POWER10 on"),
    ];

    fields! {
        SDAR_MODE "SDAR_MODE" [43:42] _, "what updates SDAR", SDAR_MODES;
        BHRBRD "BHRBRD" [37:37] Power10 | Power11, "branch history is off";
        IFM "IFM" [31:30] _, "the branch history keeps", FILTERS;
        TECX "TECX" [29:27] _, "the threshold counter's exponent";
        THRESH_SEL "THRESH_SEL" [18:16] _, "what the threshold counter counts";
        THRESH_START "THRESH_START" [15:12] _, "what starts the threshold counter";
        THRESH_STOP "THRESH_STOP" [11:8] _, "what stops the threshold counter";
        ES "ES" [6:4] _, "which instructions are eligible for sampling";
        SM "SM" [2:1] _, "how instructions are picked for sampling";
        SE "SE" [0:0] _, "random sampling is enabled";
    }

    /// The threshold, in the form of [`Threshold::bits`](crate::Threshold::bits).
    #[inline]
    pub const fn thresh_cmp(generation: Generation) -> Field {
        let (high, low) = match generation {
            Power8 => (41, 32),
            Power9 => (54, 45),
            _ => (55, 45),
        };
        Field::new("THRESH_CMP", high, low, "the threshold, as exponent and mantissa")
    }

    /// The threshold counter's mantissa.
    pub const fn tecm(generation: Generation) -> Field {
        let high = if matches!(generation, Power8 | Power9) { 25 } else { 26 };
        Field::new("TECM", high, 19, "the threshold counter's mantissa")
    }

    /// What the threshold counter in `mmcra` has reached.
    pub const fn threshold_count(generation: Generation, mmcra: u64) -> u32 {
        (tecm(generation).get(mmcra) << (2 * TECX.get(mmcra))) as u32
    }

    /// The fields that this generation has.
    pub fn fields(generation: Generation) -> impl Iterator<Item = Field> {
        single_fields(generation).chain([thresh_cmp(generation), tecm(generation)])
    }
}

/// Sampled Instruction Event Register: what happened to the sampled instruction.
pub mod sier {
    use super::{Field, Generation};

    const TYPES: &[(u64, &str)] = &[(1, "load"), (2, "store"), (7, "larx or stcx")];
    const SOURCES: &[(u64, &str)] = &[
        (0, "unknown"),
        (1, "L1"),
        (2, "L2"),
        (3, "L3"),
        (4, "memory"),
        (5, "another core's cache on this chip"),
        (6, "a cache on another chip"),
        (7, "a store that missed L1"),
    ];

    fields! {
        SUB_SOURCE "SUB_SOURCE" [55:53] _, "refines the source";
        SIPR "SIPR" [25:25] _, "sampled in problem state";
        SIHV "SIHV" [24:24] _, "sampled in hypervisor state";
        SIAR_VALID "SIAR_VALID" [22:22] _, "SIAR holds the instruction's address";
        SDAR_VALID "SDAR_VALID" [21:21] _, "SDAR holds its data address";
        TYPE "TYPE" [17:15] _, "the kind of instruction", TYPES;
        SOURCE "SOURCE" [3:1] _, "where its data came from", SOURCES;
    }

    /// The fields that this generation has.
    pub fn fields(generation: Generation) -> impl Iterator<Item = Field> {
        single_fields(generation)
    }
}

/// The second Sampled Instruction Event Register, from POWER10 on: pipeline latencies.
pub mod sier2 {
    use super::Generation::{Power10, Power11};
    use super::{Field, Generation};

    fields! {
        DISPATCH_CYCLES "DISPATCH_CYCLES" [60:50] Power10 | Power11, "cycles spent in dispatch";
        FINISH_CYCLES "FINISH_CYCLES" [36:26] Power10 | Power11, "cycles taken to finish";
    }

    /// The fields that this generation has: none before POWER10.
    pub fn fields(generation: Generation) -> impl Iterator<Item = Field> {
        single_fields(generation)
    }
}
