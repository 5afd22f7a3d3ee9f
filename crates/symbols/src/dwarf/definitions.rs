//! Definitions for types that a unit only declares. C++ compilers describe a class once, in the
//! unit that has its virtual table or its constructor.

use hashbrown::HashMap;

use super::entry::Entry;
use super::tables::{Definitions, EntryId, NameId};
use super::units::Index;

impl Entry<'_, '_> {
    /// Where a type is described, if this entry only stands for it.
    pub(crate) fn definition(&self) -> Option<Self> {
        let index = self.unit.index;
        let by_name = || {
            let definitions = index.definitions.get_or_init(|| Definitions::read(index));
            index.entry(definitions.of(self.id())?)
        };
        self.referred(gimli::DW_AT_signature).or_else(|| self.is_declaration().then(by_name)?)
    }
}

impl Definitions {
    fn read(index: &Index<'_>) -> Self {
        let is_scope = |tag| {
            matches!(
                tag,
                gimli::DW_TAG_namespace
                    | gimli::DW_TAG_structure_type
                    | gimli::DW_TAG_class_type
                    | gimli::DW_TAG_union_type
            )
        };
        let mut found = Self::default();
        let mut names = HashMap::new();
        for unit in index.units() {
            // The scopes around an entry, outermost first. What is in a function or an anonymous
            // namespace is private to its unit, and has no name here.
            let mut scopes: Vec<Option<NameId>> = Vec::new();
            unit.walk(
                None,
                |tag| is_scope(tag) || tag == gimli::DW_TAG_subprogram,
                |entry, depth| {
                    scopes.resize(usize::try_from(depth - 1).unwrap_or(0), None);
                    let parent = scopes.last().copied();
                    let is_public = is_scope(entry.tag()) && parent != Some(None);
                    let name =
                        is_public.then(|| entry.text(gimli::DW_AT_name)).flatten().map(|own| {
                            let next = names.len();
                            *names.entry((parent, own)).or_insert(next)
                        });
                    scopes.push(name);
                    match (name, entry.number(gimli::DW_AT_byte_size)) {
                        (Some(name), Some(size)) => found.define(name, entry.id(), size),
                        (Some(name), None) if entry.is_declaration() => {
                            _ = found.declared.insert(entry.id(), name)
                        }
                        _ => {}
                    }
                },
            );
        }
        found
    }

    fn define(&mut self, name: NameId, id: EntryId, size: u64) {
        self.defined.entry(name).or_insert(Some((id, size))).take_if(|(_, first)| *first != size);
    }

    fn of(&self, declaration: EntryId) -> Option<EntryId> {
        self.defined.get(self.declared.get(&declaration)?)?.map(|(id, _)| id)
    }
}
