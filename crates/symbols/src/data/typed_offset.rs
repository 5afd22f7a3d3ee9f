//! An address as an offset into an object of a known type.

use super::path::{Path, count_arrays, push_subscript};
use super::types::Type;
use super::{DataType, Field, InRecord, nodes, record};
use crate::dwarf::{EntryId, Index};

/// How the object was reached, which decides its name.
#[derive(Clone, Debug)]
pub(crate) enum Root {
    Global,
    Local,
    /// The target of a pointer. With `many`, the first element of an array.
    Target {
        many: bool,
    },
    /// Not an object yet: a slot that holds an address this far short of one.
    Reference(i64),
}

/// What the program calls an object, or the pointer to it.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    pub(crate) text: String,
    /// Whether it means the same in every function, as `Table.counts` does and `p` does not.
    pub(crate) qualified: bool,
}

/// What an index register added to the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Indexing {
    None,
    Known(i64),
    /// Some multiple of this.
    Unknown(u64),
}

#[derive(Clone, Debug)]
pub(crate) struct TypedOffset {
    pub(crate) root: Root,
    pub(crate) label: Option<Label>,
    pub(crate) ty: EntryId,
    pub(crate) offset: i64,
    /// The bytes of the object that are really here: the first, and one past the last.
    pub(crate) bytes: (i64, i64),
    pub(crate) indexing: Indexing,
}

/// A possible name for an address.
pub(crate) struct Candidate {
    pub(crate) field: Field,
    pub(crate) qualified: bool,
    /// The size of the object that the name starts from. The largest is preferred.
    pub(crate) root_size: u64,
}

/// The array element that an offset falls in, and the path within it.
struct Resolved<'i, 'a> {
    element: Option<u64>,
    path: Path<'i, 'a>,
}

impl TypedOffset {
    pub(crate) fn new(root: Root, label: Option<Label>, ty: &Type<'_, '_>, offset: i64) -> Self {
        Self { root, label, ty: ty.id(), offset, bytes: (0, i64::MAX), indexing: Indexing::None }
    }

    pub(crate) fn name(&self, index: &Index<'_>) -> Option<Candidate> {
        let resolved = self.resolve(index).filter(|it| it.path.in_field)?;
        let (label, root_size) = self.describe(&resolved)?;
        let (offset, size) = resolved.path.extent;
        let size = if size == u64::MAX { offset.saturating_add(1) } else { size };
        Some(Candidate {
            field: Field { path: label.text, offset, size },
            qualified: label.qualified,
            root_size,
        })
    }

    /// The object that the pointer stored here points to.
    pub(crate) fn follow(&self, index: &Index<'_>) -> Option<Self> {
        if let Root::Reference(short_by) = self.root {
            let here = self.offset == 0 && self.indexing == Indexing::None;
            let offset = self.bytes.0.checked_sub(short_by)?;
            return here.then(|| Self { root: Root::Local, offset, ..self.clone() });
        }
        let resolved = self.resolve(index)?;
        let target = resolved.path.target.as_ref()?;
        let label = self.describe(&resolved).map(|(label, _)| label);
        Some(Self::new(Root::Target { many: resolved.path.to_many }, label, target, 0))
    }

    fn resolve<'i, 'a>(&self, index: &'i Index<'a>) -> Option<Resolved<'i, 'a>> {
        let ty = Type::new(index.entry(self.ty)?)?;
        if matches!(self.root, Root::Reference(_))
            || !(self.bytes.0..self.bytes.1).contains(&self.offset)
        {
            return None;
        }
        let (ty, offset) = self.past_counts(&ty).unwrap_or((ty, self.offset as u64));
        let known = !matches!(self.indexing, Indexing::Unknown(_));
        let size = ty.size().filter(|&size| size > 0)?;
        let path = Path::find(&ty, offset, known);
        if self.steps_by_elements(&ty) {
            let path = if ty.is_array() { path } else { Path::find(&ty, offset % size, known) };
            return Some(Resolved { element: None, path });
        }
        let resolved = if offset < size
            || (self.indexing == Indexing::None && nodes::is_base(&ty))
            || (ty.is_record() && path.in_field && !path.subscripts.is_empty())
        {
            Resolved { element: Some(0), path }
        } else if self.may_be_later_element(&ty, size) {
            Resolved { element: Some(offset / size), path: Path::find(&ty, offset % size, known) }
        } else {
            return None;
        };
        match known {
            true => Some(resolved),
            false => self
                .holds_for_any_index(&ty, &resolved.path)
                .then_some(Resolved { element: None, ..resolved }),
        }
    }

    /// Whether an unknown index can only lead to the same place in another element.
    fn steps_by_elements(&self, ty: &Type<'_, '_>) -> bool {
        let Indexing::Unknown(stride) = self.indexing else { return false };
        let element = match ty.array() {
            Some(array) => array.element,
            None if matches!(self.root, Root::Target { .. }) => ty.clone(),
            None => return false,
        };
        element.is_record()
            && element.size().is_some_and(|size| size > 1 && stride.is_multiple_of(size))
    }

    /// The program's own records that the byte is in, outermost first.
    pub(crate) fn records(&self, index: &Index<'_>) -> Vec<InRecord> {
        self.resolve(index).map(|resolved| resolved.path.records).unwrap_or_default()
    }

    /// The type of the outermost object that is not an array, and its size.
    pub(crate) fn data_type(&self, index: &Index<'_>) -> Option<(DataType, u64)> {
        self.resolve(index)?;
        let ty = Type::new(index.entry(self.ty)?)?;
        let ty = ty.array().map_or(ty, |array| array.element);
        let size = ty.size().filter(|size| *size > 0)?;
        let offset = self.offset as u64;
        let has_tail =
            nodes::is_base(&ty) || ty.members().last().is_some_and(|it| it.size.is_none());
        let offset = if has_tail { offset } else { offset % size };
        let member = Path::find(&ty, offset, false).text.strip_prefix('.').map(str::to_owned);
        Some((DataType { name: record::title(&ty)?, offset, member }, size))
    }

    /// The elements of an `Arc<[T]>` follow its counts, and DWARF describes only the first.
    fn past_counts<'i, 'a>(&self, ty: &Type<'i, 'a>) -> Option<(Type<'i, 'a>, u64)> {
        if !matches!(self.root, Root::Target { many: true }) || !ty.is_named("ArcInner") {
            return None;
        }
        let data = ty.members().pop()?;
        Some((data.ty, (self.offset as u64).checked_sub(data.offset)?))
    }

    /// Past the end of a structure may lie another like it, or a payload, or a derived class.
    fn may_be_later_element(&self, ty: &Type<'_, '_>, size: u64) -> bool {
        let Root::Target { many } = self.root else { return false };
        let whole_elements = matches!(self.indexing, Indexing::Known(bytes) if bytes > 0 && (bytes as u64).is_multiple_of(size));
        // A reference to an atomic is often to the first member of something larger. A member that
        // points to one is not.
        let to_atomics =
            ty.is_named("atomic") && self.label.as_ref().is_some_and(|it| it.qualified);
        many || whole_elements || !ty.is_record() || to_atomics
    }

    /// Compilers fold a member's offset into the index, so the displacement alone may point at
    /// the wrong member. It cannot if every array that the index could run through is on the way.
    fn holds_for_any_index(&self, ty: &Type<'_, '_>, path: &Path<'_, '_>) -> bool {
        let has_room =
            matches!(self.root, Root::Target { .. }) || path.subscripts.first() == Some(&0);
        has_room && count_arrays(ty) == path.subscripts.len()
    }

    /// A global has its own name. Other data is named by the program's outermost type on the path,
    /// which is the same from every function and thread; failing that, by the pointer to it.
    fn describe(&self, resolved: &Resolved<'_, '_>) -> Option<(Label, u64)> {
        let Resolved { element, path } = resolved;
        let owner = path.owner.as_ref().filter(|_| !matches!(self.root, Root::Global));
        if let Some(owner) = owner {
            let members = &path.text[owner.from..];
            let value = if owner.is_node && !members.starts_with('.') { ".value" } else { "" };
            let text = format!("{}{value}{members}", owner.name);
            return Some((Label { text, qualified: true }, owner.size));
        }
        let Some(Label { mut text, qualified }) = self.label.clone() else {
            // A closure's captured variables have names, though the closure has none.
            let captured =
                path.text.strip_prefix('.').filter(|it| it.starts_with(char::is_alphabetic))?;
            return Some((Label { text: captured.to_owned(), qualified: false }, 0));
        };
        if let Root::Target { many } = self.root {
            let indexed = self.indexing != Indexing::None && path.subscripts.is_empty();
            if many || indexed || element.is_some_and(|element| element > 0) {
                // A container behind a reference is subscripted by the reference's name.
                if many && text.starts_with('*') {
                    text.remove(0);
                }
                push_subscript(&mut text, *element);
            } else if path.text.is_empty() {
                text.insert(0, '*');
            }
        }
        let root_size = if matches!(self.root, Root::Global) { u64::MAX } else { 0 };
        Some((Label { text: text + &path.text, qualified }, root_size))
    }
}
