//! `report`, `script`, `evlist` and `mem report`, end to end.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod common;

mod reports {
    mod against_perf;
    mod annotate;
    mod consumers;
    mod diff;
    mod memory;
    mod perf_layouts;
    mod planted;
    mod stacks;
    mod stored;
    mod survival;
}
