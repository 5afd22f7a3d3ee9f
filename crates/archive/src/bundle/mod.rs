//! One file that holds a recording and everything that its reports read.
//!
//! It is a tar archive, compressed with zstd. Its members are all regular files:
//!
//! | Member | Holds |
//! |---|---|
//! | `hwtally-bundle` | The first member. The line `1`, which is the format; then `HASH INODE PATH` for each file that the recording has no id for, with 0 for no inode |
//! | `recording/data`, `recording/data.N` | The recording, as a folder of `perf record --threads` |
//! | `builds/ID/KIND` | Binaries, debug files and maps, as in the cache |

mod layout;
mod read;
mod write;

pub use read::{Bundle, BundleError, is_bundle};
pub use write::{Contents, write};
