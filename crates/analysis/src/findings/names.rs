//! Functions under the names that their source gives them.

use hwtally_symbols::without_clone_suffixes;

use super::Place;
use crate::frames::{Frame, NamedFrame};
use crate::own_code::is_generated;
use crate::symbols::Symbols;

const GLIBC_PREFIXES: [&str; 4] = ["__GI_", "__libc_", "_IO_", "__"];
/// How glibc ends the names of a routine's versions for each CPU.
const GLIBC_VARIANTS: [&str; 8] =
    ["_evex", "_avx", "_sse", "_erms", "_generic", "_asimd", "_sve", "_power"];

fn label(symbols: &Symbols, frame: &Frame) -> (String, bool) {
    let object = symbols.recording().timeline().object(frame.object);
    (NamedFrame::new(symbols, frame).label, is_generated(object))
}

pub(super) fn place(symbols: &Symbols, frame: &Frame) -> Place {
    let (label, is_generated) = label(symbols, frame);
    let line = frame.line.clone().filter(|line| line.number > 0);
    Place { function: of_function(&label, is_generated).to_owned(), line }
}

pub(super) fn callee(symbols: &Symbols, frame: &Frame) -> String {
    let (label, is_generated) = label(symbols, frame);
    of_callee(&label, is_generated)
}

/// A program's function. A runtime compiles one several times over, each with its own decoration.
pub(super) fn of_function(label: &str, is_generated: bool) -> &str {
    if !is_generated {
        return without_clone_suffixes(label).trim_end_matches("[abi:cxx11]");
    }
    if let Some(python) = label.strip_prefix("py::") {
        return before(python, ":");
    }
    if let Some(script) = ["JS:", "LazyCompile:"].iter().find_map(|it| label.strip_prefix(it)) {
        let script = script.trim_start_matches(['*', '~', '^', '+', '\'']);
        return Some(before(script, " ")).filter(|name| !name.is_empty()).unwrap_or(script.trim());
    }
    // HotSpot writes `TYPE CLASS.METHOD(TYPES)`.
    let method = label.split_once('(').and_then(|(head, _)| head.split_once(' '));
    method.map_or(label, |(_, method)| method)
}

/// A library's function, as its caller wrote it: with no template arguments and no inner alias.
fn of_callee(label: &str, is_generated: bool) -> String {
    let mut name = before(of_function(label, is_generated), "@");
    if name.starts_with('_') && !name.contains("::") {
        name = GLIBC_PREFIXES.iter().fold(name, |name, it| name.strip_prefix(it).unwrap_or(name));
        name = GLIBC_VARIANTS.iter().fold(name, |name, variant| before(name, variant));
    }
    // Operators have angle brackets that do not pair, and in Rust they may hold the type itself.
    let (path, operator) = name.split_at(name.find("operator").unwrap_or(name.len()));
    if path.starts_with('<') || path.contains("<impl ") {
        return name.to_owned();
    }
    let mut depth = 0;
    let outside = path.chars().filter(|character| {
        depth += usize::from(*character == '<');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(usize::from(*character == '>'));
        is_outside
    });
    let path = String::from_iter(outside).replace("__cxx11::", "").replace("::::", "::");
    let path = if operator.is_empty() { path.trim_end_matches("::") } else { &path };
    format!("{path}{operator}")
}

fn before<'a>(text: &'a str, part: &str) -> &'a str {
    text.split_once(part).map_or(text, |(head, _)| head)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_of_a_function_have_one_name() {
        assert_eq!(of_function("scan.constprop.0.isra.0", false), "scan");
        assert_eq!(of_function("label[abi:cxx11]", false), "label");
        assert_eq!(of_function("main.(*Row).Scan", false), "main.(*Row).Scan");
        assert_eq!(of_function("JS:*fib /srv/a.js:1:13", true), "fib");
        assert_eq!(of_function("JS:~ /srv/a.js:1:1", true), "/srv/a.js:1:1");
        assert_eq!(of_function("long shop.Cart.total(int, int)", true), "shop.Cart.total");
        assert_eq!(of_function("py::Cart.total:/srv/a.py", true), "Cart.total");
    }

    #[test]
    fn a_callee_is_named_as_its_caller_wrote_it() {
        for (label, expected) in [
            ("__GI___libc_write", "write"),
            ("__strlen_evex", "strlen"),
            ("clock_nanosleep@GLIBC_2.2.5", "clock_nanosleep"),
            ("std::__cxx11::basic_regex<char, traits<char> >::assign", "std::basic_regex::assign"),
            ("std::ostream<char>::operator<<", "std::ostream::operator<<"),
            ("core::iter::sum::<u64>", "core::iter::sum"),
            ("<alloc::vec::Vec<T> as Clone>::clone", "<alloc::vec::Vec<T> as Clone>::clone"),
        ] {
            assert_eq!(of_callee(label, false), expected);
        }
    }
}
