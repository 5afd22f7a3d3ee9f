//! The key of a row of several recordings, as JSON and CSV give it.

use hwtally_analysis::diff::{CodeName, KeyPart, RowKey};
use hwtally_analysis::profile::SortKey;
use serde_json::{Map, Value, json};

use crate::output::csv::Cell;
use crate::output::json::Hex;

/// An entry for each sort key, as in the document of one recording.
pub(super) fn entries(keys: &[SortKey], row: &RowKey) -> Map<String, Value> {
    let mut entries = Map::new();
    for (key, part) in keys.iter().zip(&row.0) {
        let function = match part {
            KeyPart::Code(function, _) => Some(&function.name),
            _ => None,
        };
        let (value, more) = match (part, function) {
            (KeyPart::Unknown, _) => (Value::Null, None),
            (KeyPart::Number(number), _) => (json!(number), None),
            (KeyPart::Task { id: Some(id), .. }, _) => (json!(id), None),
            (KeyPart::Code(function, _), _) if *key == SortKey::Srcline => (
                Value::Null,
                (!keys.contains(&SortKey::Symbol)).then(|| ("symbol", json!(function.to_string()))),
            ),
            (_, Some(CodeName::Unnamed)) => (Value::Null, None),
            (_, Some(CodeName::Address(address))) => {
                (Value::Null, Some(("address", json!(Hex(*address)))))
            }
            (_, Some(CodeName::Inlined(name))) => (json!(name), Some(("inlined", json!(true)))),
            _ => (json!(part.to_string()), None),
        };
        entries.insert(key.name().to_owned(), value);
        entries.extend(more.map(|(name, value)| (name.to_owned(), value)));
    }
    entries
}

/// The words of its cells, for [`cells`].
pub(super) fn words(row: &RowKey) -> Vec<String> {
    row.0
        .iter()
        .filter(|part| !matches!(part, KeyPart::Reason(_)))
        .map(KeyPart::to_string)
        .collect()
}

pub(super) fn cells<'a>(row: &'a RowKey, words: &'a [String]) -> impl Iterator<Item = Cell<'a>> {
    row.0.iter().zip(words).map(|(part, words)| match part {
        KeyPart::Unknown => Cell::Unknown,
        KeyPart::Task { id: Some(id), .. } => Cell::Integer((*id).into()),
        _ => Cell::Text(words),
    })
}
