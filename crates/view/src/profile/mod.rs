//! A profile's tables: in print, and as the browser regroups and zooms them.

mod browsed;
mod hottest;
mod printed;
mod python;
mod settings;
mod source;
mod table;

pub use browsed::browsed;
pub(crate) use browsed::subtable;
pub use hottest::{hottest_functions, unsampled_advice};
pub use printed::printed;
pub use python::python_functions;
pub use settings::{Graphs, Profiles, Settings};
pub(crate) use source::{SOURCE, Scope};
