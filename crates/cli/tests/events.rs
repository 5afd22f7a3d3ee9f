//! Event strings against perf, and the `list` and `doctor` commands.

mod common;

mod events {
    mod attrs;
    mod doctor;
    mod list;
}
