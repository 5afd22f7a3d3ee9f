//! What every command that reads a recording shares: the flags that name it and choose its samples.

mod open;
mod selection;
mod several;
mod stream;
mod time_weight;

pub(crate) use open::{Input, Opened, Source, command_to_read, warnings};
pub(crate) use selection::{Inlining, Selection, names};
pub(crate) use several::{Several, names_in_brief, recordings_in};
pub(crate) use stream::Piped;
pub(crate) use time_weight::TimeWeight;
