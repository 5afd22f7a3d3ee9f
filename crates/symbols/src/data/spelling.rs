//! Types as their languages write them.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;

use super::types::{MAX_DEPTH, Type};
use crate::dwarf::{Entry, EntryId};

/// The entries that the spelling of one record may look at.
const FUEL: usize = 20_000;

/// The languages whose declarations can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the languages' names")]
pub enum Language {
    C,
    Cpp,
    Rust,
    Go,
}

impl Language {
    pub(super) fn of(entry: &Entry<'_, '_>) -> Option<Self> {
        const C17: gimli::DwLang = gimli::DwLang(0x2c);
        let gimli::AttributeValue::Language(language) =
            entry.unit.root()?.value(gimli::DW_AT_language)?
        else {
            return None;
        };
        Some(match language {
            gimli::DW_LANG_C
            | gimli::DW_LANG_C89
            | gimli::DW_LANG_C99
            | gimli::DW_LANG_C11
            | C17 => Self::C,
            gimli::DW_LANG_Rust => Self::Rust,
            gimli::DW_LANG_Go => Self::Go,
            _ if language.static_string()?.contains("C_plus_plus") => Self::Cpp,
            _ => return None,
        })
    }

    /// As its users write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "C",
            Self::Cpp => "C++",
            Self::Rust => "Rust",
            Self::Go => "Go",
        }
    }
}

/// Writes the members of one record.
pub(super) struct Speller {
    language: Language,
    /// The record's Go package, whose types need no prefix.
    package: String,
    /// The file and the lines of the record's body. A C type that is defined there is written out.
    body: Option<(u64, RangeInclusive<u64>)>,
    written: RefCell<Vec<EntryId>>,
    fuel: Cell<usize>,
}

impl Speller {
    pub(super) fn new(record: &Entry<'_, '_>, language: Language) -> Self {
        let name = record.name().unwrap_or_default();
        let package = name.split('[').next().and_then(|it| it.rsplit_once('.')).map(|it| it.0);
        let line = |entry: &Entry<'_, '_>| entry.number(gimli::DW_AT_decl_line);
        let body = || {
            let last = record.children().filter_map(|member| line(&member)).max()?;
            Some((record.declaration_file()?, line(record)?.checked_add(1)?..=last))
        };
        Self {
            language,
            package: package.unwrap_or_default().to_owned(),
            body: body().filter(|_| language == Language::C),
            written: RefCell::new(vec![record.id()]),
            fuel: Cell::new(FUEL),
        }
    }

    /// A declaration of `name`, which may be empty, as having the type `ty`. `None` is `void`.
    pub(super) fn declare(&self, ty: Option<Entry<'_, '_>>, name: &str) -> Option<String> {
        let (own, between) = match self.language {
            Language::C | Language::Cpp => return self.declarator(ty, name.to_owned(), 0),
            Language::Rust => (self.rust(ty?, 0)?, ": "),
            Language::Go => (self.go(&ty?.name()?), " "),
        };
        Some(if name.is_empty() { own } else { [name, between, &own].concat() })
    }

    /// The same for a member, with its width if it is a bit-field.
    pub(super) fn member(&self, member: &Entry<'_, '_>, depth: usize) -> Option<String> {
        let name = member.name().unwrap_or_default().into_owned();
        let declared = self.declarator(member.type_entry(), name, depth)?;
        Some(match member.number(gimli::DW_AT_bit_size) {
            Some(bits) => format!("{declared} : {bits}"),
            None => declared,
        })
    }

    /// C's declarations read from the name outwards, so each type wraps what is there so far.
    fn declarator(&self, ty: Option<Entry<'_, '_>>, inner: String, depth: usize) -> Option<String> {
        self.fuel.set(self.fuel.get().checked_sub(1).filter(|_| depth < MAX_DEPTH)?);
        let before = |name: &str| [name, &inner].join(" ").trim_end().to_owned();
        let Some(ty) = ty else { return Some(before("void")) };
        let (target, beneath) = (ty.type_entry(), unqualified_target(&ty));
        let next = |inner: String| self.declarator(target.clone(), inner, depth + 1);
        let pointer = |sign: &str| match beneath {
            Some(gimli::DW_TAG_array_type | gimli::DW_TAG_subroutine_type) => {
                next(format!("({sign}{inner})"))
            }
            _ => next(format!("{sign}{inner}")),
        };
        let qualified = |word: &str| match beneath {
            Some(gimli::DW_TAG_pointer_type | gimli::DW_TAG_ptr_to_member_type) => {
                next(before(word))
            }
            // The elements have the qualifier too.
            Some(gimli::DW_TAG_array_type) => next(inner.clone()),
            _ => Some(format!("{word} {}", next(inner.clone())?)),
        };
        match ty.tag() {
            gimli::DW_TAG_pointer_type => pointer("*"),
            gimli::DW_TAG_reference_type => pointer("&"),
            gimli::DW_TAG_rvalue_reference_type => pointer("&&"),
            gimli::DW_TAG_ptr_to_member_type => {
                pointer(&(qualified_name(&ty.referred(gimli::DW_AT_containing_type)?)? + "::*"))
            }
            gimli::DW_TAG_const_type => qualified("const"),
            gimli::DW_TAG_volatile_type => qualified("volatile"),
            gimli::DW_TAG_restrict_type => qualified("__restrict"),
            gimli::DW_TAG_atomic_type => qualified("_Atomic"),
            gimli::DW_TAG_array_type if ty.value(gimli::DW_AT_GNU_vector).is_some() => None,
            gimli::DW_TAG_array_type => {
                let bound = |it: Option<u64>| it.map_or("[]".to_owned(), |it| format!("[{it}]"));
                next(
                    inner.clone()
                        + &String::from_iter(
                            Type::new(ty.clone())?.lengths().into_iter().map(bound),
                        ),
                )
            }
            gimli::DW_TAG_subroutine_type => {
                next(format!("{inner}({})", self.parameters(&ty, depth)?))
            }
            _ => Some(before(&self.specifier(&ty, depth)?)),
        }
    }

    fn parameters(&self, function: &Entry<'_, '_>, depth: usize) -> Option<String> {
        let is_prototyped = function.value(gimli::DW_AT_prototyped).is_some();
        let written = function.children().filter(|it| it.value(gimli::DW_AT_artificial).is_none());
        let all = written.map(|parameter| match parameter.tag() {
            gimli::DW_TAG_unspecified_parameters => Some("...".to_owned()),
            _ => self.declarator(parameter.type_entry(), String::new(), depth + 1),
        });
        Some(match (all.collect::<Option<Vec<_>>>()?, self.language) {
            (_, Language::C) if !is_prototyped => String::new(),
            (none, Language::C) if none.is_empty() => "void".to_owned(),
            (all, _) => all.join(", "),
        })
    }

    /// A type that has no declarator of its own: by its name, or else written out.
    fn specifier(&self, ty: &Entry<'_, '_>, depth: usize) -> Option<String> {
        let ty = &ty.referred(gimli::DW_AT_signature).unwrap_or_else(|| ty.clone());
        let Some(keyword) = keyword(ty) else {
            return match ty.tag() {
                gimli::DW_TAG_base_type => Some(base_name(&ty.name()?)),
                _ if self.language == Language::C => Some(ty.name()?.into_owned()),
                _ => qualified_name(ty),
            };
        };
        let head = match ty.name() {
            None => keyword.to_owned(),
            Some(_) if self.language == Language::Cpp => return qualified_name(ty),
            Some(name) if self.is_defined_here(ty) => format!("{keyword} {name}"),
            Some(name) => return Some(format!("{keyword} {name}")),
        };
        let parts = ty.children().filter_map(|part| match part.tag() {
            gimli::DW_TAG_member => Some(self.member(&part, depth + 1).map(|it| it + ";")),
            gimli::DW_TAG_enumerator => Some(enumerator(&part)),
            _ => None,
        });
        Some(format!("{head} {{ {} }}", parts.collect::<Option<Vec<_>>>()?.join(" ")))
    }

    /// It is true only the first time.
    fn is_defined_here(&self, ty: &Entry<'_, '_>) -> bool {
        let within = self.body.as_ref().is_some_and(|(file, lines)| {
            ty.declaration_file() == Some(*file)
                && ty.number(gimli::DW_AT_decl_line).is_some_and(|line| lines.contains(&line))
        });
        let is_first = within && !ty.is_declaration() && !self.written.borrow().contains(&ty.id());
        self.written.borrow_mut().extend(is_first.then(|| ty.id()));
        is_first
    }

    fn rust(&self, ty: Entry<'_, '_>, depth: usize) -> Option<String> {
        let target = || self.rust(ty.type_entry().filter(|_| depth < MAX_DEPTH)?, depth + 1);
        match (ty.name(), ty.tag()) {
            (Some(name), _) => Some(rust_name(&name)),
            (None, gimli::DW_TAG_array_type) => {
                Some(format!("[{}; {}]", target()?, (*Type::new(ty.clone())?.lengths().first()?)?))
            }
            (None, gimli::DW_TAG_pointer_type) => Some(format!("*const {}", target()?)),
            _ => None,
        }
    }

    /// Go writes whole import paths, where the source has their last part or nothing.
    pub(super) fn go(&self, name: &str) -> String {
        map_paths(name, "./-", |path| {
            let own = path.strip_prefix(&self.package).and_then(|rest| rest.strip_prefix('.'));
            own.filter(|_| !self.package.is_empty()).or(path.rsplit('/').next()).unwrap_or(path)
        })
    }
}

fn unqualified_target(ty: &Entry<'_, '_>) -> Option<gimli::DwTag> {
    let targets = std::iter::successors(ty.type_entry(), Entry::type_entry).take(MAX_DEPTH);
    targets.map(|target| target.tag()).find(|tag| {
        !matches!(
            *tag,
            gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_atomic_type
        )
    })
}

pub(super) fn keyword(ty: &Entry<'_, '_>) -> Option<&'static str> {
    match ty.tag() {
        gimli::DW_TAG_structure_type => Some("struct"),
        gimli::DW_TAG_class_type => Some("class"),
        gimli::DW_TAG_union_type => Some("union"),
        gimli::DW_TAG_enumeration_type => Some("enum"),
        _ => None,
    }
}

fn enumerator(entry: &Entry<'_, '_>) -> Option<String> {
    let value = match entry.value(gimli::DW_AT_const_value)? {
        gimli::AttributeValue::Sdata(signed) => signed.to_string(),
        other => other.udata_value()?.to_string(),
    };
    Some(format!("{} = {value},", entry.name()?))
}

/// GCC's order of words is not the one that people write.
fn base_name(name: &str) -> String {
    match name {
        "short int" => "short",
        "long int" => "long",
        "long long int" => "long long",
        "short unsigned int" => "unsigned short",
        "long unsigned int" => "unsigned long",
        "long long unsigned int" => "unsigned long long",
        _ => return name.replace("complex ", "_Complex "),
    }
    .to_owned()
}

/// A C++ name with its namespaces and classes.
pub(super) fn qualified_name(ty: &Entry<'_, '_>) -> Option<String> {
    let scopes = ty.scopes();
    let local = scopes.iter().rposition(|scope| scope.tag() == gimli::DW_TAG_subprogram);
    let scopes = scopes[local.map_or(0, |at| at + 1)..].iter().filter_map(Entry::name);
    let name = scopes.chain([ty.name()?]).collect::<Vec<_>>().join("::");
    let inline = ["__cxx11::", "__1::", "(anonymous namespace)::"];
    Some(without_defaults(&inline.iter().fold(name, |name, scope| name.replace(scope, ""))))
}

/// Leaves out the last arguments of the standard library's templates, where they are the defaults.
fn without_defaults(name: &str) -> String {
    const DEFAULTS: [&str; 6] =
        ["allocator", "char_traits", "default_delete", "equal_to", "hash", "less"];
    let is_default = |argument: &String| {
        let template = argument.strip_prefix("std::").and_then(|it| it.split_once('<'));
        template.is_some_and(|(name, of)| DEFAULTS.contains(&name) && of != "void>")
    };
    // The text before each `<` that is still open, and the arguments since.
    let (mut open, mut text) = (Vec::<(String, Vec<String>)>::new(), String::new());
    for letter in name.chars() {
        match (letter, open.last_mut()) {
            ('<', _) => open.push((std::mem::take(&mut text), Vec::new())),
            (',' | '>', Some((before, arguments))) => {
                arguments.push(std::mem::take(&mut text).trim().to_owned());
                if letter == '>' {
                    let is_standard =
                        before.rsplit([' ', '(']).next().is_some_and(|it| it.starts_with("std::"));
                    while is_standard
                        && arguments.len() > 1
                        && arguments.pop_if(|it| is_default(it)).is_some()
                    {}
                    text = format!("{before}<{}>", arguments.join(", "));
                    open.pop();
                }
            }
            _ => text.push(letter),
        }
    }
    if open.is_empty() {
        text.replace("std::basic_string<char>", "std::string")
    } else {
        name.to_owned()
    }
}

/// rustc writes every path in full, through private modules, and every default argument. The
/// source has imported the last part. Lifetimes are not recorded, so all references get one.
pub(super) fn rust_name(name: &str) -> String {
    let short = map_paths(name, ":", |path| path.rsplit("::").next().unwrap_or(path));
    let mut short =
        short.replace(", Global>", ">").replace(", RandomState>", ">").replace('&', "&'a ");
    for integer in ["bool", "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize"]
    {
        let alias = format!("Atomic{}{}", integer[..1].to_uppercase(), &integer[1..]);
        short = short.replace(&format!("Atomic<{integer}>"), &alias);
    }
    short
}

/// Replaces each run of letters, digits and `joiners` in `text`.
fn map_paths(text: &str, joiners: &str, shorten: impl Fn(&str) -> &str) -> String {
    let ends = |it: char| !it.is_alphanumeric() && it != '_' && !joiners.contains(it);
    let parts = text.split_inclusive(ends).flat_map(|part| {
        let path = part.trim_end_matches(ends);
        [shorten(path), &part[path.len()..]]
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpp_names_lose_only_default_arguments() {
        let map = "std::map<std::basic_string<char, std::char_traits<char>, std::allocator<char> >, \
                   Own<int, std::less<int> >, std::less<void>, std::allocator<int> >";
        assert_eq!(
            without_defaults(map),
            "std::map<std::string, Own<int, std::less<int>>, std::less<void>>"
        );
    }

    #[test]
    fn rust_names_lose_their_paths_and_default_arguments() {
        let map = "HashMap<alloc::string::String, alloc::vec::Vec<&str, alloc::alloc::Global>, \
                   std::hash::random::RandomState, alloc::alloc::Global>";
        assert_eq!(rust_name(map), "HashMap<String, Vec<&'a str>>");
        assert_eq!(rust_name("(core::sync::atomic::Atomic<usize>, u8)"), "(AtomicUsize, u8)");
    }
}
