//! Internal to hwtally, with no stable API: results as tables, sentences and pictures.
//!
//! A *builder* turns one result into a [`View`]: [`profile`], [`memory`], [`sharing`] and [`flame`]
//! are builders. A *back end* draws any view: [`print()`] here, the terminal browser, and
//! the page. Builders know nothing of terminals or markup, and back ends nothing of results.
//! perf's exact layouts and JSON are no views, and are left to the command line.
//!
//! ```
//! use hwtally_view::table::{Cell, Column};
//! use hwtally_view::{Rows, Text, View, style};
//!
//! fn view(waits: &[(String, u64)]) -> View<'_> {
//!     let lead = vec![Text::styled("Threads queue on `mu`", style::HEADING).into()];
//!     View { lead, ..View::new("waits") }.tab("Locks", move || {
//!         Rows::of(waits)
//!             .column(Column::Number("Waits"), |(_, count)| Cell::nonzero(*count))
//!             .column(Column::Subject("Lock"), |(lock, _)| lock.into())
//!             .finish()
//!     })
//! }
//! let waits = [("mu".to_owned(), 1200)];
//! let section = (view(&waits).tabs[0].build)();
//! assert_eq!(section.cells(0).next().unwrap().words().0, "1,200");
//! ```

pub mod annotate;
mod block;
pub mod bytes;
pub mod diff;
pub mod findings;
pub mod flame;
pub mod layout;
pub mod lines;
pub mod memory;
pub mod number;
pub mod plots;
mod print;
pub mod profile;
pub mod sharing;
pub mod style;
pub mod table;
pub mod text;
pub mod tree;
mod view;
pub mod waits;

pub use block::{Block, Comparison, FlameGraph, Overflow, Text};
pub use print::print;
pub use view::{About, Action, Key, Medium, Response, Rows, Section, Selection, Tab, View};
