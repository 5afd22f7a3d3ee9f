//! Downloads Debian's packages with a private apt state: no root, and nothing is installed.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;
use xshell::{Cmd, Shell, cmd};

use super::Tools;

const MIRROR: &str = "HWTALLY_DEBIAN_MIRROR";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// One release and its backports, for one architecture.
pub(super) struct Apt<'a> {
    shell: &'a Shell,
    state: TempDir,
    release: String,
    arch: String,
}

impl<'a> Apt<'a> {
    pub(super) fn new(shell: &'a Shell, release: &str, arch: &str) -> Result<Self> {
        let state = TempDir::new()?;
        for folder in ["lists/partial", "cache/archives/partial"] {
            fs::create_dir_all(state.path().join(folder))?;
        }
        let source = format!("deb [signed-by={KEYRING}] {} {release}", mirror(shell)?);
        let sources = format!("{source} main\n{source}-backports main\n");
        fs::write(state.path().join("sources.list"), sources)?;
        fs::write(state.path().join("status"), "")?;
        let apt = Self { shell, state, release: release.to_owned(), arch: arch.to_owned() };
        apt.command().args(["update", "--error-on=any"]).run()?;
        Ok(apt)
    }

    fn for_host(shell: &'a Shell) -> Result<Self> {
        Self::new(shell, &host_release()?, &cmd!(shell, "dpkg --print-architecture").read()?)
    }

    fn unpack(self, packages: &[impl AsRef<OsStr>], folder: &Path) -> Result<()> {
        fs::copy("/var/lib/dpkg/status", self.state.path().join("status"))?;
        self.extract(packages, folder)?;
        write_launchers(self.shell, folder)
    }

    fn extract(&self, packages: &[impl AsRef<OsStr>], folder: &Path) -> Result<()> {
        let shell = self.shell;
        self.install().args(["--download-only", "--reinstall"]).args(packages).run()?;
        for file in shell.read_dir(self.state.path().join("cache/archives"))? {
            if file.extension().is_some_and(|extension| extension == "deb") {
                cmd!(shell, "dpkg-deb --extract {file} {folder}/root").quiet().run()?;
            }
        }
        Ok(())
    }

    fn command(&self) -> Cmd<'a> {
        let state = self.state.path().display();
        let arch = &self.arch;
        let options = [
            format!("Dir::Etc::SourceList={state}/sources.list"),
            "Dir::Etc::SourceParts=-".to_owned(),
            format!("Dir::State::Lists={state}/lists"),
            format!("Dir::State::status={state}/status"),
            format!("Dir::State::extended_states={state}/extended_states"),
            format!("Dir::Cache={state}/cache"),
            format!("APT::Architecture={arch}"),
            format!("APT::Architectures={arch}"),
            "APT::Install-Recommends=false".to_owned(),
            "Acquire::Retries=3".to_owned(),
        ];
        let options = options.map(|option| format!("-o{option}"));
        cmd!(self.shell, "apt-get -qq {options...}").quiet()
    }

    fn install(&self) -> Cmd<'a> {
        self.command().args(["install", "-t", &format!("{}-backports", self.release)])
    }

    /// The names of the packages that installing `package` would bring.
    pub(super) fn closure(&self, package: &str) -> Result<Vec<String>> {
        let plan = self.install().args(["--simulate", package]).read()?;
        let names = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        Ok(names.map(str::to_owned).collect())
    }

    /// Downloads one package, without those that it depends on.
    pub(super) fn download(&self, package: &str) -> Result<PathBuf> {
        let folder = self.state.path().join(package);
        fs::create_dir(&folder)?;
        let _inside = self.shell.push_dir(&folder);
        self.command().args(["download", package]).run()?;
        let file = self.shell.read_dir(&folder)?.into_iter().next();
        file.with_context(|| format!("apt-get downloaded nothing for {package}"))
    }
}

/// Unpacks `packages`, and those of their dependencies that this machine lacks, into the cache.
/// Their programs are started through the scripts in the entry's `bin`.
pub(super) fn unpack_for_host(tools: &Tools, name: &str, packages: &[&str]) -> Result<PathBuf> {
    tools.cache.entry(name, |folder| Apt::for_host(&tools.shell)?.unpack(packages, folder))
}

/// The same for a cross compiler and its C library. Every part that belongs to the target is
/// unpacked, installed or not, because the folder is the compiler's sysroot.
pub(super) fn unpack_cross_compiler(tools: &Tools, triple: &str, arch: &str) -> Result<PathBuf> {
    let triple = triple.replace('_', "-");
    tools.cache.entry(&triple, |folder| {
        let apt = Apt::for_host(&tools.shell)?;
        let mut packages = apt.closure(&format!("gcc-{triple}"))?;
        packages.extend(apt.closure(&format!("libc6-dev-{arch}-cross"))?);
        packages.retain(|name| name.contains(&triple) || name.ends_with("-cross"));
        apt.unpack(&packages, folder)
    })
}

/// It is from a later release than this machine's may be, so it comes with all its libraries and is
/// started by their loader. A script in front of that would be timed with it.
pub(super) fn newest_perf(tools: &Tools) -> Result<Vec<String>> {
    const RELEASE: &str = "trixie";
    let shell = &tools.shell;
    let folder = tools.cache.entry(&format!("perf-{RELEASE}"), |folder| {
        let arch = cmd!(shell, "dpkg --print-architecture").read()?;
        Apt::new(shell, RELEASE, &arch)?.extract(&["linux-perf"], folder)
    })?;
    let libraries = folder.join(format!("root/usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    let is_loader = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-linux"))
    };
    let loader = shell.read_dir(&libraries)?.into_iter().find(is_loader);
    let loader = loader.context("the unpacked perf has no loader; name a perf with --perf")?;
    let words = [loader, "--library-path".into(), libraries, folder.join("root/usr/bin/perf")];
    Ok(words.map(|word| word.display().to_string()).into())
}

fn write_launchers(shell: &Shell, folder: &Path) -> Result<()> {
    // libc.so is a linker script with absolute paths, which the linker seeks under the sysroot.
    const LAUNCHER: &str = r#"#!/bin/sh
root=${0%/*}/../root libraries=lib/$(uname -m)-linux-gnu
export LD_LIBRARY_PATH="$root/usr/$libraries:$root/$libraries"
case $0 in *-gcc) set -- --sysroot="$root" "$@" ;; esac
exec "$root/usr/bin/${0##*/}" "$@"
"#;
    for program in shell.read_dir(folder.join("root/usr/bin"))? {
        let launcher = folder.join("bin").join(program.file_name().unwrap_or_default());
        shell.write_file(&launcher, LAUNCHER)?;
        fs::set_permissions(launcher, PermissionsExt::from_mode(0o755))?;
    }
    Ok(())
}

fn host_release() -> Result<String> {
    let description = fs::read_to_string("/etc/os-release")?;
    let field = |key| description.lines().find_map(|line| line.strip_prefix(key));
    let release = field("VERSION_CODENAME=").filter(|_| field("ID=") == Some("debian"));
    release.map(str::to_owned).context("this is not Debian; install the tool and put it on PATH")
}

/// The mirror that this machine's own apt uses.
fn mirror(shell: &Shell) -> Result<String> {
    if let Ok(mirror) = std::env::var(MIRROR) {
        return Ok(mirror);
    }
    let advice = || format!("apt knows of no Debian mirror; set {MIRROR} to the address of one");
    let filter = format!("Release: {}", host_release().ok().with_context(advice)?);
    let format = "$(REPO_URI)";
    let mirrors = cmd!(shell, "apt-get indextargets --no-release-info --format {format} {filter}");
    mirrors.read()?.lines().next().map(str::to_owned).with_context(advice)
}
