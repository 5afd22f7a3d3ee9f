//! `record --switch-output`, `--max-size` and `--overwrite`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::ensure;
use chrono::{Local, TimeDelta};
use hwtally_counting::breakpoints;
use hwtally_linux::record::Step;
use hwtally_view::number::{counted, si};

use super::{Part, Rotation};
use crate::exit::{self, Usage};
use crate::output;
use crate::sampling::{Args, values};

/// What `--overwrite` keeps for each CPU unless `-m` is given: perf's ring.
const KEPT_BYTES: usize = 512 << 10;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Long recordings")]
pub(crate) struct Flags {
    /// Begin a new file on SIGUSR2 (signal), at a size (100M), after a time (30s), or on the first
    /// of several. A finished file is called FILE.TIMESTAMP
    #[arg(long, value_name = "WHEN,...", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "signal")]
    switch_output: Option<Triggers>,

    /// Keep only the last N of those files
    #[arg(long, value_name = "N", requires = "switch_output")]
    switch_max_files: Option<usize>,

    /// Call the finished file FILE.TIMESTAMP
    #[arg(long)]
    timestamp_filename: bool,

    /// Stop, and end the command, once this much is written, such as 500M
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    max_size: Option<u64>,

    /// Keep only each file's latest samples: as many as the buffers of -m would hold
    #[arg(long)]
    overwrite: bool,
}

impl Flags {
    pub(crate) fn are_given(&self) -> bool {
        self.renames() || self.max_size.is_some() || self.overwrite
    }

    fn renames(&self) -> bool {
        self.switch_output.is_some() || self.timestamp_filename
    }
}

#[derive(Clone, Copy, Default)]
struct Triggers {
    signal: bool,
    size: Option<u64>,
    time: Option<Duration>,
}

impl FromStr for Triggers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut triggers = Self::default();
        for word in text.split(',') {
            match (word, values::duration(word), values::size(word)) {
                ("signal", ..) => triggers.signal = true,
                (_, Ok(time), _) => triggers.time = Some(time),
                (_, _, Ok(size)) => triggers.size = Some(size),
                _ => return Err("give signal, a size such as 100M, or a time such as 30s".into()),
            }
        }
        Ok(triggers)
    }
}

pub(crate) fn record(mut args: Args, flags: &Flags) -> anyhow::Result<ExitCode> {
    let path = args.path().to_owned();
    let is_stream = path == Path::new("-") || path.metadata().is_ok_and(|found| !found.is_file());
    ensure!(
        !(is_stream && (flags.renames() || flags.max_size.is_some())),
        Usage("--switch-output and --max-size need an ordinary file; name one with -o".into())
    );
    ensure!(
        !args.contents.off_cpu,
        Usage("--off-cpu records one whole file; leave out the flags for long recordings".into())
    );
    // As in perf, a switch does not wait for binaries to be copied.
    args.file.no_buildid_cache |= flags.switch_output.is_some();
    let machine = args.events_dir.load()?;
    let mut request = args.default_request(&machine)?;
    request.has_parts = flags.switch_output.is_some();
    ensure!(
        !breakpoints::has_symbols(request.groups.iter().flat_map(|group| &group.events)),
        Usage("a long recording cannot have a breakpoint on a symbol; give its address".into())
    );
    let ring = request.ring_size.unwrap_or(KEPT_BYTES);
    let keeps = flags.overwrite.then(|| ring.saturating_mul(machine.online.len()));
    let mut files = Files {
        flags,
        path,
        is_quiet: args.file.quiet,
        is_signalled: Arc::default(),
        due: None,
        written: 0,
        is_full: false,
        finished: VecDeque::new(),
    };
    if flags.switch_output.is_some_and(|triggers| triggers.signal) {
        signal_hook::flag::register(libc::SIGUSR2, Arc::clone(&files.is_signalled))?;
    }
    let end = super::run(&args, &machine, &request, keeps, &mut files)?;
    Ok(end.status().map_or(ExitCode::SUCCESS, exit::of_program))
}

struct Files<'a> {
    flags: &'a Flags,
    path: PathBuf,
    is_quiet: bool,
    is_signalled: Arc<AtomicBool>,
    due: Option<Instant>,
    /// The bytes in finished files.
    written: u64,
    is_full: bool,
    /// Those that are still to be removed, the oldest first.
    finished: VecDeque<PathBuf>,
}

impl Files<'_> {
    /// perf's name, with the local time in hundredths of a second. No file is replaced.
    fn free_name(&self) -> PathBuf {
        let mut time = Local::now();
        loop {
            let hundredths = time.timestamp_subsec_millis() / 10;
            let stamp = format!("{}{hundredths:02}", time.format("%Y%m%d%H%M%S"));
            let name = self.path.with_added_extension(stamp);
            if name.symlink_metadata().is_err() {
                return name;
            }
            time += TimeDelta::milliseconds(10);
        }
    }
}

impl Rotation for Files<'_> {
    fn begin(&mut self) -> io::Result<PathBuf> {
        let time = self.flags.switch_output.and_then(|triggers| triggers.time);
        let now = Instant::now();
        // Counting from the last deadline keeps the parts from drifting.
        let next =
            |time| self.due.map(|due| due + time).filter(|next| (now..=now + time).contains(next));
        self.due = time.map(|time| next(time).unwrap_or(now + time));
        Ok(self.path.clone())
    }

    fn next_step(&mut self, size: u64) -> Step {
        if self.is_full {
            return Step::Continue;
        }
        if self.flags.max_size.is_some_and(|most| self.written + size >= most) {
            self.is_full = true;
            if !self.is_quiet {
                output::note("the size limit is reached, so the recording stops");
            }
            return Step::Stop;
        }
        let most = self.flags.switch_output.and_then(|triggers| triggers.size);
        let is_due = self.is_signalled.swap(false, Ordering::Relaxed)
            || most.is_some_and(|most| size >= most)
            || self.due.is_some_and(|due| Instant::now() >= due);
        if is_due { Step::Switch } else { Step::Continue }
    }

    fn end(&mut self, part: Part) -> io::Result<()> {
        self.written += part.size;
        let mut name = part.path.to_owned();
        if self.flags.renames() {
            name = self.free_name();
            fs::rename(part.path, &name)?;
        }
        if !self.is_quiet {
            let (samples, size) = (counted(part.samples, "sample"), si(part.size as f64, "B"));
            output::note(format!("wrote {samples} to {} ({size})", name.display()));
        }
        if let Some(most @ 1..) = self.flags.switch_max_files {
            self.finished.push_back(name);
            for oldest in self.finished.drain(..self.finished.len().saturating_sub(most)) {
                // Its consumer may have taken it.
                let _ = fs::remove_file(oldest);
            }
        }
        Ok(())
    }
}
