//! What every command's output shares: where it goes, and how text, numbers and tables look.

pub(crate) mod csv;
mod file;
pub(crate) mod format;
pub(crate) mod json;
pub(crate) mod page;
pub(crate) mod progress;

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use anyhow::{Context, ensure};
use hwtally_view::{style, text};

use self::file::ResultFile;
pub(crate) use self::file::{is_recording, is_same_file};
use crate::exit::Usage;

/// A buffered destination that knows whether a person is looking at it.
///
/// Call `flush` when done: dropping it would hide a full disk.
pub(crate) struct Output {
    writer: BufWriter<Box<dyn Write + Send>>,
    name: String,
    colour: bool,
    width: Option<usize>,
}

impl Output {
    pub(crate) fn stdout() -> Self {
        let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self::new(io::stdout(), "standard output", colour, terminal_width(io::stdout()))
    }

    pub(crate) fn stderr() -> Self {
        let colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
        Self::new(io::stderr(), "standard error", colour, terminal_width(io::stderr()))
    }

    /// The file that `-o` names; standard output without one, or for `-`.
    pub(crate) fn create(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self::stdout());
        };
        Self::to_file(path, false)
    }

    /// An earlier file at `path` is untouched until something is written, and a recording always.
    pub(crate) fn to_file(path: &Path, append: bool) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        // Reports take their recording with -i, where `record` took it with -o.
        ensure!(
            !file::is_recording(path),
            Usage(format!(
                "-o would overwrite the recording, {name}; name another file, or use -i to read it"
            ))
        );
        let file =
            ResultFile::new(path, append).with_context(|| format!("cannot write to {name}"))?;
        Ok(Self::new(file, &name, false, None))
    }

    fn new(
        to: impl Write + Send + 'static,
        name: &str,
        colour: bool,
        width: Option<usize>,
    ) -> Self {
        let writer = BufWriter::with_capacity(64 << 10, Box::new(to) as Box<dyn Write + Send>);
        Self { writer, name: name.to_owned(), colour, width }
    }

    /// The terminal's width in columns; `None` for a file or a pipe.
    pub(crate) fn width(&self) -> Option<usize> {
        self.width
    }

    /// `style` on a terminal that wants colour, else no style. Write it as `{s}text{s:#}`.
    pub(crate) fn style(&self, style: Style) -> Style {
        if self.colour { style } else { Style::new() }
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write to {}: {error}", self.name))
    }
}

impl text::Console for Output {
    fn width(&self) -> Option<usize> {
        self.width
    }

    fn style(&self, style: Style) -> Style {
        self.style(style)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.named(error))
    }
}

fn terminal_width(stream: impl IsTerminal + std::os::fd::AsFd) -> Option<usize> {
    const ASSUMED: usize = 80;
    let size = terminal_size::terminal_size_of(&stream);
    stream.is_terminal().then(|| size.map_or(ASSUMED, |(width, _)| usize::from(width.0)))
}

/// Tells the user, on standard error, of something that may affect the result.
pub(crate) fn warn(message: impl Display) {
    tell(style::WARNING, "warning:", &message);
}

/// Tells the user, on standard error, what is going on.
pub(crate) fn note(message: impl Display) {
    tell(style::DIM, "hwtally:", &message);
}

fn tell(style: Style, label: &str, message: &dyn Display) {
    let message = text::printable_lines(&message.to_string());
    // A closed stderr must not stop a measurement.
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#} {message}");
}
