//! Numbers as people read them. The locale never changes them.

pub(crate) use hwtally_analysis::wording::{counted, grouped};

/// All sixteen, in ASCII. `format!` is too slow for millions of addresses.
#[inline]
pub(crate) fn hex_digits(value: u64) -> [u8; 16] {
    let pair =
        |byte: u8| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    let mut digits = [0; 16];
    for (two, byte) in digits.as_chunks_mut().0.iter_mut().zip(value.to_be_bytes()) {
        *two = pair(byte);
    }
    digits
}

/// Three significant digits with an SI prefix: `si(2.56e10, "B/s")` is `25.6 GB/s`.
pub(crate) fn si(value: f64, unit: &str) -> String {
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
