//! Counting one piece of code.

use core::hint::black_box;

use super::{Counter, Pmu, mask_of};
use crate::{Register, Registers};

/// What [`Pmu::measure`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Measurement<T, const N: usize> {
    /// What the code returned.
    pub result: T,
    /// A count for each counter, in the order given. It is `None` if the counter overflowed, since
    /// nothing tells how often: ask for a [long](crate::Request::long) one.
    pub counts: [Option<u64>; N],
}

impl<R: Registers> Pmu<R> {
    /// Zeroes the counters, runs `code` with all of them counting, and leaves them stopped.
    ///
    /// The counts include the few instructions that start and stop the counters. Measure an empty
    /// closure to learn how many. As in any benchmark, pass constant inputs through
    /// [`black_box`], or the compiler may do the work ahead of time.
    #[inline]
    pub fn measure<T, const N: usize>(
        &mut self,
        counters: [&Counter; N],
        code: impl FnOnce() -> T,
    ) -> Measurement<T, N> {
        let mask = mask_of(&counters);
        self.apply(Register::Pmcntenclr, mask);
        for counter in counters {
            counter.store(&mut self.registers, 0);
        }
        self.registers.synchronize();

        self.apply(Register::Pmcntenset, mask);
        // These tie the code's inputs and its result to the window between the two writes.
        let result = black_box(black_box(code)());
        self.registers.synchronize();
        self.apply(Register::Pmcntenclr, mask);

        let overflows = self.overflows();
        let counts =
            counters.map(|counter| (!overflows.contains(counter)).then(|| self.read(counter)));
        Measurement { result, counts }
    }
}
