//! From a type and an offset to the members and subscripts that a person would write.
//!
//! The members of library types are left out: `hits` is an `AtomicU64`, and
//! nobody thinks of it as `hits.v.value`.

use std::fmt::Write;

use super::types::{Array, MAX_DEPTH, Member, Type};
use super::{InRecord, RecordId, nodes};

/// A type that starts a name of its own, as `Queue` does in `Queue.tail`.
pub(crate) struct Owner {
    pub(crate) name: String,
    pub(crate) size: u64,
    /// Where its members start in [`Path::text`].
    pub(crate) from: usize,
    /// It is a container's node, and gives way to a type of the program's inside it.
    pub(crate) is_node: bool,
}

/// The path from a type to one of its bytes.
pub(crate) struct Path<'i, 'a> {
    /// Such as `.slots[3].count`.
    pub(crate) text: String,
    /// The outermost of the program's own types on the way.
    pub(crate) owner: Option<Owner>,
    /// The byte's offset within what `text` names, and the size of that.
    pub(crate) extent: (u64, u64),
    /// Whether the byte is in one field, rather than in padding or among bit fields.
    pub(crate) in_field: bool,
    /// The subscript into each array on the way, in its first dimension.
    pub(crate) subscripts: Vec<u64>,
    /// The type of what a pointer that starts at the byte points to.
    pub(crate) target: Option<Type<'i, 'a>>,
    /// Whether that pointer is a vector's or a slice's, and so leads to many.
    pub(crate) to_many: bool,
    /// The program's own records on the way.
    pub(crate) records: Vec<InRecord>,
    /// No record of the program's has been entered since the start, or since the last array.
    at_whole: bool,
    show_subscripts: bool,
    in_library: bool,
}

impl<'i, 'a> Path<'i, 'a> {
    pub(crate) fn find(root: &Type<'i, 'a>, mut offset: u64, show_subscripts: bool) -> Self {
        let mut path = Self {
            text: String::new(),
            owner: None,
            extent: (offset, root.size().unwrap_or(u64::MAX)),
            in_field: true,
            subscripts: Vec::new(),
            target: None,
            to_many: false,
            records: Vec::new(),
            at_whole: true,
            show_subscripts,
            in_library: false,
        };
        let mut ty = root.clone();
        let mut element = None;
        for _ in 0..MAX_DEPTH {
            // `Vec` keeps an untyped pointer, some levels down.
            if ty.is_named("Vec") && ty.entry.is_library() {
                (element, path.to_many) = (ty.argument(), true);
            }
            let inner = match ty.array() {
                Some(array) => Some(path.enter_array(array, offset)),
                None if ty.is_record() => path.enter_record(&ty, offset),
                None => None,
            };
            let Some(inner) = inner else { break };
            (ty, offset) = inner;
        }
        if ty.is_pointer() && offset == 0 {
            // Other containers keep untyped pointers too, and their bytes are not elements.
            let untyped =
                |it: &Type<'_, '_>| path.in_library && !path.to_many && it.size() == Some(1);
            path.target = element.or_else(|| Type::of(&ty.entry).filter(|it| !untyped(it)));
        }
        path
    }

    fn enter_array(&mut self, array: Array<'i, 'a>, mut offset: u64) -> (Type<'i, 'a>, u64) {
        self.subscripts.push(offset / array.strides[0]);
        self.at_whole = true;
        for stride in array.strides {
            push_subscript(&mut self.text, self.show_subscripts.then_some(offset / stride));
            offset %= stride;
            self.extent = (offset, stride);
        }
        (array.element, offset)
    }

    fn enter_record(&mut self, record: &Type<'i, 'a>, offset: u64) -> Option<(Type<'i, 'a>, u64)> {
        let members = record.members();
        let opaque = is_opaque(record, &members);
        if let Some(value) = nodes::stored(record).filter(|_| self.in_node()) {
            return Some((value, offset));
        }
        self.note_owner(record, offset, opaque);
        let holding: Vec<_> = members.iter().filter(|member| holds(member, offset)).collect();
        let Some(member) = choose(record, holding, opaque) else {
            self.in_field = opaque || members.is_empty() || record.is_union();
            return None;
        };
        let within = offset - member.offset;
        let extent = (within, member.size.unwrap_or(u64::MAX));
        let name = member.name.as_deref().unwrap_or_default();
        self.to_many |= matches!(name, "_M_start" | "__begin_" | "_M_buckets")
            || (matches!(name, "data_ptr" | "array") && is_slice(record));
        self.in_library = opaque;
        if let Some((counter, count)) =
            reference_count(record, name).filter(|_| self.owner.is_none())
        {
            self.owner = Some(Owner {
                name: counter,
                size: record.size()?,
                from: self.text.len(),
                is_node: false,
            });
            self.push_member(count, extent);
        } else if let Some(link) = nodes::member(name).filter(|_| self.in_node()) {
            self.push_member(link, extent);
        } else if name == "_M_buckets" {
            let (name, from) = ("std::_Hashtable".to_owned(), self.text.len());
            self.owner.get_or_insert(Owner { name, size: 0, from, is_node: true });
            self.push_member("buckets", extent);
        } else if is_shown(name, record, opaque) {
            self.push_member(name, extent);
        } else if member.ty.is_byte_array() && !name.contains("elems") && is_reserved(name) {
            // Raw storage, such as a `sem_t` is made of.
            return None;
        } else if (!opaque && member.ty.is_union())
            || members.iter().any(|it| it.name.as_deref() == Some("data"))
        {
            // An anonymous union is a field of its own, and so is a Rust lock beside its data.
            self.extent = extent;
        }
        Some((member.ty.clone(), within))
    }

    fn in_node(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.is_node)
    }

    fn note_owner(&mut self, record: &Type<'i, 'a>, offset: u64, opaque: bool) {
        let (size, from) = (record.size().unwrap_or(0), self.text.len());
        if opaque {
            // A list or a tree has a node's links in itself, as its header.
            let node = nodes::name(record).filter(|_| self.owner.is_none() && !self.in_library);
            if let Some(name) = node {
                self.owner = Some(Owner { name: name.to_owned(), size, from, is_node: true });
            }
        } else if let Some(name) = record.name() {
            let is_whole = std::mem::take(&mut self.at_whole);
            self.records.push(InRecord { record: RecordId(record.id()), offset, is_whole });
            if self.owner.is_none() || self.in_node() {
                let size = size.max(self.owner.as_ref().map_or(0, |node| node.size));
                self.owner = Some(Owner { name, size, from, is_node: false });
            }
        }
    }

    fn push_member(&mut self, name: &str, extent: (u64, u64)) {
        // rustc calls tuple fields `__0`, and variables that a closure borrows `_ref__name`.
        let name = tuple_field(name).or_else(|| name.strip_prefix("_ref__")).unwrap_or(name);
        self.text.extend([".", name]);
        self.extent = extent;
    }
}

pub(crate) fn push_subscript(text: &mut String, subscript: Option<u64>) {
    match subscript {
        Some(subscript) => _ = write!(text, "[{subscript}]"),
        None => text.push_str("[]"),
    }
}

fn holds(member: &Member<'_, '_>, offset: u64) -> bool {
    offset
        .checked_sub(member.offset)
        .is_some_and(|within| member.size.is_none_or(|size| within < size))
}

/// The one member meant, among those that hold a byte. Unions and bit fields may leave it open.
fn choose<'m, 'i, 'a>(
    record: &Type<'_, '_>,
    mut holding: Vec<&'m Member<'i, 'a>>,
    opaque: bool,
) -> Option<&'m Member<'i, 'a>> {
    if holding.len() > 1 && record.is_union() {
        // A byte array in a union is there to pad it. Lazy cells keep an initialiser beside `value`.
        let has_value = opaque && holding.iter().any(|it| it.name.as_deref() == Some("value"));
        holding.retain(|it| {
            if has_value { it.name.as_deref() == Some("value") } else { !it.ty.is_byte_array() }
        });
    } else if holding.len() > 1 {
        // An empty base, a base's tail padding and an empty array all overlap real members.
        holding.retain(|it| {
            it.size.is_some() && !(it.ty.is_record() && it.size == Some(1) && is_empty(&it.ty))
        });
        if holding.iter().any(|it| it.name.is_some()) {
            holding.retain(|it| it.name.is_some());
        }
    }
    match holding[..] {
        [member] => Some(member),
        _ => None,
    }
}

fn is_empty(record: &Type<'_, '_>) -> bool {
    record.members().iter().all(|member| member.name.is_none())
}

/// Whether a type's members are implementation details, like those of `pthread_mutex_t`.
fn is_opaque(record: &Type<'_, '_>, members: &[Member<'_, '_>]) -> bool {
    let mut names = members.iter().filter_map(|member| member.name.as_deref()).peekable();
    let is_wide_pointer =
        matches!(Vec::from_iter(names.clone())[..], ["data_ptr", "length"] | ["pointer", "vtable"])
            || record.entry.name().is_some_and(|name| name == "string" || name.starts_with("[]"));
    is_wide_pointer
        || record.entry.is_library()
        || (names.peek().is_some() && names.all(is_reserved))
}

/// Whether a pointer with a length leads to a slice, rather than to a structure that ends in one.
fn is_slice(pointer: &Type<'_, '_>) -> bool {
    const FORMS: [&str; 7] = [
        "[]",
        "&[",
        "&mut [",
        "*const [",
        "*mut [",
        "alloc::boxed::Box<[",
        "*const alloc::sync::ArcInner<[",
    ];
    pointer.entry.name().is_some_and(|name| FORMS.iter().any(|kind| name.starts_with(kind)))
}

fn is_shown(name: &str, record: &Type<'_, '_>, opaque: bool) -> bool {
    !name.is_empty() && (!opaque || record.is_named("pair"))
}

/// C and C++ keep such names for their implementations.
pub(crate) fn is_reserved(name: &str) -> bool {
    matches!(name.as_bytes(), [b'_', b'_' | b'A'..=b'Z', ..]) && tuple_field(name).is_none()
}

fn tuple_field(name: &str) -> Option<&str> {
    name.strip_prefix("__").filter(|number| number.parse::<u32>().is_ok())
}

/// The counts of shared pointers are often contended, and no name of the program's leads to them.
fn reference_count(record: &Type<'_, '_>, member: &str) -> Option<(String, &'static str)> {
    let count = match member {
        "strong" => "strong",
        "weak" => "weak",
        "_M_use_count" => return Some(("shared_ptr".into(), "use_count")),
        "_M_weak_count" => return Some(("shared_ptr".into(), "weak_count")),
        _ => return None,
    };
    let shared = record.is_named("ArcInner").then(|| record.argument().and_then(|it| it.name()))?;
    Some((shared.map_or("Arc".into(), |name| format!("Arc<{name}>")), count))
}

/// How many arrays in a type an index could run through. Padding is never indexed.
pub(crate) fn count_arrays(root: &Type<'_, '_>) -> usize {
    /// A type with more parts than this is taken to have many arrays.
    const MAX_PARTS: usize = 2000;
    let is_padding = |name: &str| {
        let name = name.to_ascii_lowercase();
        ["pad", "unused", "reserved", "filler"].iter().any(|word| name.contains(word))
    };
    let (mut count, mut pending) = (0, vec![root.clone()]);
    for _ in 0..MAX_PARTS {
        let Some(ty) = pending.pop() else { return count };
        if let Some(array) = ty.array() {
            count += 1;
            pending.push(array.element);
        } else if ty.is_record() {
            let is_filler = |member: &Member<'_, '_>| {
                let name = member.name.as_deref().unwrap_or_default();
                member.ty.is_array()
                    && (is_padding(name) || (is_reserved(name) && !name.contains("elems")))
            };
            pending.extend(ty.members().into_iter().filter(|it| !is_filler(it)).map(|it| it.ty));
        }
    }
    usize::MAX
}
