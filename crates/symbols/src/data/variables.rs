//! Finding variables: globals by address, and locals by the register that an operand uses.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::location::{self, Base, Form, Part, Parts};
use super::path::is_reserved;
use super::types::Type;
use super::view::{Label, Root, View};
use crate::demangle::demangle;
use crate::dwarf::{Entry, EntryId, Index, Local, RangeMap};
use crate::table::{Symbol, SymbolTable};

/// The variables that have fixed addresses, and those that have fixed offsets in each thread.
pub(crate) struct Globals {
    in_image: RangeMap<(EntryId, Part)>,
    in_thread: RangeMap<(EntryId, Part)>,
}

impl Globals {
    /// `thread_locals` stand in for the locations that compilers for aarch64 leave out.
    pub(super) fn read(index: &Index<'_>, thread_locals: Option<&SymbolTable<u64>>) -> Self {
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
                    let parts = location::fixed(variable, gimli::DW_AT_location)
                        .or_else(|| unlocated_thread_local(variable, depth, &by_name));
                    for part in parts.unwrap_or_default() {
                        found.extend(
                            extent(variable, &part).map(|range| (range, (variable.id(), part))),
                        );
                    }
                },
            );
        }
        let with_base =
            |base| found.iter().filter(|(_, (_, part))| part.base == base).cloned().collect();
        Self { in_image: with_base(Base::Image), in_thread: with_base(Base::ThreadBlock) }
    }

    pub(super) fn view(&self, index: &Index<'_>, base: Base, address: u64) -> Option<View> {
        let variables = if base == Base::Image { &self.in_image } else { &self.in_thread };
        let (variable, part) = variables.at(address).next()?;
        let variable = index.entry(*variable)?;
        let label = Label { text: global_name(&variable)?, lasting: true };
        let offset = (address as i64).wrapping_sub(part.offset).wrapping_add(part.bytes.0);
        Some(View {
            bytes: part.bytes,
            ..View::new(Root::Global, Some(label), &Type::of(&variable)?, offset)
        })
    }
}

fn unlocated_thread_local(
    variable: &Entry<'_, '_>,
    depth: isize,
    symbols: &HashMap<Cow<'_, str>, Option<Symbol<'_, u64>>>,
) -> Option<Parts> {
    if symbols.is_empty() || variable.is_declaration() {
        return None;
    }
    let name = variable.linkage_name().or_else(|| variable.name().filter(|_| depth == 1))?;
    let symbol = symbols.get(&*name)?.as_ref()?;
    let part = Part {
        base: Base::ThreadBlock,
        offset: symbol.start as i64,
        form: Form::Stored,
        bytes: (0, i64::MAX),
    };
    (Type::of(variable)?.size()? == symbol.size).then(|| Parts::from_iter([part]))
}

fn extent(variable: &Entry<'_, '_>, part: &Part) -> Option<std::ops::Range<u64>> {
    // The linker leaves the variables that it discards at address zero.
    let is_fixed = part.base == Base::ThreadBlock || (part.base == Base::Image && part.offset != 0);
    if !is_fixed || part.form != Form::Stored {
        return None;
    }
    let size =
        Type::of(variable)?.size()?.min(part.bytes.1 as u64).checked_sub(part.bytes.0 as u64)?;
    Some(part.offset as u64..(part.offset as u64).checked_add(size)?)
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

/// Every account that the function's variables give of the address in `register`, just before
/// `pc` runs. `call_frame` is the canonical frame address there, as a register and an offset.
pub(super) fn views_of_register(
    index: &Index<'_>,
    pc: u64,
    register: u16,
    call_frame: Option<(u16, i64)>,
) -> Vec<View> {
    let Some(function) = index.function_at(pc) else { return Vec::new() };
    let frame = frame_base(&function.entry, pc, call_frame);
    let mut views = Vec::new();
    for local in function.locals(pc) {
        // A list says by itself where it applies. A slot may be another variable's out of scope.
        let parts = location::listed(&local.entry, gimli::DW_AT_location, pc).or_else(|| {
            location::fixed(&local.entry, gimli::DW_AT_location).filter(|_| local.in_scope)
        });
        for part in parts.unwrap_or_default() {
            let from = match part.base {
                Base::Register(register) => Some((register, 0)),
                Base::Frame => frame,
                _ => None,
            };
            if let Some((_, offset)) = from.filter(|&(base, _)| base == register) {
                views.extend(view_of_local(index, &local, &part, part.offset.wrapping_add(offset)));
            }
        }
    }
    views
}

fn frame_base(
    function: &Entry<'_, '_>,
    pc: u64,
    call_frame: Option<(u16, i64)>,
) -> Option<(u16, i64)> {
    let attribute = gimli::DW_AT_frame_base;
    let part = *location::fixed(function, attribute)
        .or_else(|| location::listed(function, attribute, pc))?
        .first()?;
    match (part.base, part.form) {
        (_, Form::Behind(_)) => None,
        (Base::Register(register), _) => Some((register, part.offset)),
        (Base::CallFrame, _) => {
            call_frame.map(|(register, offset)| (register, offset.wrapping_add(part.offset)))
        }
        _ => None,
    }
}

/// `distance` is from the register's value to the address or value that `part` describes.
fn view_of_local(
    index: &Index<'_>,
    local: &Local<'_, '_>,
    part: &Part,
    distance: i64,
) -> Option<View> {
    let name = local.entry.name().filter(|name| {
        !matches!(&**name, "this" | "self") && !is_reserved(name) && !local.is_library()
    });
    let label = name.map(|name| Label { text: name.into_owned(), lasting: false });
    let start = View {
        bytes: part.bytes,
        ..View::new(Root::Local, label, &Type::of(&local.entry)?, part.bytes.0)
    };
    let view = match part.form {
        Form::Stored => start,
        Form::Behind(short_by) => View { root: Root::Reference(short_by), offset: 0, ..start },
        Form::Value => start.follow(index)?,
    };
    Some(View { offset: view.offset.checked_sub(distance)?, ..view })
}
