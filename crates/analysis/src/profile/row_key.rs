//! Keys that mean the same in another recording, so that two tables can be joined.

use hwtally_recording::timeline::{ObjectId, ObjectKind};
use hwtally_symbols::demangle;

use super::{ProfileRow, ProfileTable, SortKey, Value};
use crate::frames::{Frame, Function};

/// What compilers append, with a number, to copies of a function. They change from build to build.
const CLONE_SUFFIXES: [&str; 5] = ["constprop", "isra", "llvm", "lto_priv", "part"];

/// A row by its names alone. Rows of one table can share a key, as two threads of one name or two
/// clones of one function do, and a join adds them up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowKey(Vec<String>);

impl ProfileTable<'_> {
    /// `row`'s key, if it has a meaning outside its recording. A runtime address has none, and an
    /// offset in a binary has one only with the binary's build id.
    pub fn row_key(&self, row: &ProfileRow) -> Option<RowKey> {
        let timeline = self.profile.symbols.recording().timeline();
        let (code, task) = (self.profile.frame(row.key.frame), self.task(row));
        let name_of = |tid| timeline.comm(timeline.last_seen(task.pid, tid)).into_owned();
        let parts = self.options.keys.iter().enumerate().map(|(column, key)| match key {
            SortKey::Pid => Some(name_of(task.pid)),
            SortKey::Tid => Some(name_of(task.tid)),
            SortKey::Dso => Some(self.object_key(code.object)),
            SortKey::Symbol => self.function_key(code),
            SortKey::Srcline if code.line.is_none() => self.function_key(code),
            SortKey::Instruction | SortKey::SymbolOffset => {
                let build = timeline.object(code.object).build_id?;
                Some(format!("{build} {}+{:#x}", self.function_key(code)?, code.offset))
            }
            SortKey::DataSymbol => self.data_name(row),
            _ => match self.value(row, column) {
                Value::Text(text) => Some(text.into_owned()),
                Value::Number(number) => Some(number.to_string()),
                Value::Unknown => Some(String::new()),
                Value::Address(_) => None,
            },
        });
        parts.collect::<Option<_>>().map(RowKey)
    }

    fn object_key(&self, object: ObjectId) -> String {
        match self.profile.symbols.recording().timeline().object(object).is_generated() {
            // Its usual name has the process id in it.
            true => "[JIT]".to_owned(),
            false => self.profile.object_name(object).to_owned(),
        }
    }

    fn function_key(&self, frame: &Frame) -> Option<String> {
        let symbols = self.profile.symbols;
        let object = symbols.recording().timeline().object(frame.object);
        let name = match &frame.function {
            // A stripped function's address means nothing in another build.
            Function::Symbol(symbol) if symbol.is_placeholder() && !object.is_generated() => {
                return Some(format!("{} {}", object.build_id?, symbols.raw_name(*symbol)));
            }
            Function::Symbol(symbol) => symbols.raw_name(*symbol),
            Function::Inlined(name) => name.as_ref().into(),
            Function::Unnamed(offset) => {
                let build = object.build_id.filter(|_| object.kind == ObjectKind::File)?;
                return Some(format!("{build}+{offset:#x}"));
            }
        };
        Some(format!(
            "{} {}",
            self.object_key(frame.object),
            demangle(without_clone_suffixes(&name))
        ))
    }
}

/// `parse.constprop.0.cold` as `parse`. Go's `main.func1.2` stays as it is.
fn without_clone_suffixes(mut name: &str) -> &str {
    loop {
        let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('.');
        match unnumbered.unwrap_or(name).rsplit_once('.') {
            Some((stem, "cold")) => name = stem,
            Some((stem, suffix)) if unnumbered.is_some() && CLONE_SUFFIXES.contains(&suffix) => {
                name = stem
            }
            _ => return name,
        }
    }
}
