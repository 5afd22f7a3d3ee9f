//! A cache line or another short stretch of memory, and who reads and writes which of its bytes.

use std::ops::Range;

/// What is done to a byte. A write outranks a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Nothing.
    Unused,
    /// It is only read.
    Read,
    /// It is written.
    Written,
}

/// Some bytes that are used in one way.
pub struct Extent {
    /// The first.
    pub offset: usize,
    /// `None` if unknown.
    pub size: Option<usize>,
    /// How they are used.
    pub used: Use,
    /// The field that they are.
    pub name: Option<String>,
}

impl Extent {
    /// Where the size is unknown, only the first byte is certain.
    pub fn bytes(&self) -> Range<usize> {
        self.offset..self.offset + self.size.unwrap_or(1).max(1)
    }
}

/// One thread's row.
pub struct Lane {
    /// The thread.
    pub tid: i32,
    /// Its name.
    pub comm: String,
    /// Where it is busiest. Rows are drawn in this order.
    pub offset: usize,
    /// What it touches.
    pub extents: Vec<Extent>,
}

/// The picture.
pub struct ByteMap {
    /// The number of bytes.
    pub size: usize,
    /// The busiest first.
    pub lanes: Vec<Lane>,
}

/// A thread's bytes that are to stand out.
pub type Highlight = (i32, Range<usize>);

impl ByteMap {
    /// The `most` busiest lanes, with that of thread `wanted` among them, in the order to draw.
    pub fn drawn(&self, most: usize, wanted: Option<i32>) -> Vec<&Lane> {
        let mut lanes = Vec::from_iter(&self.lanes);
        lanes.sort_by_key(|lane| Some(lane.tid) != wanted);
        lanes.truncate(most);
        lanes.sort_by_key(|lane| (lane.offset, lane.tid.cast_unsigned()));
        lanes
    }

    /// What a lane does to each group of `grain` bytes.
    pub fn uses(&self, lane: &Lane, grain: usize) -> Vec<Use> {
        let mut uses = vec![Use::Unused; self.size / grain];
        for extent in &lane.extents {
            let Range { start, end } = extent.bytes();
            let cells = uses.iter_mut().take(end.div_ceil(grain)).skip(start / grain);
            cells.for_each(|cell| *cell = extent.used.max(*cell));
        }
        uses
    }
}
