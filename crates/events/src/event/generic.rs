//! Looks up the events that have the same name on every machine.

use hwtally_format::attr::kind;
use hwtally_format::generic::{CACHES, HARDWARE, OPERATIONS, RESULTS, Row, SOFTWARE, name};

use super::Tool;

pub(crate) const TOOLS: [(&str, Tool, &str); 3] = [
    ("duration_time", Tool::Duration, "Elapsed time"),
    ("user_time", Tool::User, "CPU time in user space"),
    ("system_time", Tool::System, "CPU time in the kernel"),
];

/// The type and config of a hardware, software or cache event.
pub(crate) fn find(name: &str) -> Option<(u32, u64)> {
    let position = |rows: &[Row]| {
        let named = |(names, _): &Row| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        rows.iter().position(named).map(|index| index as u64)
    };
    let hardware = position(&HARDWARE).map(|config| (kind::HARDWARE, config));
    let software = || position(&SOFTWARE).map(|config| (kind::SOFTWARE, config));
    hardware.or_else(software).or_else(|| Some((kind::HW_CACHE, cache_config(name)?)))
}

pub(crate) fn tool(name: &str) -> Option<Tool> {
    TOOLS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)).map(|(_, tool, _)| *tool)
}

/// The config of `r1a8` or `r0x1a8`.
pub(crate) fn raw(name: &str) -> Option<u64> {
    let digits = name.strip_prefix('r')?;
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()
}

/// A cache, then an operation and a result in either order. They default to loads and accesses.
fn cache_config(name: &str) -> Option<u64> {
    let mut rest = name;
    let cache = take_part(&mut rest, &CACHES.map(|((names, _), _)| names))?;
    let operation = take_part(&mut rest, &OPERATIONS);
    let result = take_part(&mut rest, &RESULTS).unwrap_or(0);
    let operation = operation.or_else(|| take_part(&mut rest, &OPERATIONS)).unwrap_or(0);
    let valid = rest.is_empty() && !name.ends_with('-') && CACHES[cache].1 >> operation & 1 == 1;
    valid.then_some((cache | operation << 8 | result << 16) as u64)
}

/// Takes one of `choices` and its hyphen off the front of `rest`, and says which it was.
fn take_part(rest: &mut &str, choices: &[&[&str]]) -> Option<usize> {
    let after = |name: &&str| {
        let (head, tail) = rest.split_at_checked(name.len())?;
        let tail = if tail.is_empty() { tail } else { tail.strip_prefix('-')? };
        head.eq_ignore_ascii_case(name).then_some(tail)
    };
    let mut choices = choices.iter().enumerate();
    let (index, tail) =
        choices.find_map(|(at, names)| Some((at, names.iter().find_map(after)?)))?;
    *rest = tail;
    Some(index)
}

/// The usual name and a description of every cache event.
pub(crate) fn cache_events() -> Vec<(String, String)> {
    let mut events = Vec::new();
    for (cache, ((_, what), valid)) in (0u64..).zip(CACHES) {
        for (operation, words) in (0u64..).zip(OPERATIONS).filter(|(at, _)| valid >> at & 1 == 1) {
            for (result, outcome) in (0u64..).zip(["", " that missed"]) {
                let name = name(kind::HW_CACHE, cache | operation << 8 | result << 16);
                events.extend(name.map(|name| (name, format!("{what}: {}{outcome}", words[1]))));
            }
        }
    }
    events
}

/// The names of a hardware or cache event, the usual one first.
pub(crate) fn names_of(kind: u32, config: u64) -> Vec<String> {
    if kind == kind::HARDWARE {
        let row = usize::try_from(config).ok().and_then(|index| HARDWARE.get(index));
        return row.iter().flat_map(|(names, _)| *names).map(|name| (*name).to_owned()).collect();
    }
    Vec::from_iter(name(kind, config))
}

/// Every name, for suggestions.
pub(crate) fn names() -> Vec<String> {
    let symbolic = HARDWARE.iter().chain(&SOFTWARE).flat_map(|(names, _)| names.iter().copied());
    let plain = symbolic.chain(TOOLS.map(|(name, ..)| name)).map(str::to_owned);
    plain.chain(cache_events().into_iter().map(|(name, _)| name)).collect()
}
