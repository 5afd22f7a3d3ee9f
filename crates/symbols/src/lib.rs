//! Internal to hwtally, with no stable API: symbols, source lines, unwinding and instructions.
//!
//! This crate answers questions about one binary, one kernel or one perf map: what is at this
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
mod cache;
mod cfi;
mod data;
mod data_names;
mod debuginfod;
mod demangle;
pub mod disassembly;
mod dwarf;
mod elf;
mod go;
mod identity;
pub mod instruction;
mod jitdump;
mod kernel;
mod live_process;
mod object;
mod perf_map;
mod ranges;
mod recorded;
mod runtime;
mod search;
mod source;
mod table;
mod text;
mod unwind;
mod vdso;

pub use crate::object::Object;
pub use address::{ElfAddress, FileOffset, RuntimeAddress};
pub use architecture::Architecture;
pub use build_id::BuildId;
pub use cache::{Artifact, Cache, CacheError, KeptFile};
pub use data::{
    DataType, Field, InRecord, Language, Place, Record, RecordField, RecordId, Role, is_called,
};
pub use debuginfod::Debuginfod;
pub use demangle::{demangle, without_clone_suffixes};
pub use elf::Segment;
pub use identity::{build_id, identity, kernel_build_id, lacks_build_id, vdso_build_id};
pub use jitdump::JitDump;
pub use kernel::{KernelError, KernelSymbols, RecordedKernel};
pub use live_process::LiveProcess;
pub use perf_map::{PerfMap, PerfMapError, RecordedProcess};
pub use recorded::{RecordedFile, RecordedHost, generation};
pub use runtime::Runtime;
pub use search::{OpenError, Search};
pub use source::{Checksum, Frame, SourceLine};
pub use table::{Symbol, SymbolId, SymbolKind, SymbolTable};
pub use unwind::{Unwinder, UserRegisters, WalkEnd};
