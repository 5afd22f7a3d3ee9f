//! Draws jumps as arrows in a gutter beside the code.

use std::collections::BTreeMap;

const MOST_LANES: usize = 5;
/// A longer arrow is not worth its lane.
const LONGEST: usize = 150;

/// The gutter of each of `count` lines, for `jumps` from one line to another. All the jumps to one
/// line share an arrow, and the shortest arrows are nearest the code. A jump that has no room has
/// only a mark at each end.
pub(super) fn gutters(count: usize, jumps: &[(usize, Option<usize>, bool)]) -> Vec<String> {
    let mut sources = BTreeMap::<usize, Vec<usize>>::new();
    let mut tips = vec![' '; count];
    for &(from, to, is_backward) in jumps {
        tips[from] = if is_backward { '↑' } else { '↓' };
        if let Some(to) = to.filter(|to| (1..=LONGEST).contains(&to.abs_diff(from))) {
            sources.entry(to).or_default().push(from);
        }
    }
    let mut arrows = Vec::from_iter(sources.into_iter().map(|(to, from)| {
        let (top, bottom) = from.iter().fold((to, to), |(a, b), at| (a.min(*at), b.max(*at)));
        (top, bottom, to, from)
    }));
    arrows.sort_by_key(|(top, bottom, ..)| bottom - top);
    let (mut cells, mut used) = (vec![[' '; MOST_LANES]; count], 0);
    for (top, bottom, to, from) in arrows {
        let is_free = |lane: &usize| cells[top..=bottom].iter().all(|line| line[*lane] == ' ');
        let Some(lane) = (0..MOST_LANES).find(is_free) else { continue };
        used = used.max(lane + 1);
        cells[top..=bottom].iter_mut().for_each(|line| line[lane] = '│');
        for end in from.into_iter().chain([to]) {
            cells[end][lane] = if end == top {
                '┌'
            } else if end == bottom {
                '└'
            } else {
                '├'
            };
            cells[end][..lane].iter_mut().filter(|cell| **cell == ' ').for_each(|cell| *cell = '─');
            tips[end] = if tips[end] == '→' { '→' } else { '─' };
        }
        tips[to] = '→';
    }
    for &(_, to, _) in jumps {
        to.into_iter().for_each(|to| tips[to] = '→');
    }
    let lines = cells.iter().zip(tips);
    lines.map(|(lanes, tip)| lanes[..used].iter().rev().chain([&tip]).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_loops_are_nearest_the_code() {
        let jumps = [(3, Some(2), true), (4, None, false), (5, Some(0), true), (6, Some(0), true)];
        assert_eq!(gutters(7, &jumps), ["┌─→", "│  ", "│┌→", "│└─", "│ ↓", "├──", "└──"]);
    }
}
