//! Static binaries for each architecture, packed as tarballs and Debian packages and then tried.

mod licences;
mod package;
mod trial;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use self::package::Package;
use crate::emulator::Tally;
use crate::toolchains::{Arch, Tools, target_folder};

/// A choice of features, the machines that it is built for, and the most that its binary may weigh.
struct Flavour {
    name: &'static str,
    profile: &'static str,
    cargo_flags: &'static [&'static str],
    arches: &'static [Arch],
    most_bytes: u64,
}

const FULL: Flavour = Flavour {
    name: "hwtally",
    profile: "dist",
    cargo_flags: &[],
    arches: &[Arch::X86_64, Arch::Aarch64, Arch::Ppc64le],
    most_bytes: 20_000_000,
};
const BOARD: Flavour = Flavour {
    name: "hwtally-board",
    profile: "board",
    cargo_flags: &["--no-default-features"],
    arches: &[Arch::Aarch64],
    most_bytes: 10_000_000,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Build only for this architecture.
    arch: Option<Arch>,
    /// Build only this package.
    #[arg(long, value_parser = [FULL.name, BOARD.name])]
    package: Option<String>,
    /// Also try `cargo install --git` on the last commit, which builds everything once more.
    #[arg(long)]
    try_install: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let tools = Tools::new()?;
    let out = tools.shell.create_dir(target_folder().join("packages"))?;
    let mut tally = Tally::default();
    let is_wanted =
        |flavour: &&Flavour| args.package.as_ref().is_none_or(|name| name == flavour.name);
    for flavour in [&FULL, &BOARD].into_iter().filter(is_wanted) {
        let mut arches = flavour.arches.to_vec();
        arches.retain(|arch| args.arch.is_none_or(|wanted| wanted == *arch));
        if !arches.is_empty() {
            let flags = [&["--package", "hwtally"], flavour.cargo_flags].concat();
            tools.build_static(&arches, flavour.profile, &flags)?;
        }
        for arch in arches {
            let binary = arch.build_folder(flavour.profile).join("hwtally");
            let package = Package::stage(&tools, arch, flavour, &binary)?;
            let name = format!("{} for {}", flavour.name, arch.name());
            tally.record(&name, is_static(&tools, arch, &package.binary()));
            tally.record(&name, is_small(&package.binary(), flavour.most_bytes));
            tally.record(&name, trial::tarball(&tools, arch, &package.tarball(&out)?));
            tally.record(&name, trial::deb(&tools, arch, &package.deb(&out)?));
        }
    }
    if args.try_install {
        tally.record("hwtally", trial::cargo_install(&tools));
    }
    println!("The packages are in {}", out.display());
    tally.conclude()
}

/// The full binary for this machine, as it is before packing.
pub(crate) fn build_for_host() -> Result<PathBuf> {
    let arch = Arch::host().context("no package is made for this architecture")?;
    Tools::new()?.build_static(&[arch], FULL.profile, &["--package", "hwtally"])?;
    Ok(arch.build_folder(FULL.profile).join("hwtally"))
}

fn is_static(tools: &Tools, arch: Arch, binary: &Path) -> Result<String> {
    let readelf = tools.cross_program(arch, "readelf")?;
    let headers = cmd!(tools.shell, "{readelf} --program-headers --dynamic {binary}").read()?;
    ensure!(!headers.contains("INTERP") && !headers.contains("NEEDED"), "not static:\n{headers}");
    if headers.contains("Position-Independent") {
        return Ok("static and position-independent".to_owned());
    }
    // rustc's GNU targets for Arm and POWER cannot link a program that is both.
    ensure!(arch != Arch::X86_64, "linked at a fixed address:\n{headers}");
    Ok("static, at a fixed address".to_owned())
}

fn is_small(binary: &Path, most_bytes: u64) -> Result<String> {
    let bytes = binary.metadata()?.len();
    let size = format!("{:.2} MB, with a limit of {}", bytes as f64 / 1e6, most_bytes / 1_000_000);
    ensure!(bytes < most_bytes, size);
    Ok(size)
}
