//! Recognises the lines that hold the C library's own state, such as `malloc`'s arenas.
//!
//! Threads that free each other's blocks use different fields of one arena. By bytes that is false
//! sharing, but the arena is one shared object, and its layout is not the program's to change.
//! The same goes for blocks that are freed and reallocated, whose bytes keep changing owner.

use super::line::{Contended, Row, RowKey};
use crate::symbols::Symbols;

/// glibc aligns each further heap to this, and keeps the heap's arena at its start.
const HEAP_ALIGNMENT: u64 = 64 << 20;
const ARENA_END: u64 = 0x900;
/// Parts of the names of the allocator's functions.
const ALLOCATOR: [&str; 4] = ["alloc", "free", "memalign", "unlink_chunk"];
/// A line counts as recycled if one in this many of its samples is in the allocator.
const RECYCLED: u64 = 10;

pub(super) fn is_allocator_state(symbols: &Symbols, line: &Contended) -> bool {
    is_own_state(symbols, line) || is_recycled(symbols, line)
}

fn is_in_libc(symbols: &Symbols, key: &RowKey) -> bool {
    let name = symbols.recording().timeline().object(key.code.object).name();
    name.starts_with("libc.so") || name.starts_with("libc-")
}

fn is_recycled(symbols: &Symbols, line: &Contended) -> bool {
    let allocates = |key: &RowKey| {
        let name = symbols.symbol_at(key.code).map(|(symbol, _)| symbols.raw_name(symbol));
        name.is_some_and(|name| ALLOCATOR.iter().any(|part| name.contains(part)))
    };
    let rows = line.rows.iter().filter(|(key, _)| is_in_libc(symbols, key) && allocates(key));
    rows.map(|(_, row)| row.counts.samples).sum::<u64>() * RECYCLED >= line.counts().samples
}

/// Whether the C library alone writes the line, and it lies in that library or heads a heap.
fn is_own_state(symbols: &Symbols, line: &Contended) -> bool {
    let timeline = symbols.recording().timeline();
    let is_own = |(key, row): &(RowKey, Row)| {
        let at = row.latest;
        let in_image = || {
            let image = symbols.data_at(at.space, at.moment, at.address).image;
            image.is_some_and(|(object, _)| object == key.code.object)
        };
        let heads_a_heap = || {
            let mapping = timeline.mapping(at.space, at.moment, at.address);
            at.address % HEAP_ALIGNMENT < ARENA_END
                && mapping.is_none_or(|over| over.shared != Some(true))
        };
        is_in_libc(symbols, key) && (heads_a_heap() || in_image())
    };
    let mut writers = line.rows.iter().filter(|(_, row)| row.writes).peekable();
    writers.peek().is_some() && writers.all(is_own)
}
