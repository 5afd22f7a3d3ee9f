//! Matching names (wildcards, families of PMUs, misspellings), and reading numbers.

/// Whether `pattern` has wildcards.
pub(crate) fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// Whether `name` fits the shell-style `pattern`, in any letter case.
pub(crate) fn glob_matches(pattern: &str, name: &str) -> bool {
    let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
    glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches_with(name, options))
}

/// Whether all of `text` fits the regular expression `pattern`.
pub(crate) fn regex_matches(pattern: &str, text: &str) -> bool {
    regex_lite::Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(text))
}

/// Whether the PMU `name` is one of `family`: `imc` covers `uncore_imc_0`, `imx9_ddr` covers
/// `imx9_ddr0`, and `hisi_sccl,l3c` covers `hisi_sccl1_l3c0`.
pub(crate) fn in_family(family: &str, name: &str) -> bool {
    let family = family.to_ascii_lowercase();
    let name = name.to_ascii_lowercase();
    let family = family.strip_prefix("uncore_").unwrap_or(&family);
    let mut rest = name.strip_prefix("uncore_").unwrap_or(&name);
    for (index, part) in family.split(',').enumerate() {
        if index > 0 {
            rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
        }
        match rest.strip_prefix(part) {
            Some(after) => rest = after,
            None => return false,
        }
    }
    // `imc_1` is one box, not a family that takes in `imc_10`.
    let runs_on = family.ends_with(|c: char| c.is_ascii_digit()) && !rest.starts_with('_');
    rest.is_empty() || (!runs_on && is_instance_suffix(rest))
}

/// The name of a PMU without its number: `uncore_imc` for `uncore_imc_3`.
pub(crate) fn family_of(name: &str) -> &str {
    match name.rsplit_once('_') {
        Some((family, suffix)) if is_instance_suffix(suffix) => family,
        _ => name.trim_end_matches(|c: char| c.is_ascii_digit()),
    }
}

/// A number or a base address, as in `_3`, `0` or `_20f000`.
fn is_instance_suffix(suffix: &str) -> bool {
    let digits = suffix.strip_prefix('_').unwrap_or(suffix);
    let decimal = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    decimal || (digits.len() > 4 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The candidate that `typed` is most likely a misspelling of. The first one wins a tie.
pub(crate) fn nearest<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let typed = typed.to_ascii_lowercase();
    let allowed = (typed.len() / 3).clamp(1, 4);
    let distance = |name: &str| strsim::osa_distance(&typed, &name.to_ascii_lowercase());
    candidates
        .into_iter()
        .filter(|name| name.len().abs_diff(typed.len()) <= allowed)
        .map(|name| (distance(name), name))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name.to_owned())
}

/// A number in decimal, or in hexadecimal after `0x`.
pub(crate) fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_covers_its_numbered_instances_only() {
        for (family, name, expected) in [
            ("imc", "uncore_imc_0", true),
            ("uncore_imc", "uncore_imc", true),
            ("uncore_imc", "uncore_imc_free_running_0", false),
            ("uncore_imc_1", "uncore_imc_10", false),
            ("imx9_ddr", "imx9_ddr0", true),
            ("armv8_pmuv3", "armv8_pmuv3_0", true),
            ("ali_drw", "ali_drw_21000", true),
            ("hisi_sccl,l3c", "hisi_sccl1_l3c0", true),
            ("hisi_sccl,l3c", "hisi_sccl1_hha0", false),
            ("amd", "amd_df", false),
            ("cpu", "cpu_core", false),
        ] {
            assert_eq!(in_family(family, name), expected, "{family} and {name}");
        }
    }
}
