//! Internal to hwtally, with no stable API: HTML reports and formats for other tools.
//!
//! Everything here only renders. The values come from `hwtally-analysis`, and choosing where the
//! bytes go is left to the caller.
//!
//! ```
//! use hwtally_view::plots::{Plots, Point};
//! use hwtally_export::page::Page;
//!
//! let mut plots = Plots::default();
//! plots.add("Bandwidth", "B/s", "read", Point { start: 0.0, end: 1.0, value: Some(2e9) });
//!
//! let mut page = Page::new("Memory traffic", "i.MX95");
//! page.plots(&plots.finish());
//! let mut html = Vec::new();
//! page.write(&mut html, &[])?;
//! assert!(html.starts_with(b"<!DOCTYPE html>"));
//! # Ok::<(), std::io::Error>(())
//! ```

pub mod firefox;
pub mod page;
pub mod parquet;
pub mod pprof;
