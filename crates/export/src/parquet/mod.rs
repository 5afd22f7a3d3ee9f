//! Parquet, with one row for each sample. Only one row group is in memory at a time.

mod columns;
mod labels;

use std::io::{self, Write};
use std::sync::Arc;

use columns::{COLUMNS, Cells, Kind};
use hwtally_analysis::frames::FrameId;
use hwtally_analysis::samples::{Lookup, Samples};
pub use labels::Label;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;

/// A row group ends when it has this many rows, or this many frames in its stacks.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_FRAMES: usize = 1 << 20;

/// Where in a fleet the samples are from.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub(crate) host: &'a str,
    pub(crate) labels: &'a [Label],
}

/// The times of the first and the last sample, if samples have times.
type Span = Option<(u64, u64)>;

/// Writes the samples in time order.
pub fn write(samples: &mut Samples, out: impl Write + Send) -> io::Result<()> {
    write_groups(samples, None, out).map(drop).map_err(to_io)
}

/// The same in the second format, which adds the labels.
pub(crate) fn write_part(
    samples: &mut Samples,
    origin: Origin,
    out: impl Write + Send,
) -> io::Result<Span> {
    write_groups(samples, Some(origin), out).map_err(to_io)
}

/// A closed pipe or a full disk must still be recognised as one.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |io| *io),
        other => io::Error::other(other),
    }
}

fn write_groups(
    samples: &mut Samples,
    origin: Option<Origin>,
    out: impl Write + Send,
) -> Result<Span> {
    let mut fields: String = COLUMNS.iter().map(|(name, kind)| kind.declare(name)).collect();
    fields.extend(origin.map(|_| labels::DECLARATION));
    let schema = parse_message_type(&format!("message sample {{ {fields} }}"))?;
    let mut file = SerializedFileWriter::new(
        out,
        Arc::new(schema),
        Arc::new(properties(if origin.is_some() { "2" } else { "1" })),
    )?;
    let (symbols, mut group) = (samples.symbols, Group::new());
    let recorded_host = symbols.recording().header().features.hostname.as_deref();
    let (host, mut span): (_, Span) = (origin.map(|origin| origin.host).or(recorded_host), None);
    let mut labels: Vec<ByteArray> = Vec::new();
    samples.each(Lookup::Data, |row, stack, frames| {
        labels.extend(frames[labels.len()..].iter().map(|named| named.label.as_str().into()));
        span = row.time.map(|time| (span.map_or(time, |(first, _)| first), time)).or(span);
        group.add(
            Cells { symbols, host, row, code: &frames[row.frame.0 as usize] },
            stack,
            &labels,
        );
        if group.rows >= GROUP_ROWS || group.frames >= GROUP_FRAMES {
            std::mem::replace(&mut group, Group::new()).write(origin, &mut file)?;
        }
        Ok::<_, ParquetError>(())
    })?;
    if group.rows > 0 {
        group.write(origin, &mut file)?;
    }
    file.close().map(|_| span)
}

fn properties(version: &str) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_key_value_metadata(Some(vec![KeyValue::new(
            "hwtally.schema".into(),
            version.to_owned(),
        )]));
    for rising in ["time", "clock_ns"] {
        properties = properties
            .set_column_dictionary_enabled(rising.into(), false)
            .set_column_encoding(rising.into(), Encoding::DELTA_BINARY_PACKED);
    }
    properties.build()
}

struct Group {
    rows: usize,
    frames: usize,
    columns: Vec<Column>,
}

impl Group {
    fn new() -> Self {
        Self { rows: 0, frames: 0, columns: COLUMNS.iter().map(|_| Column::default()).collect() }
    }

    fn add(&mut self, cells: Cells, stack: &[FrameId], labels: &[ByteArray]) {
        self.rows += 1;
        self.frames += stack.len();
        for (column, (_, kind)) in self.columns.iter_mut().zip(COLUMNS) {
            match kind {
                Kind::Text(read) => column.add_text(read(cells).as_deref()),
                Kind::Unsigned(read) => column.add_number(read(cells).map(u64::cast_signed)),
                Kind::Instant(read) => column.add_number(read(cells)),
                Kind::Stack => column.add_list(stack.iter().map(|id| &labels[id.0 as usize])),
            }
        }
    }

    fn write(
        self,
        origin: Option<Origin>,
        file: &mut SerializedFileWriter<impl Write + Send>,
    ) -> Result<()> {
        let mut group = file.next_row_group()?;
        for (column, (_, kind)) in self.columns.iter().zip(COLUMNS) {
            if let Some(writer) = group.next_column()? {
                column.write(*kind, writer)?;
            }
        }
        if let Some(origin) = origin {
            labels::write(origin.labels, self.rows, &mut group)?;
        }
        group.close().map(drop)
    }
}

/// One column's values, and Parquet's levels: 1 for a value that is present, and 1 for one that
/// continues a list.
#[derive(Default)]
struct Column {
    texts: Vec<ByteArray>,
    numbers: Vec<i64>,
    present: Vec<i16>,
    continues: Vec<i16>,
}

impl Column {
    fn add_number(&mut self, number: Option<i64>) {
        self.present.push(number.is_some().into());
        self.numbers.extend(number);
    }

    fn add_text(&mut self, text: Option<&str>) {
        self.present.push(text.is_some().into());
        // Most values repeat the last, whose bytes can then be shared.
        let repeated = |text: &str| self.texts.last().filter(|last| last.data() == text.as_bytes());
        let text = text.map(|text| repeated(text).cloned().unwrap_or_else(|| text.into()));
        self.texts.extend(text);
    }

    fn add_list<'a>(&mut self, texts: impl Iterator<Item = &'a ByteArray>) {
        for (index, text) in texts.enumerate() {
            self.present.push(1);
            self.continues.push((index > 0).into());
            self.texts.push(text.clone());
        }
    }

    fn write(&self, kind: Kind, mut writer: SerializedColumnWriter) -> Result<()> {
        let present = Some(&self.present[..]);
        let continues = matches!(kind, Kind::Stack).then_some(&self.continues[..]);
        match kind {
            Kind::Unsigned(_) | Kind::Instant(_) => {
                writer.typed::<Int64Type>().write_batch(&self.numbers, present, None)?
            }
            Kind::Text(_) | Kind::Stack => {
                writer.typed::<ByteArrayType>().write_batch(&self.texts, present, continues)?
            }
        };
        writer.close()
    }
}
