//! Lints and unit tests for the code that a build for this machine never sees.

use anyhow::Result;
use xshell::cmd;

use crate::bare_metal::{self, IMAGES};
use crate::toolchains::{Arch, Tools, target_setting};

const DRIVERS: [&str; 4] = ["hwtally-amu", "hwtally-imx9-ddr", "hwtally-pmuv3", "hwtally-power"];
const PROGRAMS: [&str; 3] = ["hwtally", "hwtally-guest-checks", "xtask"];
const DENY_WARNINGS: [&str; 3] = ["--", "--deny", "warnings"];

fn each<const N: usize>(flag: &str, packages: [&str; N]) -> [String; N] {
    packages.map(|package| format!("{flag}={package}"))
}

pub(crate) fn lint() -> Result<()> {
    let tools = Tools::new()?;
    for arch in Arch::EMULATED {
        let clippy = tools.linux_cargo("clippy", arch)?;
        clippy.args(["--locked", "--workspace", "--exclude=xtask"]).args(DENY_WARNINGS).run()?;
    }
    for image in IMAGES.iter().filter(|image| image.target.contains("-none")) {
        let clippy = tools.cargo("clippy", image.target)?;
        clippy.args(each("--package", DRIVERS)).args(DENY_WARNINGS).run()?;
    }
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
    for arch in args.arch.map_or(Arch::EMULATED.to_vec(), |arch| vec![arch]) {
        let runner = tools.qemu_user(arch)?;
        let test = || -> Result<_> {
            let cargo = tools.linux_cargo("test", arch)?.args(["--locked", "--no-fail-fast"]);
            let cargo = cargo.env(target_setting(&arch.linux_target(), "RUNNER"), &runner);
            Ok(cargo.arg("--workspace").args(each("--exclude", PROGRAMS)))
        };
        test()?.arg("--lib").run()?;
    }
    Ok(())
}
