//! Lints and unit tests for the code that a build for this machine never sees.

use anyhow::Result;
use xshell::cmd;

use crate::bare_metal::{self, IMAGES};
use crate::toolchains::{Arch, Tools, target_setting};

const DRIVERS: [&str; 5] =
    ["hwtally-amu", "hwtally-buffer", "hwtally-imx9-ddr", "hwtally-pmuv3", "hwtally-power"];
/// The Linux crates with code for one architecture alone. Their dependencies are linted with them.
const PER_ARCHITECTURE: [&str; 2] = ["hwtally-guest-checks", "hwtally-linux"];
const PROGRAMS: [&str; 3] = ["hwtally", "hwtally-guest-checks", "xtask"];
const DENY_WARNINGS: [&str; 3] = ["--", "--deny", "warnings"];

fn each<const N: usize>(flag: &str, packages: [&str; N]) -> [String; N] {
    packages.map(|package| format!("{flag}={package}"))
}

pub(crate) fn lint() -> Result<()> {
    let tools = Tools::new()?;
    let linux = tools.linux_cargo("clippy", &Arch::EMULATED)?;
    linux.args(each("--package", PER_ARCHITECTURE)).args(DENY_WARNINGS).run()?;
    let bare = IMAGES.iter().map(|image| image.target).filter(|target| target.contains("-none"));
    let bare = tools.cargo("clippy", &bare.collect::<Vec<_>>())?;
    bare.args(each("--package", DRIVERS)).args(DENY_WARNINGS).run()?;
    let in_c = tools.cargo("clippy", &IMAGES.map(|image| image.target))?;
    in_c.args(["--package=hwtally-c", "--features=panic-handler"]).args(DENY_WARNINGS).run()?;

    tools.shell.change_dir(bare_metal::FOLDER);
    cmd!(tools.shell, "cargo fmt --check").run()?;
    IMAGES
        .iter()
        .try_for_each(|image| Ok(image.cargo(&tools, "clippy")?.args(DENY_WARNINGS).run()?))
}

#[derive(clap::Args)]
pub(crate) struct TestArgs {
    /// Test only for this architecture.
    arch: Option<Arch>,
}

pub(crate) fn test(args: TestArgs) -> Result<()> {
    let tools = Tools::new()?;
    let arches = args.arch.map_or(Arch::EMULATED.to_vec(), |arch| vec![arch]);
    let test = || {
        let mut cargo = tools.linux_cargo("test", &arches)?.args(["--locked", "--no-fail-fast"]);
        for &arch in &arches {
            cargo =
                cargo.env(target_setting(&arch.linux_target(), "RUNNER"), tools.qemu_user(arch)?);
        }
        anyhow::Ok(cargo)
    };
    test()?.args(["--lib", "--workspace"]).args(each("--exclude", PROGRAMS)).run()?;
    // The drivers keep most of their tests outside the library.
    Ok(test()?.args(["--test", "*"]).args(each("--package", DRIVERS)).run()?)
}
