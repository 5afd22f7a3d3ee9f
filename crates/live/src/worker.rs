//! The thread that resolves.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hwtally_analysis::inference::CodeBlock;
use hwtally_analysis::resolve::LiveResolver;
use hwtally_format::read::Header;
use hwtally_linux::record::PinnedFiles;
use hwtally_recording::timeline::MappedObject;

/// It yields to the program, but still gets a tenth of a CPU that the two compete for.
const NICENESS: i32 = 10;
/// A batch has a cost of its own, so rounds are gathered for this long, or until there is this much.
const BATCH_TIME: Duration = Duration::from_millis(25);
const BATCH_SIZE: usize = 1 << 20;
/// Buffers are used again, since the kernel would have to clear the pages of new ones.
const SPARE_BUFFERS: usize = 4;

/// What one reading of every ring gave.
pub(crate) struct Round {
    pub(crate) records: Vec<u8>,
    pub(crate) code: Vec<CodeBlock>,
}

impl Round {
    pub(crate) fn size(&self) -> usize {
        self.records.len() + self.code.len() * CodeBlock::SIZE as usize
    }
}

/// One batch of results.
pub(crate) struct Resolved {
    pub(crate) samples: Vec<u8>,
    /// The size of the rounds that went into it.
    pub(crate) raw_bytes: usize,
    /// How many rounds have had all their samples resolved.
    pub(crate) rounds: u64,
}

/// The recorder's end of the thread. If it is dropped, the thread ends after its current batch.
pub(crate) struct Worker {
    rounds: Option<Sender<Round>>,
    results: Receiver<Resolved>,
    spares: Receiver<Vec<u8>>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl Worker {
    pub(crate) fn spawn(header: Header, pinned: PinnedFiles) -> io::Result<Self> {
        let ((rounds, input), (output, results)) = (mpsc::channel(), mpsc::channel());
        let (used, spares) = mpsc::sync_channel(SPARE_BUFFERS);
        let thread = thread::Builder::new().name("resolver".into()).spawn(move || {
            // On Linux each thread has its own niceness.
            let _ = rustix::process::nice(NICENESS);
            let find =
                move |it: &MappedObject| pinned.find(it.build_id, it.path.as_ref(), it.inode);
            let resolver = LiveResolver::new(header, Box::new(find));
            resolve_all(resolver, &input, &output, &used)
        })?;
        Ok(Self { rounds: Some(rounds), results, spares, thread: Some(thread) })
    }

    pub(crate) fn spare_buffer(&self) -> Vec<u8> {
        self.spares.try_recv().unwrap_or_default()
    }

    /// If the thread has failed, receiving says why.
    pub(crate) fn send(&self, round: Round) {
        let _ = self.rounds.as_ref().map(|rounds| rounds.send(round));
    }

    /// Says that there are no more rounds.
    pub(crate) fn close(&mut self) {
        self.rounds = None;
    }

    pub(crate) fn try_receive(&mut self) -> io::Result<Option<Resolved>> {
        match self.results.try_recv() {
            Ok(resolved) => Ok(Some(resolved)),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => self.join().map(|()| None),
        }
    }

    /// Waits for the next batch, or for the thread's end.
    pub(crate) fn receive(&mut self) -> io::Result<Option<Resolved>> {
        self.results.recv().map(Some).or_else(|_| self.join().map(|()| None))
    }

    fn join(&mut self) -> io::Result<()> {
        let ended = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        ended.unwrap_or_else(|_| Err(io::Error::other("resolving its samples failed")))
    }
}

fn resolve_all(
    mut resolver: LiveResolver,
    input: &Receiver<Round>,
    output: &Sender<Resolved>,
    used: &SyncSender<Vec<u8>>,
) -> io::Result<()> {
    let (mut rounds, mut raw_bytes, mut last_batch) = (0, 0, Instant::now());
    loop {
        let round = input.recv().ok();
        let is_last = round.is_none();
        match round {
            Some(round) => {
                (rounds, raw_bytes) = (rounds + 1, raw_bytes + round.size());
                let Round { mut records, code } = round;
                code.into_iter().for_each(|block| resolver.add_code(block));
                resolver.add_round(&records).map_err(io::Error::other)?;
                records.clear();
                let _ = used.try_send(records);
            }
            None => resolver.finish().map_err(io::Error::other)?,
        }
        if !is_last && raw_bytes < BATCH_SIZE && last_batch.elapsed() < BATCH_TIME {
            continue;
        }
        let mut samples = Vec::new();
        resolver.resolve(&mut samples).map_err(io::Error::other)?;
        last_batch = Instant::now();
        let resolved = Resolved {
            samples,
            raw_bytes: std::mem::take(&mut raw_bytes),
            rounds: rounds - u64::from(!is_last),
        };
        if output.send(resolved).is_err() || is_last {
            return Ok(());
        }
    }
}
