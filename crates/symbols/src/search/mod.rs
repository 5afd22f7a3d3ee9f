//! Finding the right build of a binary, and the debug files that belong to it.

mod binaries;
mod debug_files;
mod found;
mod places;

pub(crate) use self::found::Found;
pub use self::found::OpenError;
pub use self::places::Search;
