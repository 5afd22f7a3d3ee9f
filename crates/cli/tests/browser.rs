//! The browser in a real terminal, which tmux provides: when it opens, and what it leaves behind.

#![expect(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod common;

use common::Folder;
use common::terminal::Terminal;
use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::data_source::DataSource;
use hwtally_format::record::misc;
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};
use rustix::process::Signal;

const HITM_LOAD: DataSource = DataSource(0x6_0080_0842);
const STORE: DataSource = DataSource(0x2_0008_0144);
const BROWSING: &str = "q quit";
const WARNING: &str = "warning: ";

/// Two threads update neighbouring words, in a binary that is not to be found.
fn planted() -> Folder {
    use SampleType as S;
    let memory = S::ADDR | S::WEIGHT | S::DATA_SRC;
    let sample_type = S::IP | S::TID | S::TIME | S::CPU | S::PERIOD | memory;
    let attr = Attr { sample_type, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() };
    let (folder, mut records) = (Folder::new(), Records::new(&attr, 1));
    let description = Description::new("x86_64", vec![Event::new("cycles", attr, 1)]);
    records.task(10, 10).time(1).exec("app").mmap2(&Mapping::code("/no/app", 0x1000..0x2000, 0));
    std::fs::write(folder.join("empty"), description.to_file(records.as_bytes()).unwrap()).unwrap();
    for nth in 0..80u32 {
        let (thread, data_source) = (nth % 2, if nth % 4 < 2 { HITM_LOAD } else { STORE });
        let (ip, address) = (0x1010 + u64::from(thread), 0x8040 + 8 * u64::from(thread));
        let (misc, period, weight) = (misc::USER, 1, 100);
        let sample =
            SampleFields { misc, ip, period, address, weight, data_source, ..Default::default() };
        records.task(10, 10 + thread).cpu(thread).time(10 + u64::from(nth)).sample(&sample);
    }
    let records = records.as_bytes();
    std::fs::write(folder.join("perf.data"), description.to_file(records).unwrap()).unwrap();
    std::fs::write(folder.join("pipe"), description.to_pipe(records).unwrap()).unwrap();
    folder
}

fn running(script: &str) -> Option<Terminal> {
    Terminal::in_folder(planted(), script)
}

#[test]
fn each_report_opens_it_and_prints_its_warnings_afterwards() {
    for (command, keys, screen, quit) in [
        ("report", "d", "object app", "q"),
        ("mem report --tui", "Tab", "[Functions]", "q"),
        ("c2c report", "Enter", "cache lines › 0x8040", "C-c"),
    ] {
        let Some(terminal) = running(&format!("run {command}")) else { return };
        terminal.shows(BROWSING).shows("(w): ").press(keys).shows(screen);
        terminal.press(quit).is_restored(0).shows(WARNING);
    }
}

#[test]
fn keys_work_when_the_recording_is_piped_in_and_after_a_resize() {
    let Some(terminal) = running("cat pipe | run report") else { return };
    terminal.shows("standard input › cycles").shows(BROWSING);
    terminal.tmux("resize-window -x 3 -y 2");
    terminal.press("Down").tmux("resize-window -x 60 -y 12");
    terminal.shows("2/2").shows(BROWSING).press("q").is_restored(0);
}

#[test]
fn signals_restore_the_terminal() {
    for signal in [Signal::TERM, Signal::HUP] {
        let Some(terminal) = running("run report") else { return };
        terminal.shows(BROWSING).signal(signal).is_restored(128 + signal.as_raw());
    }
}

#[test]
fn a_recording_that_shrinks_is_an_error_on_a_restored_terminal() {
    let Some(terminal) = running("run report") else { return };
    terminal.shows(BROWSING);
    std::fs::write(terminal.folder().join("perf.data"), "").unwrap();
    terminal.press("a").is_restored(1).shows("error: a file shrank");
}

#[test]
fn it_can_be_suspended_and_continued() {
    let Some(terminal) = running("run report; read -r line; fg; ended") else { return };
    terminal.shows(BROWSING).press("Down").shows("2/2");
    terminal.press("C-z").is_restored(128 + Signal::TSTP.as_raw());
    terminal.press("Enter").shows(BROWSING).shows("2/2").press("q").is_restored(0);
}

#[test]
fn it_stays_shut_when_something_asks_for_printing() {
    for (script, printed) in [
        ("run report --stdio", "# Overhead"),
        ("run report -t ,", "50.00%,"),
        ("run report --format csv", "cycles,"),
        ("run report -o out; cat out", "80 samples"),
        ("run report | cat", "80 samples"),
        ("export TERM=dumb; run report", "80 samples"),
        ("run report -i empty", "no samples"),
        ("run c2c report --fail-on-sharing=100", "From hardware samples"),
    ] {
        let Some(terminal) = running(script) else { return };
        terminal.shows(printed).is_restored(0);
    }
}

#[test]
fn tui_without_a_terminal_is_an_error() {
    let folder = planted();
    for command in ["report", "mem report", "c2c report"] {
        folder.hwtally(&format!("{command} --tui")).exits(1).says("to be a terminal");
    }
    folder.hwtally("report --tui -g folded").exits(2).says("leave out --tui");
}
