//! Builds the images in tests/bare-metal and runs each on QEMU's machines.

pub(crate) mod c;
mod reports;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use xshell::Cmd;

use self::reports::Extra;
use crate::emulator::{self, EXACT_COUNTS, Tally};
use crate::toolchains::{Arch, Tools, target_folder};

pub(crate) const FOLDER: &str = "tests/bare-metal";
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub(crate) struct Image {
    pub(crate) target: &'static str,
    qemu: &'static str,
    machines: &'static [Machine],
    /// The image in C, and the machines for it.
    in_c: Option<(c::Program, &'static [Machine])>,
}

/// QEMU's machine and processor, what the image must find there, and what it samples, if it does.
struct Machine(&'static str, &'static str, &'static str, Option<Extra>);

const SPLIT: Option<Extra> = Some(Extra::Nothing);
const LEVELS: Option<Extra> = Some(Extra::LowerLevels);
const LOADS: Option<Extra> = Some(Extra::Loads);
const READINGS: Option<Extra> = Some(Extra::DdrReadings);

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
            Machine(AT_EL1, "cortex-a53", "PMUv3, 6 event counters of 32 bits, at EL1", SPLIT),
            Machine(AT_EL1, "max", "PMUv3p5, 6 event counters of 64 bits, at EL1", SPLIT),
            Machine(AT_EL1, "max,pmu=off", "no PMUv3", None),
            Machine(AT_EL2, "neoverse-n1", "PMUv3p1, 6 event counters of 32 bits, at EL2", SPLIT),
            Machine(
                AT_EL3_WITHOUT_EL2,
                "neoverse-n1",
                "PMUv3p1, 6 event counters of 32 bits, at EL3",
                LEVELS,
            ),
            Machine(AT_EL3, "max", "PMUv3p5, 6 event counters of 64 bits, at EL3", LEVELS),
        ],
        in_c: Some((
            c::Program {
                arch: Arch::Aarch64,
                sources: &["c/aarch64.c", "c/aarch64.s", "src/arm/interrupt.s"],
                flags: &[
                    "-mgeneral-regs-only",
                    "-mstrict-align",
                    "-fpie",
                    "-Wl,-pie,--no-dynamic-linker,-z,text,--defsym=LOAD_ADDRESS=0x40200000",
                ],
                support: &[],
            },
            &[
                Machine(AT_EL1, "cortex-a53", "C at EL1", READINGS),
                Machine(AT_EL3_WITHOUT_EL2, "max", "C at EL3", READINGS),
            ],
        )),
    },
    Image {
        target: "armv7a-none-eabi",
        qemu: "arm",
        machines: &[
            Machine(AT_EL1, "max", "PMUv3p5, 6 event counters of 32 bits, at EL1", None),
            Machine(AT_EL1, "cortex-a15", "no PMUv3", None),
        ],
        in_c: None,
    },
    Image {
        target: "powerpc64le-unknown-linux-gnu",
        qemu: "ppc64",
        machines: &[
            Machine(PSERIES, "power8", "Power8", LOADS),
            Machine(PSERIES, "power9", "Power9", LOADS),
            Machine(PSERIES, "power10", "Power10", LOADS),
            Machine(PSERIES, "power11", "Power11", LOADS),
        ],
        in_c: Some((
            c::Program {
                arch: Arch::Ppc64le,
                sources: &["c/power.c", "src/power/start.s", "src/power/interrupt.s"],
                flags: &[
                    "-mno-altivec",
                    "-mno-vsx",
                    "-fno-pie",
                    "-static",
                    "-Wl,--defsym=LOAD_ADDRESS=0x400000",
                ],
                support: &["src/power/string.s"],
            },
            &[Machine(PSERIES, "power10", "C on POWER", READINGS)],
        )),
    },
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the images whose Rust target contains this text.
    #[arg(default_value = "", hide_default_value = true)]
    only: String,

    /// Run only the machines whose name, as it is printed, contains this text.
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    machine: String,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let tools = Tools::new()?;
    let mut runner = Runner {
        hwtally: tools.build_for_host()?,
        tools: &tools,
        only: &args.machine,
        tally: Tally::default(),
    };
    runner.tally.record("the C header", c::check_header(&tools));
    for image in IMAGES.iter().filter(|image| image.target.contains(&args.only)) {
        {
            let _inside = tools.shell.push_dir(FOLDER);
            image.cargo(&tools, "build")?.run()?;
        }
        image.machines.iter().try_for_each(|machine| runner.boot(image, &image.file(), machine))?;
        let library = c::build_library(&tools, image.target)?;
        let Some((program, machines)) = &image.in_c else { continue };
        let file = program.build(&tools, &library)?;
        machines.iter().try_for_each(|machine| runner.boot(image, &file, machine))?;
        runner
            .tally
            .record(&format!("{} libhwtally.a", image.qemu), program.sizes(&tools, &library));
    }
    runner.tally.conclude()
}

struct Runner<'a> {
    tools: &'a Tools,
    only: &'a str,
    hwtally: PathBuf,
    tally: Tally,
}

impl Runner<'_> {
    fn boot(&mut self, image: &Image, file: &Path, machine: &Machine) -> Result<()> {
        let Machine(board, cpu, expected, sampled) = machine;
        let name = format!("{} {cpu} ({expected})", image.qemu);
        if !name.contains(self.only) {
            return Ok(());
        }
        let qemu = self.tools.qemu_system(image.qemu)?.args(["-M", board, "-cpu", cpu]);
        let qemu = qemu.args(EXACT_COUNTS).arg("-kernel").arg(file);
        let lines = emulator::run(&name, qemu.into(), TIME_LIMIT, &mut self.tally)?;
        let found: Vec<_> = lines.iter().filter_map(|line| line.strip_prefix("machine ")).collect();
        let discovery = (found == [*expected]).then(|| "discovery".to_owned());
        self.tally.record(&name, discovery.ok_or_else(|| anyhow!("discovery: found {found:?}")));

        let Some(extra) = *sampled else { return Ok(()) };
        let folder =
            build_folder().join("runs").join(name.replace(|it: char| !it.is_alphanumeric(), "-"));
        let checks = reports::check(&self.hwtally, file, &lines, &folder, extra);
        checks.into_iter().for_each(|check| self.tally.record(&name, check));
        Ok(())
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn unindented(text: &str) -> String {
        text.lines().map(|line| format!("{}\n", line.trim())).collect()
    }

    #[test]
    fn the_manuals_code_is_taken_from_the_images() {
        let root = crate::toolchains::workspace();
        let folders = ["c", "src", "src/arm", "src/power"].map(|it| root.join(FOLDER).join(it));
        let files = folders.iter().flat_map(|folder| folder.read_dir().unwrap());
        let sources = files.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok());
        let sources = unindented(&sources.collect::<String>());
        let manual = std::fs::read_to_string(root.join("docs/firmware.md")).unwrap();
        let blocks = manual
            .split("```")
            .filter_map(|it| it.strip_prefix("rust\n").or(it.strip_prefix("c\n")));
        let excerpts: Vec<_> = blocks.flat_map(|block| block.split("// ...\n")).collect();
        assert!(excerpts.len() > 10);
        for excerpt in excerpts {
            assert!(sources.contains(&unindented(excerpt)), "no image has:\n{excerpt}");
        }
    }
}
