//! Internal to hwtally, with no stable API: symbols, source lines, unwinding and instructions.
//!
//! This crate answers questions about one binary, one kernel or one JIT map: what is at this
//! address, which line is it, who called it, which field does it touch. It knows nothing of
//! recordings or processes: which file was mapped where, and when, is left to the caller.
//!
//! Opening an [`Object`] reads only its headers. Every table is built on first use and is then
//! shared between threads without locks.
//!
//! ```
//! use hwtally_symbols::{Object, Search};
//!
//! let program = Object::open(&Search::default(), &std::env::current_exe()?, None)?;
//! let main = program.symbols().named("main").ok_or("no main")?;
//! let found = program.symbol_at(main.start).ok_or("no symbol")?;
//! assert_eq!(program.symbol(found).name, "main");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod architecture;
mod build_id;
mod bytes;
mod data;
mod demangle;
mod dwarf;
mod elf;
pub mod instruction;
mod kernel;
mod object;
mod perf_map;
mod recorded;
mod search;
mod table;
mod text;
mod unwind;
mod vdso;

pub use crate::object::Object;
pub use address::{ElfAddress, FileOffset, RuntimeAddress};
pub use architecture::Architecture;
pub use build_id::{BuildId, build_id, identity, kernel_build_id, vdso_build_id};
pub use data::{Field, Place};
pub use demangle::demangle;
pub use dwarf::{Frame, SourceLine};
pub use elf::Segment;
pub use kernel::{KernelError, KernelSymbols, RecordedKernel};
pub use perf_map::{PerfMap, PerfMapError, RecordedProcess};
pub use recorded::{RecordedFile, RecordedHost};
pub use search::{OpenError, Search};
pub use table::{Symbol, SymbolId, SymbolKind, SymbolTable};
pub use unwind::{Unwinder, UserRegisters, WalkEnd};
