//! Our own descriptions of well-known events, for when no vendor's file is loaded.

/// Lines of a name and its description.
const DESCRIPTIONS: &str = include_str!("descriptions.txt");

pub(super) fn of(name: &str) -> Option<&'static str> {
    let mut rows = DESCRIPTIONS.lines().filter_map(|line| line.split_once(' '));
    rows.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, text)| text.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Machine;

    #[test]
    fn only_real_events_are_described() {
        let board = Machine::from_model("imx95").unwrap();
        for (name, _) in DESCRIPTIONS.lines().filter_map(|line| line.split_once(' ')) {
            assert!(board.resolve(&[name]).is_ok(), "{name}");
        }
    }
}
