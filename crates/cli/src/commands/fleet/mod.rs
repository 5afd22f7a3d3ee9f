//! `hwtally fleet`.

mod spool;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use hwtally_analysis::profile::Query as ProfileQuery;
use hwtally_analysis::samples::Samples;
use hwtally_export::fleet::{Engine, HostFolder, Label, Query, script};

use self::spool::Spool;
use crate::exit::{self, Usage};
use crate::input::Input;
use crate::output::{self, Output};
use crate::sampling::{continuous, values};

/// Below this, a part's header and mappings would leave no room for samples.
const LEAST_DISK: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Record without end, into Parquet files by date and host
    Record(Box<Record>),
    /// Add a recording to such a folder
    Add(Box<Add>),
    /// Print a query on such a folder, for DuckDB or Spark
    Sql(Sql),
}

#[derive(clap::Args)]
#[group(skip)]
struct Place {
    /// The fleet's folder. Files go to DIR/date=DATE/host=HOST
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// Call the machine this [default: its own name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    host: Option<String>,

    /// Give every sample this label, such as build=1.4.2; repeat it for more
    #[arg(long = "label", value_name = "KEY=VALUE")]
    labels: Vec<Label>,
}

#[derive(clap::Args)]
#[group(skip)]
struct Record {
    #[command(flatten)]
    place: Place,

    /// Finish a part at each multiple of this time, such as 30s, 5m or 1h
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = values::duration)]
    every: Duration,

    /// Remove this host's oldest files, so that they take no more than this
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = values::size)]
    max_disk: u64,

    #[command(flatten)]
    sampling: continuous::Flags,
}

#[derive(clap::Args)]
#[group(skip)]
struct Add {
    #[command(flatten)]
    place: Place,

    /// Print nothing but errors
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    input: Input,
}

#[derive(clap::Args)]
#[group(skip)]
struct Sql {
    /// The question
    #[arg(value_parser = ["functions", "regression", "flame"])]
    query: String,

    /// The fleet's folder, or its URL
    #[arg(value_name = "DIR")]
    folder: String,

    /// The dialect in which the files are opened
    #[arg(long, default_value = "duckdb", value_parser = ["duckdb", "spark"])]
    engine: String,

    /// Take only the samples that meet this SQL condition, such as "comm = 'nginx'"
    #[arg(long = "where", value_name = "CONDITION")]
    condition: Option<String>,

    /// For regression, the earlier samples, such as "date = '2026-03-01'"
    #[arg(
        long,
        value_name = "CONDITION",
        requires = "after",
        required_if_eq("query", "regression")
    )]
    before: Option<String>,

    /// For regression, the later samples, such as `labels['build'] = '1.4.2'`
    #[arg(long, value_name = "CONDITION", requires = "before")]
    after: Option<String>,

    /// Give at most this many rows; 0 for all [default: 20, and all for flame]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Record(args) => record(*args),
        Action::Add(args) => add(*args).map(|()| ExitCode::SUCCESS),
        Action::Sql(args) => sql(&args).map(|()| ExitCode::SUCCESS),
    }
}

fn record(args: Record) -> anyhow::Result<ExitCode> {
    ensure!(args.max_disk >= LEAST_DISK, Usage("--max-disk must be at least 1M".into()));
    let Place { output, host, labels } = args.place;
    let own_name = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    let folder = HostFolder::new(&output, &host.unwrap_or_else(own_name));
    let mut spool = Spool::open(folder, &labels, args.every, args.max_disk)?;
    let end = args.sampling.record(&mut spool);
    let converted = spool.close();
    let status = end?.status();
    converted.map(|()| status.map_or(ExitCode::SUCCESS, exit::of_program))
}

fn add(args: Add) -> anyhow::Result<()> {
    let Place { output, host, labels } = args.place;
    let opened = args.input.open()?;
    let recorded_host = opened.recording.header().features.hostname.clone();
    let host = host.or(recorded_host).filter(|host| !host.is_empty());
    let host = host.ok_or(Usage(format!("{} names no host; give --host", opened.name)))?;
    let modified = args.input.named_path().unwrap_or("perf.data".as_ref()).metadata();
    let modified = modified.and_then(|it| it.modified()).unwrap_or_else(|_| SystemTime::now());
    let symbols = opened.symbols();
    let mut samples = Samples::new(&symbols, ProfileQuery::default());
    let added = (HostFolder::new(&output, &host).add(&mut samples, &labels, modified))
        .with_context(|| format!("cannot add {} to {}", opened.name, output.display()))?;
    let warnings = opened.warnings(&symbols);
    if !args.quiet {
        warnings.iter().for_each(output::warn);
        match added {
            Some(path) => output::note(format!("wrote {}", path.display())),
            None => output::note(format!("{} has no samples, so nothing was added", opened.name)),
        }
    }
    Ok(())
}

fn sql(args: &Sql) -> anyhow::Result<()> {
    let query = match (args.query.as_str(), args.before.as_deref().zip(args.after.as_deref())) {
        ("regression", Some((before, after))) => Query::Regression { before, after },
        ("functions", None) => Query::Functions,
        ("flame", None) => Query::Flame,
        _ => anyhow::bail!(Usage("--before and --after are for regression; use --where".into())),
    };
    let engine = if args.engine == "spark" { Engine::Spark } else { Engine::DuckDb };
    let limit = args.limit.or((query != Query::Flame).then_some(20)).filter(|rows| *rows > 0);
    let mut out = Output::stdout();
    out.write_all(
        script(engine, &args.folder, query, args.condition.as_deref(), limit).as_bytes(),
    )?;
    Ok(out.flush()?)
}
