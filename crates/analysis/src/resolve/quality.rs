//! Counts the stacks that are incomplete, and says how to record better ones.

use hwtally_format::resolved::StackEnd;

/// The default of `kernel.perf_event_max_stack`. Recordings do not hold its value.
pub(super) const KERNEL_DEPTH_LIMIT: usize = 127;
/// The most bytes of stack that an event can ask for.
pub(super) const LARGEST_COPY: usize = 65528;
const FEWEST_STACKS: u64 = 3;
/// Some stacks end at once in any program, as libraries seldom have frame pointers.
const BROKEN_PERCENT: u64 = 25;
const CUT_PERCENT: u64 = 1;

/// How well user stacks could be followed.
#[derive(Clone, Copy, Debug, Default)]
pub struct StackQuality {
    /// Stacks that the kernel followed by frame pointer.
    by_frame_pointer: u64,
    /// Those of them with no caller, or with one that is not code.
    broken: u64,
    /// Those of them that end at the kernel's limit.
    cut: u64,
    /// That limit, in frames.
    depth_limit: usize,
    /// Stacks that were copied for unwinding.
    copied: u64,
    /// Those of them that are deeper than the copy.
    truncated: u64,
    /// Those truncated ones that a larger copy would hold more of.
    copy_too_small: u64,
    /// Those copied that are of an architecture with no unwinder.
    unsupported: u64,
}

impl StackQuality {
    /// Counts one stack, of an event whose frame pointers are followed to at most `depth_limit`.
    #[inline]
    pub(super) fn count(&mut self, end: StackEnd, depth_limit: usize) {
        use StackEnd::*;
        match end {
            Absent | Skipped => {}
            FramePointers | BrokenFramePointers | DepthLimit => self.by_frame_pointer += 1,
            Complete | CopyTooSmall | BeyondAnyCopy | NoUnwindInfo | Unsupported => {
                self.copied += 1
            }
        }
        self.broken += u64::from(end == BrokenFramePointers);
        self.truncated += u64::from(matches!(end, CopyTooSmall | BeyondAnyCopy));
        self.copy_too_small += u64::from(end == CopyTooSmall);
        self.unsupported += u64::from(end == Unsupported);
        if end == DepthLimit {
            self.cut += 1;
            self.depth_limit = self.depth_limit.max(depth_limit);
        }
    }

    /// Adds another worker's counts.
    pub fn add(&mut self, other: Self) {
        self.by_frame_pointer += other.by_frame_pointer;
        self.broken += other.broken;
        self.cut += other.cut;
        self.depth_limit = self.depth_limit.max(other.depth_limit);
        self.copy_too_small += other.copy_too_small;
        self.copied += other.copied;
        self.truncated += other.truncated;
        self.unsupported += other.unsupported;
    }

    /// What to tell the user if enough of the stacks are incomplete to change a report.
    pub fn warnings(&self) -> Vec<String> {
        let share = |part: u64, of: u64, least| {
            (part >= FEWEST_STACKS && 100 * part >= least * of).then(|| 100 * part / of)
        };
        let broken = share(self.broken, self.by_frame_pointer, BROKEN_PERCENT).map(|share| {
            format!(
                "{share}% of the user stacks end at once, so the code probably has no frame \
                 pointers; record with --call-graph dwarf, or build with -fno-omit-frame-pointer"
            )
        });
        let cut = share(self.cut, self.by_frame_pointer, CUT_PERCENT).map(|share| {
            let advice = match self.depth_limit < KERNEL_DEPTH_LIMIT {
                true => format!("record with --call-graph fp,{KERNEL_DEPTH_LIMIT}"),
                false => format!("record with --call-graph dwarf,{LARGEST_COPY}, or raise the sysctl kernel.perf_event_max_stack"),
            };
            format!(
                "{share}% of the user stacks were cut at the limit of {} frames, so their outer \
                 callers are missing; {advice}",
                self.depth_limit
            )
        });
        let truncated = share(self.truncated, self.copied, CUT_PERCENT).map(|share| {
            let advice = match 2 * self.copy_too_small >= self.truncated {
                true => format!("record with --call-graph dwarf,{LARGEST_COPY}"),
                false => "no copy can hold more of them, so build with -fno-omit-frame-pointer and record with --call-graph fp".to_owned(),
            };
            format!(
                "{share}% of the user stacks are deeper than the part that was copied, so their \
                 outer callers are missing; {advice}"
            )
        });
        let unsupported = (self.unsupported > 0).then(|| {
            "user stacks are not unwound: that needs 64-bit x86, Arm or POWER code".to_owned()
        });
        [broken, cut, truncated, unsupported].into_iter().flatten().collect()
    }
}
