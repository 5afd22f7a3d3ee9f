//! Numbers as people read them. The locale never changes them.

pub use hwtally_format::text::{counted, grouped, ranges};

/// The width of a full [`bar`].
const BAR_CELLS: usize = 10;

/// A share from 0 to 100 as a bar, in eighths of a cell.
pub fn bar(percent: f64) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (percent.clamp(0.0, 100.0) / 100.0 * BAR_CELLS as f64 * 8.0).round() as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}

/// A page's size as perf writes it: `4K`, `2M`.
pub fn page_size(bytes: u64) -> String {
    let step = (bytes.trailing_zeros() / 10).min(3);
    if bytes == 0 {
        "N/A".to_owned()
    } else {
        format!("{}{}", bytes >> (10 * step), ["B", "K", "M", "G"][step as usize])
    }
}

/// Bytes to two or three digits: `192 B`, `1.5 MiB`, `128 MiB`.
pub fn size(bytes: u64) -> String {
    let step = (bytes.max(1).ilog2() / 10).min(4);
    let scaled = bytes as f64 / (1u64 << (10 * step)) as f64;
    let rounded = if scaled < 10.0 { (scaled * 10.0).round() / 10.0 } else { scaled.round() };
    format!("{rounded} {}", ["B", "KiB", "MiB", "GiB", "TiB"][step as usize])
}

/// A fraction as `41%`, `2.5%` or `0.03%`.
pub fn percent(share: f64) -> String {
    rounded_percent(share * 100.0)
}

/// The same for a percentage.
pub(crate) fn rounded_percent(percent: f64) -> String {
    match percent {
        0.0 | 9.95.. => format!("{percent:.0}%"),
        0.095.. => format!("{percent:.1}%"),
        0.005.. => format!("{percent:.2}%"),
        _ => "under 0.01%".to_owned(),
    }
}

/// A percentage as `41.3%`, for a column of them.
pub(crate) fn percent_with_tenths(percent: f64) -> String {
    if percent < 0.05 { "<0.1%".to_owned() } else { format!("{percent:.1}%") }
}

/// The sixteen hexadecimal digits of `value`, in ASCII.
/// `format!` is too slow for millions of addresses.
#[inline]
pub fn hex_digits(value: u64) -> [u8; 16] {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let eight = |half: u32| {
        // Each step moves the upper half of every group away, until each nibble has its own byte.
        let spread = |bits: u64, shift: u32, mask: u64| (bits | bits << shift) & mask;
        let nibbles = spread(half.into(), 16, 0x0000_ffff_0000_ffff);
        let nibbles = spread(spread(nibbles, 8, 0x00ff_00ff_00ff_00ff), 4, 15 * ONES);
        let letters = (nibbles + 6 * ONES) >> 4 & ONES;
        u128::from(nibbles + u64::from(b'0') * ONES + u64::from(b'a' - b'9' - 1) * letters)
    };
    (eight((value >> 32) as u32) << 64 | eight(value as u32)).to_be_bytes()
}

/// Three significant digits with an SI prefix: `si(2.56e10, "B/s")` is `25.6 GB/s`.
pub fn si(value: f64, unit: &str) -> String {
    const PREFIXES: [&str; 9] = ["n", "µ", "m", "", "k", "M", "G", "T", "P"];
    if value == 0.0 || !value.is_finite() {
        return format!("{value} {unit}").trim_end().to_owned();
    }
    // Rounding comes first, so that 999.9 k becomes 1.00 M.
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    let step = (rounded.abs().log10() / 3.0).floor().clamp(-3.0, 5.0);
    let scaled = rounded / 1000f64.powf(step);
    let decimals = [100.0, 10.0].iter().filter(|limit| scaled.abs() < **limit).count();
    let prefix = PREFIXES[(step + 3.0) as usize];
    format!("{scaled:.decimals$} {prefix}{unit}").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_grouped_in_threes() {
        assert_eq!(grouped(0), "0");
        assert_eq!(grouped(999), "999");
        assert_eq!(grouped(1_234_567), "1,234,567");
    }

    #[test]
    fn the_prefix_is_chosen_after_rounding() {
        assert_eq!(si(2.56e10, "B/s"), "25.6 GB/s");
        assert_eq!(si(999_900.0, "Hz"), "1.00 MHz");
        assert_eq!(si(0.001_5, "s"), "1.50 ms");
        assert_eq!(si(120.0, ""), "120");
    }
}
