//! The column of the user's labels: one map, the same in every row.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::str::FromStr;

use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::errors::Result;
use parquet::file::writer::SerializedRowGroupWriter;

const LONGEST_LABEL: usize = 1024;

pub(super) const DECLARATION: &str = "required group labels (MAP) { repeated group key_value { \
    required binary key (STRING); required binary value (STRING); } }";

/// `KEY=VALUE`.
#[derive(Clone, Debug)]
pub struct Label {
    key: String,
    value: String,
}

impl FromStr for Label {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.split_once('=').filter(|(key, _)| !key.is_empty() && text.len() <= LONGEST_LABEL);
        let (key, value) = parts.ok_or("give KEY=VALUE, in at most 1,024 bytes")?;
        Ok(Self { key: key.to_owned(), value: value.to_owned() })
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}={}", self.key, self.value)
    }
}

/// Of two labels with one key, the later counts.
pub(super) fn write(
    labels: &[Label],
    rows: usize,
    group: &mut SerializedRowGroupWriter<impl Write + Send>,
) -> Result<()> {
    let map = BTreeMap::from_iter(labels.iter().map(|label| (&*label.key, &*label.value)));
    let keys = Vec::from_iter(map.keys().copied().map(ByteArray::from));
    let values = Vec::from_iter(map.values().copied().map(ByteArray::from));
    // An empty map still has one level.
    let present = vec![i16::from(!map.is_empty()); map.len().max(1)];
    let continues = Vec::from_iter((0..present.len()).map(|index| i16::from(index > 0)));
    for texts in [keys, values] {
        let Some(mut column) = group.next_column()? else { break };
        for _ in 0..rows {
            column.typed::<ByteArrayType>().write_batch(
                &texts,
                Some(&present),
                Some(&continues),
            )?;
        }
        column.close()?;
    }
    Ok(())
}
