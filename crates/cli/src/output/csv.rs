//! `--format csv`: a header, quoting, fixed columns, and text that a spreadsheet keeps as text.

use std::borrow::Cow;
use std::io::{self, Write};

use hwtally_view::text::printable;

/// One cell. An unknown value is left empty.
pub(crate) enum Cell<'a> {
    Text(&'a str),
    Integer(u64),
    Real(f64),
    Unknown,
}

impl Cell<'_> {
    fn field(&self) -> Cow<'_, str> {
        match *self {
            // A spreadsheet would run these as formulas.
            Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                format!("'{}", printable(text)).into()
            }
            Cell::Text(text) => printable(text),
            Cell::Integer(value) => value.to_string().into(),
            Cell::Real(value) if value.is_finite() => value.to_string().into(),
            Cell::Real(_) | Cell::Unknown => "".into(),
        }
    }
}

pub(crate) struct Writer<W: Write>(csv::Writer<W>);

impl<W: Write> Writer<W> {
    /// An empty header continues a stream that has its header already.
    pub(crate) fn new(out: W, header: &[&str]) -> io::Result<Self> {
        let mut writer = Self(csv::Writer::from_writer(out));
        if !header.is_empty() {
            writer.row(header.iter().map(|name| Cell::Text(name)))?;
        }
        Ok(writer)
    }

    pub(crate) fn row<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> io::Result<()> {
        for cell in cells {
            self.0.write_field(&*cell.field()).map_err(keep_io_kind)?;
        }
        self.0.write_record(None::<&[u8]>).map_err(keep_io_kind)
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The csv crate's own conversion would hide a closed pipe.
fn keep_io_kind(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_stay_text_and_numbers_stay_numbers() {
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes, &["a", "b", "c", "d"]).unwrap();
        let row = [Cell::Text("=1+1"), Cell::Text("x,\"y\"\n"), Cell::Real(-1.5), Cell::Unknown];
        writer.row(row).unwrap();
        drop(writer);
        assert_eq!(bytes, b"a,b,c,d\n'=1+1,\"x,\"\"y\"\"\\n\",-1.5,\n");
    }
}
