//! Visits every sample, in parallel and in any order.

use std::ops::Deref;

use hwtally_format::attr::kind;
use hwtally_format::bytes::Words;
use hwtally_format::off_cpu::WaitEvent;
use hwtally_format::record::{CpuMode, Record, RecordKind};
use hwtally_format::sample::Sample as Fields;

use crate::by_thread::ByThread;
use crate::index::Chunk;
use crate::timeline::{Location, SpaceId, Task, ThreadInterval};
use crate::workers::distribute;
use crate::{Recording, part_and_offset, position};

/// A sample in its context. It dereferences to the fields in the record.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// The index of its event.
    pub event: usize,
    /// How many events it stands for.
    pub period: u64,
    /// Its place on the timeline: its time or, in a recording without times, its position.
    pub moment: u64,
    /// Its thread.
    pub task: Task,
    /// Its process's address space.
    pub space: SpaceId,
    fields: &'a Fields<'a>,
    on_power: bool,
}

impl Sample<'_> {
    /// Whether it is one of our recorder's samples of blocked threads, or another fact about
    /// waits. Those say nothing of what ran.
    #[inline(always)]
    pub fn is_about_waits(&self) -> bool {
        WaitEvent::of(self.attr()).is_some()
    }

    /// The privilege level of the instruction. POWER takes the level and the address from
    /// different registers, which can disagree; its kernel never runs at a low address.
    #[inline]
    pub fn mode(&self) -> CpuMode {
        match self.fields.mode() {
            CpuMode::Kernel if self.on_power && self.ip().is_some_and(|ip| ip >> 60 == 0) => {
                CpuMode::User
            }
            mode => mode,
        }
    }

    /// Whether the address is that of the very instruction that caused the event, with no skid.
    /// That holds for POWER's marked events, though its kernel does not flag them.
    #[inline]
    pub fn is_exact(&self) -> bool {
        const POWER_MARKED: u64 = 1 << 8;
        let attr = self.attr();
        self.fields.is_exact()
            || (self.on_power && attr.kind == kind::RAW && attr.config & POWER_MARKED != 0)
    }
}

impl<'a> Deref for Sample<'a> {
    type Target = Fields<'a>;

    #[inline]
    fn deref(&self) -> &Fields<'a> {
        self.fields
    }
}

/// Where a sample's record is, and what orders it. Its thread is not looked up yet.
#[derive(Clone, Copy)]
pub(crate) struct SampleRef {
    pub(crate) moment: u64,
    pub(crate) position: u64,
    pub(crate) event: usize,
    pub(crate) period: u64,
}

impl SampleRef {
    #[inline]
    pub(crate) fn order(&self) -> (u64, u64) {
        (self.moment, self.position)
    }
}

impl Recording {
    /// Runs `each` on a few runs of samples from all over the recording, to show what is common.
    pub fn preview(&self, mut each: impl FnMut(&Sample)) {
        const RUNS: usize = 16;
        const RUN_BYTES: usize = 16 << 10;
        let mut threads = ByThread::default();
        for chunk in self.chunks.iter().step_by(self.chunks.len().div_ceil(RUNS).max(1)) {
            let bytes = chunk.bytes.start..chunk.bytes.end.min(chunk.bytes.start + RUN_BYTES);
            self.each_sample(&Chunk { bytes, ..chunk.clone() }, |found, fields| {
                each(&self.in_context(found, fields, &mut threads));
            });
        }
    }

    /// Whether its passes use several threads.
    pub fn is_read_in_parallel(&self) -> bool {
        self.options.threads.get().min(self.chunks.len()) > 1
    }

    /// Runs `work` on each of `jobs`, with the threads that read the recording.
    pub fn for_each_job<Job: Sync>(&self, jobs: &[Job], work: impl Fn(&Job) + Sync) {
        distribute(self.options.threads, jobs, || (), |(), job| work(job));
    }

    /// Runs `step` on every sample, and returns each worker's state. Which worker sees which
    /// sample varies from run to run, so results must not depend on it.
    ///
    /// [Samples about waits](Sample::is_about_waits) are left out.
    pub fn fold<State: Send>(
        &self,
        start: impl Fn() -> State + Sync,
        step: impl Fn(&mut State, &Sample) + Sync,
    ) -> Vec<State> {
        if let Some(reweighed) = &self.reweighed {
            // Called through a pointer, so that it is inlined only in the usual loop.
            let step: &(dyn Fn(&mut State, &Sample) + Sync) = &step;
            return self.fold_with_waits(start, |state, sample| {
                reweighed.apply(sample).iter().for_each(|sample| step(state, sample));
            });
        }
        self.fold_with_waits(
            start,
            #[inline(always)]
            |state, sample| {
                if !sample.is_about_waits() {
                    step(state, sample);
                }
            },
        )
    }

    /// As [`Self::fold`], with the samples about waits too.
    pub fn fold_with_waits<State: Send>(
        &self,
        start: impl Fn() -> State + Sync,
        step: impl Fn(&mut State, &Sample) + Sync,
    ) -> Vec<State> {
        self.begin_pass();
        distribute(self.options.threads, &self.chunks, start, |state, chunk| {
            let mut threads = ByThread::default();
            self.each_sample(
                chunk,
                #[inline(always)]
                |found, fields| step(state, &self.in_context(found, fields, &mut threads)),
            );
            self.finish_chunk(chunk);
        })
    }

    /// The user frames that a call chain ending in `Context::Deferred` and `cookie` refers to. The
    /// kernel writes them on the return to user space, so a thread that exits leaves none.
    #[cold]
    pub fn deferred_callchain(&self, cookie: u64) -> Option<Words<'_>> {
        let (part, offset) = part_and_offset(*self.deferred.get(&cookie)?);
        let record = Record::parse(&self.parts[part][offset..], self.header.order)?;
        Some(record.deferred_callchain()?.1)
    }

    /// Where the sampled instruction lies.
    #[inline]
    pub fn locate(&self, sample: &Sample) -> Location {
        self.timeline.locate(sample.space, sample.moment, sample.mode(), sample.ip().unwrap_or(0))
    }

    pub(crate) fn begin_pass(&self) {
        self.options.progress.begin(self.chunks.iter().map(|chunk| chunk.bytes.len()).sum());
    }

    pub(crate) fn finish_chunk(&self, chunk: &Chunk) {
        self.parts[chunk.part].release(chunk.bytes.clone());
        self.options.progress.advance(chunk.bytes.len());
    }

    #[inline(always)]
    pub(crate) fn parse<'a>(&'a self, record: &Record<'a>) -> Option<(usize, Fields<'a>)> {
        (record.kind == RecordKind::SAMPLE).then_some(())?;
        let event = self.header.events.of_sample(record)?;
        Some((event, self.header.events[event].layout.parse(record)?))
    }

    #[inline(never)]
    pub(crate) fn each_sample(&self, chunk: &Chunk, mut each: impl FnMut(SampleRef, &Fields)) {
        let (mut rest, mut baselines) =
            (&self.parts[chunk.part][chunk.bytes.clone()], chunk.baselines.clone());
        let mut position = position(chunk.part, chunk.bytes.start);
        while let Some(record) = Record::parse(rest, self.header.order) {
            if let Some((event, fields)) = self.parse(&record) {
                let moment = fields.time().filter(|_| self.timed).unwrap_or(position);
                baselines.expand(
                    &self.header.events,
                    event,
                    &fields,
                    #[inline(always)]
                    |event, period| {
                        each(SampleRef { moment, position, event, period }, &fields);
                    },
                );
            }
            rest = &rest[record.size()..];
            position += record.size() as u64;
        }
    }

    #[inline(always)]
    pub(crate) fn in_context<'a>(
        &self,
        SampleRef { moment, event, period, .. }: SampleRef,
        fields: &'a Fields<'a>,
        threads: &mut ByThread<ThreadInterval>,
    ) -> Sample<'a> {
        let pid = fields.pid().unwrap_or(Task::UNKNOWN);
        let tid = fields.tid().unwrap_or(Task::UNKNOWN);
        let thread = match threads.slot(tid) {
            Some(last)
                if (last.task.pid, last.task.tid) == (pid, tid)
                    && last.during.contains(&moment) =>
            {
                last
            }
            slot => slot.insert(self.timeline.thread_at(pid, tid, moment)),
        };
        Sample {
            event,
            period,
            moment,
            task: thread.task,
            space: thread.space,
            fields,
            on_power: self.on_power,
        }
    }
}
