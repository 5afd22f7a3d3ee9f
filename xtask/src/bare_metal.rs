//! Builds the images in tests/bare-metal and runs each on QEMU's machines.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use xshell::Cmd;

use crate::emulator::{self, EXACT_COUNTS, Tally};
use crate::toolchains::{Tools, target_folder};

pub(crate) const FOLDER: &str = "tests/bare-metal";
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub(crate) struct Image {
    pub(crate) target: &'static str,
    qemu: &'static str,
    /// QEMU's machine and processor, and what the driver must find there.
    machines: &'static [[&'static str; 3]],
}

const AT_EL1: &str = "virt,gic-version=2";
const AT_EL2: &str = "virt,gic-version=2,virtualization=on";
const AT_EL3: &str = "virt,gic-version=2,virtualization=on,secure=on";
const AT_EL3_WITHOUT_EL2: &str = "virt,gic-version=2,secure=on";
const PSERIES: &str = "pseries,x-vof=on,kernel-addr=0";

pub(crate) const IMAGES: [Image; 3] = [
    Image {
        target: "aarch64-unknown-none-softfloat",
        qemu: "aarch64",
        machines: &[
            [AT_EL1, "cortex-a53", "PMUv3, 6 event counters of 32 bits, at EL1"],
            [AT_EL1, "max", "PMUv3p5, 6 event counters of 64 bits, at EL1"],
            [AT_EL1, "max,pmu=off", "no PMUv3"],
            [AT_EL2, "neoverse-n1", "PMUv3p1, 6 event counters of 32 bits, at EL2"],
            [AT_EL3_WITHOUT_EL2, "neoverse-n1", "PMUv3p1, 6 event counters of 32 bits, at EL3"],
            [AT_EL3, "max", "PMUv3p5, 6 event counters of 64 bits, at EL3"],
        ],
    },
    Image {
        target: "armv7a-none-eabi",
        qemu: "arm",
        machines: &[
            [AT_EL1, "max", "PMUv3p5, 6 event counters of 32 bits, at EL1"],
            [AT_EL1, "cortex-a15", "no PMUv3"],
        ],
    },
    Image {
        target: "powerpc64le-unknown-linux-gnu",
        qemu: "ppc64",
        machines: &[
            [PSERIES, "power8", "Power8"],
            [PSERIES, "power9", "Power9"],
            [PSERIES, "power10", "Power10"],
            [PSERIES, "power11", "Power11"],
        ],
    },
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the images whose Rust target contains this text.
    #[arg(default_value = "", hide_default_value = true)]
    only: String,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let tools = Tools::new()?;
    tools.shell.change_dir(FOLDER);
    let mut tally = Tally::default();
    for image in IMAGES.iter().filter(|image| image.target.contains(&args.only)) {
        image.cargo(&tools, "build")?.run()?;
        for [machine, cpu, expected] in image.machines {
            let name = format!("{} {cpu} ({expected})", image.qemu);
            let qemu = tools.qemu_system(image.qemu)?.args(["-M", machine, "-cpu", cpu]);
            let qemu = qemu.args(EXACT_COUNTS).arg("-kernel").arg(image.file());
            let found = emulator::run(&name, qemu.into(), TIME_LIMIT, &mut tally)?;
            let agrees = found == [format!("machine {expected}")];
            let discovery = agrees.then(|| "discovery".to_owned());
            tally.record(&name, discovery.ok_or_else(|| anyhow!("discovery: found {found:?}")));
        }
    }
    tally.conclude()
}

impl Image {
    /// It must be run in [`FOLDER`], where the linker's settings are.
    pub(crate) fn cargo<'a>(&self, tools: &'a Tools, subcommand: &str) -> Result<Cmd<'a>> {
        let cargo = tools.cargo(subcommand, &[self.target])?;
        Ok(cargo.args(["--release", "--target-dir"]).arg(build_folder()))
    }

    fn file(&self) -> PathBuf {
        build_folder().join(self.target).join("release/image")
    }
}

fn build_folder() -> PathBuf {
    target_folder().join("bare-metal")
}
