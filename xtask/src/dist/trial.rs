//! Installs each package as a user would, in a scratch folder outside the checkout, and runs it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use xshell::cmd;

use crate::toolchains::{Arch, Tools, target_folder, workspace};

pub(super) fn tarball(tools: &Tools, arch: Arch, file: &Path) -> Result<String> {
    let scratch = TempDir::new()?;
    let prefix = scratch.path();
    cmd!(tools.shell, "tar -xzf {file} -C {prefix} --strip-components=1").quiet().run()?;
    has_documents(prefix)?;
    Ok(format!("the tarball {}", runs(tools, arch, prefix)?))
}

pub(super) fn deb(tools: &Tools, arch: Arch, file: &Path) -> Result<String> {
    let scratch = TempDir::new()?;
    let root = scratch.path();
    tools.shell.create_dir(root.join("var/lib/dpkg"))?;
    cmd!(tools.shell, "dpkg --root={root} --log={root}/log --force-not-root,architecture,bad-path")
        .arg("--install")
        .arg(file)
        .output()?;
    has_documents(&root.join("usr"))?;
    Ok(format!("the .deb installs and {}", runs(tools, arch, &root.join("usr"))?))
}

pub(super) fn cargo_install(tools: &Tools) -> Result<String> {
    let scratch = TempDir::new()?;
    let (prefix, checkout) = (scratch.path(), workspace());
    let _outside = tools.shell.push_dir(prefix);
    cmd!(tools.shell, "cargo install --locked --git file://{checkout} hwtally --root {prefix}")
        .env("CARGO_TARGET_DIR", target_folder().join("install"))
        .run()?;
    let host = Arch::host().context("hwtally is not packaged for this machine")?;
    Ok(format!("what cargo install built {}", runs(tools, host, prefix)?))
}

fn has_documents(prefix: &Path) -> Result<()> {
    for file in ["man/man1/hwtally-stat.1.gz", "bash-completion/completions/hwtally"] {
        ensure!(prefix.join("share").join(file).is_file(), "{file} is missing");
    }
    Ok(())
}

/// qemu-user has no `perf_event_open`, so other machines' binaries run `demo` in the guests.
fn runs(tools: &Tools, arch: Arch, prefix: &Path) -> Result<String> {
    let line = if Arch::host() == Some(arch) { "demo" } else { "plan --cpu power10 -e cycles" };
    let _outside = tools.shell.push_dir(prefix);
    let hwtally = tools.run_static(arch, &prefix.join("bin/hwtally"))?;
    let output = hwtally.args(line.split(' ')).ignore_status().output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`hwtally {line}` ended with {}: {said}", output.status);
    Ok(format!("runs `{line}`"))
}
