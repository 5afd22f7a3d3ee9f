//! The files that ship with a binary, laid out as under /usr, and the two ways of packing them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;
use xshell::cmd;

use super::{FULL, Flavour, licences};
use crate::toolchains::{Arch, Tools};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/hwtally"),
    ("fish", "fish/vendor_completions.d/hwtally.fish"),
    ("zsh", "zsh/vendor-completions/_hwtally"),
];

/// Rust's symbol names weigh megabytes. Only `demo` needs any, or the debug information, because
/// it profiles a workload in this same binary.
const SHRINK: [&str; 8] = [
    "--compress-debug-sections=zlib",
    "--wildcard",
    "--strip-symbol=!*hwtally_demo*",
    "--strip-symbol=_ZN*",
    "--strip-symbol=_R*",
    "--strip-symbol=GCC_except_table*",
    "--strip-symbol=OUTLINED_FUNCTION_*",
    "--strip-symbol=$[dx]*",
];

const DESCRIPTION: &str = "hardware performance monitoring for x86, Arm and POWER
 Counts and samples processor events, and explains the recordings. It takes the
 command lines and files of Linux perf, and is one static binary.";

pub(super) struct Package<'a> {
    tools: &'a Tools,
    arch: Arch,
    flavour: &'a Flavour,
    root: TempDir,
    /// The last commit's time, given to every file so that the same input packs the same.
    epoch: String,
}

impl<'a> Package<'a> {
    pub(super) fn stage(
        tools: &'a Tools,
        arch: Arch,
        flavour: &'a Flavour,
        binary: &Path,
    ) -> Result<Self> {
        let shell = &tools.shell;
        let root = TempDir::new()?;
        let usr = root.path().join("usr");
        let (objcopy, bin) =
            (tools.cross_program(arch, "objcopy")?, shell.create_dir(usr.join("bin"))?);
        cmd!(shell, "{objcopy} {SHRINK...} {binary} {bin}/hwtally").quiet().run()?;

        // The binary describes itself, so that the board's pages offer only what it has.
        let generate = || anyhow::Ok(tools.run_static(arch, binary)?.arg("generate"));
        for (name, file) in COMPLETIONS {
            let script = generate()?.args(["completions", name]).output()?.stdout;
            shell.write_file(usr.join("share").join(file), script)?;
        }
        let manual = usr.join("share/man/man1");
        generate()?.arg("man").arg(&manual).quiet().run()?;
        cmd!(shell, "gzip -9n --recursive {manual}").quiet().run()?;

        // Nothing enables it: the package has no scripts.
        if flavour.name == FULL.name {
            let unit = usr.join("lib/systemd/system/hwtally-fleet.service");
            shell.write_file(unit, include_str!("hwtally-fleet.service"))?;
        }

        let documents = shell.create_dir(usr.join("share/doc").join(flavour.name))?;
        cmd!(shell, "cp -r README.md CHANGELOG.md CONTRIBUTING.md docs LICENSE-APACHE LICENSE-MIT {documents}").quiet().run()?;
        shell.write_file(documents.join("copyright"), licences::notices(tools, arch, flavour)?)?;

        let path = root.path();
        cmd!(shell, "chmod -R u=rwX,go=rX {path}").quiet().run()?;
        let epoch = cmd!(shell, "git log -1 --format=%ct").read()?;
        Ok(Self { tools, arch, flavour, root, epoch })
    }

    pub(super) fn binary(&self) -> PathBuf {
        self.root.path().join("usr/bin/hwtally")
    }

    pub(super) fn tarball(&self, out: &Path) -> Result<PathBuf> {
        let name = format!("{}-{VERSION}-{}-linux", self.flavour.name, self.arch.name());
        let file = out.join(format!("{name}.tar.gz"));
        let (root, epoch) = (self.root.path(), &self.epoch);
        cmd!(
            self.tools.shell,
            "tar -czf {file} -C {root} --transform=s/^usr/{name}/ --mtime=@{epoch}"
        )
        .args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "usr"])
        .quiet()
        .run()?;
        Ok(file)
    }

    pub(super) fn deb(&self, out: &Path) -> Result<PathBuf> {
        let (shell, root) = (&self.tools.shell, self.root.path());
        let (name, arch) = (self.flavour.name, self.arch.debian_name());
        let usage = cmd!(shell, "du -sk --apparent-size {root}/usr").read()?;
        let kibibytes = usage.split_whitespace().next().unwrap_or_default();
        let mut control = format!(
            "Package: {name}\nVersion: {VERSION}\nArchitecture: {arch}\nSection: devel\n\
             Priority: optional\nMaintainer: The hwtally project\nInstalled-Size: {kibibytes}\n"
        );
        if name != FULL.name {
            control += "Provides: hwtally\nConflicts: hwtally\nReplaces: hwtally\n";
        }
        shell.write_file(
            root.join("DEBIAN/control"),
            format!("{control}Description: {DESCRIPTION}\n"),
        )?;
        cmd!(shell, "chmod 755 {root}/DEBIAN").quiet().run()?;

        let file = out.join(format!("{name}_{VERSION}_{arch}.deb"));
        cmd!(shell, "dpkg-deb --root-owner-group -Zgzip --build {root} {file}")
            .env("SOURCE_DATE_EPOCH", &self.epoch)
            .read()?;
        Ok(file)
    }
}
