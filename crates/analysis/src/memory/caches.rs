//! The caches of the machine that a recording was made on.

use std::collections::BTreeMap;

use hwtally_recording::Recording;

/// What is assumed of a machine that does not state its caches.
const USUAL_PRIVATE: u64 = 1 << 20;
/// One core gets no more of a large shared cache than this many times its own.
const MOST_SHARED_TO_PRIVATE: u64 = 32;

/// The data caches' sizes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caches {
    /// Each level's number and bytes, nearest first. Empty if the recording does not say.
    pub levels: Vec<(u32, u64)>,
    /// The bytes in a line.
    pub line: u64,
}

impl Caches {
    /// Where cores differ, the largest of each level.
    pub fn of(recording: &Recording) -> Self {
        let mut levels = BTreeMap::new();
        for &(level, size) in recording.header().features.data_caches.iter().filter(|it| it.1 > 0) {
            levels.insert(level, size.max(levels.get(&level).copied().unwrap_or(0)));
        }
        Self { levels: levels.into_iter().collect(), line: recording.cache_line_size() }
    }

    /// The nearest level that `bytes` fit in.
    pub fn holding(&self, bytes: u64) -> Option<(u32, u64)> {
        self.levels.iter().copied().find(|(_, size)| bytes <= *size)
    }

    /// The second level: the last that a core can wait for without stalling.
    pub fn private(&self) -> u64 {
        self.levels.iter().find(|(level, _)| *level == 2).map_or(USUAL_PRIVATE, |(_, size)| *size)
    }

    /// What one core can expect to keep in the last level.
    pub fn last(&self) -> u64 {
        let most = MOST_SHARED_TO_PRIVATE * self.private();
        self.levels.last().filter(|(level, _)| *level > 1).map_or(most, |(_, size)| most.min(*size))
    }
}
