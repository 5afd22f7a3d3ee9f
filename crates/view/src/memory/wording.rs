//! The words for a hot access: what it is, how it moves, how far, and what usually helps.

use hwtally_analysis::memory::{Caches, HotAccess, Pattern, Stall};

use crate::number::{grouped, size};

/// `Node.next`, or `a load` where the data has no name.
pub fn subject(access: &HotAccess) -> String {
    let kind = if access.writes { "a store" } else { "a load" };
    access.data.clone().unwrap_or_else(|| kind.to_owned())
}

/// `walk (list.c:11)`, as far as that is known.
pub(super) fn place(access: &HotAccess) -> String {
    let function =
        access.function.clone().unwrap_or_else(|| format!("{:#x}", access.instruction.offset));
    access.line.as_ref().map_or(function.clone(), |line| format!("{function} ({line})"))
}

/// The pattern in a word or two.
pub(super) fn pattern(pattern: Pattern) -> String {
    match pattern {
        Pattern::Fixed => "one place",
        Pattern::Sequential => "sequential",
        Pattern::ShortRuns => "short runs",
        Pattern::Stride(Some(bytes)) => return format!("stride {}", grouped(bytes)),
        Pattern::Stride(None) => "strided",
        Pattern::AcrossRows => "across rows",
        Pattern::Chain => "dependent chain",
        Pattern::Random => "random",
        Pattern::Unknown => "unknown",
    }
    .to_owned()
}

/// The nearest cache that holds the footprint, or `RAM`.
pub(super) fn level(access: &HotAccess, caches: &Caches) -> Option<String> {
    let footprint = access.footprint.filter(|_| !caches.levels.is_empty())?;
    Some(caches.holding(footprint).map_or("RAM".to_owned(), |(level, _)| format!("L{level}")))
}

/// `a pointer chase (a dependent chain) over about 128 MiB, beyond the 32 MiB of L3`.
pub fn describe(access: &HotAccess, caches: &Caches) -> String {
    let motion = match (access.pattern, access.used) {
        (Pattern::Fixed, _) => return "the same place each time".to_owned(),
        (Pattern::Sequential, _) => "a sequential scan".to_owned(),
        (Pattern::ShortRuns, _) => "short sequential runs from random starts".to_owned(),
        (Pattern::Stride(Some(bytes)), Some(used)) => {
            format!("a stride of {} bytes, using {used} of them,", grouped(bytes))
        }
        (Pattern::Stride(Some(bytes)), None) => format!("a stride of {} bytes", grouped(bytes)),
        (Pattern::Stride(None), _) => "a stride that is set at run time".to_owned(),
        (Pattern::AcrossRows, _) => "a stride across separately allocated rows".to_owned(),
        (Pattern::Chain, _) if access.stall.is_some() => {
            "a pointer chase (a dependent chain)".to_owned()
        }
        (Pattern::Chain, _) => "a dependent chain".to_owned(),
        (Pattern::Random, _) => "random access".to_owned(),
        (Pattern::Unknown, _) => "an unknown pattern".to_owned(),
    };
    let Some(footprint) = access.footprint else {
        return format!("{motion} whose footprint is unknown, as too few samples had its address");
    };
    let exceeded = caches.levels.iter().rfind(|(_, bytes)| *bytes < footprint);
    let beside = match (exceeded, caches.holding(footprint)) {
        (Some((level, bytes)), within) if access.stall.is_some() || within.is_none() => {
            format!(", beyond the {} of L{level}", size(*bytes))
        }
        (_, Some((level, bytes))) => format!(", within the {} of L{level}", size(bytes)),
        _ => String::new(),
    };
    format!("{motion} over about {}{beside}", size(footprint))
}

/// What usually helps an access that stalls.
pub fn remedy(access: &HotAccess) -> Option<&'static str> {
    Some(match (access.stall?, access.pattern) {
        (Stall::Bandwidth, Pattern::Chain) => {
            "The nodes lie in order, so it is their size that costs: keep the fields that the walk \
             reads in an array of their own."
        }
        (_, Pattern::Chain) => {
            "Each load waits for the one before. Keep the elements in an array or a flat table, \
             allocate them in the order of the walk, or walk several chains at once."
        }
        (Stall::Conflict, _) => {
            "With this stride the lines compete for a few of the cache's sets. Swap the loops so \
             that the inner one runs along a row, or pad each row by a cache line."
        }
        (Stall::Bandwidth, Pattern::Stride(_)) => {
            "Most of what is fetched is not used. Keep the fields that this loop reads in an array \
             of their own (a structure of arrays), or move the cold ones out."
        }
        (_, Pattern::Stride(_) | Pattern::AcrossRows) => {
            "Each access is to a new line. Swap the loops so that the inner one runs along a row, \
             transpose the data first, or work on it in tiles that fit the cache."
        }
        (_, Pattern::Sequential) => {
            "Memory cannot deliver faster. Use smaller types, or merge the passes over this data so \
             that each block is used while it is in the cache."
        }
        (_, Pattern::Fixed) => "Another thread probably writes to this line; `hwtally c2c` tells.",
        (_, Pattern::Random | Pattern::ShortRuns | Pattern::Unknown) => {
            "Prefetching cannot foresee these addresses. Make the data smaller, sort or batch the \
             accesses by address, prefetch a few iterations ahead, or use huge pages."
        }
    })
}
