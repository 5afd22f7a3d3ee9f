//! Runs hwtally as an ordinary user, whoever runs the benchmark.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

/// `nobody` keeps its access to root's files, where the checkout and the toolchains may be. That
/// gives it no right to events, locked memory or other processes.
const AS_NOBODY: &str = r#"#!/bin/sh
folder=${0%/*}
exec setpriv --reuid=65534 --regid=65534 --clear-groups \
    --inh-caps=+dac_override --ambient-caps=+dac_override \
    env HOME="$folder" "$folder/binary" "$@"
"#;

/// A program that takes the arguments of `hwtally`. Its home is a folder within `folder`.
pub(super) fn hwtally(hwtally: &Path, folder: &Path) -> Result<PathBuf> {
    if !rustix::process::geteuid().is_root() {
        return Ok(hwtally.to_owned());
    }
    let (shell, home) = (Shell::new()?, folder.join("nobody"));
    shell.remove_path(&home)?;
    shell.write_file(home.join("hwtally"), AS_NOBODY)?;
    shell.change_dir(&home);
    cmd!(shell, "ln -s {hwtally} binary").quiet().run()?;
    cmd!(shell, "chown 65534 .").quiet().run()?;
    cmd!(shell, "chmod +x hwtally").quiet().run()?;
    Ok(home.join("hwtally"))
}
