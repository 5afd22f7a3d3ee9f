//! Recognises the lines that hold the C library's own bookkeeping, such as `malloc`'s arenas.
//!
//! Threads that free each other's blocks use different fields of one arena. By bytes that is false
//! sharing, but the arena is one shared object, and its layout is not the program's to change.

use super::line::{Contended, Row, RowKey};
use crate::symbols::Symbols;

/// glibc aligns each further heap to this, and keeps the heap's arena at its start.
const HEAP_ALIGNMENT: u64 = 64 << 20;
const ARENA_END: u64 = 0x900;

/// Whether the C library alone writes the line, and it lies in that library or heads a heap.
pub(super) fn is_bookkeeping(symbols: &Symbols, line: &Contended) -> bool {
    let timeline = symbols.recording().timeline();
    let is_own = |(key, row): &(RowKey, Row)| {
        let (name, at) = (timeline.object(key.code.object).name(), row.witness);
        let in_image = || {
            let image = symbols.data_at(at.space, at.moment, at.address).image;
            image.is_some_and(|(object, _)| object == key.code.object)
        };
        let heads_a_heap = || {
            let mapping = timeline.mapping(at.space, at.moment, at.address);
            at.address % HEAP_ALIGNMENT < ARENA_END
                && mapping.is_none_or(|over| over.shared != Some(true))
        };
        (name.starts_with("libc.so") || name.starts_with("libc-")) && (heads_a_heap() || in_image())
    };
    let mut writers = line.rows.iter().filter(|(_, row)| row.writes).peekable();
    writers.peek().is_some() && writers.all(is_own)
}
