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

fn rust(mangled: &str) -> Option<String> {
    Some(format!("{:#}", rustc_demangle::try_demangle(mangled).ok()?))
}

fn cpp(mangled: &str) -> Option<String> {
    // The compiler's clones (`.cold`, `.part.0`, `.isra.0`) go by their function's name.
    let function = mangled.split('.').next()?;
    let options = DemangleOptions::new().no_params().no_return_type();
    cpp_demangle::Symbol::new(function).ok()?.demangle_with_options(&options).ok()
}
