//! Appends numbers to a line. `write!` would be most of `script`'s time.

#[inline]
pub(super) fn padded(line: &mut Vec<u8>, text: &[u8], width: usize, fill: u8) {
    line.resize(line.len() + width.saturating_sub(text.len()), fill);
    line.extend_from_slice(text);
}

#[inline]
pub(super) fn decimal(line: &mut Vec<u8>, value: impl itoa::Integer, width: usize, fill: u8) {
    padded(line, itoa::Buffer::new().format(value).as_bytes(), width, fill);
}

/// As `%16lx`.
#[inline]
pub(super) fn address(line: &mut Vec<u8>, value: u64) {
    let digits: [u8; 16] = std::array::from_fn(|index| match value >> (60 - 4 * index) {
        0 if index < 15 => b' ',
        leading => b"0123456789abcdef"[leading as usize & 15],
    });
    line.extend_from_slice(&digits);
}
