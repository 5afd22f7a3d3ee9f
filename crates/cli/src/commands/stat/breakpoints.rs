//! Turns the symbols of breakpoints into addresses in a running process.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use hwtally_events::{Address, Breakpoint, Event, Source};
use hwtally_linux::{AttachPoints, Subject};
use hwtally_symbols::{FileOffset, Object, RuntimeAddress, Search, SymbolKind};

/// What a breakpoint watches unless it is told.
const READ_OR_WRITE: u32 = 3;

pub(crate) fn has_symbols<'a>(events: impl IntoIterator<Item = &'a Event>) -> bool {
    events.into_iter().any(|event| {
        matches!(
            event.source,
            Source::Breakpoint(Breakpoint { address: Address::Symbol { .. }, .. })
        )
    })
}

/// The process whose symbols are meant.
pub(crate) fn one_process(places: &AttachPoints) -> anyhow::Result<u32> {
    let pid = |subject: &Subject| match subject {
        Subject::Thread { pid, .. } => Some(*pid),
        _ => None,
    };
    let first = places.subjects.first().and_then(pid);
    first
        .filter(|_| places.subjects.iter().all(|subject| pid(subject) == first))
        .context("a breakpoint on a symbol needs one process: a command, or -p with one id")
}

/// Replaces each symbol with its address in process `pid`, which must be past its exec.
pub(crate) fn locate_all<'a>(
    events: impl IntoIterator<Item = &'a mut Event>,
    pid: u32,
) -> anyhow::Result<()> {
    let images = images(pid)?;
    for event in events {
        if let Source::Breakpoint(breakpoint) = &mut event.source {
            locate(breakpoint, &images).with_context(|| format!("cannot set '{}'", event.name))?;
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
fn images(pid: u32) -> anyhow::Result<Vec<Image>> {
    let path = format!("/proc/{pid}/maps");
    let maps = fs::read(&path).with_context(|| format!("cannot read {path}"))?;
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

fn locate(breakpoint: &mut Breakpoint, images: &[Image]) -> anyhow::Result<()> {
    let Address::Symbol { name, offset } = breakpoint.address.clone() else { return Ok(()) };
    for image in images {
        let Ok(object) = Object::open(&Search::default(), &image.path, None) else { continue };
        let Some(symbol) = object.symbols().named(&name) else { continue };
        let namesakes = object.symbols().iter().filter(|other| other.name == symbol.name).count();
        if namesakes > 1 {
            bail!("{} has {namesakes} symbols called '{name}'", image.path.display());
        }
        let bias = object.load_bias(image.start, image.offset, true);
        let bias = bias.with_context(|| format!("{} has changed on disk", image.path.display()))?;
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
    let program = images.first().map_or(Path::new("the program"), |image| &image.path);
    bail!(
        "{} has no symbol '{name}'\n\
         a shared library's symbols are known only once it is loaded: attach with -p",
        program.display()
    )
}
