//! Turns the symbols of breakpoints into addresses in a running process.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use hwtally_events::{Address, Breakpoint, Source};
use hwtally_symbols::{FileOffset, Object, RuntimeAddress, Search, SymbolKind, demangle};

use super::request::Request;

/// What a breakpoint watches unless it is told.
const READ_OR_WRITE: u32 = 3;

pub(super) fn has_symbols(request: &Request) -> bool {
    request.events().iter().any(|event| {
        matches!(
            event.source,
            Source::Breakpoint(Breakpoint { address: Address::Symbol { .. }, .. })
        )
    })
}

/// The request with every symbol looked up in what process `pid` has mapped.
pub(super) fn located(request: &Request, pid: u32) -> anyhow::Result<Request> {
    let images = images(pid)?;
    let mut request = request.clone();
    for event in request.events_mut() {
        if let Source::Breakpoint(breakpoint) = &mut event.source {
            locate(breakpoint, &images).with_context(|| format!("cannot set '{}'", event.name))?;
        }
    }
    Ok(request)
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
        let named = |raw: &str| raw == name || demangle(raw) == name;
        let mut found: Vec<_> = object.symbols().iter().filter(|s| named(&s.name)).collect();
        found.dedup_by_key(|symbol| symbol.start);
        let symbol = match &found[..] {
            [] => continue,
            [symbol] => symbol,
            _ => bail!("{} has {} symbols called '{name}'", image.path.display(), found.len()),
        };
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
