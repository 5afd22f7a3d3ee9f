//! Internal to hwtally, with no stable API: opens a recording and hands out its samples.
//!
//! [`Recording::open`] maps a file and walks it once, to cut it into chunks and to build the
//! [`Timeline`] of address spaces and thread names. [`Recording::fold`] then visits the samples in
//! parallel and in any order; [`Recording::in_order`] visits them by time. Stacks and names are
//! left to `hwtally-analysis`. A [`Stream`] does the same for one batch of records after another.
//!
//! A recording is judged by its own architecture, byte order and cache line, never by the host's.

mod by_thread;
mod flaws;
mod fold;
mod host;
mod index;
mod ordered;
mod others;
mod progress;
mod readings;
mod reweighed;
mod scan;
mod spe;
mod storage;
mod stream;
mod switches;
pub mod timeline;
mod workers;

use std::fs::{File, Metadata};
use std::io;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use by_thread::ByThread;
pub use flaws::Flaw;
pub use fold::Sample;
use hwtally_format::attr::SampleType;
use hwtally_format::off_cpu::WaitEvent;
use hwtally_format::read::{Events, Header, NoteKind, ReadError};
use hwtally_format::record::RecordKind;
use hwtally_symbols::Architecture;
pub use index::Statistics;
use index::{Chunk, Index};
pub use progress::Progress;
pub use reweighed::Periods;
use storage::Storage;
pub use stream::Stream;
pub use switches::{Switch, Transition};
pub use timeline::Timeline;
pub use workers::side_by_side;

/// Leaves 16 bits of a position for the part.
const OFFSET_BITS: u32 = 48;

/// Orders records by part, then by offset.
#[inline]
fn position(part: usize, offset: usize) -> u64 {
    (part as u64) << OFFSET_BITS | offset as u64
}

#[inline]
fn part_and_offset(position: u64) -> (usize, usize) {
    ((position >> OFFSET_BITS) as usize, (position & ((1 << OFFSET_BITS) - 1)) as usize)
}

/// Why a recording cannot be opened. The caller knows which one it asked for.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is a folder, but not one that `perf record --threads` wrote.
    #[error("it is a folder with no `data` file in it; name a perf.data file")]
    NotARecordingFolder,
    /// Its bytes make no sense.
    #[error(transparent)]
    Read(ReadError),
    /// Piped, decompressed or decoded records are too many for memory, and cannot be written out.
    #[error(
        "cannot keep its records in {}; set TMPDIR to a writable folder with more room",
        std::env::temp_dir().display()
    )]
    TempDir(#[source] io::Error),
}

impl From<ReadError> for OpenError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Store(error) => Self::TempDir(error),
            error => Self::Read(error),
        }
    }
}

/// How to work through a recording.
#[derive(Clone, Debug)]
pub struct Options {
    /// How many workers. Results are the same for any number.
    pub threads: NonZeroUsize,
    /// Whether to turn Arm SPE's data into samples.
    pub decode_traces: bool,
    /// Where to say how far a pass has come.
    pub progress: Arc<Progress>,
}

impl Default for Options {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self { threads, decode_traces: true, progress: Arc::default() }
    }
}

/// An indexed recording.
#[derive(Debug)]
pub struct Recording {
    header: Header,
    /// The file, the other files of its folder, and whatever they decompress or decode to.
    parts: Vec<Storage>,
    /// Which of the parts are those files.
    stored: Vec<usize>,
    chunks: Vec<Chunk>,
    deferred: hashbrown::HashMap<u64, u64>,
    reweighed: Option<reweighed::Reweighed>,
    switch_runs: switches::SwitchRuns,
    timeline: Timeline,
    statistics: Statistics,
    flaws: Vec<Flaw>,
    timed: bool,
    on_power: bool,
    options: Options,
    /// The file that it was read from, unless that was a pipe.
    file: Option<Metadata>,
}

impl Recording {
    /// Opens a file, a named pipe, or the folder that `perf record --threads` writes.
    pub fn open(path: &Path, options: Options) -> Result<Self, OpenError> {
        if !path.is_dir() {
            return Self::from_file(File::open(path)?, options);
        }
        let main = File::open(path.join("data")).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => OpenError::NotARecordingFolder,
            _ => error.into(),
        })?;
        let open = |path| Storage::map(&File::open(path)?);
        let others = data_files(path)?.into_iter().map(open).collect::<io::Result<_>>()?;
        Ok(Self {
            file: main.metadata().ok(),
            ..Self::index(Storage::map(&main)?, others, options)?
        })
    }

    /// Reads a descriptor that is open for reading: all of a regular file, whatever its position
    /// and even if it has been unlinked, or the rest of a pipe.
    pub fn from_file(file: File, options: Options) -> Result<Self, OpenError> {
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() == 0 {
            return Self::from_reader(file, options);
        }
        Ok(Self { file: Some(metadata), ..Self::index(Storage::map(&file)?, Vec::new(), options)? })
    }

    /// Reads to the end of `reader`.
    pub fn from_reader(reader: impl io::Read, options: Options) -> Result<Self, OpenError> {
        Self::index(Storage::drain::<OpenError>(reader)?, Vec::new(), options)
    }

    /// Reads a recording that is in memory.
    pub fn from_bytes(bytes: Vec<u8>, options: Options) -> Result<Self, OpenError> {
        Self::index(Storage::Owned(bytes), Vec::new(), options)
    }

    fn index(main: Storage, others: Vec<Storage>, options: Options) -> Result<Self, OpenError> {
        let header = Header::parse(&main)?;
        let data = header.data.clone();
        let (mut index, mut parts) = (Index::new(header, &options), Vec::new());
        index.add(&mut parts, main, data)?;
        let mut stored = vec![0];
        for storage in others {
            stored.push(parts.len());
            let data = 0..storage.len();
            index.add(&mut parts, storage, data)?;
        }
        if index.header.events.is_empty() {
            return Err(ReadError::BadHeader("list of events").into());
        }
        let has_trace = index.statistics.records.contains_key(&RecordKind::AUXTRACE);
        let undecoded_trace =
            has_trace && options.decode_traces && !spe::decode(&mut index, &mut parts)?;
        let mut recording = Self {
            parts,
            stored,
            flaws: flaws(&index, undecoded_trace),
            ..Self::without_records(Header::default(), options.clone())
        };
        recording.load(index);
        Ok(recording)
    }

    fn without_records(header: Header, options: Options) -> Self {
        Self {
            statistics: Statistics { samples: vec![0; header.events.len()], ..Default::default() },
            header,
            parts: Vec::new(),
            stored: Vec::new(),
            chunks: Vec::new(),
            deferred: hashbrown::HashMap::new(),
            reweighed: None,
            switch_runs: Default::default(),
            timeline: Timeline::new(),
            flaws: Vec::new(),
            timed: false,
            on_power: false,
            options,
            file: None,
        }
    }

    /// Takes the samples of `index` in place of its own, and adds the side band to the timeline.
    fn load(&mut self, index: Index) {
        let Index { header, mut chunks, statistics, side_band, deferred, switch_runs, .. } = index;
        self.switch_runs = switch_runs;
        let timed = header.events.are_timed();
        if !timed {
            for chunk in &mut chunks {
                chunk.first = position(chunk.part, chunk.bytes.start);
                chunk.last = position(chunk.part, chunk.bytes.end);
            }
        }
        let changes = side_band.into_iter().map(|(time, position, change)| {
            (
                if timed { time.filter(|time| *time != u64::MAX).unwrap_or(0) } else { position },
                change,
            )
        });
        self.timeline.extend(changes.collect(), &header.features);
        (self.header, self.chunks, self.statistics) = (header, chunks, statistics);
        (self.deferred, self.timed) = (deferred, timed);
        self.on_power =
            matches!(self.architecture(), Some(Architecture::Ppc64 | Architecture::Ppc64le));
    }

    /// The bytes of its file, then those of the other files of its folder.
    pub fn stored_files(&self) -> impl Iterator<Item = &[u8]> {
        self.stored.iter().map(|&part| &self.parts[part][..])
    }

    /// What the recorder said of the machine, the command and the events.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The events, which [`Sample::event`] indexes.
    #[inline]
    pub fn events(&self) -> &Events {
        &self.header.events
    }

    /// The indices of the events that have samples, apart from our recorder's events for waits.
    pub fn sampled_events(&self) -> impl Iterator<Item = usize> {
        let is_wait = |event: usize| WaitEvent::of(&self.events()[event].attr).is_some();
        (0..self.events().len()).filter(move |at| self.statistics.samples[*at] > 0 && !is_wait(*at))
    }

    /// Whether some event that has samples has all of `fields`.
    pub fn has_fields(&self, fields: SampleType) -> bool {
        self.sampled_events().any(|event| self.events()[event].attr.sample_type.contains(fields))
    }

    /// Its address spaces and thread names.
    #[inline]
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// How many records and samples it has.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }

    /// What is wrong with it. Damage of any kind and amount is one flaw.
    pub fn flaws(&self) -> &[Flaw] {
        &self.flaws
    }

    /// The times of the first and the last sample, in nanoseconds, if samples have times.
    pub fn time_span(&self) -> Option<RangeInclusive<u64>> {
        let first = self.chunks.iter().map(|chunk| chunk.first).min().filter(|_| self.timed)?;
        Some(first..=self.chunks.iter().map(|chunk| chunk.last).max()?)
    }

    /// The recorded machine's instruction set; `None` if the part that names it is missing.
    pub fn architecture(&self) -> Option<Architecture> {
        self.header.features.architecture.as_deref().map(Architecture::from_uname)
    }

    /// The recorded machine's cache line in bytes: as stated, else as usual for its architecture.
    pub fn cache_line_size(&self) -> u64 {
        let usual = match self.architecture() {
            Some(Architecture::Ppc64 | Architecture::Ppc64le) => 128,
            Some(Architecture::S390x) => 256,
            _ => 64,
        };
        let stated = self.header.features.cache_line_size.filter(|size| (16..=1024).contains(size));
        stated.map_or(usual, u64::from)
    }

    /// The NUMA node of a CPU.
    pub fn node_of_cpu(&self, cpu: u32) -> Option<u32> {
        let mut nodes = self.header.features.nodes.iter();
        nodes.find(|node| node.cpus.iter().any(|cpus| cpus.contains(&cpu))).map(|node| node.id)
    }

    /// The NUMA node of a physical address.
    pub fn node_of_memory(&self, address: u64) -> Option<u32> {
        let ranges = &self.header.features.node_memory;
        let below = ranges.partition_point(|(range, _)| *range.start() <= address);
        ranges[..below].last().filter(|(range, _)| range.contains(&address)).map(|(_, node)| *node)
    }
}

/// `data.0`, `data.1` and so on, in order.
fn data_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str()?.strip_prefix("data."));
        if let Some(number) =
            name.and_then(|number| number.parse::<u16>().ok()).filter(|_| path.is_file())
        {
            files.push((number, path));
        }
    }
    files.sort();
    Ok(files.into_iter().map(|(_, path)| path).collect())
}

fn flaws(index: &Index, undecoded_trace: bool) -> Vec<Flaw> {
    let Index { header, damage, statistics, .. } = index;
    let damaged = damage.skipped > 0 || index.undecodable;
    let broken = match () {
        () if header.unfinished => Some(Flaw::Unfinished),
        () if header.cut || (damage.trailing > 0 && header.is_pipe && !damaged) => Some(Flaw::Cut),
        () if damaged || damage.trailing > 0 => Some(Flaw::Damaged(*damage)),
        () => header.damaged_features.first().copied().map(Flaw::UnreadSection),
    };
    // A recorder that reads the kernel's count of lost samples repeats what the rings reported.
    let lost = statistics.lost_records.max(statistics.lost_samples);
    let kept = statistics.samples.iter().sum();
    let unknown_fields = header.events.iter().find_map(|event| {
        let bits = event.layout.unknown_fields().bits();
        (bits != 0).then(|| Flaw::UnknownFields { event: event.name.clone(), bits })
    });
    let flaws = [
        broken,
        (lost > 0).then_some(Flaw::Lost { lost, kept }),
        undecoded_trace.then_some(Flaw::UndecodedTrace),
        unknown_fields,
    ];
    let warnings = header.notes.iter().filter(|(kind, _)| *kind == NoteKind::Warning);
    flaws.into_iter().flatten().chain(warnings.map(|(_, text)| Flaw::Note(text.clone()))).collect()
}
