//! The command lines of the tools that call perf, run through a link of that name. Each test reads
//! the output as its tool does.
//!
//! Lines that need a PMU are tested against the simulated kernel, beside `stat`'s layouts and in
//! the `linux` crate. Those that measure a whole machine are among the guests' checks.

mod counts;
mod real_tools;
mod samples;

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{BINARY, Folder, Run, needs_program};

/// Spends a tenth of a second of CPU time in `hot`, or with an argument goes on for a minute.
const APP: &str = "#include <time.h>
volatile long sink;
__attribute__((noinline)) void hot(void) { for (long i = 0; i < 1000000; i++) sink += i; }
int main(int count, char **words) { while (clock() < (count > 1 ? 60000000 : 100000)) hot(); }
";

/// A folder with `bin/perf`.
pub(super) struct Linked(pub(super) Folder);

impl Linked {
    pub(super) fn new(folder: Folder) -> Self {
        std::fs::create_dir(folder.join("bin")).unwrap();
        std::os::unix::fs::symlink(BINARY, folder.join("bin/perf")).unwrap();
        Self(folder)
    }

    /// With `./app` too.
    fn with_app() -> Option<Self> {
        let linked = needs_program("gcc").then(|| Self::new(Folder::new()))?;
        std::fs::write(linked.0.join("app.c"), APP).unwrap();
        // Without optimisation even a leaf has a frame pointer.
        linked.0.run("gcc", "-O0 -g -Wl,--emit-relocs app.c -o app").ok();
        Some(linked)
    }

    fn link(&self) -> PathBuf {
        self.0.join("bin/perf")
    }

    /// Runs a shell's `line`, which must succeed, with the link first on `PATH`.
    #[track_caller]
    pub(super) fn sh(&self, line: &str) -> Run {
        self.try_sh(line).ok()
    }

    fn try_sh(&self, line: &str) -> Run {
        let path = format!("{}:{}", self.0.join("bin").display(), std::env::var("PATH").unwrap());
        Run::of(self.0.command("sh").args(["-c", line]).env("PATH", path).env("LC_ALL", "C"))
    }

    fn spawn(&self, line: &str) -> Running {
        let mut command = self.0.command(self.link());
        Running(command.args(shlex::split(line).unwrap()).stdin(Stdio::null()).spawn().unwrap())
    }

    fn spawn_app(&self) -> Running {
        Running(self.0.command(self.0.join("app")).arg("long").spawn().unwrap())
    }

    /// Makes the FIFOs `ctl` and `ack`.
    fn controller(&self) -> Controller {
        self.sh("mkfifo ctl ack");
        let open = |name| File::options().read(true).write(true).open(self.0.join(name)).unwrap();
        Controller { commands: open("ctl"), acks: open("ack") }
    }
}

/// A process that does not outlive its test.
struct Running(Child);

impl Running {
    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    fn interrupt(mut self) {
        self.signal(Signal::INT);
        self.0.wait().unwrap();
    }

    fn cpu_time(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id())).unwrap();
        let ticks = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
        Duration::from_millis(10 * ticks.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
    }

    /// Waits until it has used that much more CPU time.
    fn works_for(&self, milliseconds: u64) {
        let goal = self.cpu_time() + Duration::from_millis(milliseconds);
        wait_until("the program has run", || self.cpu_time() >= goal);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Controller {
    commands: File,
    acks: File,
}

impl Controller {
    #[track_caller]
    fn send(&mut self, command: &str) {
        self.commands.write_all(format!("{command}\n").as_bytes()).unwrap();
        wait_until("it is acknowledged", || rustix::io::ioctl_fionread(&self.acks).unwrap() >= 5);
        let mut answer = [0; 5];
        self.acks.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"ack\n\0");
    }
}

#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(50);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn the_version_has_perfs_shape_and_our_name() {
    let linked = Linked::new(Folder::new());
    // toplev reads the third word as numbers, and ocperf matches the start.
    let version = linked.sh("perf --version").prints("hwtally").stdout;
    assert!(regex_lite::Regex::new(r"^perf version \d+\.\d+\.").unwrap().is_match(&version));
    let options = linked.sh("perf version --build-options").prints(&version);
    // hotspot.
    options.prints("zstd: [ on  ]").prints("aio: [ on  ]").prints("libtraceevent: [ on  ]");
    linked.sh("perf record --help").prints("--switch-events").prints("--sample-cpu");
    // cargo-flamegraph.
    linked.sh("perf --help").prints("record");
    assert!(linked.0.hwtally("--version").ok().stdout.starts_with("hwtally "));
}

#[test]
fn a_command_that_only_perf_has_names_what_to_use() {
    let linked = Linked::new(Folder::new());
    for command in ["sched record true", "lock contention", "trace true"] {
        linked.try_sh(&format!("perf {command}")).exits(2).says("`hwtally waits");
    }
    linked.0.hwtally("probe --add main").exits(2).says("uprobe_events");
}
