//! The `/tmp/perf-PID.map` files in which JIT compilers name the code that they emit.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use crate::address::{RuntimeAddress, parse_hex};
use crate::bytes::open_regular;
use crate::search::Search;
use crate::table::{Binding, Entry, Names, SymbolKind, SymbolTable};

/// No more of a map than this is read.
const MAX_BYTES: u64 = 1 << 30;

/// The names of one process's generated code.
pub struct JitMap(SymbolTable<RuntimeAddress>);

impl JitMap {
    /// Reads the map of process `pid`, if there is one.
    pub fn open(search: &Search, pid: u32) -> Option<Self> {
        let path = search.rooted(Path::new(&format!("/tmp/perf-{pid}.map")));
        let mut text = Vec::new();
        open_regular(&path).ok()?.take(MAX_BYTES).read_to_end(&mut text).ok()?;
        Some(Self::parse(&String::from_utf8_lossy(&text)))
    }

    /// Reads lines of `START SIZE NAME` and skips any others. Code memory is reused, so a line
    /// takes over whatever it overlaps of earlier ones.
    fn parse(text: &str) -> Self {
        let mut names = Names::default();
        let mut live: BTreeMap<u64, Entry> = BTreeMap::new();
        for (start, size, name) in
            text.trim_start_matches('\u{feff}').lines().filter_map(parse_line)
        {
            let Some(end) = start.checked_add(size).filter(|_| size > 0) else { continue };
            vacate(&mut live, start, end);
            let name = names.add(name.as_bytes());
            let (kind, binding) = (SymbolKind::Code, Binding::Global);
            live.insert(start, Entry { start, size, open_ended: false, name, kind, binding });
        }
        Self(SymbolTable::new(names, live.into_values().collect()))
    }

    /// The functions, by their address in the process.
    pub fn symbols(&self) -> &SymbolTable<RuntimeAddress> {
        &self.0
    }
}

fn parse_line(line: &str) -> Option<(u64, u64, &str)> {
    let (start, rest) = line.trim().split_once([' ', '\t'])?;
    let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
    Some((parse_hex(start)?, parse_hex(size)?, name.trim_start()))
}

/// Cuts `start..end` out of disjoint entries.
fn vacate(live: &mut BTreeMap<u64, Entry>, start: u64, end: u64) {
    while let Some((_, &old)) =
        live.range(..end).next_back().filter(|(_, old)| old.start + old.size > start)
    {
        live.remove(&old.start);
        if old.start + old.size > end {
            live.insert(end, Entry { start: end, size: old.start + old.size - end, ..old });
        }
        if old.start < start {
            live.insert(old.start, Entry { size: start - old.start, ..old });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_at(map: &JitMap, address: u64) -> Option<String> {
        let id = map.symbols().symbol_at(RuntimeAddress(address))?;
        Some(map.symbols().symbol(id).name.into_owned())
    }

    #[test]
    fn maps_are_read_as_runtimes_write_them() {
        let map = JitMap::parse(
            "\u{feff}0x1000 0x10 JS:*fib /app/a b.js:1\r\nnoise\r\n\r\n2000\t20   int Foo.bar()\n3000 1",
        );
        assert_eq!(name_at(&map, 0x100f).unwrap(), "JS:*fib /app/a b.js:1");
        assert_eq!(name_at(&map, 0x1010), None);
        assert_eq!(name_at(&map, 0x2000).unwrap(), "int Foo.bar()");
        assert_eq!(map.symbols().len(), 2);
    }

    #[test]
    fn later_lines_take_over_what_they_overlap() {
        let map = JitMap::parse(
            "100 100 old\n140 10 inner\n300 10 gone\n2f0 40 new\nffffffffffffffff 2 wraps",
        );
        let names = [0x13f, 0x140, 0x150, 0x305].map(|address| name_at(&map, address).unwrap());
        assert_eq!(names, ["old", "inner", "old", "new"]);
        assert_eq!(name_at(&map, u64::MAX), None);
    }
}
