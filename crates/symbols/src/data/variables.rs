//! Finding variables: globals by address, and locals by the register that an operand uses.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::location::{self, Base, Kind, Piece, Pieces};
use super::path::is_reserved;
use super::typed_offset::{Label, Root, TypedOffset};
use super::types::Type;
use crate::demangle::demangle;
use crate::dwarf::{Entry, EntryId, Index, Local, RangeMap};
use crate::table::{Symbol, SymbolTable};

/// The variables that have fixed addresses, and those that have fixed offsets in each thread.
pub(crate) struct Globals {
    in_image: RangeMap<(EntryId, Piece)>,
    in_thread: RangeMap<(EntryId, Piece)>,
}

impl Globals {
    /// `thread_locals` stand in for the locations that compilers for aarch64 leave out.
    pub(crate) fn read(index: &Index<'_>, thread_locals: Option<&SymbolTable<u64>>) -> Self {
        let mut by_name = HashMap::new();
        for symbol in thread_locals.into_iter().flat_map(SymbolTable::iter) {
            by_name
                .entry(symbol.name.clone())
                .and_modify(|only| *only = None)
                .or_insert(Some(symbol));
        }
        let mut found = Vec::new();
        for unit in index.units() {
            unit.walk(
                None,
                |tag| tag == gimli::DW_TAG_variable,
                |variable, depth| {
                    let pieces = location::fixed(variable, gimli::DW_AT_location)
                        .or_else(|| unlocated_thread_local(variable, depth, &by_name));
                    for piece in pieces.unwrap_or_default() {
                        found.extend(
                            extent(variable, &piece).map(|range| (range, (variable.id(), piece))),
                        );
                    }
                },
            );
        }
        let with_base =
            |base| found.iter().filter(|(_, (_, piece))| piece.base == base).cloned().collect();
        Self { in_image: with_base(Base::Image), in_thread: with_base(Base::ThreadBlock) }
    }

    pub(crate) fn find(&self, index: &Index<'_>, base: Base, address: u64) -> Option<TypedOffset> {
        let variables = if base == Base::Image { &self.in_image } else { &self.in_thread };
        let (variable, piece) = variables.at(address).next()?;
        let variable = index.entry(*variable)?;
        let label = Label { text: global_name(&variable)?, qualified: true };
        let offset = (address as i64).wrapping_sub(piece.offset).wrapping_add(piece.bytes.0);
        Some(TypedOffset {
            bytes: piece.bytes,
            ..TypedOffset::new(Root::Global, Some(label), &Type::of(&variable)?, offset)
        })
    }
}

fn unlocated_thread_local(
    variable: &Entry<'_, '_>,
    depth: isize,
    symbols: &HashMap<Cow<'_, str>, Option<Symbol<'_, u64>>>,
) -> Option<Pieces> {
    if symbols.is_empty() || variable.is_declaration() {
        return None;
    }
    let name = variable.linkage_name().or_else(|| variable.name().filter(|_| depth == 1))?;
    let symbol = symbols.get(&*name)?.as_ref()?;
    let piece = Piece {
        base: Base::ThreadBlock,
        offset: symbol.start as i64,
        kind: Kind::Stored,
        bytes: (0, i64::MAX),
    };
    (Type::of(variable)?.size()? == symbol.size).then(|| Pieces::from_iter([piece]))
}

fn extent(variable: &Entry<'_, '_>, piece: &Piece) -> Option<std::ops::Range<u64>> {
    // The linker leaves the variables that it discards at address zero.
    let is_fixed =
        piece.base == Base::ThreadBlock || (piece.base == Base::Image && piece.offset != 0);
    if !is_fixed || piece.kind != Kind::Stored {
        return None;
    }
    let size =
        Type::of(variable)?.size()?.min(piece.bytes.1 as u64).checked_sub(piece.bytes.0 as u64)?;
    Some(piece.offset as u64..(piece.offset as u64).checked_add(size)?)
}

/// Rust's `thread_local!` and `lazy_static!` hide the real variable inside the declared one.
fn global_name(variable: &Entry<'_, '_>) -> Option<String> {
    let name = variable.name()?;
    let is_hidden =
        |name: &str| matches!(name, "VAL" | "LAZY") || name.starts_with("__RUST_STD_INTERNAL");
    let declared = || {
        let linkage = variable.linkage_name().filter(|_| is_hidden(&name))?;
        let path = demangle(&linkage);
        let outer = path.split_once("::{").or_else(|| path.split_once(" as "))?.0;
        Some(outer.rsplit("::").next()?.to_owned())
    };
    Some(declared().unwrap_or_else(|| name.to_string()))
}

/// What the address in `register` points into, by each of the function's variables, just before
/// `pc` runs. `call_frame` is the canonical frame address there, as a register and an offset.
pub(crate) fn offsets_of_register(
    index: &Index<'_>,
    pc: u64,
    register: u16,
    call_frame: Option<(u16, i64)>,
) -> Vec<TypedOffset> {
    let Some(function) = index.function_at(pc) else { return Vec::new() };
    let frame = frame_base(&function.entry, pc, call_frame);
    let mut offsets = Vec::new();
    for local in function.locals(pc) {
        // A location list has its own ranges. A fixed slot may be reused outside the scope.
        let pieces = location::listed(&local.entry, gimli::DW_AT_location, pc).or_else(|| {
            location::fixed(&local.entry, gimli::DW_AT_location).filter(|_| local.in_scope)
        });
        for piece in pieces.unwrap_or_default() {
            let from = match piece.base {
                Base::Register(register) => Some((register, 0)),
                Base::Frame => frame,
                _ => None,
            };
            if let Some((_, offset)) = from.filter(|&(base, _)| base == register) {
                offsets.extend(offset_of_local(
                    index,
                    &local,
                    &piece,
                    piece.offset.wrapping_add(offset),
                ));
            }
        }
    }
    offsets
}

fn frame_base(
    function: &Entry<'_, '_>,
    pc: u64,
    call_frame: Option<(u16, i64)>,
) -> Option<(u16, i64)> {
    let attribute = gimli::DW_AT_frame_base;
    let piece = *location::fixed(function, attribute)
        .or_else(|| location::listed(function, attribute, pc))?
        .first()?;
    match (piece.base, piece.kind) {
        (_, Kind::Indirect(_)) => None,
        (Base::Register(register), _) => Some((register, piece.offset)),
        (Base::CallFrame, _) => {
            call_frame.map(|(register, offset)| (register, offset.wrapping_add(piece.offset)))
        }
        _ => None,
    }
}

/// `distance` is from the register's value to the address or value that `piece` describes.
fn offset_of_local(
    index: &Index<'_>,
    local: &Local<'_, '_>,
    piece: &Piece,
    distance: i64,
) -> Option<TypedOffset> {
    let name = local.entry.name().filter(|name| {
        !matches!(&**name, "this" | "self") && !is_reserved(name) && !local.is_library()
    });
    let label = name.map(|name| Label { text: name.into_owned(), qualified: false });
    let start = TypedOffset {
        bytes: piece.bytes,
        ..TypedOffset::new(Root::Local, label, &Type::of(&local.entry)?, piece.bytes.0)
    };
    let typed = match piece.kind {
        Kind::Stored => start,
        Kind::Indirect(short_by) => {
            TypedOffset { root: Root::Reference(short_by), offset: 0, ..start }
        }
        Kind::Value => start.follow(index)?,
    };
    Some(TypedOffset { offset: typed.offset.checked_sub(distance)?, ..typed })
}
