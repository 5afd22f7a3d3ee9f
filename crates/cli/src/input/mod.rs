//! What every command that reads a recording shares: the flags that name it and choose its samples.

mod open;
mod selection;

pub(crate) use open::{Input, Opened};
pub(crate) use selection::{Inlining, Selection};
