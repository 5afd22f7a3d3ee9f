//! The counters in `perf c2c`'s tables, quirks included. [`super::Level`] counts each
//! access once.

use super::{Blocked, DataSource, LevelFlags, Lock, Operation, Snoop};

macro_rules! counters {
    ($($name:ident)*) => {
        /// Counts of samples, under perf's names. One sample may raise several, or one twice.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[expect(missing_docs, reason = "the names are perf's")]
        pub struct C2cCounters {
            $(pub $name: u64,)*
        }

        impl C2cCounters {
            /// Adds `other`, `times` over.
            pub fn add(&mut self, other: &Self, times: u64) {
                $(self.$name += other.$name * times;)*
            }

            /// Each counter with its name.
            pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($name), self.$name),)*].into_iter()
            }
        }
    };
}

counters! {
    nr_entries noparse locks blk_data blk_addr
    store st_uncache st_l1hit st_l1miss st_na
    load ld_uncache ld_io ld_miss ld_fbhit ld_l1hit ld_l2hit ld_llchit ld_shared ld_excl
    lcl_hitm rmt_hitm tot_hitm lcl_peer rmt_peer tot_peer rmt_hit lcl_dram rmt_dram
}

impl DataSource {
    /// What one sample with this source, and with a data address, adds to perf's counters.
    pub fn c2c_counters(self) -> C2cCounters {
        let flags = self.level_flags();
        let mut counters = C2cCounters {
            nr_entries: 1,
            locks: self.lock().contains(Lock::LOCKED).into(),
            blk_data: self.blocked().contains(Blocked::DATA).into(),
            blk_addr: self.blocked().contains(Blocked::ADDRESS).into(),
            ..C2cCounters::default()
        };
        if self.operation().contains(Operation::LOAD) {
            counters.add(&self.load_counters(), 1);
        } else if self.operation().contains(Operation::STORE) {
            counters.store = 1;
            counters.st_uncache = flags.contains(LevelFlags::HIT | LevelFlags::UNCACHED).into();
            counters.st_l1hit = flags.contains(LevelFlags::HIT | LevelFlags::L1).into();
            counters.st_l1miss = flags.contains(LevelFlags::MISS | LevelFlags::L1).into();
            counters.st_na = flags.contains(LevelFlags::NA).into();
        } else {
            counters.noparse = 1;
        }
        counters
    }

    fn load_counters(self) -> C2cCounters {
        let flags = self.level_flags();
        let served = flags.contains(LevelFlags::HIT);
        let at = |place| u64::from(served && flags.intersects(place));
        let snooped = |answer| u64::from(self.snoop().contains(answer));
        let (hit, modified) = (snooped(Snoop::HIT), snooped(Snoop::HIT_MODIFIED));
        let peer = snooped(Snoop::PEER);
        let remote = self.remote_bit() && self.hops() == 0;

        let lcl_dram = at(LevelFlags::LOCAL_RAM);
        let rmt_dram =
            at(LevelFlags::REMOTE_RAM_1 | LevelFlags::REMOTE_RAM_2) | u64::from(served && remote);
        let lcl_hitm = at(LevelFlags::L3) * modified;
        let lcl_peer = (at(LevelFlags::L2) + at(LevelFlags::L3)) * peer;
        let remote_flags = LevelFlags::REMOTE_CACHE_1 | LevelFlags::REMOTE_CACHE_2;
        let remote_cache = u64::from(flags.intersects(remote_flags) || remote);
        let rmt_hitm = remote_cache * (1 - hit) * modified;
        let rmt_peer = remote_cache * (1 - hit) * (1 - modified) * peer;
        C2cCounters {
            load: 1,
            ld_miss: flags.contains(LevelFlags::MISS).into(),
            ld_uncache: at(LevelFlags::UNCACHED),
            ld_io: at(LevelFlags::IO),
            ld_fbhit: at(LevelFlags::FILL_BUFFER),
            ld_l1hit: at(LevelFlags::L1),
            ld_l2hit: at(LevelFlags::L2),
            ld_llchit: at(LevelFlags::L3) - lcl_hitm,
            ld_shared: (lcl_dram + rmt_dram) * hit,
            ld_excl: (lcl_dram + rmt_dram) * (1 - hit),
            rmt_hit: remote_cache * hit + rmt_peer,
            tot_hitm: lcl_hitm + rmt_hitm,
            tot_peer: lcl_peer + rmt_peer,
            lcl_hitm,
            rmt_hitm,
            lcl_peer,
            rmt_peer,
            lcl_dram,
            rmt_dram,
            ..C2cCounters::default()
        }
    }
}
