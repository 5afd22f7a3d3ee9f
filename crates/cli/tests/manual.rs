//! The manual's examples run, its links lead somewhere, and its tables of flags tell the truth.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod common;

use std::path::{Path, PathBuf};

use common::{BINARY, Folder, Run};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths
        .chain([root.join("README.md")])
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

/// Each page's `sh` blocks are one script, run in an empty folder.
#[test]
fn the_examples_run() {
    let search_path = format!(
        "{}:{}",
        Path::new(BINARY).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut examples = 0;
    for (path, page) in pages() {
        let blocks: Vec<_> =
            page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        examples += blocks.len();
        let folder = Folder::new();
        let run = Run::of(
            folder.command("sh").args(["-exc", &blocks.concat()]).env("PATH", &search_path),
        );
        assert_eq!(run.code, Some(0), "{}:\n{}", path.display(), run.stderr);
    }
    assert!(examples > 10);
}

#[test]
fn the_links_lead_somewhere() {
    for (path, page) in pages() {
        let targets = page.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(path.with_file_name(target).exists(), "{}: {target}", path.display());
        }
    }
}

#[test]
fn the_flags_listed_for_perfs_users_are_or_are_not_there() {
    let (_, page) =
        pages().into_iter().find(|(path, _)| path.ends_with("coming-from-perf.md")).unwrap();
    let rows = page.lines().map(|line| line.split(" | ").collect::<Vec<_>>());
    let rows: Vec<_> =
        rows.filter(|cells| cells.len() == 3 && cells[1].starts_with("`-")).collect();
    assert!(rows.len() > 5);
    for cells in rows {
        let command = cells[0].trim_matches(['|', ' ', '`']);
        let help = common::hwtally(command.split(' ').chain(["--help"])).ok().stdout;
        let declarations = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
        let declared: Vec<_> =
            declarations.flat_map(|line| line.split([' ', ',', '[', '=', '.']).take(3)).collect();
        for (cell, is_supported) in [(cells[1], true), (cells[2], false)] {
            for flag in cell.split('`').filter(|word| word.starts_with('-')) {
                assert_eq!(declared.contains(&flag), is_supported, "{command} {flag}");
            }
        }
    }
}
