//! Checks against binutils, perf and planted answers, on programs that are compiled here.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod caches;
mod data;
mod disassembly;
mod files;
mod go;
mod jitdump;
mod kernel;
mod lines;
mod names;
mod stacks;
mod toolchain;
