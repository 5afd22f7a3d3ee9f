//! The notices that a static binary must carry for the code linked into it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::Flavour;
use crate::toolchains::{Arch, Tools};

const PREFACE: &str = "\
hwtally is offered under the MIT licence or the Apache License 2.0, at your choice: see
LICENSE-MIT and LICENSE-APACHE.

This binary is statically linked. It includes Rust's standard library (MIT or Apache-2.0), the GNU
C Library (LGPL-2.1-or-later) and GCC's runtime (GPL-3.0-or-later with the GCC Runtime Library
Exception). To link it with another C library, build it from source as docs/building.md describes.

It also includes these crates, whose licence texts follow:

";

pub(super) fn notices(tools: &Tools, arch: Arch, flavour: &Flavour) -> Result<String> {
    let shell = &tools.shell;
    let target = arch.linux_target();
    let linked =
        cmd!(shell, "cargo tree --locked --package hwtally --target {target} --prefix none")
            .args(["--edges", "normal,no-proc-macro"])
            .args(flavour.cargo_flags)
            .read()?;
    let metadata =
        cmd!(shell, "cargo metadata --locked --format-version 1 --filter-platform {target}");
    let metadata: Value = serde_json::from_str(&metadata.read()?)?;

    let mut notices = PREFACE.to_owned();
    let mut users_by_text = BTreeMap::<String, Vec<String>>::new();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let field = |key: &str| {
            package[key].as_str().with_context(|| format!("{} has no {key}", package["id"]))
        };
        let name = format!("{} v{}", field("name")?, field("version")?);
        let is_linked = linked.lines().any(|line| line.trim_end_matches(" (*)") == name);
        if is_linked {
            writeln!(notices, "  {name}: {}", field("license")?)?;
            for text in
                licence_texts(shell, &Path::new(field("manifest_path")?).with_file_name(""))?
            {
                users_by_text.entry(text).or_default().push(name.clone());
            }
        }
    }
    for (text, users) in users_by_text {
        write!(notices, "\n{}\n{}\n\n{text}\n", "=".repeat(80), users.join("\n"))?;
    }
    Ok(notices)
}

fn licence_texts(shell: &Shell, folder: &Path) -> Result<Vec<String>> {
    let is_notice = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        file.is_file() && ["LICEN", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start))
    };
    let files = shell.read_dir(folder)?.into_iter().filter(|file| is_notice(file));
    files.map(|file| Ok(shell.read_file(file)?.trim_end().to_owned())).collect()
}
