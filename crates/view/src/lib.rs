//! Internal to hwtally, with no stable API: results as tables, sentences and pictures.

pub mod number;
pub mod plots;
pub mod style;
pub mod table;
pub mod text;
