//! A cargo that has the standard library for a target: from rustup, or else built from source.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use super::Tools;

const SOURCE: &str = "lib/rustlib/src";

pub(super) fn cargo<'a>(tools: &'a Tools, targets: &[&str]) -> Result<Cmd<'a>> {
    let shell = &tools.shell;
    let sysroot = PathBuf::from(cmd!(shell, "rustc --print sysroot").read()?);
    let are_installed = || targets.iter().all(|target| library_folder(&sysroot, target).is_dir());
    let install = || cmd!(shell, "rustup target add {targets...}").run().is_ok();
    if are_installed() || (install() && are_installed()) {
        return Ok(cmd!(shell, "cargo"));
    }

    let banner = cmd!(shell, "rustc --version").read()?;
    let version = banner.split(' ').nth(1).context("rustc does not give its version")?;
    let toolchain = tools.cache.entry(&format!("rust-{version}"), |copy| {
        copy_with_source(shell, &sysroot, version, copy)
    })?;
    for target in targets.iter().filter(|target| !library_folder(&toolchain, target).is_dir()) {
        build_library(shell, &toolchain, target)?;
    }
    cargo_of(shell, &toolchain)
}

fn library_folder(sysroot: &Path, target: &str) -> PathBuf {
    sysroot.join("lib/rustlib").join(target).join("lib")
}

fn cargo_of<'a>(shell: &'a Shell, toolchain: &Path) -> Result<Cmd<'a>> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::iter::once(toolchain.join("bin")).chain(std::env::split_paths(&inherited));
    // rustc takes its sysroot from where its own shared library was found.
    Ok(cmd!(shell, "{toolchain}/bin/cargo")
        .env("PATH", std::env::join_paths(folders)?)
        .env_remove("LD_LIBRARY_PATH"))
}

/// Makes a toolchain that we may add libraries to.
fn copy_with_source(shell: &Shell, sysroot: &Path, version: &str, copy: &Path) -> Result<()> {
    cmd!(shell, "cp -a --reflink=auto {sysroot}/bin {sysroot}/lib {copy}").run()?;
    if !copy.join(SOURCE).exists() {
        let prefix = copy.join("rust-src");
        cmd!(
            shell,
            "micromamba create -qy -p {prefix} -c conda-forge --no-deps rust-src={version}"
        )
        .run()
        .context("neither rustup nor micromamba can provide the standard library")?;
        std::os::unix::fs::symlink(prefix.join(SOURCE), copy.join(SOURCE))?;
    }
    Ok(())
}

fn build_library(shell: &Shell, toolchain: &Path, target: &str) -> Result<()> {
    let crates = if target.contains("-linux-") { "std,panic_unwind,test" } else { "core" };
    let scratch = tempfile::tempdir_in(toolchain)?;
    let _inside = shell.push_dir(scratch.path());
    shell.write_file("Cargo.toml", "[package]\nname = 'empty'\nedition = '2024'\n[workspace]\n")?;
    shell.write_file("src/lib.rs", "#![no_std]\n")?;
    cargo_of(shell, toolchain)?
        .args(["build", "--release", "--target-dir", "target", "--target", target])
        .arg(format!("-Zbuild-std={crates}"))
        .env("RUSTC_BOOTSTRAP", "1")
        .run()?;

    let built = shell.create_dir("built/lib")?;
    for file in shell.read_dir(format!("target/{target}/release/deps"))? {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if (name.ends_with(".rlib") || name.ends_with(".rmeta")) && !name.starts_with("libempty-") {
            shell.copy_file(&file, &built)?;
        }
    }
    // One rename, so that an interrupted build leaves no half of a library behind.
    Ok(std::fs::rename(scratch.path().join("built"), toolchain.join("lib/rustlib").join(target))?)
}
