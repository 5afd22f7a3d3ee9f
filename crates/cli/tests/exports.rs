//! `--format folded`, `pprof`, `firefox`, `parquet` and `html`, each read back by a real consumer.

#![cfg(feature = "export")]
#![expect(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod common;
mod exports {
    pub(crate) mod chromium;
    pub(crate) mod consumers;
    pub(crate) mod fleet;
    pub(crate) mod formats;
    pub(crate) mod page;
    pub(crate) mod planted;
    pub(crate) mod selection;
}
