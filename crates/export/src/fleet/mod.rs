//! Many hosts' Parquet files in one folder, and the queries on it.

mod folder;
mod queries;

pub use folder::HostFolder;
pub use queries::{Engine, Query, script};

pub use crate::parquet::Label;
