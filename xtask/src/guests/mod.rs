//! Boots Linux on emulated Arm and POWER, and runs tests/guest-checks against the static binary.

mod host_report;
mod root;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use xshell::cmd;

use self::root::Root;
use crate::emulator::{self, EXACT_COUNTS, Tally};
use crate::toolchains::{Arch, Tools, target_folder};

const TIME_LIMIT: Duration = Duration::from_secs(900);

struct Guest {
    arch: Arch,
    cpu: &'static str,
    cpus: u8,
    /// Suites of tests/guest-checks.
    suites: &'static [&'static str],
}

const ARM: &[&str] = &["counting", "sampling", "stacks", "library", "groups", "machine", "verify"];
const POWER: &[&str] = &["counting", "sampling", "stacks", "groups", "machine", "verify"];

/// Counts are exact only on one CPU: QEMU's Arm counters also see the other CPU's instructions.
const GUESTS: [Guest; 8] = [
    Guest { arch: Arch::Aarch64, cpu: "neoverse-n1", cpus: 1, suites: ARM },
    Guest { arch: Arch::Aarch64, cpu: "max", cpus: 1, suites: ARM },
    Guest { arch: Arch::Aarch64, cpu: "neoverse-n1", cpus: 2, suites: &["system-wide"] },
    Guest { arch: Arch::Ppc64le, cpu: "power8", cpus: 1, suites: &["groups"] },
    Guest { arch: Arch::Ppc64le, cpu: "power9", cpus: 1, suites: POWER },
    Guest { arch: Arch::Ppc64le, cpu: "power10", cpus: 1, suites: POWER },
    Guest { arch: Arch::Ppc64le, cpu: "power11", cpus: 1, suites: &["groups"] },
    Guest { arch: Arch::Ppc64le, cpu: "power10", cpus: 2, suites: &["system-wide"] },
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Boot only the guests whose name, such as ppc64le-power10-1cpu, contains this text.
    #[arg(default_value = "", hide_default_value = true)]
    only: String,
    /// Run only these suites: counting, sampling, stacks, library, groups, machine, verify, system-wide.
    #[arg(long, value_delimiter = ',')]
    suite: Vec<String>,
    /// The cargo profile to build with. The default shares its build with `dist`.
    #[arg(long, default_value = "dist")]
    profile: String,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let tools = Tools::new()?;
    let is_chosen =
        |guest: &&Guest| guest.name().contains(&args.only) && !guest.suites(&args.suite).is_empty();
    let chosen: Vec<_> = GUESTS.iter().filter(is_chosen).collect();
    let mut arches: Vec<_> = chosen.iter().map(|guest| guest.arch).collect();
    arches.dedup();
    ensure!(!arches.is_empty(), "no guest has that name and one of those suites");
    let packages = ["--package", "hwtally", "--package", "hwtally-guest-checks"];
    tools.build_static(&arches, &args.profile, &packages)?;

    let mut tally = Tally::default();
    for arch in arches {
        let root = Root::assemble(&tools, arch, &args.profile)?;
        for guest in chosen.iter().filter(|guest| guest.arch == arch) {
            let suites = guest.suites(&args.suite);
            let files = guest.boot(&tools, &root, &suites, &mut tally)?;
            let out = target_folder().join("guests").join(guest.name());
            if let Err(error) = receive(&tools, &files, &out) {
                tally.record(&guest.name(), Err(error.context("its files did not come back")));
            } else if suites.contains(&"sampling") {
                tally.record(&guest.name(), host_report::compare(&tools, &root.folder, &out));
            }
        }
    }
    tally.conclude()
}

impl Guest {
    fn name(&self) -> String {
        format!("{}-{}-{}cpu", self.arch.name(), self.cpu, self.cpus)
    }

    /// Those of its suites that are wanted. To name none is to want all.
    fn suites(&self, wanted: &[String]) -> Vec<&'static str> {
        let is_wanted = |suite: &&str| wanted.is_empty() || wanted.iter().any(|name| name == suite);
        self.suites.iter().copied().filter(is_wanted).collect()
    }

    fn boot(
        &self,
        tools: &Tools,
        root: &Root,
        suites: &[&str],
        tally: &mut Tally,
    ) -> Result<Vec<String>> {
        let (qemu, machine, console) = match self.arch {
            Arch::Ppc64le => ("ppc64", "pseries,x-vof=on", "hvc0"),
            _ => ("aarch64", "virt", "ttyAMA0"),
        };
        let suites = suites.join(",");
        let boot_line =
            format!("console={console} quiet panic=-1 cryptomgr.notests hwtally_checks={suites}");
        let qemu = tools
            .qemu_system(qemu)?
            .args(["-M", machine, "-cpu", self.cpu, "-smp", &self.cpus.to_string(), "-m", "1G"])
            .args(EXACT_COUNTS)
            .args(["-append", &boot_line])
            .args([Path::new("-kernel"), &root.kernel, Path::new("-initrd"), &root.archive]);
        emulator::run(&self.name(), qemu.into(), TIME_LIMIT, tally)
    }
}

/// Unpacks the guest's /out, which it printed as a tarball in base64.
fn receive(tools: &Tools, lines: &[String], out: &Path) -> Result<()> {
    let shell = &tools.shell;
    let encoded: String = lines.iter().filter_map(|line| line.strip_prefix("out ")).collect();
    let tarball = cmd!(shell, "base64 --decode").stdin(encoded).output()?.stdout;
    shell.remove_path(out)?;
    shell.create_dir(out)?;
    Ok(cmd!(shell, "tar -xzm -C {out}").stdin(tarball).quiet().run()?)
}
