//! Turns the symbols of breakpoints into addresses in a running process.

use std::path::PathBuf;
use std::{fs, io};

use hwtally_events::{Address, Breakpoint, Event, Source};
use hwtally_linux::{AttachPoints, Subject};
use hwtally_symbols::{FileOffset, Object, RuntimeAddress, Search, SymbolKind};

/// What a breakpoint watches unless it is told.
const READ_OR_WRITE: u32 = 3;

/// A symbol that could not be given an address.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it is")]
pub enum Error {
    #[error("a breakpoint on a symbol needs one process: a command, or -p with one id")]
    NotOneProcess,
    #[error("cannot read /proc/{pid}/maps")]
    Maps { pid: u32, source: io::Error },
    #[error("cannot set '{event}': {} has {count} symbols called '{name}'", path.display())]
    Ambiguous { event: String, path: PathBuf, count: usize, name: String },
    #[error("cannot set '{event}': {} has changed on disk", path.display())]
    Changed { event: String, path: PathBuf },
    #[error(
        "cannot set '{event}': {} has no symbol '{name}'\n\
         a shared library's symbols are known only once it is loaded: attach with -p",
        path.display()
    )]
    NotFound { event: String, path: PathBuf, name: String },
}

/// Whether any event is a breakpoint on a symbol.
pub fn has_symbols<'a>(events: impl IntoIterator<Item = &'a Event>) -> bool {
    events.into_iter().any(|event| {
        matches!(
            event.source,
            Source::Breakpoint(Breakpoint { address: Address::Symbol { .. }, .. })
        )
    })
}

/// The process whose symbols are meant.
pub fn one_process(places: &AttachPoints) -> Result<u32, Error> {
    let pid = |subject: &Subject| match subject {
        Subject::Thread { pid, .. } => Some(*pid),
        _ => None,
    };
    let first = places.subjects.first().and_then(pid);
    first
        .filter(|_| places.subjects.iter().all(|subject| pid(subject) == first))
        .ok_or(Error::NotOneProcess)
}

/// Replaces each symbol with its address in process `pid`, which must be past its exec.
pub fn locate_all<'a>(
    events: impl IntoIterator<Item = &'a mut Event>,
    pid: u32,
) -> Result<(), Error> {
    let images = images(pid)?;
    for event in events {
        if let Source::Breakpoint(breakpoint) = &mut event.source {
            locate(event.name.clone(), breakpoint, &images, pid)?;
        }
    }
    Ok(())
}

/// A file with code, and where that is mapped.
struct Image {
    path: PathBuf,
    start: RuntimeAddress,
    offset: FileOffset,
}

/// The program first, then its libraries.
fn images(pid: u32) -> Result<Vec<Image>, Error> {
    let maps =
        fs::read(format!("/proc/{pid}/maps")).map_err(|source| Error::Maps { pid, source })?;
    let image = |line: &str| {
        let [range, access, offset, ..] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        access.contains('x').then_some(Image {
            path: line[line.find('/')?..].into(),
            start: RuntimeAddress(hex(range.split_once('-')?.0)?),
            offset: FileOffset(hex(offset)?),
        })
    };
    let mut images: Vec<_> = String::from_utf8_lossy(&maps).lines().filter_map(image).collect();
    let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    images.sort_by_key(|image| image.path != program);
    Ok(images)
}

fn locate(
    event: String,
    breakpoint: &mut Breakpoint,
    images: &[Image],
    pid: u32,
) -> Result<(), Error> {
    let Address::Symbol { name, offset } = breakpoint.address.clone() else { return Ok(()) };
    // The process may be in a container, where the same path is another file.
    let search = Search { symfs: Some(format!("/proc/{pid}/root").into()), ..Search::default() };
    for image in images {
        let Ok(object) = Object::open(&search, &image.path, None) else { continue };
        let Some(symbol) = object.symbols().named(&name) else { continue };
        let count = object.symbols().iter().filter(|other| other.name == symbol.name).count();
        let path = image.path.clone();
        if count > 1 {
            return Err(Error::Ambiguous { event, path, count, name });
        }
        let bias = object.load_bias(image.start, image.offset, true);
        let bias = bias.ok_or(Error::Changed { event, path })?;
        breakpoint.address =
            Address::Absolute(symbol.start.0.wrapping_add(bias).wrapping_add(offset));
        if symbol.kind == SymbolKind::Code {
            if breakpoint.access == READ_OR_WRITE {
                breakpoint.access = Breakpoint::EXECUTE;
            }
        } else if offset == 0 && [1, 2, 4, 8].contains(&symbol.size) {
            breakpoint.length.get_or_insert(symbol.size);
        }
        return Ok(());
    }
    let path = images.first().map_or("the program".into(), |image| image.path.clone());
    Err(Error::NotFound { event, path, name })
}
