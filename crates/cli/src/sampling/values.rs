//! Reads the values of `record`'s flags.

use std::time::Duration;

use hwtally_format::attr::BranchSampleType;
use hwtally_linux::{Kernel, Linux};

/// More than any kernel maps for one CPU.
const LARGEST_RING: usize = 1 << 31;

/// Where perf's name for a kind of branch is not the kernel's.
const BRANCH_NAMES: [(&str, &str); 8] = [
    ("U", "USER"),
    ("K", "KERNEL"),
    ("ANY_RET", "ANY_RETURN"),
    ("STACK", "CALL_STACK"),
    ("IND_JMP", "IND_JUMP"),
    ("SAVE_TYPE", "TYPE_SAVE"),
    ("PRIV", "PRIV_SAVE"),
    ("COUNTER", "COUNTERS"),
];

/// `-F`.
pub(super) fn frequency(text: &str) -> Result<u64, String> {
    let hertz =
        if text == "max" { Linux.circumstances().max_sample_rate } else { text.parse().ok() };
    hertz.filter(|hertz| *hertz > 0).ok_or("give a number of samples a second, or 'max'".into())
}

/// `-m`, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RingSizes {
    pub(super) records: Option<usize>,
    pub(super) aux: Option<usize>,
}

pub(super) fn ring_sizes(text: &str) -> Result<RingSizes, String> {
    let (records, aux) = text.split_once(',').unwrap_or((text, ""));
    let size = |text: &str| (!text.is_empty()).then(|| ring_size(text)).transpose();
    Ok(RingSizes { records: size(records)?, aux: size(aux)? })
}

fn ring_size(text: &str) -> Result<usize, String> {
    let page = rustix::param::page_size();
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match text[digits.len()..].to_ascii_uppercase().as_str() {
        "" => Some(page),
        "B" => Some(1),
        "K" => Some(1 << 10),
        "M" => Some(1 << 20),
        "G" => Some(1 << 30),
        _ => None,
    };
    let bytes = digits.parse().ok().and_then(|number: usize| number.checked_mul(unit?));
    match bytes {
        Some(bytes @ 1..=LARGEST_RING) => Ok(bytes.max(page).next_power_of_two()),
        _ => Err("give a number of pages, or a size up to 2G that ends in B, K, M or G".into()),
    }
}

/// A positive number, times what `units` gives for its last letter.
fn scaled(text: &str, units: &[(char, u64)]) -> Option<u64> {
    let number = |(letter, unit): &(char, u64)| {
        text.strip_suffix(*letter)?.parse::<u64>().ok()?.checked_mul(*unit)
    };
    units.iter().find_map(number).filter(|value| *value > 0)
}

/// A size as perf writes it, in bytes.
pub(crate) fn size(text: &str) -> Result<u64, &'static str> {
    scaled(text, &[('B', 1), ('K', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)])
        .ok_or("give a size that ends in B, K, M or G")
}

/// A time as perf writes it.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = scaled(text, &[('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)]);
    let seconds = seconds.filter(|seconds| *seconds <= u32::MAX.into());
    seconds.map(Duration::from_secs).ok_or("give a time that ends in s, m, h or d")
}

/// `-u`. A static binary cannot ask a directory service, so names are those of /etc/passwd.
pub(super) fn user(text: &str) -> Result<u32, String> {
    let users = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let entry = users.lines().find(|line| line.split(':').next() == Some(text));
    let number = entry.and_then(|line| line.split(':').nth(2)).unwrap_or(text);
    number
        .parse()
        .map_err(|_| format!("/etc/passwd has no such user; give the number from `id -u {text}`"))
}

/// `-k`.
pub(super) fn clock(text: &str) -> Result<i32, String> {
    let name = text.to_ascii_lowercase();
    match name.trim_start_matches("clock_") {
        "monotonic" | "mono" => Ok(libc::CLOCK_MONOTONIC),
        "monotonic_raw" | "raw" => Ok(libc::CLOCK_MONOTONIC_RAW),
        "realtime" | "real" => Ok(libc::CLOCK_REALTIME),
        "boottime" | "boot" => Ok(libc::CLOCK_BOOTTIME),
        "tai" => Ok(libc::CLOCK_TAI),
        number => (number.parse()).map_err(|_| {
            "the clocks are monotonic, monotonic_raw, realtime, boottime and tai".into()
        }),
    }
}

/// `-j`.
pub(super) fn branches(text: &str) -> Result<BranchSampleType, String> {
    // These select no branches, so alone they would leave every stack empty.
    let qualifiers = [
        BranchSampleType::USER,
        BranchSampleType::KERNEL,
        BranchSampleType::HV,
        BranchSampleType::NO_FLAGS,
        BranchSampleType::NO_CYCLES,
        BranchSampleType::TYPE_SAVE,
        BranchSampleType::HW_INDEX,
        BranchSampleType::PRIV_SAVE,
    ];
    let kind = |word: &str| {
        let upper = word.trim().to_ascii_uppercase();
        let renamed = BRANCH_NAMES.iter().find(|(perf, _)| *perf == upper).map(|(_, abi)| *abi);
        BranchSampleType::from_name(renamed.unwrap_or(&upper)).ok_or_else(|| {
            format!(
                "'{word}' is no kind of branch; try any, any_call, any_ret, ind_call, cond, u or k"
            )
        })
    };
    let mask = text.split(',').map(kind).collect::<Result<BranchSampleType, _>>()?;
    Ok(if BranchSampleType::from_iter(qualifiers).contains(mask) {
        mask | BranchSampleType::ANY
    } else {
        mask
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_filter_that_selects_no_kind_means_any() {
        assert!(branches("u,save_type").unwrap().contains(BranchSampleType::ANY));
        assert!(!branches("u,cond").unwrap().contains(BranchSampleType::ANY));
    }

    #[test]
    fn ring_sizes_are_rounded_up_to_a_power_of_two_of_pages() {
        let page = rustix::param::page_size();
        assert_eq!(ring_sizes("3").unwrap(), RingSizes { records: Some(4 * page), aux: None });
        assert_eq!(ring_sizes(",3M").unwrap(), RingSizes { records: None, aux: Some(4 << 20) });
        assert_eq!(ring_sizes("1B").unwrap().records, Some(page));
        for bad in ["0", "3G", "1T", "M", "99999999999999999M", "-1"] {
            assert!(ring_sizes(bad).is_err(), "{bad}");
        }
    }
}
