// Duplicates are found by searching a vector.
// Cause: compute dedup
use std::collections::HashSet;
use std::hint::black_box;

#[inline(never)]
fn dedup(items: &[String], fixed: bool) -> usize {
    if fixed {
        return items.iter().collect::<HashSet<_>>().len();
    }
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen.len()
}

fn main() {
    let items: Vec<String> = (0..25_000).map(|i| format!("item-{i:08}")).collect();
    black_box(dedup(&items, std::env::args().len() > 1));
}
