//! A profile's tables: in print, and as the browser regroups and zooms them.

mod annotation;
mod browsed;
mod hottest;
mod live;
mod printed;
mod python;
mod settings;
mod source;
mod table;

pub(crate) use annotation::ANNOTATE;
pub use annotation::annotated;
pub(crate) use browsed::subtable;
pub use browsed::{browsed, reopened};
pub use hottest::{hottest_functions, unsampled_advice};
pub use live::Live;
pub use printed::printed;
pub use python::python_functions;
pub use settings::{Graphs, Profiles, Settings};
pub(crate) use source::Scope;
pub(crate) use table::title;
