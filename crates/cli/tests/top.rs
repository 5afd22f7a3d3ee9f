//! `top`, on a program whose split is planted.

#![expect(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod common;

use common::terminal::Terminal;
use common::{Folder, needs_program};
use rustix::process::Signal;

/// Each page fault is a sample, so the split is exact on any machine: three quarters in `heavy`
/// and one in `light`, then all in `later` once the file of that name exists. With an argument,
/// it ends after so many rounds.
const PROGRAM: &str = r"
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
static volatile char *page;
#define FAULTS(name, count) void name(void) { \
    for (int i = 0; i < count; i++) { *page = 1; madvise((void *)page, 1, MADV_DONTNEED); } }
FAULTS(heavy, 30) FAULTS(light, 10) FAULTS(later, 40)
void both(void) { heavy(); light(); }
int main(int count, char **words) {
    alarm(120);
    page = mmap(0, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; count < 2 || round < atoi(words[1]); round++) {
        access(LATER, F_OK) ? both() : later();
        usleep(count < 2 ? 20000 : 1000);
    }
    return 7;
}
";
const FAULTS: &str = "-e page-faults:u -c 1";

fn planted() -> Option<Folder> {
    let folder = needs_program("gcc").then(Folder::new)?;
    std::fs::write(folder.join("split.c"), PROGRAM).unwrap();
    folder.run("gcc", r#"-O0 -fno-omit-frame-pointer '-DLATER="later"' -o split split.c"#).ok();
    Some(folder)
}

fn top(line: &str) -> Option<Terminal> {
    Terminal::in_folder(planted()?, &line.replace("TOP", &format!("run top {FAULTS} -d 0.2")))
}

/// The first percentage on the line of a function.
fn share(screen: &str, function: &str) -> Option<f64> {
    let rows = screen.lines().filter(|line| line.split_whitespace().any(|word| word == function));
    rows.flat_map(str::split_whitespace).find_map(|word| word.strip_suffix('%')?.parse().ok())
}

fn has_split(screen: &str) -> bool {
    let is_near =
        |name, wanted: f64| share(screen, name).is_some_and(|at| (at - wanted).abs() < 2.0);
    is_near("heavy", 75.0) && is_near("light", 25.0)
}

#[test]
fn stdio_counts_every_sample_and_ends_as_the_command_did() {
    let Some(folder) = planted() else { return };
    let flags = "--stdio -d 3600 -n -E 2 --sort comm,sym --dsos split";
    let run = folder.hwtally(&format!("top {FAULTS} {flags} ./split 100")).exits(7);
    let rows = run.stdout.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rows = rows.map(|row| Vec::from_iter(row.split_whitespace().skip(1)).join(" "));
    assert_eq!(Vec::from_iter(rows), ["3000 split [.] heavy", "1000 split [.] light"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 2, "it wrote a file");
}

#[test]
fn flags_that_cannot_work_are_refused() {
    let folder = Folder::new();
    folder.hwtally("top --sort mem true").exits(2).says("hwtally mem");
    folder.hwtally("top --children true").exits(2).says("add -g");
    folder.hwtally("top -d 0 true").exits(2).says("from 0.1");
    folder.hwtally("top ./missing").says("cannot run './missing'");
}

#[test]
fn the_profile_decays_except_while_it_is_paused() {
    let Some(terminal) = top("TOP ./split") else { return };
    terminal.waits_for("the split", has_split).press("p").shows("; paused");
    let before = terminal.screen();
    std::fs::write(terminal.folder().join("later"), "").unwrap();
    terminal.press("?").shows("Hold the profile still");
    std::thread::sleep(std::time::Duration::from_secs(1));
    terminal.shows("Hold the profile still").press("q").shows("; paused");
    assert_eq!(share(&terminal.screen(), "heavy"), share(&before, "heavy"));
    terminal.press("p").waits_for("both phases", |screen| {
        share(screen, "later").zip(share(screen, "heavy")).is_some_and(|(new, old)| new > old)
    });
    terminal.press("z").waits_for("one phase", |screen| share(screen, "later") == Some(100.0));
    terminal.press("q").is_restored(0);
}

#[test]
fn zooms_searches_and_open_callers_outlast_updates() {
    let script = "./split & echo $! >target; TOP --call-graph dwarf -p $!; kill $(cat target)";
    let Some(terminal) = top(script) else { return };
    terminal.waits_for("the split", has_split).press("d / light Enter Enter").shows("← both");
    let summary =
        |screen: &str| screen.lines().find(|line| line.contains("samples")).map(str::to_owned);
    let before = summary(&terminal.screen());
    terminal.press("z").shows("the latest interval only");
    terminal.waits_for("an update", |screen| summary(screen) != before);
    terminal.shows("object split").shows("← both");
    assert_eq!(share(&terminal.screen(), "heavy"), None);
    terminal.press("q").is_restored(0);
}

#[test]
fn the_last_profile_stays_when_the_command_ends() {
    let Some(terminal) = top("TOP ./split 20") else { return };
    terminal.shows("the target has ended").shows("heavy").press("q").is_restored(7);
}

#[test]
fn a_signal_ends_it_on_a_restored_terminal() {
    let Some(terminal) = top("TOP ./split") else { return };
    terminal.shows("heavy").signal(Signal::TERM).shows("restored, status");
    assert_eq!(terminal.tmux("display-message -p '#{alternate_on}'"), "0\n");
}
