//! Machines, event strings and vendors' files, through the crate's public API.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as the test does")]

mod events {
    mod files;
    mod machines;
    mod placement;
    mod syntax;
    mod topdown;
}

use std::env;
use std::path::{Path, PathBuf};

use hwtally_events::{Encoding, Event, Machine, Missing, Source};

fn model(name: &str) -> Machine {
    Machine::from_model(name).unwrap()
}

/// Two core types, memory controllers with scaled events, and an event with a parameter.
fn fixture() -> Machine {
    Machine::from_folder(&fixture_path()).unwrap()
}

/// A built-in model, saved and changed. The machine reads the folder as it needs it.
fn changed(name: &str, change: impl FnOnce(&Path)) -> (Machine, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    model(name).save(folder.path()).unwrap();
    std::fs::remove_file(folder.path().join("machine.json")).unwrap();
    change(folder.path());
    (Machine::from_folder(folder.path()).unwrap(), folder)
}

fn replace_in(path: PathBuf, from: &str, to: &str) {
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(text.contains(from), "{text}");
    std::fs::write(path, text.replace(from, to)).unwrap();
}

fn fixture_path() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/saved-schema-1")
}

#[track_caller]
fn events(machine: &Machine, text: &str) -> Vec<Event> {
    let groups = machine.resolve(&[text]).unwrap_or_else(|error| panic!("{error}"));
    groups.into_iter().flat_map(|group| group.events).collect()
}

#[track_caller]
fn encoding(machine: &Machine, text: &str) -> Encoding {
    let event = events(machine, text).remove(0);
    event.encoding().unwrap_or_else(|| panic!("{event:?}")).clone()
}

#[track_caller]
fn missing(machine: &Machine, text: &str) -> Missing {
    match events(machine, text).remove(0).source {
        Source::Missing(missing) => missing,
        other => panic!("{text} is {other:?}"),
    }
}

/// `path`, if it exists. A user's machine may lack it; CI may not.
fn optional(what: &str, path: Option<PathBuf>) -> Option<PathBuf> {
    let path = path.filter(|path| path.exists());
    if path.is_none() {
        assert!(env::var_os("CI").is_none(), "CI must provide {what}");
        eprintln!("skipped: needs {what}");
    }
    path
}

fn linux_source() -> Option<PathBuf> {
    optional("HWTALLY_LINUX_SOURCE", env::var_os("HWTALLY_LINUX_SOURCE").map(PathBuf::from))
}

fn shared_machine(name: &str) -> Option<Machine> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/machines").join(name);
    optional("../shared", Some(path)).map(|path| Machine::from_folder(&path).unwrap())
}
