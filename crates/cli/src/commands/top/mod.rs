//! `hwtally top`.

mod monitor;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, ensure};
use hwtally_analysis::filter::Filter;
use hwtally_analysis::profile::{Query, SortKey, TableOptions};
use hwtally_browser::{Browser, Saved, Screen};
use hwtally_format::attr::SampleType;
use hwtally_linux::process::{ChildOutput, interruption};
use hwtally_view::About;
use hwtally_view::profile::{self, Graphs, Live, Profiles, Settings};
use monitor::Monitor;

use crate::destination::{Destination, Request};
use crate::exit::{self, Usage};
use crate::input::names;
use crate::output::{self, Output};
use crate::perf::graph_style::{GraphStyle, percentage};
use crate::perf::report::Layout;
use crate::perf::{self, header};
use crate::sampling::live::{self, Queue};

/// The records are read at least this often, however seldom the profile changes.
const READ_INTERVAL: Duration = Duration::from_millis(500);
const DEFAULT_ENTRIES: usize = 20;
/// The lines of perf's layout that are no rows.
const LINES_AROUND_TABLE: usize = 12;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Update the profile this often
    #[arg(short, long, value_name = "SECONDS", default_value = "2", value_parser = delay)]
    delay: Duration,

    /// Show only the latest interval, where earlier ones would decay
    #[arg(short, long)]
    zero: bool,

    /// Print perf's layout after each interval, as happens anyway off a terminal
    #[arg(long)]
    stdio: bool,

    /// Open the terminal browser, as happens anyway on a terminal
    #[arg(long, conflicts_with = "stdio")]
    tui: bool,

    /// Print this many rows [default: what fits the terminal, or 20]
    #[arg(short = 'E', long, value_name = "N")]
    entries: Option<usize>,

    /// Tell rows apart by these keys, or with a leading `+` by the default ones and these: comm,
    /// pid, tid, cpu, dso, symbol, srcline, srcfile [default: dso,symbol]
    #[arg(short, long, value_name = "KEY,...")]
    sort: Option<String>,

    /// Rank functions by their cost together with that of all they call
    #[arg(long, overrides_with = "no_children")]
    children: bool,

    /// Show only the functions that were themselves sampled
    #[arg(long)]
    no_children: bool,

    /// Leave out rows below this percentage
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    percent_limit: Option<f64>,

    /// Print each row's number of samples
    #[arg(short = 'n', long)]
    show_nr_samples: bool,

    /// Show only threads with these names
    #[arg(long, value_name = "NAME,...")]
    comms: Vec<String>,

    /// Show only these binaries
    #[arg(long, value_name = "NAME,...")]
    dsos: Vec<String>,

    /// Show only these functions
    #[arg(long, value_name = "NAME,...")]
    symbols: Vec<String>,

    #[command(flatten)]
    sampling: live::Flags,
}

fn delay(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0.1 to 86400")
}

impl Args {
    fn keys(&self, is_browsed: bool) -> anyhow::Result<Vec<SortKey>> {
        let default = if is_browsed { "symbol,dso" } else { "dso,symbol" };
        let sort = match self.sort.as_deref().unwrap_or("+") {
            more if more.starts_with('+') => format!("{default}{more}"),
            all => all.to_owned(),
        };
        let flags =
            crate::profile::Flags { sort: Some(sort), stdio: !is_browsed, ..Default::default() };
        let keys = flags.keys()?;
        for key in &keys {
            ensure!(
                matches!(key.field(), SampleType::TID | SampleType::IP | SampleType::CPU),
                Usage(format!(
                    "--sort {} needs a recording; make one with `hwtally record` or `hwtally mem`",
                    key.name()
                ))
            );
        }
        Ok(keys)
    }

    fn settings(&self, is_browsed: bool) -> anyhow::Result<Settings> {
        ensure!(
            !self.children || self.sampling.has_stacks(),
            Usage("--children needs call stacks; add -g or --call-graph dwarf".into())
        );
        let keys = self.keys(is_browsed)?;
        let filter = Filter {
            comms: names(&self.comms)?,
            dsos: names(&self.dsos)?,
            symbols: names(&self.symbols)?,
            ..Filter::default()
        };
        Ok(Settings {
            query: Query { keys: keys.clone(), stacks: true, ..Query::default() },
            options: TableOptions { keys, children: !self.no_children, filter },
            by_children: self.children,
            percent_limit: self.percent_limit,
            graphs: Graphs::Overview,
            ..Settings::default()
        })
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let request =
        Request { format: None, perf: args.stdio, prints: false, insists_on_browser: args.tui };
    let is_browsed = matches!(Destination::new(&request)?, Destination::Browser);
    let settings = &args.settings(is_browsed)?;
    let Args { delay, zero, entries, show_nr_samples, sampling, .. } = args;
    let by_cpu = settings.query.keys.contains(&SortKey::Cpu);
    let fields = if by_cpu { SampleType::CPU } else { SampleType::empty() };
    // The browser has the terminal to itself.
    let output = if is_browsed { ChildOutput::Discard } else { ChildOutput::ToStderr };
    let sampler = sampling.open(fields, output)?;
    let (header, notes) = (sampler.header()?, sampler.description().notes.clone());
    notes.iter().for_each(output::note);

    let ((mut warnings, saw_end), ended) = sampler.run(|queue| {
        let live = Live { zeroes: zero.into(), ..Live::default() };
        let mut monitor = Monitor::new(header, settings, &live, delay, is_browsed);
        match is_browsed {
            true => browse(&mut monitor, queue, &notes)?,
            false => print(&mut monitor, queue, entries, show_nr_samples)?,
        }
        Ok((monitor.with_profile(|_, warnings| warnings), live.has_ended.get()))
    })?;
    warnings.extend(ended.warnings);
    warnings.iter().for_each(output::warn);
    let status = ended.end.filter(|_| saw_end).and_then(|end| end.status());
    Ok(status.map_or(ExitCode::SUCCESS, exit::of_program))
}

/// Until the user quits, or a signal has ended the target. The last profile of one that ended by
/// itself stays on the screen.
fn browse(monitor: &mut Monitor, queue: &Queue, notes: &[String]) -> anyhow::Result<()> {
    const NO_TERMINAL: &str = "cannot use the terminal; print the profile with --stdio instead";
    let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
    let (settings, live) = (monitor.settings, monitor.live);
    let (mut screen, mut saved) = (Screen::open().context(NO_TERMINAL)?, None::<Saved>);
    while interruption().is_none() {
        monitor.read(queue.take())?;
        let wait = monitor.until_due().min(READ_INTERVAL);
        let browsed = monitor.with_profile(|profile, warnings| {
            let about = About {
                name: "top".to_owned(),
                header: header::facts(profile.symbols().recording()),
                warnings: [&warnings, notes].concat(),
                ..About::default()
            };
            let profiles = Profiles::live(profile, settings, live);
            let mut browser = match saved.take() {
                None => Browser::new(profile::browsed(&profiles), about, has_colour),
                Some(saved) => saved.restore(
                    |bookmark| profile::reopened(&profiles, bookmark),
                    about,
                    has_colour,
                ),
            };
            screen.show(&mut browser, Some(wait))?;
            io::Result::Ok((!browser.is_done()).then(|| browser.save()))
        });
        saved = browsed.context(NO_TERMINAL)?;
        if saved.is_none() {
            break;
        }
    }
    Ok(())
}

/// After each interval, and at the end.
fn print(
    monitor: &mut Monitor,
    queue: &Queue,
    entries: Option<usize>,
    show_samples: bool,
) -> anyhow::Result<()> {
    let (settings, mut out) = (monitor.settings, Output::stdout());
    let graph = GraphStyle::default();
    let layout = Layout::plain(settings, graph, show_samples);
    while !monitor.live.has_ended.get() {
        queue.wait(monitor.until_due().min(READ_INTERVAL));
        if !monitor.read(queue.take())? {
            continue;
        }
        monitor.with_profile(|profile, _| {
            let mut tables = settings.tables(&profile);
            let size = terminal_size::terminal_size_of(io::stdout());
            let lines = size.map(|(_, height)| usize::from(height.0) / tables.len().max(1));
            let fitting = lines.map(|lines| lines.saturating_sub(LINES_AROUND_TABLE).max(1));
            let most = entries.or(fitting).unwrap_or(DEFAULT_ENTRIES);
            tables.iter_mut().for_each(|table| table.rows.truncate(most));
            if out.width().is_some() {
                out.write_all(CLEAR_SCREEN.as_bytes())?;
            }
            if tables.is_empty() {
                writeln!(out, "# Samples: 0\n")?;
            }
            perf::report::write(&mut out, &tables, &layout)?;
            out.flush()
        })?;
    }
    Ok(())
}
