//! What a Linux guest is made of: Debian's kernel and a static busybox.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::debian::Apt;
use super::{Arch, Tools};

/// Its backports hold Linux 6.12, whose rules the planner follows.
const RELEASE: &str = "bookworm";

pub(crate) struct GuestSystem {
    pub(crate) kernel: PathBuf,
    pub(crate) busybox: PathBuf,
}

impl GuestSystem {
    pub(crate) fn get(tools: &Tools, arch: Arch) -> Result<Self> {
        let shell = &tools.shell;
        let folder = tools.cache.entry(&format!("linux-{}", arch.name()), |folder| {
            let apt = Apt::new(shell, RELEASE, arch.debian_name())?;
            let kernel = apt.download(&kernel_package(&apt, arch)?)?;
            extract(shell, &kernel, "./boot/vmlinu*", &folder.join("kernel"))?;
            let busybox = apt.download("busybox-static")?;
            extract(shell, &busybox, "*/bin/busybox", &folder.join("busybox"))
        })?;
        Ok(Self { kernel: folder.join("kernel"), busybox: folder.join("busybox") })
    }
}

/// The numbered package that the flavour's metapackage stands for today.
fn kernel_package(apt: &Apt, arch: Arch) -> Result<String> {
    let flavour = match arch {
        Arch::Ppc64le => "powerpc64le-64k".to_owned(),
        _ => format!("cloud-{}", arch.debian_name()),
    };
    let numbered = |name: &String| {
        name.strip_prefix("linux-image-").is_some_and(|rest| rest.starts_with(char::is_numeric))
    };
    let mut packages = apt.closure(&format!("linux-image-{flavour}"))?.into_iter();
    packages.find(numbered).with_context(|| format!("Debian has no {flavour} kernel"))
}

fn extract(shell: &Shell, package: &Path, pattern: &str, to: &Path) -> Result<()> {
    let archive = package.with_extension("tar");
    let tar = cmd!(shell, "dpkg-deb --fsys-tarfile {package}").quiet().output()?;
    fs::write(&archive, tar.stdout)?;
    let file = cmd!(shell, "tar -xOf {archive} --wildcards {pattern}").quiet().output()?;
    Ok(fs::write(to, file.stdout)?)
}
