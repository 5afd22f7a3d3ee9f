//! Numbers and table cells as people read them, so that every front end says the same. The locale
//! never changes them.
//!
//! The text holds names from the recording as they are: escape it for its medium.

pub use hwtally_format::text::{counted, grouped};

use crate::profile::{ProfileRow, ProfileTable, SortKey, Value};

/// The width of a full [`bar`].
pub(crate) const BAR_CELLS: usize = 10;

/// A share from 0 to 100 as a bar, in eighths of a cell.
pub fn bar(percent: f64) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (percent.clamp(0.0, 100.0) / 100.0 * BAR_CELLS as f64 * 8.0).round() as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}

/// A page's size as perf writes it: `4K`, `2M`.
pub fn page_size(bytes: u64) -> String {
    let step = (bytes.trailing_zeros() / 10).min(3);
    if bytes == 0 {
        "N/A".to_owned()
    } else {
        format!("{}{}", bytes >> (10 * step), ["B", "K", "M", "G"][step as usize])
    }
}

impl SortKey {
    /// Its column's heading for people.
    pub fn title(self) -> &'static str {
        match self {
            Self::Symbol => "Function",
            Self::Dso => "Object",
            Self::Pid => "Process",
            Self::Tid => "Thread",
            Self::Srcline => "Line",
            Self::Latency => "Latency",
            Self::DataSymbol => "Data",
            _ => self.heading(),
        }
    }
}

impl ProfileTable<'_> {
    /// The view's columns in the order for people. perf's default keys read better from the
    /// function outwards; any others keep their order.
    pub fn column_order(&self) -> Vec<usize> {
        let mut columns: Vec<usize> = (0..self.options.keys.len()).collect();
        if self.options.keys == [SortKey::Comm, SortKey::Dso, SortKey::Symbol] {
            columns.reverse();
        }
        columns
    }

    /// [`Self::value`] in words.
    pub fn text(&self, row: &ProfileRow, column: usize) -> String {
        let timeline = self.profile.symbols().recording().timeline();
        match (self.options.keys[column], self.value(row, column)) {
            (SortKey::Symbol, _) | (SortKey::Srcline, Value::Unknown) => {
                self.profile.label(self.frame(row))
            }
            (SortKey::DataSymbol, Value::Text(_)) => self.data_name(row).unwrap_or_default(),
            (SortKey::Pid | SortKey::Tid, Value::Number(id)) => {
                format!("{id} {}", timeline.comm(timeline.last_seen(self.task(row).pid, id as u32)))
            }
            (SortKey::DataPageSize | SortKey::CodePageSize, Value::Number(size)) => page_size(size),
            (_, Value::Text(text)) => text.into_owned(),
            (_, Value::Number(number)) => number.to_string(),
            (_, Value::Address(address)) => format!("{address:#x}"),
            (_, Value::Unknown) => "unknown".to_owned(),
        }
    }
}
