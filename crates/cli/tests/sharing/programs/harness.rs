//! The functions of harness.h.

#![allow(dead_code, reason = "each program uses a part")]

unsafe extern "C" {
    pub safe fn take_cpu(which: i32);
    #[link_name = "until_run"]
    safe fn until_run_in_c(milliseconds: i32) -> i32;
    #[link_name = "until_overlapped"]
    safe fn until_overlapped_in_c(milliseconds: i32) -> i32;
}

pub fn until_run(milliseconds: i32) -> bool {
    until_run_in_c(milliseconds) != 0
}

pub fn until_overlapped(milliseconds: i32) -> bool {
    until_overlapped_in_c(milliseconds) != 0
}
