//! Addresses get the names of the code that ran, or none.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod common;

mod names {
    mod bundles;
    mod identity;
    mod limits;
    mod mapped_files;
    mod runtimes;
    mod stripped;
    mod workloads;
}
