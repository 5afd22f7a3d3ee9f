//! Samples into memory, for a command that reads the records while the target runs.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::ensure;
use hwtally_counting::breakpoints;
use hwtally_format::attr::SampleType;
use hwtally_format::read::Header;
use hwtally_format::record::RecordKind;
use hwtally_format::write::{Description, native_records};
use hwtally_linux::Linux;
use hwtally_linux::process::{ChildOutput, End, Workload};
use hwtally_linux::record::{PinnedFiles, RecordSink, Recorder, Sampling, Statistics};
use hwtally_linux::target::Scope;
use hwtally_live::{ResolvingSink, stored_description};

use super::flags::Stacks;
use super::values::{self, RingSizes};
use super::{Args, DEFAULT_EVENT, Selection};
use crate::exit::Usage;

/// Samples are dropped while this many bytes wait to be read.
const MOST_WAITING: usize = 128 << 20;
/// The reader is woken when this many do.
const WORTH_READING: usize = 8 << 20;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Sampling")]
pub(crate) struct Flags {
    #[command(flatten)]
    selection: Selection,

    /// Take this many samples in each second that the target runs, or 'max' [default: 4000]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = values::frequency)]
    freq: Option<u64>,

    /// Take a sample once in this many events
    #[arg(short, long, value_name = "PERIOD", conflicts_with = "freq")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..1 << 63))]
    count: Option<u64>,

    #[command(flatten)]
    stacks: Stacks,

    /// Sample user code only
    #[arg(short = 'K', long, alias = "hide_kernel_symbols", conflicts_with = "all_kernel")]
    all_user: bool,

    /// Sample the kernel only
    #[arg(short = 'U', long, alias = "hide_user_symbols")]
    all_kernel: bool,

    /// Give each CPU a buffer of this many pages, or of a size such as 8M
    #[arg(short, long, value_name = "SIZE", value_parser = values::ring_sizes)]
    mmap_pages: Option<RingSizes>,

    #[command(flatten)]
    events_dir: crate::machine::EventsDir,

    #[command(flatten)]
    pub(crate) target: crate::target::Args,
}

impl Flags {
    pub(crate) fn has_stacks(&self) -> bool {
        self.stacks.method().is_some()
    }

    /// Opens the events, whose samples also have `fields`, and holds the command.
    pub(crate) fn open(self, fields: SampleType, output: ChildOutput) -> anyhow::Result<Sampler> {
        let machine = self.events_dir.load()?;
        let mut args = Args::default();
        (args.freq, args.count, args.contents.stacks) = (self.freq, self.count, self.stacks);
        (args.all_user, args.all_kernel) = (self.all_user, self.all_kernel);
        (args.file.mmap_pages, args.file.no_buildid) = (self.mmap_pages, true);
        let by_default = Selection::of(vec![DEFAULT_EVENT.to_owned()]);
        let selection = if self.selection.lists.is_empty() { &by_default } else { &self.selection };
        let request =
            args.request(&machine, selection, Sampling { fields, ..Sampling::default() })?;
        let target = self.target.target()?;
        // Copying the stacks of a whole machine takes more than one thread can unwind.
        args.file.resolves = self.has_stacks() && !matches!(target.scope, Scope::Cpus { .. });
        let request = args.with_whole_stacks(&machine, request);
        ensure!(
            !breakpoints::has_symbols(request.groups.iter().flat_map(|group| &group.events)),
            Usage("a breakpoint on a symbol needs `hwtally record`; here, give its address".into())
        );
        let mut workload = Workload::prepare(&target, output)?;
        let mut recorder =
            workload.attach(|places| Recorder::open(&Linux, &machine, &request, places))?;
        workload.attach_warning().into_iter().for_each(|warning| recorder.note(warning));
        Ok(Sampler { resolves: args.resolves(recorder.description()), workload, recorder })
    }
}

/// Open events, and a command that is held before its exec.
pub(crate) struct Sampler {
    workload: Workload,
    recorder: Recorder<Linux>,
    resolves: bool,
}

/// How sampling ended.
pub(crate) struct Ended {
    /// `None` if the reader was done first. A command has then been sent SIGTERM.
    pub(crate) end: Option<End>,
    pub(crate) warnings: Vec<String>,
}

impl Sampler {
    pub(crate) fn description(&self) -> &Description {
        self.recorder.description()
    }

    /// What a reader of the records needs to know.
    pub(crate) fn header(&self) -> anyhow::Result<Header> {
        let stored = self.resolves.then(|| stored_description(self.description()));
        Ok(Header::describing(stored.as_ref().unwrap_or(self.description()))?)
    }

    /// Drains the rings into a queue, which `read` gets on a thread of its own, until it returns.
    pub(crate) fn run<T: Send>(
        self,
        read: impl FnOnce(&Queue) -> anyhow::Result<T> + Send,
    ) -> anyhow::Result<(T, Ended)> {
        let (Self { mut workload, mut recorder, resolves }, queue) = (self, &Queue::default());
        let mut sink: Box<dyn RecordSink> = Box::new(queue);
        if resolves {
            let raw = recorder.description();
            sink = Box::new(
                ResolvingSink::new(sink, raw, PinnedFiles::default())?.with_late_samples(),
            );
        }
        recorder.start(&mut sink)?;
        workload.release()?;
        std::thread::scope(|scope| {
            let reader = std::thread::Builder::new().spawn_scoped(scope, || {
                let _closing = CloseOnDrop(queue);
                read(queue)
            })?;
            let outcome = recorder.run(&mut workload, &mut sink, |_| {});
            queue.lock().is_last = true;
            queue.is_worth_reading.notify_one();
            let result = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let outcome = outcome?;
            Ok((result?, Ended { end: outcome.end.ok(), warnings: outcome.warnings }))
        })
    }
}

/// What has been drained since the reader last looked.
#[derive(Default)]
pub(crate) struct Drained {
    /// Each round's records.
    pub(crate) rounds: Vec<Vec<u8>>,
    /// The samples that were dropped because the reader was too slow.
    pub(crate) dropped: u64,
    /// Whether sampling has ended.
    pub(crate) is_last: bool,
    /// The round that has not ended yet. The reader gets it only as the last.
    current: Vec<u8>,
    size: usize,
}

/// Records on their way from the recorder to a reader. The recorder never waits for that.
#[derive(Default)]
pub(crate) struct Queue {
    drained: Mutex<Drained>,
    is_worth_reading: Condvar,
    is_closed: AtomicBool,
}

/// Stops the recorder however the reader ends.
struct CloseOnDrop<'a>(&'a Queue);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.is_closed.store(true, Ordering::Relaxed);
    }
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, Drained> {
        self.drained.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for `timeout`, or until much is waiting or sampling ends.
    pub(crate) fn wait(&self, timeout: Duration) {
        let is_early = |drained: &mut Drained| !drained.is_last && drained.size < WORTH_READING;
        drop(self.is_worth_reading.wait_timeout_while(self.lock(), timeout, is_early));
    }

    pub(crate) fn take(&self) -> Drained {
        let mut drained = self.lock();
        let rest = Drained { is_last: drained.is_last, ..Drained::default() };
        let mut taken = std::mem::replace(&mut *drained, rest);
        match std::mem::take(&mut taken.current) {
            current if taken.is_last => taken.rounds.push(current),
            current => drained.current = current,
        }
        taken
    }
}

impl RecordSink for &Queue {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        let mut drained = self.lock();
        if drained.size < MOST_WAITING {
            drained.current.extend_from_slice(records);
            return Ok(());
        }
        // The other records are few, and later samples cannot be named without them.
        let mut rest = records;
        for record in native_records(records) {
            let (bytes, after) = rest.split_at(record.size());
            match record.kind {
                RecordKind::SAMPLE => drained.dropped += 1,
                _ => drained.current.extend_from_slice(bytes),
            }
            rest = after;
        }
        Ok(())
    }

    fn end_round(&mut self) -> io::Result<()> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let mut drained = self.lock();
        let round = std::mem::take(&mut drained.current);
        drained.size += round.len();
        drained.rounds.push(round);
        if drained.size >= WORTH_READING {
            self.is_worth_reading.notify_one();
        }
        Ok(())
    }

    fn finish(&mut self, _: &Statistics, _: &[String]) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use hwtally_format::attr::Attr;
    use hwtally_format::write::{Records, SampleFields};

    use super::*;

    #[test]
    fn a_full_queue_drops_and_counts_samples_but_keeps_the_rest() {
        let (queue, new) = (Queue::default(), || Records::new(&Attr::default(), 1));
        let (mut sink, mut all, mut names) = (&queue, new(), new());
        all.sample(&SampleFields::default()).comm("app").sample(&SampleFields::default());
        let mut round = || sink.records(all.as_bytes()).and_then(|()| sink.end_round()).unwrap();
        queue.lock().size = MOST_WAITING;
        round();
        let taken = queue.take();
        assert_eq!((taken.dropped, &taken.rounds[0][..]), (2, names.comm("app").as_bytes()));
        round();
        let taken = queue.take();
        assert_eq!((taken.dropped, &taken.rounds[0][..]), (0, all.as_bytes()));
    }
}
