//! The recordings that are timed. Each is made once and kept in target/bench.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// Exercises the interpreter for so many CPU seconds, through a few levels of its C stack.
const PYTHON: &str = "
import json, re, sys, time
def work(depth):
    if depth:
        return sum(map(work, [depth - 1] * 2))
    rows = [{'id': n, 'name': 'row %d' % n} for n in range(200)]
    text = json.dumps(sorted(rows, key=lambda row: row['name']))
    return len(re.findall(r'\\d+', text)) + len(json.loads(text))
while time.process_time() < float(sys.argv[1]):
    work(3)
";

#[derive(Clone, Copy)]
pub(super) enum Input {
    /// 1M memory samples.
    Synthetic,
    /// 10M of them.
    LargeSynthetic,
    /// Some 300k samples of rustc, or more on a slow machine, with frame-pointer stacks.
    Compiler,
    /// About 300k samples of Python, with 8 KiB of stack each.
    Interpreter,
}

pub(super) struct Inputs {
    pub(super) root: PathBuf,
    pub(super) folder: PathBuf,
}

/// The command line of a Python program that is busy for `seconds`.
pub(super) fn busy_interpreter(seconds: &str) -> [&str; 4] {
    ["python3", "-c", PYTHON, seconds]
}

impl Inputs {
    /// The recording's name in the folder.
    pub(super) fn get(&self, input: Input) -> Result<String> {
        let name = match input {
            Input::Synthetic => "synthetic-1m.data",
            Input::LargeSynthetic => "synthetic-10m.data",
            Input::Compiler => "compiler.data",
            Input::Interpreter => "interpreter.data",
        };
        if !self.folder.join(name).exists() {
            self.make(input, "partial.data").with_context(|| format!("cannot make {name}"))?;
            std::fs::rename(self.folder.join("partial.data"), self.folder.join(name))?;
        }
        Ok(name.to_owned())
    }

    fn make(&self, input: Input, path: &str) -> Result<()> {
        let shell = Shell::new()?;
        shell.change_dir(&self.folder);
        let synthesise = self.root.join("../shared/tools/synth-mem-recording");
        let record = cmd!(shell, "perf record -q -N -e cpu-clock -m 16M -o {path}").quiet();
        let command = match input {
            Input::Synthetic => cmd!(shell, "{synthesise} {path} --samples 1000000"),
            Input::LargeSynthetic => cmd!(shell, "{synthesise} {path} --samples 10000000"),
            Input::Compiler => {
                shell.remove_path("compiled")?;
                let build = "cargo build -q -j1 --release --target-dir compiled -p hwtally-power -p hwtally-pmuv3 -p hwtally-imx9-ddr";
                record.args("-g -F 10000 --".split(' ').chain(build.split(' ')))
            }
            Input::Interpreter => record
                .args("--call-graph dwarf -F 20000 --".split(' '))
                .args(busy_interpreter("15")),
        };
        Ok(command.quiet().ignore_stdout().run()?)
    }
}
