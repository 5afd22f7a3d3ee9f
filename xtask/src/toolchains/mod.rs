//! Finds or fetches what building for other machines and emulating them takes: standard libraries,
//! C compilers, QEMU and guest systems. Only rustup installs anything outside the cache.

mod cache;
mod debian;
mod qemu;
mod rust;
mod system;

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Cmd, Shell};

pub(crate) use self::cache::Cache;
pub(crate) use self::system::GuestSystem;

/// rustc makes such a program position-independent too, on the targets where it can.
const STATIC: &str = "-Ctarget-feature=+crt-static";

/// An architecture that hwtally ships for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Arch {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
    Ppc64le,
}

impl Arch {
    pub(crate) const EMULATED: [Self; 2] = [Self::Aarch64, Self::Ppc64le];

    /// This machine's, if hwtally ships for it.
    pub(crate) fn host() -> Option<Self> {
        match std::env::consts::ARCH {
            "x86_64" => Some(Self::X86_64),
            "aarch64" => Some(Self::Aarch64),
            "powerpc64" if cfg!(target_endian = "little") => Some(Self::Ppc64le),
            _ => None,
        }
    }

    /// The name that `uname -m` gives.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
            Self::Ppc64le => "ppc64le",
        }
    }

    pub(crate) fn debian_name(self) -> &'static str {
        match self {
            Self::X86_64 => "amd64",
            Self::Aarch64 => "arm64",
            Self::Ppc64le => "ppc64el",
        }
    }

    /// The name that starts Rust's and GCC's target triples.
    fn triple_prefix(self) -> &'static str {
        match self {
            Self::Ppc64le => "powerpc64le",
            _ => self.name(),
        }
    }

    pub(crate) fn linux_target(self) -> String {
        format!("{}-unknown-linux-gnu", self.triple_prefix())
    }

    pub(crate) fn build_folder(self, profile: &str) -> PathBuf {
        let folder = if profile == "dev" { "debug" } else { profile };
        target_folder().join(self.linux_target()).join(folder)
    }
}

/// The way to every tool. Commands start in the workspace's root.
pub(crate) struct Tools {
    pub(crate) shell: Shell,
    pub(crate) cache: Cache,
}

impl Tools {
    pub(crate) fn new() -> Result<Self> {
        let shell = Shell::new()?;
        shell.change_dir(workspace());
        Ok(Self { shell, cache: Cache::open()? })
    }

    /// `cargo SUBCOMMAND --target …`, with each target's standard library in place.
    pub(crate) fn cargo(&self, subcommand: &str, targets: &[impl AsRef<str>]) -> Result<Cmd<'_>> {
        let targets: Vec<&str> = targets.iter().map(AsRef::as_ref).collect();
        let flags = targets.iter().flat_map(|target| ["--target", target]);
        // RUSTFLAGS would replace the flags that are set for each target.
        Ok(rust::cargo(self, &targets)?.arg(subcommand).args(flags).env_remove("RUSTFLAGS"))
    }

    /// The same for static Linux programs, which also need a C compiler and library.
    pub(crate) fn linux_cargo(&self, subcommand: &str, arches: &[Arch]) -> Result<Cmd<'_>> {
        let targets: Vec<_> = arches.iter().map(|arch| arch.linux_target()).collect();
        let mut cargo = self.cargo(subcommand, &targets)?;
        for (&arch, target) in arches.iter().zip(targets) {
            let variable = target.replace('-', "_");
            cargo = cargo
                .env(format!("CC_{variable}"), self.gcc(arch)?)
                .env(format!("AR_{variable}"), self.cross_program(arch, "ar")?)
                .env(target_setting(&target, "RUSTFLAGS"), STATIC);
            // Naming a linker for this machine would turn off rustc's quicker LLD.
            if Arch::host() != Some(arch) {
                cargo = cargo.env(target_setting(&target, "LINKER"), self.gcc(arch)?);
            }
        }
        Ok(cargo)
    }

    /// Builds static programs into [`Arch::build_folder`]. One cargo builds for every
    /// architecture, so that their long, single-threaded links overlap.
    pub(crate) fn build_static(
        &self,
        arches: &[Arch],
        profile: &str,
        flags: &[&str],
    ) -> Result<()> {
        let cargo = self.linux_cargo("build", arches)?;
        Ok(cargo.args(["--locked", "--profile", profile]).args(flags).run()?)
    }

    /// Starts a static program, under emulation if it is for another machine.
    pub(crate) fn run_static(&self, arch: Arch, program: &Path) -> Result<Cmd<'_>> {
        if Arch::host() == Some(arch) {
            return Ok(self.shell.cmd(program));
        }
        Ok(self.shell.cmd(self.qemu_user(arch)?).arg(program))
    }

    /// A debug build of hwtally for this machine.
    pub(crate) fn build_for_host(&self) -> Result<PathBuf> {
        self.shell.cmd("cargo").args(["build", "--quiet", "--package", "hwtally"]).quiet().run()?;
        Ok(target_folder().join("debug/hwtally"))
    }

    pub(crate) fn gcc(&self, arch: Arch) -> Result<PathBuf> {
        self.cross_program(arch, "gcc")
    }

    /// `gcc`, or one of the binary utilities that come with it.
    pub(crate) fn cross_program(&self, arch: Arch, program: &str) -> Result<PathBuf> {
        let triple = format!("{}-linux-gnu", arch.triple_prefix());
        let program = format!("{triple}-{program}");
        if let Some(found) = on_path(&program) {
            return Ok(found);
        }
        let folder = debian::unpack_cross_compiler(self, &triple, arch.debian_name())?;
        Ok(folder.join("bin").join(program))
    }

    /// The words that start the newest perf that Debian has.
    pub(crate) fn newest_perf(&self) -> Result<Vec<String>> {
        debian::newest_perf(self)
    }

    /// The emulator of a whole machine.
    pub(crate) fn qemu_system(&self, arch: &str) -> Result<Cmd<'_>> {
        qemu::system(self, arch)
    }

    /// The emulator of one Linux process.
    pub(crate) fn qemu_user(&self, arch: Arch) -> Result<PathBuf> {
        qemu::user(self, arch)
    }
}

pub(crate) fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Where cargo puts what it builds, and the tasks what they make.
pub(crate) fn target_folder() -> PathBuf {
    workspace().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The environment variable behind `target.<triple>.<key>` in cargo's configuration.
pub(crate) fn target_setting(target: &str, key: &str) -> String {
    format!("CARGO_TARGET_{}_{key}", target.replace('-', "_").to_uppercase())
}

fn on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// Fetches ahead of time what the other tasks would fetch on first use, and prints the folders of
/// the cross tools for `PATH`, where the tests look for them.
pub(crate) fn fetch(bare_targets: &[&str]) -> Result<()> {
    let tools = Tools::new()?;
    drop(tools.linux_cargo("build", &Arch::EMULATED)?);
    drop(tools.cargo("build", bare_targets)?);
    let mut folders = Vec::new();
    for arch in Arch::EMULATED {
        folders.extend([tools.gcc(arch)?, tools.qemu_user(arch)?].map(|it| it.with_file_name("")));
        GuestSystem::get(&tools, arch)?;
    }
    for arch in ["aarch64", "arm", "ppc64"] {
        drop(tools.qemu_system(arch)?);
    }
    println!("{}", std::env::join_paths(folders)?.display());
    Ok(())
}
