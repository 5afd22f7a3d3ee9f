//! One inferred access to a line.

use hwtally_recording::timeline::{SpaceId, Task};

use crate::inference::InferredAccess;
use crate::sharing::footprint::bytes_of;
use crate::sharing::line::{Row, RowKey, SampleInfo};
use crate::sharing::{Counts, Timed};

/// One access to a line that several threads use.
#[derive(Clone)]
pub(super) struct LineAccess {
    pub(super) task: Task,
    pub(super) space: SpaceId,
    pub(super) moment: u64,
    /// The nanoseconds that its sample stands for.
    pub(super) period: u64,
    pub(super) cpu: u32,
    /// It is in a loop that waits for memory to change.
    pub(super) spins: bool,
    /// It spins on bytes that its thread never writes, and so is not waiting for a lock.
    pub(super) polls: bool,
    pub(super) offset: u16,
    pub(super) inferred: InferredAccess,
}

impl LineAccess {
    pub(super) fn tid(&self) -> u32 {
        self.task.tid
    }

    pub(super) fn writes(&self) -> bool {
        self.inferred.direction.writes()
    }

    pub(super) fn extent(&self) -> (u16, u16) {
        (self.offset, self.inferred.size)
    }

    pub(super) fn row(&self, waits: bool) -> (RowKey, Row) {
        let Self { task, space, moment, inferred, offset, .. } = *self;
        let latest = SampleInfo {
            moment,
            task,
            space,
            address: inferred.address,
            ip: inferred.ip,
            exact: true,
        };
        let mut counts = count(&inferred);
        counts.waits.samples = u64::from(waits);
        let row = Row { size: Some(inferred.size), ..Row::new(latest, counts, Some(self.cpu)) };
        (RowKey { offset, tid: task.tid, code: inferred.instruction }, row)
    }
}

pub(super) fn count(access: &InferredAccess) -> Counts {
    Counts {
        samples: 1,
        loads: Timed { samples: access.direction.reads().into(), cycles: 0 },
        stores: access.direction.writes().into(),
        atomics: access.atomic.into(),
        ..Counts::default()
    }
}

/// Says which of one line's accesses poll. They are by thread.
pub(super) fn mark_polling(accesses: &mut [LineAccess], line_size: u64) {
    for own in accesses.chunk_by_mut(|one, other| one.tid() == other.tid()) {
        let bytes = |access: &LineAccess| bytes_of(line_size, access.extent());
        let written = own.iter().filter(|it| it.writes()).fold(0, |all, it| all | bytes(it));
        own.iter_mut()
            .for_each(|access| access.polls = access.spins && bytes(access) & written == 0);
    }
}
