//! Shell completions and manual pages.

mod common;

use common::{Folder, Run, needs_program};

#[test]
fn bash_completes_commands_and_flags() {
    if !needs_program("bash") {
        return;
    }
    let folder = Folder::new();
    let script = folder.hwtally("generate completions bash").ok().stdout;
    std::fs::write(folder.join("completions"), script).unwrap();
    let complete = |before: &str, word: &str| {
        let line = format!(
            "source ./completions; COMP_WORDS=({before} {word}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _hwtally hwtally {word} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[*]}}"
        );
        Run::of(folder.command("bash").args(["-c", &line])).ok().stdout
    };
    assert_eq!(complete("hwtally", "doc"), "doctor\n");
    assert_eq!(complete("hwtally stat", "--rer"), "--rerun\n");
}

#[test]
fn every_command_has_a_manual_page() {
    let folder = Folder::new();
    folder.hwtally("generate man share/man1").ok();
    let page = |name: &str| std::fs::read_to_string(folder.join(format!("share/man1/{name}.1")));

    let help = folder.hwtally("--help").ok().stdout;
    let rows = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = rows.map_while(|row| row.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).collect();
    assert!(names.contains(&"c2c"), "{help}");
    for name in names {
        assert!(page(&format!("hwtally-{name}")).is_ok(), "{name} has no page");
    }
    assert!(page("hwtally-stat").unwrap().contains(r"\-\-rerun"));
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let folder = Folder::new();
    std::fs::write(folder.join("file"), "").unwrap();
    folder.hwtally("generate man file/man1").exits(1).says("into file/man1");
    folder.hwtally("generate completions cmd").exits(2).says("bash");
}
