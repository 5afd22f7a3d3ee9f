//! `run` gives the functions of real runtimes by name, with no flags, and leaves nothing behind.

use std::fs;
use std::path::Path;

use super::workloads::*;
use crate::common::{BINARY, Folder, Run, needs, needs_program};

const JAVA: &str = r#"
public class Hot {
    static long hashIt(long h) { for (int i = 0; i < 100000; i++) h = h * 31 + (h >> 7); return h; }
    public static void main(String[] arguments) {
        long h = 1;
        for (int i = 0; i < 4000; i++) h = hashIt(h);
        System.out.println(ProcessHandle.current().pid() + " " + System.getProperty("mine") + " " + h);
    }
}"#;

const NODE: &str = "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }
    while (process.cpuUsage().user < 500000) fib(25);
    console.log(process.pid, process.title)";

const PYTHON: &str = "import os, time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
while time.process_time() < 0.3:
    for _ in range(200): fib(3)
print(os.getpid())";

fn run(folder: &Folder, line: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = folder.command(BINARY);
    command.args(["run", "-F", "499", "--format", "json", "-o", "result.json"]);
    Run::of(command.args(line.split(' ')).envs(variables.iter().copied())).ok()
}

fn percent(folder: &Folder, list: &str, name: &str) -> f64 {
    let result: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.join("result.json")).unwrap()).unwrap();
    let rows = result[list].as_array().unwrap().iter();
    let named = rows.filter(|row| row["symbol"].as_str().is_some_and(|it| it.contains(name)));
    named.map(|row| row["percent"].as_f64().unwrap()).sum()
}

fn assert_left_nothing(folder: &Folder, run: &Run) {
    let pid = run.stdout.split_whitespace().next().unwrap();
    for name in [format!("perf-{pid}.map"), format!("jit-{pid}.dump")] {
        assert!(!Path::new("/tmp").join(&name).exists(), "{name}");
    }
    for entry in folder.path().read_dir().unwrap() {
        let name = entry.unwrap().file_name();
        assert!(!name.to_string_lossy().contains(pid), "{name:?}");
    }
}

#[test]
fn java() {
    if !needs_program("javac") {
        return;
    }
    let folder = Folder::new();
    fs::write(folder.join("Hot.java"), JAVA).unwrap();
    folder.run("javac", "Hot.java").ok();
    let ran = run(&folder, "-- java Hot", &[("JAVA_TOOL_OPTIONS", "-Dmine=kept")]);
    let ran = ran.says("perf support of Java").prints(" kept ");
    assert!(percent(&folder, "functions", "Hot.") > 30.0);
    assert_left_nothing(&folder, &ran);
    assert!(share(&stacks(&folder, ""), "hashIt") > 0);

    run(&folder, "--no-runtime-support -- java Hot", &[]).says("Compiler.perfmap");
    assert!(percent(&folder, "functions", "[generated code]") > 30.0);
}

#[test]
fn node() {
    if !needs_program("node") {
        return;
    }
    let folder = Folder::new();
    fs::write(folder.join("hot.js"), NODE).unwrap();
    let ran =
        run(&folder, "--call-graph dwarf -- node hot.js", &[("NODE_OPTIONS", "--title=kept")]);
    let ran = ran.says("perf support of Node").prints(" kept");
    assert!(percent(&folder, "functions", "fib") > 20.0);
    assert_left_nothing(&folder, &ran);
    let stacks = stacks(&folder, "");
    assert!(stacks.stdout.lines().any(|stack| stack.matches("fib").count() > 5), "{stacks:?}");
}

#[test]
fn python() {
    let folder = Folder::new();
    // A name on PATH may be a version manager's script, whose start would outweigh the program.
    let check = "import sys, sysconfig; assert sysconfig.get_config_var('PY_HAVE_PERF_TRAMPOLINE'); \
        print(sys.executable, end='')";
    let interpreter = |name: &str| {
        let output = folder.command(name).args(["-c", check]).output().ok()?;
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    };
    let names = ["python3", "python3.15", "python3.14", "python3.13", "python3.12"];
    let Some(python) = names.into_iter().find_map(interpreter) else {
        needs("Python 3.12 or later", false);
        return;
    };
    fs::write(folder.join("hot.py"), PYTHON).unwrap();
    let ran = run(&folder, &format!("-- {python} hot.py"), &[]).says("perf support of Python");
    assert!(percent(&folder, "python_functions", "fib:") > 10.0);
    assert_left_nothing(&folder, &ran);

    run(&folder, &format!("--no-runtime-support -- {python} hot.py"), &[]).says("-X perf");
}
