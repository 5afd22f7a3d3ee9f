//! A function's source and instructions, with the samples that landed on each and those that each
//! is blamed for.
//!
//! [`Sampled::collect`] reads the recording once, and groups its samples by function. An
//! [`Annotator`] then makes the [`Listing`] of any of those, on any thread.

mod annotator;
mod listing;
mod sampled;
mod sources;

pub use annotator::Annotator;
pub use hwtally_symbols::disassembly::{Disassembler, Syntax};
pub use listing::{Costs, Inlined, LineCost, Listing, Place, Row, Target};
pub use sampled::{Sampled, SampledFunction, without_generics};
pub use sources::{Freshness, SourceFile, SourceFiles, SourceSearch};
