//! Event strings against perf, and the `list` and `doctor` commands.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as the test does")]

mod common;

mod events {
    mod attrs;
    mod doctor;
    mod list;
}
