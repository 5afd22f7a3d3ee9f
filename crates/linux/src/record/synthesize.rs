//! Records for what was there before the recording began: threads, mappings and the kernel.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;

use hwtally_format::write::{Backing, Mapping, Records};

use crate::target::{numbered_entries, thread_name, thread_status};

/// The name that perf gives the kernel's image.
pub(super) const KERNEL: &str = "[kernel.kallsyms]";
/// `_text` is among the first symbols. Reading them all would take longer than a short recording.
const MOST_LINES_BEFORE_TEXT: usize = 20_000;

/// Describes a process: its threads and their names, its code, and with `data` all its mappings.
///
/// What cannot be read is left out: a process may end at any moment, or be another user's.
pub(super) fn describe_process(records: &mut Records, pid: u32, data: bool) {
    let parent = thread_status(pid, "PPid:").and_then(|parent| parent.parse().ok()).unwrap_or(0);
    let mut threads = Vec::from_iter(numbered_entries(&format!("/proc/{pid}/task")));
    threads.sort_by_key(|tid| *tid != pid);
    for &tid in &threads {
        let Some(name) = thread_name(tid) else { continue };
        let parent = if tid == pid { parent } else { pid };
        records.task(pid, tid).found(parent, parent).comm(name);
    }
    // Once the main thread has ended, only the others still show the mappings.
    let mut lists =
        threads.iter().filter_map(|tid| fs::read(format!("/proc/{pid}/task/{tid}/maps")).ok());
    let list = lists.find(|list| !list.is_empty()).unwrap_or_default();
    let mut mappings = Vec::from_iter(list.split(|byte| *byte == b'\n').filter_map(parse_mapping));
    restore_copied_text(&mut mappings);
    for mapping in mappings {
        let wanted = Mapping::EXECUTE | if data { Mapping::READ | Mapping::WRITE } else { 0 };
        if mapping.protection & wanted != 0 {
            records.task(pid, pid).mmap2(&mapping);
        }
    }
}

/// Servers copy their text to anonymous memory, for huge pages. Code that fills a gap between two
/// parts of one file, exactly as long as the gap in the file, is that file's.
fn restore_copied_text(mappings: &mut [Mapping<'_>]) {
    for index in 2..mappings.len() {
        let [before, copy, after] = &mut mappings[index - 2..=index] else { continue };
        let is_anonymous = copy.path == b"//anon" || copy.path.starts_with(b"/anon_hugepage");
        let offset_of = |address: u64| before.offset + (address - before.addresses.start);
        if is_anonymous
            && copy.protection & Mapping::EXECUTE != 0
            && (before.addresses.end..after.addresses.start) == copy.addresses
            && (before.path, before.backing) == (after.path, after.backing)
            && before.path != b"//anon"
            && after.offset == offset_of(after.addresses.start)
        {
            copy.offset = offset_of(copy.addresses.start);
            (copy.path, copy.backing) = (before.path, before.backing);
        }
    }
}

/// A line of /proc/PID/maps. The path may hold spaces and any bytes.
fn parse_mapping(line: &[u8]) -> Option<Mapping<'_>> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let (start, end) = text()?.split_once('-')?;
    let (access, offset) = (text()?, hex(text()?)?);
    let (major, minor) = text()?.split_once(':')?;
    let inode = text()?.parse().ok()?;
    let path = fields.next().map(<[u8]>::trim_ascii_start).filter(|path| !path.is_empty());
    let bits = [('r', Mapping::READ), ('w', Mapping::WRITE), ('x', Mapping::EXECUTE)];
    let addresses = hex(start)?..hex(end)?;
    Some(Mapping {
        // The kernel's own records give an anonymous mapping's address as its offset.
        offset: if path.is_some() { offset } else { addresses.start },
        path: path.unwrap_or(b"//anon"),
        addresses,
        backing: Backing::Inode { major: hex(major)? as u32, minor: hex(minor)? as u32, inode },
        protection: bits.iter().filter(|(letter, _)| access.contains(*letter)).map(|b| b.1).sum(),
        shared: access.ends_with('s'),
    })
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// Describes the kernel's image and its modules. Returns false if their addresses are hidden.
pub(super) fn describe_kernel(records: &mut Records) -> bool {
    let symbols = File::open("/proc/kallsyms").ok().map(BufReader::new);
    let reference = symbols.and_then(first_text_symbol).filter(|(_, address)| *address != 0);
    let Some((symbol, start)) = reference else {
        records.kernel_mmap(&format!("{KERNEL}_text"), 1 << 63..u64::MAX, 0);
        return false;
    };
    let list = fs::read_to_string("/proc/modules").unwrap_or_default();
    let modules: Vec<_> = list.lines().filter_map(parse_module).collect();
    let above = modules.iter().map(|(_, addresses)| addresses.start).filter(|at| *at > start);
    records.kernel_mmap(
        &format!("{KERNEL}{symbol}"),
        start..above.min().unwrap_or(u64::MAX),
        start,
    );
    for (name, addresses) in modules {
        records.kernel_mmap(&format!("[{name}]"), addresses, 0);
    }
    true
}

fn first_text_symbol(symbols: impl BufRead) -> Option<(&'static str, u64)> {
    symbols.lines().map_while(Result::ok).take(MOST_LINES_BEFORE_TEXT).find_map(|line| {
        let (address, name) = (line.split(' ').next()?, line.rsplit(' ').next()?);
        Some((["_text", "_stext"].into_iter().find(|known| *known == name)?, hex(address)?))
    })
}

/// A line of /proc/modules.
fn parse_module(line: &str) -> Option<(&str, Range<u64>)> {
    let [name, size, _, _, _, address, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let start = hex(address).filter(|start| *start != 0)?;
    Some((name, start..start.checked_add(size.parse().ok()?)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces_and_odd_bytes() {
        let line = b"7f00-8f00 r-xs 00002000 fe:01 77      /opt/my app/\xff.so (deleted)";
        let mapping = parse_mapping(line).unwrap();
        assert_eq!(mapping.path, b"/opt/my app/\xff.so (deleted)");
        assert_eq!((mapping.addresses, mapping.offset), (0x7f00..0x8f00, 0x2000));
        assert_eq!(mapping.backing, Backing::Inode { major: 254, minor: 1, inode: 77 });
        assert_eq!((mapping.protection, mapping.shared), (5, true));
    }

    #[test]
    fn a_mapping_with_no_name_is_anonymous() {
        let mapping = parse_mapping(b"1000-3000 rw-p 00000000 00:00 0 ").unwrap();
        assert_eq!((mapping.path, mapping.offset), (&b"//anon"[..], 0x1000));
    }

    #[test]
    fn modules_with_hidden_addresses_are_left_out() {
        let line = "xfs 4096 1 a,b, Live 0xffffffffc0000000 (E)";
        assert_eq!(parse_module(line), Some(("xfs", 0xffff_ffff_c000_0000..0xffff_ffff_c000_1000)));
        assert_eq!(parse_module("xfs 4096 1 - Live 0x0000000000000000"), None);
    }
}
