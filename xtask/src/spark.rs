//! Runs the fleet queries on Apache Spark over simulated hosts, and checks their answers against
//! `report`'s and DuckDB's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::feature::Feature;
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};
use serde_json::Value;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::toolchains::{target_folder, workspace};

const PYSPARK: &str = "pyspark==4.3.0";
const HOSTS: u64 = 100;
const SAMPLES: u64 = 2000;
const PID: u32 = 70;
const CODE: u64 = 0x10_0000;
const FUNCTION_SIZE: u64 = 0x40;
const FUNCTIONS: [&str; 8] =
    ["main", "serve", "parse", "lex", "hash", "send", "Map<K, V>::get", "größe'"];
/// The function that takes more in the second build.
const SLOWER: usize = 4;
const USER_CONTEXT: u64 = -512i64 as u64;
const DAY_NS: u64 = 86_400_000_000_000;
/// 2024-01-01.
const FIRST_DAY: u64 = 19_723;
/// A line that parts the answers.
const MARKER: &str = "next answer";

const QUERIES: [&[&str]; 4] = [
    &["functions"],
    &["flame"],
    &["regression", "--before=labels['build'] = '0'", "--after=labels['build'] = '1'"],
    &["regression", "--before=date = '2024-01-01'", "--after=date = '2024-01-02'"],
];

/// Everything listens on loopback only.
const SPARK_FLAGS: [&str; 9] = [
    "--master=local-cluster[2,1,1024]",
    "--conf=spark.driver.host=127.0.0.1",
    "--conf=spark.driver.bindAddress=127.0.0.1",
    "--conf=spark.executorEnv.SPARK_LOCAL_IP=127.0.0.1",
    "--conf=spark.ui.enabled=false",
    "--conf=spark.master.rest.enabled=false",
    // Otherwise each query first runs a task for each host, to list its one file.
    "--conf=spark.sql.sources.parallelPartitionDiscovery.threshold=1000",
    "--conf=spark.sql.shuffle.partitions=4",
    "--driver-java-options=-Dfile.encoding=UTF-8 -XX:TieredStopAtLevel=1",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Use this hwtally, and build none.
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Use the pyspark in this Python environment, and install none.
    #[arg(long)]
    venv: Option<PathBuf>,
}

type Costs = BTreeMap<String, u64>;
type Answer = Vec<Vec<String>>;

pub(crate) fn run(args: Args) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(workspace());
    let hwtally = args.binary.map_or_else(|| build(&shell), |path| Ok(path.canonicalize()?))?;
    let venv = args.venv.map_or_else(|| install(&shell), |path| Ok(path.canonicalize()?))?;
    let scratch = TempDir::new()?;
    shell.change_dir(scratch.path());
    let fleet = scratch.path().join("fleet");
    let (mut functions, mut stacks) = (Costs::new(), Costs::new());
    for host in 0..HOSTS {
        add_host(&shell, &hwtally, &fleet, host)?;
        add_reports(&shell, &hwtally, &mut functions, &mut stacks)?;
    }
    let script = |engine: &str| -> Result<String> {
        let sql = |query| {
            cmd!(shell, "{hwtally} fleet sql --engine {engine} --limit 0")
                .args(query)
                .arg(&fleet)
                .read()
        };
        let scripts: Vec<String> = QUERIES.into_iter().map(sql).collect::<Result<_, _>>()?;
        Ok(scripts.join(&format!("\nSELECT '{MARKER}';\n")))
    };
    let spark = answers(&on_spark(&shell, &venv, &script("spark")?)?);
    let duckdb = cmd!(shell, "duckdb -bail -list -noheader -nullvalue NULL -separator").arg("\t");
    let duckdb = answers(&duckdb.stdin(script("duckdb")?).read().context("DuckDB is needed too")?);
    ensure!(spark == duckdb, "Spark and DuckDB differ:\n{spark:?}\n{duckdb:?}");
    check(&spark, &functions, &stacks)?;
    let total: u64 = functions.values().sum();
    println!(
        "{HOSTS} hosts, {} samples, {total} cycles: Spark, DuckDB and report agree on {} functions \
         and {} stacks, and both regressions are found",
        HOSTS * SAMPLES,
        functions.len(),
        stacks.len()
    );
    Ok(())
}

fn build(shell: &Shell) -> Result<PathBuf> {
    cmd!(shell, "cargo build --package hwtally").run()?;
    Ok(target_folder().join("debug/hwtally"))
}

fn install(shell: &Shell) -> Result<PathBuf> {
    let venv = target_folder().join("spark");
    cmd!(shell, "python3 -m venv {venv}").run()?;
    cmd!(shell, "{venv}/bin/pip install --quiet {PYSPARK}").run()?;
    Ok(venv)
}

/// Odd hosts run the second build, on the second day. Every tenth writes the first format.
fn add_host(shell: &Shell, hwtally: &Path, fleet: &Path, host: u64) -> Result<()> {
    let (name, build) = (format!("web {host:03}"), host % 2);
    shell.write_file("perf.data", recording(&name, host)?)?;
    let line = |(at, name): (u64, &str)| {
        format!("{:x} {FUNCTION_SIZE:x} {name}\n", CODE + at * FUNCTION_SIZE)
    };
    shell.write_file(
        format!("tmp/perf-{PID}.map"),
        String::from_iter((0..).zip(FUNCTIONS).map(line)),
    )?;
    let command = if host.is_multiple_of(10) {
        let folder =
            shell.create_dir(fleet.join(format!("date=2024-01-01/host=web%20{host:03}")))?;
        cmd!(shell, "{hwtally} report --format parquet -o {folder}/first.parquet")
    } else {
        cmd!(shell, "{hwtally} fleet add -q -o {fleet}").arg(format!("--label=build={build}"))
    };
    Ok(command.args(["-i", "perf.data", "--symfs", "."]).quiet().run()?)
}

fn recording(name: &str, host: u64) -> Result<Vec<u8>> {
    use SampleType as Field;
    let sample_type = Field::IP | Field::TID | Field::TIME | Field::PERIOD | Field::CALLCHAIN;
    let attr = Attr { sample_type, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() };
    let mut description = Description::new("x86_64", vec![Event::new("cycles", attr, 1)]);
    description.features.text(Feature::HOSTNAME, name);
    description.features.clock(libc::CLOCK_MONOTONIC, 1, (FIRST_DAY + host % 2) * DAY_NS, 0);
    let mut records = Records::new(&attr, 1);
    records.task(PID, PID).exec("app").mmap2(&Mapping::code("//anon", CODE..2 * CODE, 0));
    let mut random = fastrand::Rng::with_seed(host);
    for time in 1..=SAMPLES {
        let mut stack =
            Vec::from_iter((0..random.usize(1..4)).map(|_| random.usize(1..FUNCTIONS.len())));
        if host % 2 == 1 && time.is_multiple_of(10) {
            stack[0] = SLOWER;
        }
        let addresses = stack.into_iter().chain([0]).map(|at| CODE + at as u64 * FUNCTION_SIZE + 8);
        let callchain = &Vec::from_iter([USER_CONTEXT].into_iter().chain(addresses));
        let (ip, period) = (callchain[1], random.u64(1_000_000..3_000_000));
        records.time(time * 1_000_000).sample(&SampleFields {
            ip,
            period,
            callchain,
            ..Default::default()
        });
    }
    Ok(description.to_file(records.as_bytes())?)
}

fn add_reports(
    shell: &Shell,
    hwtally: &Path,
    functions: &mut Costs,
    stacks: &mut Costs,
) -> Result<()> {
    let report = || cmd!(shell, "{hwtally} report -i perf.data --symfs . --format");
    let table = report().args(["json", "--no-children", "--sort", "sym", "-g", "none"]).read()?;
    let table: Value = serde_json::from_str(&table)?;
    for row in table["events"][0]["rows"].as_array().context("the report has no rows")? {
        let (symbol, period) =
            row["symbol"].as_str().zip(row["period"].as_u64()).context("an odd row")?;
        *functions.entry(symbol.to_owned()).or_default() += period;
    }
    for line in report().arg("folded").read()?.lines() {
        let (stack, cost) = line.rsplit_once(' ').context("an odd stack")?;
        *stacks.entry(format!("cycles;{stack}")).or_default() += cost.parse::<u64>()?;
    }
    functions.retain(|_, cost| *cost > 0);
    Ok(())
}

fn on_spark(shell: &Shell, venv: &Path, script: &str) -> Result<String> {
    let python = venv.join("bin/python3");
    let home = cmd!(shell, "{python} {venv}/bin/find_spark_home.py").read()?;
    shell.write_file("queries.sql", script)?;
    let flags = SPARK_FLAGS.into_iter().flat_map(|flag| flag.splitn(2, '='));
    let output = cmd!(shell, "nice {home}/bin/spark-sql {flags...} -S -f queries.sql")
        .envs([
            ("SPARK_HOME", home.as_str()),
            ("SPARK_SCALA_VERSION", "2.13"),
            ("LC_ALL", "C.UTF-8"),
        ])
        .envs([("SPARK_LOCAL_IP", "127.0.0.1"), ("SPARK_LOCAL_HOSTNAME", "localhost")])
        .ignore_status()
        .output()?;
    ensure!(output.status.success(), "Spark failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn answers(text: &str) -> Vec<Answer> {
    let row = |line: &str| line.split('\t').map(str::to_owned).collect();
    let rows = |answer: &str| answer.lines().filter(|line| !line.is_empty()).map(row).collect();
    text.split(MARKER).map(rows).collect()
}

fn check(answers: &[Answer], functions: &Costs, stacks: &Costs) -> Result<()> {
    let [by_function, flame, regressions @ ..] = answers else { anyhow::bail!("too few answers") };
    let cost = |name: &str, cost: &str| Some((name.to_owned(), cost.parse().ok()?));
    let found: Option<Costs> =
        by_function.iter().map(|row| cost(row.get(2)?, row.get(3)?)).collect();
    ensure!(found.as_ref() == Some(functions), "{found:?} is not report's {functions:?}");
    let hosts = HOSTS.to_string();
    ensure!(by_function.iter().all(|row| row.last() == Some(&hosts)), "a host is missing");
    let lines = flame.iter().map(|row| row[0].rsplit_once(' ').and_then(|(a, b)| cost(a, b)));
    ensure!(
        lines.collect::<Option<Costs>>().as_ref() == Some(stacks),
        "the stacks are not report's"
    );
    let is_found = |answer: &Answer| {
        answer.first().is_some_and(|row| row[2] == FUNCTIONS[SLOWER] && row[7] == "higher")
    };
    ensure!(regressions.len() == 2 && regressions.iter().all(is_found), "missed: {regressions:?}");
    Ok(())
}
