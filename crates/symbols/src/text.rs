//! Text symbol maps: kallsyms and perf maps.

use std::fs::File;
use std::io::{self, Read};

/// Reads all of `file`, or fails if it is longer than `limit` bytes.
pub(crate) fn read(file: File, limit: u64) -> io::Result<String> {
    let too_long = || io::Error::other(format!("it is longer than {} MiB", limit >> 20));
    if file.metadata()?.len() > limit {
        return Err(too_long());
    }
    // Files in /proc and pipes state no length.
    let mut bytes = Vec::new();
    match file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        true => Err(too_long()),
        false => Ok(String::from_utf8(bytes)
            .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())),
    }
}

/// The lines of `text`, however they end, without a byte order mark. Some are empty.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let (text, mut start) = (text.trim_start_matches('\u{feff}'), 0);
    // Several times quicker than `split`, which decodes each character.
    let ends = memchr::memchr2_iter(b'\r', b'\n', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// Reads a hexadecimal number, with or without `0x`.
pub(crate) fn parse_hex(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(digits, 16).ok()
}
