//! DWARF types, read one level at a time into what naming needs: sizes, members and elements.

use std::borrow::Cow;

use crate::dwarf::{Entry, EntryId};

/// Deeper than real types nest. It ends the search in types that refer to themselves.
pub(crate) const MAX_DEPTH: usize = 64;

/// A type, with its typedefs and qualifiers taken off.
#[derive(Clone)]
pub(crate) struct Type<'i, 'a> {
    pub(crate) entry: Entry<'i, 'a>,
    /// The innermost typedef, which is all the name that many C structures have.
    alias: Option<EntryId>,
}

pub(crate) struct Member<'i, 'a> {
    /// `None` for base classes and anonymous unions or structures.
    pub(crate) name: Option<Cow<'a, str>>,
    pub(crate) offset: u64,
    /// `None` for an array of unstated length, which takes whatever follows.
    pub(crate) size: Option<u64>,
    pub(crate) ty: Type<'i, 'a>,
}

pub(crate) struct Array<'i, 'a> {
    pub(crate) element: Type<'i, 'a>,
    /// The bytes from one subscript to the next, in each dimension. None is zero.
    pub(crate) strides: Vec<u64>,
}

impl<'i, 'a> Type<'i, 'a> {
    /// The type of a variable or member, or the target of a pointer. `None` for `void`.
    pub(crate) fn of(entry: &Entry<'i, 'a>) -> Option<Self> {
        Self::new(entry.type_entry()?)
    }

    pub(crate) fn new(mut entry: Entry<'i, 'a>) -> Option<Self> {
        let mut alias = None;
        for _ in 0..MAX_DEPTH {
            entry = match entry.tag() {
                gimli::DW_TAG_typedef => {
                    alias = Some(entry.id());
                    entry.type_entry()?
                }
                gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_atomic_type => entry.type_entry()?,
                _ => match entry.definition() {
                    Some(definition) => definition,
                    None => return Some(Self { entry, alias }),
                },
            };
        }
        None
    }

    /// The entry from which [`new`](Self::new) makes this type again.
    pub(crate) fn id(&self) -> EntryId {
        self.alias.unwrap_or(self.entry.id())
    }

    /// Its name without generic arguments. Closures and tuples have none that a person would use.
    pub(crate) fn name(&self) -> Option<String> {
        let name =
            self.entry.name().or_else(|| self.entry.unit.index.entry(self.alias?)?.name())?;
        let name = name.split('<').next()?;
        name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            .then(|| name.to_owned())
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name().is_some_and(|own| own == name)
    }

    pub(crate) fn is_pointer(&self) -> bool {
        matches!(
            self.entry.tag(),
            gimli::DW_TAG_pointer_type
                | gimli::DW_TAG_reference_type
                | gimli::DW_TAG_rvalue_reference_type
        )
    }

    pub(crate) fn is_union(&self) -> bool {
        self.entry.tag() == gimli::DW_TAG_union_type
    }

    pub(crate) fn is_record(&self) -> bool {
        self.is_union()
            || matches!(self.entry.tag(), gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type)
    }

    pub(crate) fn is_array(&self) -> bool {
        self.entry.tag() == gimli::DW_TAG_array_type
    }

    pub(crate) fn is_byte_array(&self) -> bool {
        self.array().is_some_and(|array| array.element.size() == Some(1))
    }

    pub(crate) fn size(&self) -> Option<u64> {
        let (mut ty, mut count) = (Cow::Borrowed(self), 1u64);
        for _ in 0..MAX_DEPTH {
            let word = u64::from(ty.entry.unit.raw().encoding().address_size);
            let pointer = || match ty.entry.tag() {
                // A pointer to a method also holds an adjustment to `this`.
                gimli::DW_TAG_ptr_to_member_type => match ty.entry.type_entry()?.tag() {
                    gimli::DW_TAG_subroutine_type => Some(2 * word),
                    _ => Some(word),
                },
                _ => ty.is_pointer().then_some(word),
            };
            if let Some(size) = ty.entry.number(gimli::DW_AT_byte_size).or_else(pointer) {
                return size.checked_mul(count);
            }
            if ty.is_array() {
                count = ty
                    .lengths()
                    .into_iter()
                    .try_fold(count, |count, length| count.checked_mul(length?))?;
            }
            ty = Cow::Owned(Self::of(&ty.entry)?);
        }
        None
    }

    pub(crate) fn lengths(&self) -> Vec<Option<u64>> {
        let length = |range: Entry<'_, '_>| {
            let from_bound = || range.number(gimli::DW_AT_upper_bound)?.checked_add(1);
            range.number(gimli::DW_AT_count).or_else(from_bound)
        };
        self.entry
            .children()
            .filter(|it| it.tag() == gimli::DW_TAG_subrange_type)
            .map(length)
            .collect()
    }

    pub(crate) fn array(&self) -> Option<Array<'i, 'a>> {
        let element = self.is_array().then(|| Self::of(&self.entry))??;
        let mut strides = vec![element.size()?];
        for length in self.lengths().into_iter().skip(1).rev() {
            strides.insert(0, strides[0].checked_mul(length?)?);
        }
        (strides[0] > 0).then_some(Array { element, strides })
    }

    /// The generic argument called `T`.
    pub(crate) fn argument(&self) -> Option<Self> {
        let is_t = |it: &Entry<'_, '_>| {
            it.tag() == gimli::DW_TAG_template_type_parameter
                && it.name().is_some_and(|name| name == "T")
        };
        Self::of(&self.entry.children().find(is_t)?)
    }

    pub(crate) fn first_argument(&self) -> Option<Self> {
        Self::of(
            &self.entry.children().find(|it| it.tag() == gimli::DW_TAG_template_type_parameter)?,
        )
    }

    /// Its data members and bases. Which variant of a Rust enum is live is not known, so enums
    /// have none, apart from `Option`, which has only one to choose.
    pub(crate) fn members(&self) -> Vec<Member<'i, 'a>> {
        let mut members = Vec::new();
        for child in self.entry.children() {
            match child.tag() {
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                    members.extend(self.member(&child))
                }
                gimli::DW_TAG_variant_part if self.is_named("Option") => {
                    let variants = child.children().flat_map(|variant| variant.children());
                    let all = variants.filter_map(|variant| self.member(&variant));
                    members.extend(all.filter(|it| it.name.as_deref() == Some("Some")));
                }
                _ => {}
            }
        }
        members
    }

    fn member(&self, entry: &Entry<'i, 'a>) -> Option<Member<'i, 'a>> {
        // A static member is declared here and stored elsewhere.
        if entry.is_declaration() {
            return None;
        }
        let ty = Type::of(entry)?;
        let (offset, size) =
            match (entry.number(gimli::DW_AT_data_bit_offset), entry.number(gimli::DW_AT_bit_size))
            {
                (Some(first), Some(bits)) => {
                    (first / 8, Some((first % 8).checked_add(bits)?.div_ceil(8)))
                }
                _ => {
                    let offset = match entry.value(gimli::DW_AT_data_member_location) {
                        // That of a virtual base is an expression: it is known only at run time.
                        Some(location) => location.udata_value()?,
                        None => 0,
                    };
                    let size = ty.size();
                    (
                        offset,
                        if ty.is_array() { size.filter(|&size| size > 0) } else { Some(size?) },
                    )
                }
            };
        Some(Member { name: entry.name(), offset, size, ty })
    }
}
