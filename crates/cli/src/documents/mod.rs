//! The results of recordings as JSON and CSV. Their keys are promised, so they are no views.

pub(crate) mod annotate;
pub(crate) mod diff;
pub(crate) mod findings;
pub(crate) mod layout;
pub(crate) mod memory;
pub(crate) mod profile;
pub(crate) mod recording;
mod row_key;
pub(crate) mod sharing;
pub(crate) mod summed;
pub(crate) mod waits;
