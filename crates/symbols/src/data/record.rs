//! A structure or class in full: where each field lies, and how its source declares it.

use super::spelling::{Language, Speller, keyword, qualified_name, rust_name};
use super::types::{MAX_DEPTH, Type};
use crate::dwarf::{Entry, EntryId, Index};

/// Go marks embedded fields with this attribute.
const GO_EMBEDDED: gimli::DwAt = gimli::DwAt(0x2903);
/// The entries that working out one alignment may look at.
const FUEL: usize = 5000;

/// Finds a record again in the [`Object`](crate::Object) that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordId(pub(crate) EntryId);

/// A byte of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InRecord {
    /// The record.
    pub record: RecordId,
    /// The byte.
    pub offset: u64,
    /// The record is an object of its own or an array's element, and not a part of another.
    pub is_whole: bool,
}

/// What a field is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A data member.
    Member,
    /// A base class, or the pointer to the virtual table. The ABI puts them first.
    Base,
    /// A first member that is a structure, in C. The record may be cast to it.
    Header,
    /// A last member that is an array and runs past the record's end.
    Flexible,
}

/// One field of a [`Record`].
#[derive(Clone, Debug)]
pub struct RecordField {
    /// A base has its type's name.
    pub name: String,
    /// Its type, as the source writes it.
    pub type_name: Option<String>,
    /// `char name[16]` or `pub name: String`, without its alignment or a terminator.
    pub declaration: Option<String>,
    /// In bytes.
    pub offset: u64,
    /// In bytes; for a bit-field, those that it has bits in.
    pub size: Option<u64>,
    /// A bit-field's first bit in the record, and its width.
    pub bits: Option<(u64, u64)>,
    /// That of its type.
    pub natural_alignment: u64,
    /// What it has here, which the source may have raised, or lowered by packing.
    pub alignment: u64,
    /// Whether it may be moved.
    pub role: Role,
    /// `public`, `protected` or `private`, in C++.
    pub access: Option<&'static str>,
}

/// A structure or class.
#[derive(Clone, Debug)]
pub struct Record {
    /// Without its scope or generic arguments.
    pub name: String,
    /// With its generic arguments.
    pub full_name: String,
    /// That of its compilation unit.
    pub language: Option<Language>,
    /// `struct`, `class` or `union`.
    pub keyword: &'static str,
    /// It has a name of its own, and not only a `typedef`'s.
    pub has_tag: bool,
    /// The name that a `typedef` around its definition gives it.
    pub typedef: Option<String>,
    /// In bytes.
    pub size: u64,
    /// In bytes.
    pub alignment: u64,
    /// Some field is less aligned than its type.
    pub is_packed: bool,
    /// It also has functions, types or static members, which are not described here.
    pub has_others: bool,
    /// It is a union, an enum or a tuple, or has a virtual base.
    pub has_fixed_order: bool,
    /// Rust's `pub`.
    pub is_public: bool,
    /// In the order of their offsets.
    pub fields: Vec<RecordField>,
}

impl Record {
    pub(crate) fn read(index: &Index<'_>, id: RecordId) -> Option<Self> {
        let ty = Type::new(index.entry(id.0)?)?;
        let (entry, language) = (&ty.entry, Language::of(&ty.entry));
        let speller = Speller::new(entry, language.unwrap_or(Language::C));
        let (size, name) = (ty.size()?, ty.name()?);
        let fields = fields_of(entry).map(|member| field(&member, entry, &speller, language));
        let fields: Vec<Option<RecordField>> = fields.collect();
        let has_fixed_order = ty.is_union()
            || fields.iter().any(|field| field.as_ref().is_none_or(|it| it.name == "__0"))
            || entry.children().any(|child| child.tag() == gimli::DW_TAG_variant_part);
        let mut fields: Vec<RecordField> = fields.into_iter().flatten().collect();
        fields.sort_by_key(|it| it.bits.map_or(it.offset.saturating_mul(8), |(first, _)| first));
        let is_packed = fields.iter().any(|it| {
            !size.is_multiple_of(it.alignment)
                || it.bits.is_none() && !it.offset.is_multiple_of(it.alignment)
        });
        fields.iter_mut().filter(|_| is_packed).for_each(|field| field.alignment = 1);
        let stated = entry.number(gimli::DW_AT_alignment).filter(|it| it.is_power_of_two());
        let full_name = entry.name().map_or(name.clone(), |full| match language {
            Some(Language::Rust) => rust_name(&full),
            Some(Language::Go) => speller.go(&full),
            _ => full.into_owned(),
        });
        let is_other = |child: Entry<'_, '_>| match child.tag() {
            gimli::DW_TAG_member => child.is_declaration(),
            gimli::DW_TAG_inheritance | gimli::DW_TAG_template_type_parameter => false,
            _ => child.name().is_some() && child.value(gimli::DW_AT_artificial).is_none(),
        };
        Some(Self {
            name: name.rsplit('.').next().unwrap_or(&name).to_owned(),
            full_name,
            language,
            keyword: keyword(entry)?,
            has_tag: entry.name().is_some(),
            typedef: if entry.name().is_none() {
                Some(name.clone())
            } else {
                typedef_around(entry)
            },
            size,
            alignment: fields.iter().map(|field| field.alignment).chain(stated).max().unwrap_or(1),
            is_packed,
            has_others: language == Some(Language::Cpp) && entry.children().any(is_other),
            has_fixed_order,
            is_public: access(entry) == Some("public"),
            fields,
        })
    }

    /// The index of the field that holds a byte. Of those that overlap, the last.
    pub fn field_at(&self, offset: u64) -> Option<usize> {
        self.fields.iter().rposition(|field| {
            let within = offset.checked_sub(field.offset);
            within.is_some_and(|it| {
                field.role == Role::Flexible || field.size.is_none_or(|size| it < size)
            })
        })
    }
}

fn fields_of<'i, 'a>(record: &Entry<'i, 'a>) -> impl Iterator<Item = Entry<'i, 'a>> + use<'i, 'a> {
    record.children().filter(|child| {
        matches!(child.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
            && !child.is_declaration()
    })
}

/// The name in `typedef struct Tag { ... } Name;` is on the record's last line.
fn typedef_around(record: &Entry<'_, '_>) -> Option<String> {
    const MOST_LINES_AFTER_FIELDS: u64 = 8;
    let line = |entry: &Entry<'_, '_>| entry.number(gimli::DW_AT_decl_line);
    let last = fields_of(record).filter_map(|field| line(&field)).max()?;
    let outer = record.scopes().pop().or_else(|| record.unit.root())?;
    let typedef = outer.children().filter(|it| it.tag() == gimli::DW_TAG_typedef).find(|it| {
        line(it)
            .and_then(|own| own.checked_sub(last))
            .is_some_and(|it| it <= MOST_LINES_AFTER_FIELDS)
            && it.declaration_file() == record.declaration_file()
            && it.type_entry().is_some_and(|target| target.id() == record.id())
    });
    Some(typedef?.name()?.into_owned())
}

fn access(entry: &Entry<'_, '_>) -> Option<&'static str> {
    match entry.value(gimli::DW_AT_accessibility)? {
        gimli::AttributeValue::Accessibility(gimli::DW_ACCESS_public) => Some("public"),
        gimli::AttributeValue::Accessibility(gimli::DW_ACCESS_protected) => Some("protected"),
        _ => Some("private"),
    }
}

/// Nothing for a virtual base, whose offset is known only at run time.
fn field(
    member: &Entry<'_, '_>,
    record: &Entry<'_, '_>,
    speller: &Speller,
    language: Option<Language>,
) -> Option<RecordField> {
    let ty = Type::of(member)?;
    let start =
        member.value(gimli::DW_AT_data_member_location).map_or(Some(0), |it| it.udata_value())?;
    let bits = bits(member, start);
    let role = role(member, record, &ty, language);
    let declaration = match (language, member.name()) {
        (Some(Language::Go), _)
            if matches!(member.value(GO_EMBEDDED), Some(gimli::AttributeValue::Flag(true))) =>
        {
            speller.declare(member.type_entry(), "")
        }
        (Some(Language::Go), name) => speller.declare(member.type_entry(), &name?),
        (Some(Language::Rust), name) => {
            let visibility = if access(member) == Some("public") { "pub " } else { "" };
            speller.declare(member.type_entry(), &name?).map(|it| format!("{visibility}{it}"))
        }
        _ if role == Role::Base && member.tag() == gimli::DW_TAG_member => None,
        _ => speller.member(member, 0),
    };
    let type_name = speller.declare(member.type_entry(), "");
    let is_empty =
        role == Role::Base && ty.size() == Some(1) && fields_of(&ty.entry).next().is_none();
    let natural_alignment = alignment(&member.type_entry()?, &mut { FUEL }, 0);
    let by_default = if record.tag() == gimli::DW_TAG_class_type { "private" } else { "public" };
    Some(RecordField {
        name: match (member.name(), role) {
            (Some(name), _) => name.into_owned(),
            (None, Role::Base) => ty.name()?,
            (None, _) => format!("(anonymous {})", keyword(&ty.entry).unwrap_or("field")),
        },
        type_name,
        declaration,
        offset: bits.map_or(start, |(first, _)| first / 8),
        size: match bits {
            Some((first, width)) => Some((first % 8).checked_add(width)?.div_ceil(8)),
            None if is_empty => Some(0),
            None => ty.size().or(ty.is_array().then_some(0)),
        },
        bits,
        natural_alignment,
        alignment: stated_alignment(member).unwrap_or(natural_alignment),
        role,
        access: (language == Some(Language::Cpp)).then(|| access(member).unwrap_or(by_default)),
    })
}

fn role(
    member: &Entry<'_, '_>,
    record: &Entry<'_, '_>,
    ty: &Type<'_, '_>,
    language: Option<Language>,
) -> Role {
    /// A larger first member is more likely data than a header that all objects share.
    const LARGEST_HEADER: u64 = 32;
    let is = |other: Option<Entry<'_, '_>>| other.is_some_and(|other| other.id() == member.id());
    let is_c = matches!(language, Some(Language::C | Language::Cpp));
    if member.tag() == gimli::DW_TAG_inheritance
        || member.name().is_some_and(|it| it.starts_with("_vptr"))
    {
        Role::Base
    } else if is_c
        && ty.is_array()
        && matches!(ty.lengths().first(), Some(None | Some(0 | 1)))
        && is(fields_of(record).last())
    {
        Role::Flexible
    } else if language == Some(Language::C)
        && ty.entry.tag() == gimli::DW_TAG_structure_type
        && ty.size().is_some_and(|size| size <= LARGEST_HEADER)
        && is(fields_of(record).next())
    {
        Role::Header
    } else {
        Role::Member
    }
}

/// Before DWARF 4's form, bits were counted down from the top of a little-endian storage unit.
fn bits(member: &Entry<'_, '_>, start: u64) -> Option<(u64, u64)> {
    let width = member.number(gimli::DW_AT_bit_size)?;
    let from_top = || {
        let end = start.checked_add(member.number(gimli::DW_AT_byte_size)?)?.checked_mul(8)?;
        end.checked_sub(member.number(gimli::DW_AT_bit_offset)?)?.checked_sub(width)
    };
    Some((member.number(gimli::DW_AT_data_bit_offset).or_else(from_top)?, width))
}

fn stated_alignment(entry: &Entry<'_, '_>) -> Option<u64> {
    entry.number(gimli::DW_AT_alignment).filter(|it| it.is_power_of_two() && *it <= 1 << 30)
}

/// DWARF states an alignment only where it is not the ABI's: that of the largest scalar.
fn alignment(entry: &Entry<'_, '_>, fuel: &mut usize, depth: usize) -> u64 {
    const WIDEST_SCALAR: u64 = 16;
    *fuel = fuel.saturating_sub(1);
    let entry = &entry.definition().unwrap_or_else(|| entry.clone());
    if let Some(stated) = stated_alignment(entry).or((*fuel == 0 || depth > MAX_DEPTH).then_some(1))
    {
        return stated;
    }
    let size =
        || Type::new(entry.clone()).and_then(|ty| ty.size()).filter(|size| *size > 0).unwrap_or(1);
    let dividing = |bytes: u64| 1u64 << bytes.trailing_zeros().min(30);
    let mut of_type =
        |of: &Entry<'_, '_>| of.type_entry().map_or(1, |ty| alignment(&ty, fuel, depth + 1));
    match entry.tag() {
        gimli::DW_TAG_array_type if entry.value(gimli::DW_AT_GNU_vector).is_some() => {
            dividing(size())
        }
        gimli::DW_TAG_atomic_type if size() <= WIDEST_SCALAR => dividing(size()),
        gimli::DW_TAG_base_type if entry.name().is_some_and(|it| it.starts_with("complex")) => {
            dividing(size().div_ceil(2))
        }
        gimli::DW_TAG_base_type | gimli::DW_TAG_enumeration_type => {
            dividing(size()).min(WIDEST_SCALAR)
        }
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
            let members =
                fields_of(entry).map(|it| stated_alignment(&it).unwrap_or_else(|| of_type(&it)));
            members.max().unwrap_or(1).min(dividing(size()))
        }
        gimli::DW_TAG_typedef
        | gimli::DW_TAG_array_type
        | gimli::DW_TAG_const_type
        | gimli::DW_TAG_volatile_type
        | gimli::DW_TAG_restrict_type
        | gimli::DW_TAG_atomic_type => of_type(entry),
        _ => entry.unit.raw().encoding().address_size.max(1).into(),
    }
}

/// Whether `wanted` is `name`, with or without its scopes and generic arguments.
pub fn is_called(name: &str, wanted: &str) -> bool {
    let last = |path: &str| {
        let plain = path.split(['<', '[']).next().unwrap_or(path);
        plain.rsplit([':', '.', ' ']).next().unwrap_or(plain).to_owned()
    };
    last(name) == last(wanted)
}

/// The first record that is called `wanted`, itself or through a `typedef`.
pub(crate) fn find(index: &Index<'_>, wanted: &str) -> Option<RecordId> {
    let is_named = |tag| {
        matches!(
            tag,
            gimli::DW_TAG_typedef
                | gimli::DW_TAG_structure_type
                | gimli::DW_TAG_class_type
                | gimli::DW_TAG_union_type
        )
    };
    index.units().find_map(|unit| {
        let mut found = None;
        unit.walk(None, is_named, |entry, _| {
            let is_plain =
                |name: &str| name.starts_with(|it: char| it.is_alphabetic() || it == '_');
            if found.is_none()
                && entry.name().is_some_and(|it| is_plain(&it) && is_called(&it, wanted))
            {
                found = Type::new(entry.clone())
                    .filter(|ty| ty.is_record() && ty.size().is_some())
                    .map(|ty| ty.id());
            }
        });
        found.map(RecordId)
    })
}

/// A type as perf's `type` key has it: `struct Node`, `long int`.
pub(super) fn title(ty: &Type<'_, '_>) -> Option<String> {
    let language = Language::of(&ty.entry).unwrap_or(Language::C);
    match (keyword(&ty.entry), language) {
        (Some(keyword), Language::C) if ty.entry.name().is_some() => {
            Some(format!("{keyword} {}", ty.name()?))
        }
        (Some(keyword), Language::Cpp) if ty.entry.name().is_some() => {
            Some(format!("{keyword} {}", qualified_name(&ty.entry)?))
        }
        (Some(_), Language::C | Language::Cpp) => ty.name(),
        (None, Language::C | Language::Cpp) if ty.entry.tag() == gimli::DW_TAG_base_type => {
            ty.name()
        }
        _ => Speller::new(&ty.entry, language).declare(Some(ty.entry.clone()), ""),
    }
}
