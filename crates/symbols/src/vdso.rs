//! This process's own copy of the vdso, which is in no file.

use crate::bytes::Bytes;
use crate::text::parse_hex;

/// What recordings call the vdso's mapping.
pub(crate) const NAME: &str = "[vdso]";

#[expect(unsafe_code, reason = "reads a mapping that the kernel made")]
pub(crate) fn image() -> Option<Bytes> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.split_ascii_whitespace().nth(5) == Some(NAME))?;
    let (start, end) = line.split_once(' ')?.0.split_once('-')?;
    let start = usize::try_from(parse_hex(start)?).ok()?;
    let length = usize::try_from(parse_hex(end)?).ok()?.checked_sub(start)?;
    // SAFETY: the kernel keeps the vdso mapped, readable and unchanged for the life of the
    // process, and has just said where. /proc/self/mem would be closed to a binary that has been
    // given capabilities.
    let image =
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), length) };
    Some(image.to_vec().into())
}
