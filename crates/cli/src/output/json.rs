//! The envelope that every `--format json` document shares.

use std::io::{self, Write};

use hwtally_events::Encoding;
use serde::{Serialize, Serializer};

const SCHEMA: u32 = 1;

/// An address or register value, written as a `"0x…"` string because JSON numbers lose bits.
#[derive(Clone, Copy)]
pub(crate) struct Hex(pub(crate) u64);

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

/// The fields of an attr that select an event.
pub(crate) fn encoding(encoding: &Encoding) -> serde_json::Value {
    let words =
        Encoding::WORDS.into_iter().zip(encoding.words().map(|word| serde_json::json!(Hex(word))));
    [("type", encoding.kind.into())].into_iter().chain(words).collect()
}

/// An array that is written as its iterator yields it, and never held whole.
pub(crate) struct Sequence<I>(pub(crate) I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Sequence<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Writes `body`, which must serialise as an object, with `schema` and `warnings`, and flushes.
pub(crate) fn write(
    out: &mut impl Write,
    body: &impl Serialize,
    warnings: &[String],
) -> io::Result<()> {
    write_then_warn(out, body, || warnings)
}

/// As [`write()`], for a body that is worked out as it is written, and only then has its warnings.
pub(crate) fn write_then_warn<Warnings: Serialize>(
    out: &mut impl Write,
    body: &impl Serialize,
    warnings: impl Fn() -> Warnings,
) -> io::Result<()> {
    struct Late<F>(F);
    impl<T: Serialize, F: Fn() -> T> Serialize for Late<F> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.0().serialize(serializer)
        }
    }
    #[derive(Serialize)]
    struct Document<'a, Body, Warnings> {
        schema: u32,
        #[serde(flatten)]
        body: &'a Body,
        warnings: Warnings,
    }
    serde_json::to_writer(&mut *out, &Document { schema: SCHEMA, body, warnings: Late(warnings) })?;
    writeln!(out)?;
    out.flush()
}
