//! A guest's whole file system: busybox, hwtally, the checks and the programs that they measure.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::toolchains::{Arch, GuestSystem, Tools, target_folder};

const SOURCES: &str = "tests/guest-checks/programs";

/// Each program's name, source and compiler flags.
const PROGRAMS: [(&str, &str, &[&str]); 9] = [
    ("loop", "loop.S", &["-static", "-nostdlib"]),
    ("faults", "faults.c", &[]),
    ("neighbours", "neighbours.c", &["-g", "-pthread"]),
    ("split", "split.c", &["-g", "-fno-omit-frame-pointer"]),
    ("split-frameless", "split.c", &["-g", "-fomit-frame-pointer"]),
    ("split-leaf", "split.c", &["-g", "-DLEAF"]),
    ("secret", "secret.c", &[]),
    ("waits", "waits.c", &["-g", "-pthread", "-fno-omit-frame-pointer"]),
    ("waits-frameless", "waits.c", &["-g", "-pthread", "-fomit-frame-pointer"]),
];
const ARM_PROGRAMS: [(&str, &str, &[&str]); 1] =
    [("split-signed", "split.c", &["-g", "-mbranch-protection=pac-ret+leaf"])];

pub(super) struct Root {
    /// The files, as the host sees them.
    pub(super) folder: PathBuf,
    pub(super) archive: PathBuf,
    pub(super) kernel: PathBuf,
}

impl Root {
    pub(super) fn assemble(tools: &Tools, arch: Arch, profile: &str) -> Result<Self> {
        let shell = &tools.shell;
        let system = GuestSystem::get(tools, arch)?;
        let folder = target_folder().join("guests").join(arch.name());
        shell.remove_path(&folder)?;
        for name in ["bin", "dev", "lib", "lib64", "out", "proc", "sys", "tmp"] {
            shell.create_dir(folder.join(name))?;
        }

        let built = arch.build_folder(profile);
        let busybox = &system.busybox;
        cmd!(shell, "install {built}/hwtally {built}/guest-checks {busybox} {folder}/bin")
            .quiet()
            .run()?;
        cmd!(shell, "install {SOURCES}/init {folder}").quiet().run()?;
        add_programs(tools, arch, &folder)?;

        let archive = folder.with_extension("cpio");
        let mut output = BufWriter::new(File::create(&archive)?);
        pack(shell, &folder, &folder, &mut output)?;
        cpio::newc::trailer(output)?.flush()?;
        Ok(Self { folder, archive, kernel: system.kernel })
    }
}

/// They are linked dynamically, as most programs that users measure are.
fn add_programs(tools: &Tools, arch: Arch, folder: &Path) -> Result<()> {
    let (shell, gcc) = (&tools.shell, tools.gcc(arch)?);
    let on_arm = ARM_PROGRAMS.into_iter().filter(|_| arch != Arch::Ppc64le);
    for (name, source, flags) in PROGRAMS.into_iter().chain(on_arm) {
        cmd!(
            shell,
            "{gcc} -O2 -Wall -Wextra -Werror {flags...} {SOURCES}/{source} -o {folder}/bin/{name}"
        )
        .run()?;
    }
    let loader = if arch == Arch::Ppc64le {
        ["lib64", "ld64.so.2"]
    } else {
        ["lib", "ld-linux-aarch64.so.1"]
    };
    for [place, library] in [loader, ["lib", "libc.so.6"]] {
        let found = cmd!(shell, "{gcc} -print-file-name={library}").read()?;
        cmd!(shell, "install {found} {folder}/{place}").quiet().run()?;
    }
    Ok(())
}

fn pack(shell: &Shell, root: &Path, folder: &Path, output: &mut BufWriter<File>) -> Result<()> {
    for path in shell.read_dir(folder)? {
        let metadata = path.metadata()?;
        let contents = if metadata.is_dir() { Vec::new() } else { fs::read(&path)? };
        let header = cpio::NewcBuilder::new(&path.strip_prefix(root)?.to_string_lossy());
        let mut entry =
            header.mode(metadata.mode()).write(&mut *output, contents.len().try_into()?);
        entry.write_all(&contents)?;
        entry.finish()?;
        if metadata.is_dir() {
            pack(shell, root, &path, output)?;
        }
    }
    Ok(())
}
