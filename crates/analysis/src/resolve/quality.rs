//! Counts the stacks that are incomplete, and says how to record better ones.

/// How well user stacks could be followed.
#[derive(Clone, Copy, Debug, Default)]
pub struct StackQuality {
    /// Stacks that the kernel followed by frame pointer.
    pub by_frame_pointer: u64,
    /// Those of them with no caller, or with one that is not code.
    pub broken: u64,
    /// Stacks that were copied for unwinding.
    pub copied: u64,
    /// Those of them that are deeper than the copy.
    pub truncated: u64,
    /// Those of them that are of an architecture with no unwinder.
    pub unsupported: u64,
}

impl StackQuality {
    /// Adds another worker's counts.
    pub fn add(&mut self, other: Self) {
        self.by_frame_pointer += other.by_frame_pointer;
        self.broken += other.broken;
        self.copied += other.copied;
        self.truncated += other.truncated;
        self.unsupported += other.unsupported;
    }

    /// What to tell the user if a good part of the stacks is incomplete.
    pub fn warnings(&self) -> Vec<String> {
        let share = |part: u64, of: u64| (part >= 3 && part * 4 >= of).then(|| 100 * part / of);
        let broken = share(self.broken, self.by_frame_pointer).map(|share| {
            format!(
                "{share}% of the user stacks end at once, so the code probably has no frame \
                 pointers; record with --call-graph dwarf, or build with -fno-omit-frame-pointer"
            )
        });
        let truncated = share(self.truncated, self.copied).map(|share| {
            format!(
                "{share}% of the user stacks are deeper than the part that was copied, so their \
                 outer callers are missing; record with --call-graph dwarf,65528"
            )
        });
        let unsupported = (self.unsupported > 0).then(|| {
            "user stacks are not unwound: that needs 64-bit x86, Arm or POWER code".to_owned()
        });
        [broken, truncated, unsupported].into_iter().flatten().collect()
    }
}
