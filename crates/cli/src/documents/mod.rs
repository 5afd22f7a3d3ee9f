//! The results of recordings as JSON and CSV. Their keys are promised, so they are no views.

pub(crate) mod annotate;
pub(crate) mod findings;
pub(crate) mod layout;
pub(crate) mod memory;
pub(crate) mod profile;
pub(crate) mod recording;
pub(crate) mod sharing;
pub(crate) mod waits;
