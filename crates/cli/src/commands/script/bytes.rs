//! Appends numbers to a line. `write!` would be most of `script`'s time.

use hwtally_view::number::hex_digits;

/// The widest that anything is padded to.
const WIDEST: usize = 16;

#[inline]
pub(super) fn padded(line: &mut Vec<u8>, text: &[u8], width: usize, fill: u8) {
    // Copying a fixed size and taking some back is quicker than copying a size that varies.
    let padding = width.saturating_sub(text.len()).min(WIDEST);
    line.extend_from_slice(&[fill; WIDEST]);
    line.truncate(line.len() - (WIDEST - padding));
    line.extend_from_slice(text);
}

#[inline]
pub(super) fn decimal(line: &mut Vec<u8>, value: impl itoa::Integer, width: usize, fill: u8) {
    padded(line, itoa::Buffer::new().format(value).as_bytes(), width, fill);
}

/// As `%16lx`.
#[inline]
pub(super) fn address(line: &mut Vec<u8>, value: u64) {
    let leading_zeros = (value | 1).leading_zeros() / 4;
    // A space is a `0` with one bit cleared.
    let to_spaces = u128::from_le_bytes([b'0' ^ b' '; 16]) & ((1 << (8 * leading_zeros)) - 1);
    line.extend_from_slice(&(u128::from_le_bytes(hex_digits(value)) ^ to_spaces).to_le_bytes());
}

/// A time in nanoseconds, as seconds to the microsecond or to the nanosecond.
#[inline]
pub(super) fn seconds(line: &mut Vec<u8>, time: u64, nanoseconds: bool) {
    decimal(line, time / 1_000_000_000, 5, b' ');
    line.push(b'.');
    match nanoseconds {
        true => decimal(line, time % 1_000_000_000, 9, b'0'),
        false => decimal(line, time % 1_000_000_000 / 1000, 6, b'0'),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn addresses_are_padded_as_printf_does() {
        for value in [0, 9, 0x10, 0x7f00_0000_a0b0, 0x0123_4567_89ab_cdef, u64::MAX] {
            let mut line = Vec::new();
            super::address(&mut line, value);
            assert_eq!(line, format!("{value:16x}").as_bytes());
        }
    }
}
