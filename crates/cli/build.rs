//! Links optimised builds so that they start quickly: statically, at a fixed address, and with the
//! functions that `stat` runs side by side. docs/building.md has the reasons.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The libraries that Rust's standard library asks for, and the archives that replace them.
const ARCHIVES: [(&str, &[&str]); 7] = [
    ("c", &["c", "gcc_eh", "gcc"]),
    ("dl", &["dl"]),
    ("gcc_s", &["gcc_eh", "gcc"]),
    ("m", &["m"]),
    ("pthread", &["pthread"]),
    ("rt", &["rt"]),
    ("util", &["util"]),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=link-order.txt");
    if setting("PROFILE") != "release" {
        return Ok(());
    }
    let folder = PathBuf::from(setting("OUT_DIR"));
    let is_ours_to_choose = setting("TARGET").ends_with("-linux-gnu")
        && !setting("CARGO_ENCODED_RUSTFLAGS").contains("crt-static");
    if is_ours_to_choose && !adopt(&folder, &link_statically(&folder)?)? {
        println!(
            "cargo::warning=linking dynamically, so hwtally will start more slowly; \
             install glibc's static libraries to mend that"
        );
    }
    adopt(&folder, &order_functions(&folder)?).map(drop)
}

/// `-C target-feature=+crt-static` cannot be set for one package, and set for all it breaks
/// procedural macros unless `--target` is given. So the linker is shown scripts under the names of
/// the shared libraries, which send it to the archives.
fn link_statically(folder: &Path) -> io::Result<Vec<String>> {
    for (library, archives) in ARCHIVES {
        let archives: Vec<_> = archives.iter().map(|name| format!("-l:lib{name}.a")).collect();
        let script = format!("GROUP({})\n", archives.join(" "));
        fs::write(folder.join(format!("lib{library}.so")), script)?;
    }
    Ok(vec![format!("-L{}", folder.display()), "-static".into(), "-no-pie".into()])
}

fn order_functions(folder: &Path) -> io::Result<Vec<String>> {
    let order = fs::read_to_string("link-order.txt")?;
    let symbols = order.lines().filter(|line| !line.starts_with('#'));
    let sections: Vec<_> =
        symbols.map(|symbol| format!(".text.{symbol} .text.unlikely.{symbol}")).collect();
    let sections = sections.join("\n");
    let script = format!("SECTIONS {{ .text.stat : {{ *({sections}) }} }} INSERT BEFORE .text;\n");
    let path = folder.join("order.ld");
    fs::write(&path, script)?;
    // Only LLD knows the second option. GNU ld would take minutes over the patterns.
    Ok(vec![format!("-T{}", path.display()), "-Wl,--no-warn-symbol-ordering".into()])
}

/// Has hwtally linked with `arguments` if an empty program can be, and says whether it can.
fn adopt(folder: &Path, arguments: &[String]) -> io::Result<bool> {
    let source = folder.join("empty.rs");
    fs::write(&source, "fn main() {}\n")?;
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.arg(source).arg("--out-dir").arg(folder).args(["--target", &setting("TARGET")]);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let links = rustc.status()?.success();
    for argument in arguments.iter().filter(|_| links) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(links)
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
