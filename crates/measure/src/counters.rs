//! The open counters.

use std::fmt;
use std::hint::black_box;

use hwtally_linux::Linux;

use crate::meter::Meter;
use crate::{Builder, Counts, Error};

/// Events that count on the thread that opened them, and so cannot be sent to another.
///
/// They run from opening until they are dropped. A region is the difference of two reads, so it
/// costs no further system calls.
pub struct Counters(pub(crate) Meter<Linux>);

impl Counters {
    /// Opens `events`, a list as for `hwtally stat -e`, on the calling thread.
    ///
    /// Where the kernel's share may not be counted it is left out, and
    /// [`Count::is_user_only`](crate::Count::is_user_only) says so.
    ///
    /// # Errors
    /// If the list is malformed, or one of its events cannot be counted here.
    pub fn new(events: &str) -> Result<Self, Error> {
        Self::builder().open(events)
    }

    /// For other than the usual choices.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Runs `region`, and returns its result with what it counted.
    #[inline]
    pub fn measure<T>(&mut self, region: impl FnOnce() -> T) -> (T, Counts<'_>) {
        self.start();
        // The compiler may neither drop the work nor move it out from between the reads.
        let result = black_box(black_box(region)());
        (result, self.read())
    }

    /// Begins a new region. The first begins when the counters are opened.
    #[inline]
    pub fn start(&mut self) {
        self.0.start();
    }

    /// What has been counted since [`Self::start`]. The region goes on.
    #[inline]
    pub fn read(&mut self) -> Counts<'_> {
        self.0.read()
    }

    /// Whether the latest read needed no system call.
    pub fn reads_in_user_space(&self) -> bool {
        self.0.read_in_user_space()
    }
}

impl fmt::Debug for Counters {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Counters").field(&self.0.counts()).finish()
    }
}
