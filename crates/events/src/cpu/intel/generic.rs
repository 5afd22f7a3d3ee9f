//! The event that Linux counts for each generic one.

use crate::cpu::family::{GenericCode, Native, codes_for};
use crate::cpu::identity::IntelCore::{self, *};

const ARCHITECTURAL: &[GenericCode] = &[
    ("cycles", 0x3c),
    ("instructions", 0xc0),
    ("cache-references", 0x4f2e),
    ("cache-misses", 0x412e),
    ("branches", 0xc4),
    ("branch-misses", 0xc5),
    ("bus-cycles", 0x13c),
    ("ref-cycles", 0x300),
];

/// What Intel's cores since Haswell and Goldmont agree on, unless their own rows say otherwise.
const CACHES: &[GenericCode] = &[
    ("L1-dcache-loads", 0x81d0),
    ("L1-dcache-stores", 0x82d0),
    ("dTLB-loads", 0x81d0),
    ("dTLB-load-misses", 0xe08),
    ("dTLB-stores", 0x82d0),
    ("dTLB-store-misses", 0xe49),
    ("branch-loads", 0xc4),
    ("branch-load-misses", 0xc5),
];

const HASWELL: &[GenericCode] = &[
    ("L1-dcache-load-misses", 0x151),
    ("L1-icache-load-misses", 0x280),
    ("dTLB-load-misses", 0x108),
    ("dTLB-store-misses", 0x149),
    ("iTLB-loads", 0x6085),
    ("iTLB-load-misses", 0x185),
];

const SKYLAKE: &[GenericCode] = &[
    ("L1-dcache-load-misses", 0x151),
    ("L1-icache-load-misses", 0x283),
    ("iTLB-load-misses", 0xe85),
];

const GOLDEN_COVE: &[GenericCode] = &[
    ("L1-dcache-load-misses", 0xe124),
    ("L1-icache-load-misses", 0xe424),
    ("dTLB-load-misses", 0xe12),
    ("dTLB-store-misses", 0xe13),
    ("iTLB-load-misses", 0xe11),
    ("branch-loads", 0x4c4),
    ("branch-load-misses", 0x4c5),
];

const ATOM: &[GenericCode] =
    &[("L1-icache-loads", 0x380), ("L1-icache-load-misses", 0x280), ("iTLB-load-misses", 0x481)];

const LLC_EVENTS: [&str; 4] = ["LLC-loads", "LLC-load-misses", "LLC-stores", "LLC-store-misses"];
const NODE_EVENTS: [&str; 4] =
    ["node-loads", "node-load-misses", "node-stores", "node-store-misses"];

/// The values of the off-core response register for [`LLC_EVENTS`].
fn llc_responses(core: IntelCore, table: &str) -> [u64; 4] {
    let with_misses = |misses: u64| [0x1_0001, misses | 1, 0x1_0002, misses | 2];
    match (core, table) {
        (Haswell, "haswell" | "haswellx") => with_misses(0x3f_b840_0000),
        (Haswell, _) => with_misses(0x1f_bc00_0000),
        (_, "icelakex" | "sapphirerapids" | "emeraldrapids" | "graniterapids") => {
            [0x1_0001, 0x3f_bfc0_0001, 0x3f_3ffc_0002, 0x3f_3fc0_0002]
        }
        (Skylake | SunnyCove, _) => {
            [0x3f_c001_0001, 0x3f_fc02_0001, 0x3f_c001_0002, 0x3f_fc02_0002]
        }
        (LionCove, "arrowlake") => with_misses(0xfe7_f800_0000),
        (LionCove, _) => with_misses(0x9e7_fa00_0000),
        (PantherCove, _) => [1 << 62 | 1, 0xff_03f0_0000_0001, 1 << 62 | 2, 0xff_03f0_0000_0002],
        (ArcticWolf, _) => [1 << 62 | 9, 0xff_03f0_0000_0009, 1 << 62 | 10, 0xff_03f0_0000_000a],
        (Goldmont | GoldmontPlus, _) => with_misses(0x36_0000_0000),
        (Tremont, _) => with_misses(0x3f_0400_0000),
        (Gracemont, _) => with_misses(0x3f_8440_0000),
        (Skymont, "clearwaterforest") => with_misses(0x33f_bfc0_0000),
        (Skymont, _) => with_misses(0x13f_bfc0_0000),
        _ => with_misses(0x3f_bfc0_0000),
    }
}

/// The same for as many of [`NODE_EVENTS`] as the core has.
fn node_responses(core: IntelCore, table: &str) -> &'static [u64] {
    match (core, table) {
        (Haswell, "haswell" | "haswellx") => {
            &[0x1f_8040_0001, 0x1f_b800_0001, 0x1f_8040_0002, 0x1f_b800_0002]
        }
        (Haswell, _) => &[0x1f_8400_0001, 0x1f_b800_0001, 0x1f_8400_0002, 0x1f_b800_0002],
        (_, "icelakex") => &[0x1_0400_0001, 0x7_3000_0001, 0x1_0400_0002, 0x7_3000_0002],
        (Skylake | SunnyCove, _) => {
            &[0x1f_c400_0001, 0x1f_f800_0001, 0x1f_c400_0002, 0x1f_f800_0002]
        }
        (_, "sapphirerapids" | "emeraldrapids" | "graniterapids") => {
            &[0x1_0400_0001, 0x7_3000_0001]
        }
        _ => &[],
    }
}

pub(super) fn native(core: IntelCore, table: &str, name: &str) -> Native {
    let (own, offcore): (&[&[GenericCode]], u64) = match core {
        Other | Silvermont => {
            let code = codes_for(&[ARCHITECTURAL], name).next();
            return code.map_or(Native::Unknown, |code| Native::Code(code, 0));
        }
        Haswell => (&[HASWELL], 0x1b7),
        Skylake => (&[&[("iTLB-loads", 0x2085)], SKYLAKE], 0x1b7),
        SunnyCove => (&[SKYLAKE], 0x1b7),
        GoldenCove | LionCove | PantherCove => (&[GOLDEN_COVE], 0x12a),
        Goldmont | GoldmontPlus => (&[&[("iTLB-loads", 0xc0)], ATOM], 0x1b7),
        Tremont | Gracemont | Crestmont | Skymont | ArcticWolf => (&[ATOM], 0x1b7),
    };
    let nodes = NODE_EVENTS.into_iter().zip(node_responses(core, table).iter().copied());
    let mut responses = LLC_EVENTS.into_iter().zip(llc_responses(core, table)).chain(nodes);
    if let Some((_, response)) = responses.find(|(own, _)| *own == name) {
        return Native::Code(offcore, response);
    }
    match codes_for(own, name).chain(codes_for(&[CACHES, ARCHITECTURAL], name)).next() {
        Some(code) => Native::Code(code, 0),
        // Older kernels give the hybrid CPUs' P-cores the servers' node events.
        None if offcore == 0x12a && name.starts_with("node-load") => Native::Unknown,
        None => Native::Absent,
    }
}
