//! Internal to hwtally, with no stable API: HTML reports and formats for other tools.
//!
//! Everything here only renders. The page draws any view, and the other formats are made of a
//! profile's samples. Choosing where the bytes go is left to the caller.
//!
//! ```
//! use hwtally_view::plots::{Plots, Point};
//! use hwtally_view::{About, View};
//!
//! let mut plots = Plots::default();
//! plots.add("Bandwidth", "B/s", "read", Point { start: 0.0, end: 1.0, value: Some(2e9) });
//!
//! let about = About { name: "Memory traffic".to_owned(), ..About::default() };
//! let mut html = Vec::new();
//! hwtally_export::page::write(&[View::of_plots(plots.finish())], &about, &mut html)?;
//! assert!(html.starts_with(b"<!DOCTYPE html>"));
//! # Ok::<(), std::io::Error>(())
//! ```

pub mod firefox;
pub mod fleet;
pub mod page;
pub mod parquet;
pub mod pprof;
