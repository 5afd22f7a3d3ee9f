//! The kernel's notation for sets of CPUs and of bits: `0-3,8`.

/// Far above the kernel's largest `NR_CPUS`, 8,192.
const CPU_LIMIT: u32 = 1 << 16;

/// The numbers in a list such as `0-3,8`, sorted and distinct. `None` if it is no such list.
pub fn parse_cpu_list(text: &str) -> Option<Vec<u32>> {
    let mut ranges = Vec::new();
    for range in text.split(',').map(str::trim).filter(|range| !range.is_empty()) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        if first > last || last >= CPU_LIMIT {
            return None;
        }
        ranges.push((first, last));
    }
    ranges.sort_unstable();
    let mut cpus: Vec<u32> = Vec::new();
    for (first, last) in ranges {
        let unseen = cpus.last().map_or(0, |highest| highest + 1);
        cpus.extend(first.max(unseen)..=last);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_sorted_merged_and_written_back() {
        let cpus = parse_cpu_list("8, 2-3,0-2\n").unwrap();
        assert_eq!(cpus, [0, 1, 2, 3, 8]);
        assert_eq!(hwtally_format::text::ranges(&cpus), "0-3,8");
    }

    #[test]
    fn backward_and_huge_ranges_are_refused() {
        for text in ["3-1", "0-4294967295", "a", "1-", "-1"] {
            assert_eq!(parse_cpu_list(text), None, "{text}");
        }
    }
}
