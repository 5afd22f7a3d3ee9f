//! QEMU: the one on `PATH` if it is new enough, else Debian's.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Cmd, cmd};

use super::{Arch, Tools, debian, on_path};

/// The checks expect exactly what this version was seen to count.
const OLDEST_MAJOR_VERSION: u32 = 10;

/// A machine with no network, display or other default device.
pub(super) fn system<'a>(tools: &'a Tools, arch: &str) -> Result<Cmd<'a>> {
    let program = format!("qemu-system-{arch}");
    let command = match installed(tools, &program) {
        Some(program) => tools.shell.cmd(program),
        None => {
            let folder = unpacked(tools)?;
            cmd!(tools.shell, "{folder}/bin/{program} -L {folder}/root/usr/share/qemu")
        }
    };
    Ok(command.args(["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]))
}

pub(super) fn user(tools: &Tools, arch: Arch) -> Result<PathBuf> {
    let program = format!("qemu-{}", arch.name());
    match installed(tools, &program) {
        Some(program) => Ok(program),
        None => Ok(unpacked(tools)?.join("bin").join(program)),
    }
}

fn installed(tools: &Tools, program: &str) -> Option<PathBuf> {
    // CI puts the unpacked one on `PATH`, and that one must be told where its firmware is.
    let program = on_path(program).filter(|found| !tools.cache.holds(found))?;
    let banner = cmd!(tools.shell, "{program} --version").read().ok()?;
    let major: u32 = banner.split_once(" version ")?.1.split_once('.')?.0.parse().ok()?;
    (major >= OLDEST_MAJOR_VERSION).then_some(program)
}

fn unpacked(tools: &Tools) -> Result<PathBuf> {
    let packages = [
        "qemu-system-arm",
        "qemu-system-ppc",
        "qemu-system-common",
        "qemu-system-data",
        "qemu-user",
    ];
    debian::unpack_for_host(tools, "qemu", &packages)
}
