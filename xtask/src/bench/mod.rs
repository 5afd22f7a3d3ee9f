//! Runs hwtally and its peers in turn on the same inputs, checks that their answers agree, and
//! prints the ratios. A missed target is reported and is no failure; a disagreement is one.

mod agreement;
mod cases;
mod causes;
mod diff;
mod inputs;
mod memory;
mod recorder;
mod resolving;
mod skid;
mod timing;
mod unprivileged;
mod waits;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cases::{CASES, Case};
use inputs::{Input, Inputs};
use timing::{BUDGET, Cost, Runner};
use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only these: a case's name, `causes`, `memory`, `recorder`, `run`, `samply`, `scale`, `skid`, `verdicts` or `waits` [default: all].
    names: Vec<String>,
    /// Time the binary of the packages, in place of a plain release build.
    #[arg(long, conflicts_with = "binary")]
    dist: bool,
    /// Time this binary, and build none.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// For `causes` and `memory`: only the programs whose paths contain one of these, such as `.go` or `innocent`.
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    programs: Vec<String>,
    /// Compare with this perf [default: Debian's newest, which is fetched into the cache].
    #[arg(long, value_name = "PATH")]
    perf: Option<String>,
    /// Give up on a peer after this many seconds.
    #[arg(long, value_name = "SECONDS", default_value_t = 150)]
    patience: u64,
}

struct Bench {
    hwtally: PathBuf,
    /// The words that start perf.
    perf: Vec<String>,
    inputs: Inputs,
    runner: Runner,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let known = || {
        CASES.iter().map(|case| case.name).chain([
            "causes", "memory", "recorder", "run", "samply", "scale", "skid", "verdicts", "waits",
        ])
    };
    for name in &args.names {
        ensure!(
            known().any(|known| known == name),
            "no case is named {name}; choose from {:?}",
            known().collect::<Vec<_>>()
        );
    }
    let wanted = |name: &str| args.names.is_empty() || args.names.iter().any(|asked| asked == name);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?;
    let shell = Shell::new()?;
    shell.change_dir(&root);
    let hwtally = match &args.binary {
        Some(path) => path.canonicalize()?,
        None if args.dist => crate::dist::build_for_host()?,
        None => {
            cmd!(shell, "cargo build --release --quiet").run()?;
            root.join("target/release/hwtally")
        }
    };
    let folder = shell.create_dir("target/bench")?;
    let needs_perf = wanted("recorder") || CASES.iter().any(|case| wanted(case.name));
    let perf = match &args.perf {
        None if needs_perf => crate::toolchains::Tools::new()?.newest_perf()?,
        given => vec![given.clone().unwrap_or_else(|| "perf".to_owned())],
    };
    let (program, words) = (&perf[0], &perf[1..]);
    let version = cmd!(shell, "{program} {words...} --version").read();
    let bench = Bench {
        hwtally,
        perf,
        runner: Runner { folder: folder.clone(), patience: Duration::from_secs(args.patience) },
        inputs: Inputs { root: root.clone(), folder },
    };

    println!("{}; {} CPUs\n", version?, std::thread::available_parallelism()?);
    if wanted("samply") || CASES.iter().any(|case| wanted(case.name)) {
        println!(
            "| Case | Peer | hwtally | Faster | Target | Peer's memory | hwtally's | Target |"
        );
        println!("|---|---|---|---|---|---|---|---|");
    }
    for case in CASES.iter().filter(|case| wanted(case.name)) {
        bench.compare(case)?;
    }
    if wanted("samply") {
        bench.against_samply()?;
    }
    if wanted("report") {
        cmd!(shell, "cargo build --release --quiet -p hwtally-recording --example floor")
            .quiet()
            .run()?;
        let input = bench.inputs.get(Input::Synthetic)?;
        let floor =
            bench.runner.median(&root.join("target/release/examples/floor"), &[&input], "floor")?;
        println!("\nThe floor for `report`: {}", floor.time());
    }
    if wanted("scale") {
        bench.scale()?;
    }
    let unprivileged = unprivileged::hwtally(&bench.hwtally, &bench.runner.folder)?;
    if wanted("causes") {
        causes::score(&unprivileged, &root, &args.programs)?;
    }
    if wanted("memory") {
        memory::score(&unprivileged, &root, &args.programs)?;
    }
    if wanted("waits") {
        waits::measure(&unprivileged, &root)?;
    }
    if wanted("verdicts") {
        diff::score(&bench.hwtally, &root)?;
    }
    if wanted("run") {
        resolving::measure(&unprivileged, &bench.runner, &root)?;
    }
    if wanted("skid") {
        skid::score(&bench.hwtally, &root)?;
    }
    if wanted("recorder") {
        recorder::compare(&bench.hwtally, &bench.perf, &bench.runner)?;
        recorder::compare_top(&bench.hwtally, &bench.perf, &bench.runner)?;
    }
    Ok(())
}

impl Bench {
    fn run(&self, program: &Path, line: &str, input: Option<Input>, label: &str) -> Result<Cost> {
        self.runs((program, &[]), line, input, label).map(Cost::median)
    }

    fn runs(
        &self,
        (program, first_words): (&Path, &[String]),
        line: &str,
        input: Option<Input>,
        label: &str,
    ) -> Result<Vec<Cost>> {
        let path = input.map(|input| self.inputs.get(input)).transpose()?;
        let line = match path {
            Some(path) if line.contains("INPUT") => line.replace("INPUT", &path),
            Some(path) => format!("{line} -i {path}"),
            None => line.to_owned(),
        };
        let words = first_words.iter().map(String::as_str).chain(line.split(' '));
        self.runner.runs(program, &words.collect::<Vec<_>>(), label)
    }

    fn compare(&self, case: &Case) -> Result<()> {
        let (start, mut ours, mut theirs) = (Instant::now(), Vec::new(), Vec::new());
        let perf = (Path::new(&self.perf[0]), &self.perf[1..]);
        // A turn at a quick case may fall wholly within a slow spell of the machine.
        while ours.is_empty() || start.elapsed() < BUDGET {
            ours.extend(self.runs((&self.hwtally, &[]), case.line, case.input, "ours")?);
            theirs.extend(self.runs(perf, case.line, case.input, "theirs")?);
        }
        let (ours, theirs) = (Cost::median(ours), Cost::median(theirs));
        if let Some(check) = case.check.filter(|_| theirs.finished) {
            check(&self.runner.output("ours")?, &self.runner.output("theirs")?).map_err(
                |error| error.context(format!("hwtally and perf disagree on `{}`", case.line)),
            )?;
        }
        print_row(case.name, &theirs, &ours, case.faster, case.smaller);
        Ok(())
    }

    fn against_samply(&self) -> Result<()> {
        let input = self.inputs.get(Input::Interpreter)?;
        let line = ["import", "--save-only", "-o", "samply.json.gz", &input];
        match self.runner.median(Path::new("samply"), &line, "theirs") {
            Ok(theirs) => {
                let ours = self.run(
                    &self.hwtally,
                    "report --stdio --children",
                    Some(Input::Interpreter),
                    "ours",
                )?;
                print_row("samply", &theirs, &ours, 2.0, None);
            }
            Err(error) => println!("| samply | not run: {error} |"),
        }
        Ok(())
    }

    fn scale(&self) -> Result<()> {
        println!(
            "\n| At 10M samples | Time | Against 1M | Target | Memory | Target |\n|---|---|---|---|---|---|"
        );
        for (line, most_megabytes) in
            [("report --stdio", 200), ("script", 200), ("c2c report --stdio", 600)]
        {
            let small = self.run(&self.hwtally, line, Some(Input::Synthetic), "ours")?;
            let large = self.run(&self.hwtally, line, Some(Input::LargeSynthetic), "ours")?;
            let growth = large.wall.div_duration_f64(small.wall);
            println!(
                "| `{line}` | {} | {growth:.1}× | 11×{} | {} MB | {most_megabytes} MB{} |",
                large.time(),
                verdict(growth <= 11.0),
                large.megabytes,
                verdict(large.megabytes < most_megabytes),
            );
        }
        Ok(())
    }
}

fn verdict(met: bool) -> &'static str {
    if met { "" } else { " (missed)" }
}

fn print_row(name: &str, theirs: &Cost, ours: &Cost, faster: f64, smaller: Option<u64>) {
    let ratio = theirs.wall.div_duration_f64(ours.wall);
    let over = if theirs.finished { "" } else { "over " };
    let memory_target = smaller.map_or_else(String::new, |smaller| {
        let share = if smaller == 1 { "less".to_owned() } else { format!("1/{smaller}") };
        format!("{share}{}", verdict(ours.megabytes * smaller <= theirs.megabytes))
    });
    println!(
        "| {name} | {over}{} | {} | {over}{ratio:.1}× | {faster}×{} | {} MB | {} MB | {memory_target} |",
        theirs.time(),
        ours.time(),
        verdict(ratio >= faster),
        theirs.megabytes,
        ours.megabytes,
    );
}
