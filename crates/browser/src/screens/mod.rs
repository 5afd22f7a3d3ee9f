//! The screens. Each turns one result into rows.

mod cache_line;
mod cache_lines;
mod memory;
mod pages;
mod picture;
mod rows;
mod source;

pub(crate) use cache_lines::CacheLines;
pub(crate) use memory::Memory;
pub(crate) use pages::{Keys, Notes};
pub(crate) use rows::Rows;
