//! The flags that name a recording and its binaries.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use hwtally_analysis::Symbols;
use hwtally_analysis::annotate::SourceSearch;
use hwtally_archive::bundle::{self, Bundle};
use hwtally_format::read::NoteKind;
use hwtally_recording::Options;
use hwtally_recording::Recording;
use hwtally_symbols::{Cache, Debuginfod, Search};

use super::stream::{Piped, Start};
use crate::exit;
use crate::output;
use crate::output::progress::ProgressBar;

const DEFAULT_PATH: &str = "perf.data";
const MOST_THREADS: usize = 256;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Input")]
pub(crate) struct Input {
    /// The recording: a file, a `--threads` folder, a bundle, or `-` for standard input [default: perf.data,
    /// or standard input if that is a pipe]. `report` adds up several, or all that are in a folder
    #[arg(id = "path", short = 'i', long = "input", value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// A recording that is open already, and what to call it.
    #[arg(skip)]
    descriptor: Option<(Arc<File>, String)>,

    /// Read the file whoever owns it. hwtally always does, since a recording cannot run anything
    #[arg(short = 'f', long)]
    force: bool,

    /// Look for binaries under this copy of the recorded machine's root
    #[arg(long, value_name = "DIR")]
    symfs: Option<PathBuf>,

    /// Take kernel symbols and lines from this image
    #[arg(short = 'k', long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,

    /// Take kernel symbols from this copy of /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    kallsyms: Option<PathBuf>,

    /// Fetch missing binaries and debug files from debuginfod servers [default: $DEBUGINFOD_URLS]
    #[arg(long, value_name = "URLS", num_args = 0..=1, require_equals = true)]
    debuginfod: Option<Option<String>>,

    /// Do not decode hardware traces, such as Arm SPE's, into samples
    #[arg(long)]
    no_itrace: bool,

    /// Work on this many threads; the result is the same [default: one for each CPU]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

/// A recording that is being worked on.
pub(crate) struct Opened {
    pub(crate) recording: Recording,
    pub(crate) search: Search,
    /// What to call it in messages.
    pub(crate) name: String,
    progress: ProgressBar,
    bundle: Option<Bundle>,
}

/// A recording, for a command that can work on one batch at a time.
pub(crate) enum Source {
    Whole(Box<Opened>),
    Piped(Box<Piped>),
}

impl Input {
    pub(crate) fn of_file(file: File, name: String) -> Self {
        Self { descriptor: Some((Arc::new(file), name)), ..Self::default() }
    }

    /// `path` is as `-i` gives it.
    pub(crate) fn of_path(path: Option<PathBuf>) -> Self {
        Self { paths: Vec::from_iter(path), ..Self::default() }
    }

    /// The same flags for another recording.
    pub(crate) fn with_path(&self, path: &Path) -> Self {
        Self { paths: vec![path.to_owned()], ..self.clone() }
    }

    fn options(&self) -> anyhow::Result<Options> {
        let only_one = "this command reads one recording; only `report` and `diff` take several";
        ensure!(self.paths.len() <= 1, exit::Usage(only_one.into()));
        let mut options = Options { decode_traces: !self.no_itrace, ..Options::default() };
        if let Some(threads) = self.threads {
            ensure!(
                threads.get() <= MOST_THREADS,
                exit::Usage(format!("--threads is at most {MOST_THREADS}"))
            );
            options.threads = threads;
        }
        Ok(options)
    }

    /// As [`Self::open`], but a pipe is left to be read in batches if it can be.
    pub(crate) fn open_for_batches(&self) -> anyhow::Result<Source> {
        let is_pipe = |metadata: io::Result<Metadata>| {
            metadata.is_ok_and(|it| it.file_type().is_fifo() || it.file_type().is_socket())
        };
        let (name, pipe) = match self.path() {
            Some(path) if is_pipe(path.metadata()) => {
                (path.display().to_string(), File::open(path))
            }
            None if is_pipe(stdin()?.metadata()) => ("standard input".to_owned(), stdin()),
            _ => return Ok(Source::Whole(self.open()?.into())),
        };
        let (search, options) = (self.search()?, self.options()?);
        let progress = ProgressBar::start(&options.progress);
        let context = || format!("cannot read {name}");
        let mut pipe = pipe.with_context(context)?;
        Ok(match Start::read(&mut pipe, options).with_context(context)? {
            Start::Batches(stream) => {
                Source::Piped(Piped::new(*stream, pipe, search, name)?.into())
            }
            Start::Whole(recording) => Source::Whole(
                Opened { recording: *recording, search, name, progress, bundle: None }.into(),
            ),
        })
    }

    pub(crate) fn open(&self) -> anyhow::Result<Opened> {
        let (mut search, options, mut bundle) = (self.search()?, self.options()?, None);
        exit::on_shrinking_file();
        let progress = ProgressBar::start(&options.progress);
        let (name, opened) = if let Some((file, name)) = &self.descriptor {
            (name.clone(), Recording::from_file(file.try_clone()?, options))
        } else {
            match self.path() {
                Some(path) => {
                    ensure!(
                        path.try_exists().unwrap_or(true),
                        "there is no {}; make one with `hwtally record -- COMMAND`, or name another with -i",
                        path.display()
                    );
                    bundle =
                        unpack(path).with_context(|| format!("cannot read {}", path.display()))?;
                    search.caches.splice(..0, bundle.as_ref().map(Bundle::builds));
                    let recording = bundle.as_ref().map_or(path.to_owned(), Bundle::recording);
                    (path.display().to_string(), Recording::open(&recording, options))
                }
                None if io::stdin().is_terminal() => {
                    bail!("standard input is a terminal; pipe a recording in, or name one with -i")
                }
                None => ("standard input".to_owned(), Recording::from_file(stdin()?, options)),
            }
        };
        let recording = opened.with_context(|| format!("cannot read {name}"))?;
        Ok(Opened { recording, search, name, progress, bundle })
    }

    /// The path that `-i` gave.
    pub(crate) fn named_path(&self) -> Option<&Path> {
        self.paths.first().map(PathBuf::as_path)
    }

    /// Every path that `-i` gave.
    pub(crate) fn named_paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// `None` for standard input. With no `-i` that is read if it is a pipe, as in perf, unless it
    /// ends with nothing in it: scripts often inherit such a one.
    fn path(&self) -> Option<&Path> {
        let default = Path::new(DEFAULT_PATH);
        match self.named_path() {
            Some(path) => (path != Path::new("-")).then_some(path),
            None => {
                let kind =
                    stdin().and_then(|stdin| stdin.metadata()).map(|stdin| stdin.file_type());
                (!kind.is_ok_and(|kind| kind.is_fifo()) || pipe_is_spent()).then_some(default)
            }
        }
    }

    fn search(&self) -> anyhow::Result<Search> {
        let given = [
            ("--symfs", &self.symfs),
            ("--vmlinux", &self.vmlinux),
            ("--kallsyms", &self.kallsyms),
        ];
        for (flag, path) in
            given.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?)))
        {
            path.metadata().with_context(|| format!("cannot use {flag} {}", path.display()))?;
        }
        let Self { symfs, vmlinux, kallsyms, .. } = self.clone();
        let debuginfod = self.debuginfod.clone().map(servers).transpose()?;
        Ok(Search { symfs, vmlinux, kallsyms, debuginfod, ..Search::default() })
    }
}

fn servers(urls: Option<String>) -> anyhow::Result<Arc<Debuginfod>> {
    let urls = urls.or_else(|| std::env::var("DEBUGINFOD_URLS").ok()).unwrap_or_default();
    let cache = Cache::of_user().context(
        "--debuginfod needs a cache; set HOME or XDG_CACHE_HOME, and no HWTALLY_CACHE_MIB=0",
    )?;
    let servers = Debuginfod::new(&urls, cache);
    let advice = "--debuginfod needs a server: give it as --debuginfod=URL, or set DEBUGINFOD_URLS";
    ensure!(!servers.is_empty(), exit::Usage(advice.into()));
    Ok(Arc::new(servers))
}

pub(super) fn is_bundle(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|file| bundle::is_bundle(&file))
}

/// `None` for anything but a bundle.
fn unpack(path: &Path) -> anyhow::Result<Option<Bundle>> {
    let file = path.is_file().then(|| File::open(path)).transpose()?;
    let Some(file) = file.filter(bundle::is_bundle) else { return Ok(None) };
    Ok(Some(Bundle::unpack(&file, file.metadata()?.len())?))
}

fn stdin() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Waits for the pipe's first byte or its end, and says whether it was the end.
fn pipe_is_spent() -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    let stdin = io::stdin();
    let mut pipe = [PollFd::new(&stdin, PollFlags::IN)];
    poll(&mut pipe, None).is_ok() && !pipe[0].revents().contains(PollFlags::IN)
}

impl Opened {
    pub(crate) fn symbols(&self) -> Symbols<'_> {
        let ids = self.bundle.as_ref().map(|bundle| &bundle.ids);
        Symbols::new(&self.recording, self.search.clone()).with_ids(ids)
    }

    pub(crate) fn source_search(&self) -> SourceSearch {
        let recorded = Path::new(&self.name).metadata().and_then(|facts| facts.modified()).ok();
        SourceSearch { symfs: self.search.symfs.clone(), recorded, ..SourceSearch::default() }
    }

    /// Takes the progress bar off the terminal. Call it before printing there.
    pub(crate) fn finish_progress(&self) {
        self.progress.finish();
    }

    /// Repeats what the recorder said of where memory samples came from, and why.
    pub(crate) fn note_memory_source(&self) {
        let notes = self.recording.header().notes.iter();
        notes
            .filter(|(kind, _)| *kind == NoteKind::MemorySource)
            .for_each(|(_, text)| output::note(text));
    }

    /// What is wrong with the recording, and why some of what was looked up has no names. It also
    /// ends the progress bar, as printing comes next.
    pub(crate) fn warnings(&self, symbols: &Symbols) -> Vec<String> {
        self.finish_progress();
        warnings(&self.name, symbols)
    }
}

/// What is wrong with the recording called `name`, and why some of its code has no names.
pub(crate) fn warnings(name: &str, symbols: &Symbols) -> Vec<String> {
    let flaws = symbols.recording().flaws().iter().map(|flaw| format!("{name}: {flaw}"));
    flaws.chain(symbols.warnings()).collect()
}

/// `hwtally READER`, with `-i` if there is a `path`.
pub(crate) fn command_to_read(reader: &str, path: Option<&Path>) -> Option<String> {
    let Some(path) = path else { return Some(format!("hwtally {reader}")) };
    Some(format!("hwtally {reader} -i {}", shlex::try_quote(path.to_str()?).ok()?))
}
