//! C++ and Rust names as people read them.

use std::borrow::Cow;

use cpp_demangle::DemangleOptions;

/// A symbol's name as perf shows it: C++ without parameters or return type, and Rust without
/// hashes. A suffix such as `@plt` is kept, and any other name comes back as it is.
pub fn demangle(raw: &str) -> Cow<'_, str> {
    if !raw.starts_with("_Z") && !raw.starts_with("_R") {
        return raw.into();
    }
    let (mangled, suffix) = raw.split_at(raw.find('@').unwrap_or(raw.len()));
    match rust(mangled).or_else(|| cpp(mangled)) {
        Some(name) => (name + suffix).into(),
        None => raw.into(),
    }
}

/// The function of which a compiler's copy was made: `parse.constprop.0.cold` as `parse`. The
/// suffixes change from build to build. Go's `main.func1.2` stays as it is.
pub fn without_clone_suffixes(mut name: &str) -> &str {
    const NUMBERED: [&str; 6] = ["constprop", "isra", "llvm", "lto_priv", "part", "__uniq"];
    loop {
        let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('.');
        match unnumbered.unwrap_or(name).rsplit_once('.') {
            Some((stem, "cold")) => name = stem,
            Some((stem, suffix)) if unnumbered.is_some() && NUMBERED.contains(&suffix) => {
                name = stem
            }
            _ => return name,
        }
    }
}

fn rust(mangled: &str) -> Option<String> {
    Some(format!("{:#}", rustc_demangle::try_demangle(mangled).ok()?))
}

fn cpp(mangled: &str) -> Option<String> {
    // The compiler's clones (`.cold`, `.part.0`, `.isra.0`) go by their function's name.
    let function = mangled.split('.').next()?;
    // Thunks and guard variables describe what they stand for in full.
    let options = match function.starts_with("_ZT") || function.starts_with("_ZG") {
        true => DemangleOptions::new(),
        false => DemangleOptions::new().no_params().no_return_type(),
    };
    let name = cpp_demangle::Symbol::new(function).ok()?.demangle_with_options(&options).ok()?;
    Some(respell(&name))
}

/// cpp_demangle spells a few things differently from perf and binutils. `--symbols` filters and
/// comparisons with perf's reports need the same text.
fn respell(name: &str) -> String {
    const ABBREVIATED: [(&str, &str); 4] = [
        ("istream", "<char, std::char_traits<char> >"),
        ("ostream", "<char, std::char_traits<char> >"),
        ("iostream", "<char, std::char_traits<char> >"),
        ("string", "<char, std::char_traits<char>, std::allocator<char> >"),
    ];
    let name = name.strip_suffix(" &").or_else(|| name.strip_suffix(" &&")).unwrap_or(name);
    // An empty parameter pack leaves its comma behind.
    let mut name = with_literal_suffixes(name).replace(", >", ">");
    for (class, arguments) in ABBREVIATED {
        if !name.contains(class) {
            continue;
        }
        let (short, long) = (format!("std::{class}"), format!("std::basic_{class}{arguments}"));
        name = name.replace(&format!("{long} >"), &format!("{long}>")).replace(&long, &short);
        // Constructors and destructors are written in full.
        let member = name.strip_prefix(&short).map(|member| member.replace("basic_", ""));
        if let Some(separator @ ("::" | "::~")) =
            member.as_ref().and_then(|it| it.strip_suffix(class))
        {
            return format!("{long}{separator}basic_{class}");
        }
    }
    name
}

/// Writes template arguments such as `(unsigned long)4` as `4ul`.
fn with_literal_suffixes(name: &str) -> String {
    const SUFFIXES: [(&str, &str); 5] = [
        ("unsigned int)", "u"),
        ("long)", "l"),
        ("unsigned long)", "ul"),
        ("long long)", "ll"),
        ("unsigned long long)", "ull"),
    ];
    let mut pieces = name.split('(');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let literal = SUFFIXES.iter().find_map(|(cast, suffix)| {
            let value = piece.strip_prefix(cast)?;
            let rest = value.trim_start_matches(|it: char| it == '-' || it.is_ascii_digit());
            (rest.len() < value.len()).then(|| [&value[..value.len() - rest.len()], suffix, rest])
        });
        text.extend(literal.unwrap_or(["(", piece, ""]));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_read_as_in_perf() {
        let cases = [
            ("_ZN3net4sendEi.cold", "net::send"),
            ("_ZN3net4sendEi.part.0", "net::send"),
            ("_ZN3net4sendEi@plt", "net::send@plt"),
            ("_ZNSo3putEc", "std::ostream::put"),
            ("_ZNSi3getEv", "std::istream::get"),
            ("_ZNSoD1Ev", "std::basic_ostream<char, std::char_traits<char> >::~basic_ostream"),
            ("_ZNKR3Box3getEv", "Box::get"),
            ("_Z4makeI3BoxJEEvv", "make<Box>"),
            ("_ZThn8_N3Box3getEi", "non-virtual thunk to Box::get(int)"),
            ("_ZN4data4main17h0123456789abcdefE.llvm.42", "data::main"),
            ("send.part.0", "send.part.0"),
            ("memcpy@@GLIBC_2.14", "memcpy@@GLIBC_2.14"),
            ("_Zebra", "_Zebra"),
        ];
        for (raw, shown) in cases {
            assert_eq!(demangle(raw), shown);
        }
    }
}
