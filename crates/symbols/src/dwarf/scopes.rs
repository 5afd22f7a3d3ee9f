//! Functions, the calls inlined into them, and the variables that each declares.

use std::sync::OnceLock;

use gimli::UnitOffset;

use super::entry::Entry;
use super::tables::{Body, Functions, Scope};
use super::units::{Index, Unit};

impl<'a> Index<'a> {
    pub(crate) fn function_at(&self, address: u64) -> Option<Function<'_, 'a>> {
        self.units_at(address).map(Unit::full).find_map(|unit| {
            unit.parsed.functions.get_or_init(|| Functions::read(unit)).at(unit, address)
        })
    }
}

impl Functions {
    fn read(unit: Unit<'_, '_>) -> Self {
        let (mut ranges, mut bodies) = (Vec::new(), Vec::new());
        unit.walk(
            None,
            |tag| tag == gimli::DW_TAG_subprogram,
            |function, _| {
                let code = function.code();
                if !code.is_empty() {
                    ranges.extend(code.into_iter().map(|range| (range, bodies.len())));
                    bodies.push((function.raw.offset, OnceLock::new()));
                }
            },
        );
        Self { by_address: ranges.into_iter().collect(), bodies }
    }

    fn at<'i, 'a>(&'i self, unit: Unit<'i, 'a>, address: u64) -> Option<Function<'i, 'a>> {
        let (offset, body) = &self.bodies[*self.by_address.at(address).next()?];
        Some(Function {
            entry: unit.entry(*offset)?,
            body: body.get_or_init(|| Body::read(unit, *offset)),
        })
    }
}

impl Scope {
    fn covers(&self, address: u64) -> bool {
        self.code.iter().any(|range| range.contains(&address))
    }
}

impl Body {
    fn read(unit: Unit<'_, '_>, function: UnitOffset) -> Self {
        let is_variable =
            |tag| matches!(tag, gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter);
        let is_scope = |tag| {
            matches!(
                tag,
                gimli::DW_TAG_subprogram
                    | gimli::DW_TAG_inlined_subroutine
                    | gimli::DW_TAG_lexical_block
            )
        };
        let is_type = |tag| {
            matches!(
                tag,
                gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
            )
        };
        let mut body = Self::default();
        let mut open: Vec<(isize, usize)> = Vec::new();
        // A local class or a nested function has code and variables of its own.
        let mut foreign_below = isize::MAX;
        unit.walk(
            Some(function),
            |tag| is_variable(tag) || is_scope(tag) || is_type(tag),
            |entry, depth| {
                if depth > foreign_below {
                    return;
                }
                foreign_below = isize::MAX;
                while let Some((_, closed)) = open.pop_if(|(opened_at, _)| *opened_at >= depth) {
                    body.scopes[closed].end = body.scopes.len();
                }
                let (tag, parent) = (entry.tag(), open.last().map(|&(_, scope)| scope));
                if is_type(tag) || (tag == gimli::DW_TAG_subprogram && depth > 0) {
                    foreign_below = depth;
                } else if is_scope(tag) {
                    open.push((depth, body.scopes.len()));
                    body.add_scope(entry, parent);
                } else if entry.raw.has_attr(gimli::DW_AT_location) {
                    body.variables.extend(parent.map(|scope| (entry.raw.offset, scope)));
                }
            },
        );
        body
    }

    fn add_scope(&mut self, entry: &Entry<'_, '_>, parent: Option<usize>) {
        let parent = parent.filter(|_| entry.tag() == gimli::DW_TAG_lexical_block);
        let call = parent.map_or(self.scopes.len(), |parent| self.scopes[parent].call);
        self.scopes.push(Scope {
            offset: entry.raw.offset,
            code: entry.code(),
            call,
            end: usize::MAX,
        });
    }
}

/// A function that has code.
pub(crate) struct Function<'i, 'a> {
    pub(crate) entry: Entry<'i, 'a>,
    body: &'i Body,
}

/// A variable or parameter of a function, or of a call inlined into it.
pub(crate) struct Local<'i, 'a> {
    pub(crate) entry: Entry<'i, 'a>,
    /// Whether the address asked about is within the block that declares it.
    pub(crate) in_scope: bool,
    call: UnitOffset,
}

impl Local<'_, '_> {
    pub(crate) fn is_library(&self) -> bool {
        self.entry.unit.entry(self.call).is_some_and(|call| call.is_library())
    }
}

impl<'i, 'a> Function<'i, 'a> {
    /// This function, then each call inlined into the one before, down to `address`.
    pub(super) fn calls_at(&self, address: u64) -> Vec<Entry<'i, 'a>> {
        let mut calls = Vec::new();
        let (mut next, mut limit) = (0, self.body.scopes.len());
        while let Some(scope) = self.body.scopes[..limit].get(next) {
            if scope.call != next {
                // A block's ranges do not always cover the calls within it.
                next += 1;
            } else if scope.covers(address) {
                calls.extend(self.entry.unit.entry(scope.offset));
                (next, limit) = (next + 1, scope.end.min(limit));
            } else {
                next = scope.end;
            }
        }
        calls
    }

    pub(crate) fn locals(&self, address: u64) -> impl Iterator<Item = Local<'i, 'a>> {
        self.body.variables.iter().filter_map(move |&(offset, scope)| {
            let scope = &self.body.scopes[scope];
            let (in_scope, call) = (scope.covers(address), self.body.scopes[scope.call].offset);
            Some(Local { entry: self.entry.unit.entry(offset)?, in_scope, call })
        })
    }
}
