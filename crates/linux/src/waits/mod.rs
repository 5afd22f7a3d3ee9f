//! Records when threads are off their CPUs, and why, with no privileges.
//!
//! An event of its own, with rings of its own, reports every switch. A thread of the recorder's
//! reads those rings about every millisecond, and looks in `/proc` at each thread that is still
//! blocked. No thread is stopped or signalled, so no system call is interrupted. What was read
//! becomes a sample when the thread runs again, if the switch times show that it had not yet woken.

mod backoff;
mod calls;
mod descriptors;
mod futex;
mod output;
mod poller;
mod reader;
mod reading;
mod sink;
mod sockets;
mod switches;
mod threads;

pub use sink::{WaitWatcher, WaitsSink};

/// The clock that JIT compilers use too.
pub const MONOTONIC: i32 = libc::CLOCK_MONOTONIC;

/// How to record waits.
#[derive(Clone, Copy, Debug)]
pub struct WaitOptions {
    /// The `CLOCK_*` of the recording's other events.
    pub clock: i32,
    /// Whether to keep the kernel's stack at each switch, where that is allowed.
    pub kernel_stacks: bool,
    /// Read often even while the program has every CPU busy, at a few percent of its speed.
    pub is_thorough: bool,
    /// Leave out the threads and processes that the target starts.
    pub no_inherit: bool,
}
