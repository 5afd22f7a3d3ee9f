//! The C interface: its header, its static library, the images that use it, and its code size.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, cmd};

use super::{FOLDER, build_folder};
use crate::toolchains::{Arch, Tools, target_folder, target_setting, workspace};

const HEADER: &str = "drivers/c/include/hwtally.h";

/// Each part of the library, with the prefix of its functions.
const PARTS: [(&str, &str); 6] = [
    ("PMUv3", "hwtally_pmu_"),
    ("AMU", "hwtally_amu_"),
    ("POWER", "hwtally_power_"),
    ("DDR", "hwtally_ddr_"),
    ("buffer", "hwtally_buffer_"),
    ("everything", "hwtally_"),
];

/// How to build the C image for one architecture.
pub(super) struct Program {
    pub(super) arch: Arch,
    /// Beside c/main.c.
    pub(super) sources: &'static [&'static str],
    pub(super) flags: &'static [&'static str],
    /// The files that stand in for the C library's memcpy and memset, where the library lacks them.
    pub(super) support: &'static [&'static str],
}

#[derive(clap::Args)]
pub(crate) struct LibraryArgs {
    /// aarch64-unknown-none-softfloat, armv7a-none-eabi or powerpc64le-unknown-linux-gnu.
    target: String,
}

pub(crate) fn library(args: LibraryArgs) -> Result<()> {
    println!("{}", build_library(&Tools::new()?, &args.target)?.display());
    Ok(())
}

pub(crate) fn write_header() -> Result<()> {
    let tools = Tools::new()?;
    Ok(tools.shell.write_file(HEADER, generate_header(&tools)?)?)
}

pub(super) fn check_header(tools: &Tools) -> Result<String> {
    let is_current = tools.shell.read_file(HEADER)? == generate_header(tools)?;
    ensure!(is_current, "{HEADER} is out of date; run `cargo xtask c-header`");
    Ok("it is what cbindgen generates".to_owned())
}

fn generate_header(tools: &Tools) -> Result<String> {
    let folder = target_folder().join("header");
    let cargo =
        cmd!(tools.shell, "cargo run --quiet --locked --manifest-path xtask/header/Cargo.toml");
    Ok(cargo.arg("--target-dir").arg(folder).args(["--", "drivers/c"]).read()? + "\n")
}

/// Builds target/c/TARGET/libhwtally.a, and puts the header in target/c.
pub(super) fn build_library(tools: &Tools, target: &str) -> Result<PathBuf> {
    // Firmware may be position-independent, and on POWER runs with the vector unit off. rustc
    // warns that the feature's name is unstable, but has no other way to say that. Merged
    // constants would keep the linker from dropping those of the drivers that are not used.
    let features = if target.starts_with("powerpc") {
        " -Ctarget-feature=-altivec -Cllvm-args=-ppc-global-merge=false"
    } else {
        ""
    };
    tools
        .cargo("rustc", &[target])?
        .args(["--package=hwtally-c", "--features=panic-handler", "--crate-type=staticlib"])
        .args(["--profile=firmware", "--target-dir"])
        .arg(build_folder())
        .env(target_setting(target, "RUSTFLAGS"), format!("-Crelocation-model=pic{features}"))
        .run()?;
    let folder = target_folder().join("c");
    let library = tools.shell.create_dir(folder.join(target))?.join("libhwtally.a");
    tools.shell.copy_file(build_folder().join(target).join("firmware/libhwtally_c.a"), &library)?;
    tools.shell.copy_file(HEADER, folder)?;
    Ok(library)
}

impl Program {
    fn gcc<'a>(&self, tools: &'a Tools, output: &Path) -> Result<Cmd<'a>> {
        let gcc = tools.shell.cmd(tools.gcc(self.arch)?).quiet().arg("-o").arg(output);
        let gcc = gcc.args(self.support.iter().map(|file| workspace().join(FOLDER).join(file)));
        Ok(gcc.args([
            "-nostdlib",
            "-Wl,--gc-sections",
            "-Wl,-z,noexecstack,--no-warn-rwx-segments",
        ]))
    }

    pub(super) fn build(&self, tools: &Tools, library: &Path) -> Result<PathBuf> {
        let (image, folder) = (library.with_file_name("image"), workspace().join(FOLDER));
        self.gcc(tools, &image)?
            .args([
                "-O2",
                "-g",
                "-Wall",
                "-Wextra",
                "-Werror",
                "-ffreestanding",
                "-Idrivers/c/include",
            ])
            .args(["-fno-omit-frame-pointer", "-fno-stack-protector", "-Wl,--build-id"])
            // Call frame information then goes in .debug_frame, which the linker script keeps.
            .args(["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"])
            .arg(format!("-ffile-prefix-map={}=.", workspace().display()))
            .args(self.flags)
            .arg("-T")
            .arg(folder.join("image.ld"))
            .args(["c/main.c"].iter().chain(self.sources).map(|file| folder.join(file)))
            .arg(library)
            .run()?;
        Ok(image)
    }

    /// Links each part's functions alone, and gives the bytes of code and data that they need.
    /// The link fails if the library needs any symbol but memcpy and memset.
    pub(super) fn sizes(&self, tools: &Tools, library: &Path) -> Result<String> {
        let nm = tools.cross_program(self.arch, "nm")?;
        let size = tools.cross_program(self.arch, "size")?;
        let symbols =
            cmd!(tools.shell, "{nm} --quiet --defined-only --format=just-symbols {library}");
        let symbols = symbols.quiet().read()?;
        let linked = library.with_file_name("size");
        let mut sizes = Vec::new();
        for (part, prefix) in PARTS {
            let functions: Vec<_> =
                symbols.lines().filter(|name| name.starts_with(prefix)).collect();
            let Some(first) = functions.first() else { continue };
            let kept = functions.iter().map(|name| format!("-Wl,--undefined={name}"));
            let gcc = self.gcc(tools, &linked)?.args(["-static", "-e", first]);
            gcc.args(kept).arg(library).run()?;
            let sections = cmd!(tools.shell, "{size} -A {linked}").quiet().read()?;
            let mut bytes = 0;
            for row in sections.lines().map(|row| row.split_whitespace().collect::<Vec<_>>()) {
                if let [name, size, _] = row[..]
                    && [".text", ".rodata", ".data", ".got", ".toc", ".bss"]
                        .iter()
                        .any(|it| name.starts_with(it))
                {
                    bytes += size.parse::<u64>().with_context(|| format!("size printed {size}"))?;
                }
            }
            sizes.push(format!("{part} {bytes}"));
        }
        ensure!(!sizes.is_empty(), "the library defines no functions");
        Ok(format!("bytes with every function linked: {}", sizes.join(", ")))
    }
}
