//! A data source in perf's words, to the space, since scripts match on them.

use super::{Blocked, DataSource, LevelFlags, Lock, Operation, Tlb, level_number};

const LEVEL_FLAGS: [&str; 14] = [
    "N/A",
    "hit",
    "miss",
    "L1",
    "LFB/MAB",
    "L2",
    "L3",
    "Local RAM",
    "Remote RAM (1 hop)",
    "Remote RAM (2 hops)",
    "Remote Cache (1 hop)",
    "Remote Cache (2 hops)",
    "I/O",
    "Uncached",
];
const SNOOPS: [&str; 7] = ["N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"];
const TLBS: [&str; 7] = ["N/A", "hit", "miss", "L1", "L2", "Walker", "Fault"];

/// The names of the set bits, lowest first; `None` if there are none.
fn alternatives(bits: u16, names: &[&str]) -> Option<String> {
    let set = names.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
    (bits != 0).then(|| set.map(|(_, name)| *name).collect::<Vec<_>>().join(" or "))
}

fn not_available() -> String {
    "N/A".to_owned()
}

fn level_number_name(number: u8) -> String {
    match number {
        1..=4 => return format!("L{number}"),
        level_number::L2_MISS_BUFFER => "L2 MHB",
        level_number::MEMORY_SIDE_CACHE => "Memory-side Cache",
        level_number::UNCACHED => "Uncached",
        level_number::CXL => "CXL",
        level_number::IO => "I/O",
        level_number::ANY_CACHE => "Any cache",
        level_number::FILL_BUFFER => "LFB/MAB",
        level_number::RAM => "RAM",
        level_number::PMEM => "PMEM",
        _ => return format!("Unknown level {number}"),
    }
    .to_owned()
}

impl DataSource {
    /// `LOAD`, `STORE` and so on.
    pub fn operation_text(self) -> &'static str {
        let lowest = self.operation().iter().next();
        match lowest {
            Some(Operation::NA) => "N/A",
            Some(Operation::LOAD) => "LOAD",
            Some(Operation::STORE) => "STORE",
            Some(Operation::PREFETCH) => "PFETCH",
            Some(_) => "EXEC",
            None => "No",
        }
    }

    /// `L1 hit`, `Remote RAM hit` and so on. With neither hit nor miss, it ends in a space.
    pub fn level_text(self) -> String {
        let flags = self.level_flags();
        let outcome = match flags {
            _ if flags.contains(LevelFlags::HIT) => "hit",
            _ if flags.contains(LevelFlags::MISS) => "miss",
            _ => "",
        };
        if let Some(number) = self.level_number() {
            let remote = if self.remote_bit() { "Remote " } else { "" };
            let distance = match self.hops() {
                0 => "",
                1 => "core, same node ",
                2 => "node, same socket ",
                3 => "socket, same board ",
                4 => "board ",
                _ => "unknown distance ",
            };
            return format!("{remote}{distance}{} {outcome}", level_number_name(number));
        }
        let places = flags - (LevelFlags::NA | LevelFlags::HIT | LevelFlags::MISS);
        let places = alternatives(places.bits(), &LEVEL_FLAGS);
        places.map_or_else(not_available, |places| format!("{places} {outcome}"))
    }

    /// `None`, `HitM` and so on.
    pub fn snoop_text(self) -> String {
        alternatives(self.snoop().bits(), &SNOOPS).unwrap_or_else(not_available)
    }

    /// `L1 or L2 hit`, `Walker miss` and so on.
    pub fn tlb_text(self) -> String {
        let places = self.tlb() - (Tlb::HIT | Tlb::MISS);
        let mut text = alternatives(places.bits(), &TLBS).unwrap_or_else(not_available);
        for (flag, outcome) in [(Tlb::HIT, " hit"), (Tlb::MISS, " miss")] {
            if self.tlb().contains(flag) {
                text.push_str(outcome);
            }
        }
        text
    }

    /// `Yes`, `No` or `N/A`.
    pub fn lock_text(self) -> &'static str {
        match self.lock().iter().next() {
            Some(Lock::NA) => "N/A",
            Some(_) => "Yes",
            None => "No",
        }
    }

    /// ` Data`, ` Addr`, both, or ` N/A`: it starts with a space.
    pub fn blocked_text(self) -> &'static str {
        match self.blocked() {
            Blocked::DATA => " Data",
            Blocked::ADDRESS => " Addr",
            both if both == Blocked::DATA | Blocked::ADDRESS => " Data Addr",
            _ => " N/A",
        }
    }
}
