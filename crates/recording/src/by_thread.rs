//! A small cache of one value for each thread that was seen lately.

/// Thread ids are handed out in sequence, so their low bits tell the busy ones apart.
const SLOTS: usize = 64;

/// Samples of several threads alternate, so remembering only the last one would not do.
pub struct ByThread<T>([Option<T>; SLOTS]);

impl<T> Default for ByThread<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| None))
    }
}

impl<T> ByThread<T> {
    /// The place for thread `tid`, which may hold another thread's value.
    #[inline(always)]
    pub fn slot(&mut self, tid: u32) -> &mut Option<T> {
        &mut self.0[tid as usize % SLOTS]
    }
}
