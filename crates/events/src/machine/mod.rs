//! A machine as plain data: this one, a saved one, or a built-in model.

mod cpuinfo;
mod folder;
mod live;
mod models;
pub(crate) mod processor;
mod save;
mod tracefs;

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::catalogue::VendorFiles;
use crate::names::{glob_matches, in_family, is_glob};
use crate::{Arch, CpuId, Missing, Pmu};

/// What a machine can count.
#[derive(Clone, Debug)]
pub struct Machine {
    /// Where the description comes from.
    pub origin: Origin,
    /// The instruction set family.
    pub arch: Arch,
    /// The first CPU. Each core PMU has its own, in [`Core::id`](crate::Core::id).
    pub cpu: CpuId,
    /// A name for people, such as `AMD EPYC 7763` or `cortex-a55`.
    pub cpu_name: String,
    /// The CPUs that are online.
    pub online: Vec<u32>,
    /// Every PMU. Numbered ones are in order.
    pub pmus: Vec<Pmu>,
    /// Whether the NMI watchdog is on, which takes a counter for cycles.
    pub nmi_watchdog: Option<bool>,
    /// `kernel.perf_event_paranoid`.
    pub paranoid: Option<i32>,
    /// Whether the kernel is known to run under a hypervisor.
    pub guest: bool,
    /// On POWER, whether the kernel is itself the hypervisor.
    pub power_hv: bool,
    pub(crate) vendor: VendorFiles,
    topology: OnceLock<Vec<CpuPlace>>,
    tracefs: OnceLock<Result<PathBuf, Missing>>,
}

/// Where a [`Machine`] was read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The running system.
    Live,
    /// A saved description.
    Folder(PathBuf),
    /// A built-in model.
    Model(&'static str),
}

/// Where a CPU sits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct CpuPlace {
    /// Its number.
    pub cpu: u32,
    /// Its socket.
    pub package: u32,
    /// Its die in that socket.
    pub die: u32,
    /// Its core, which hardware threads share.
    pub core: u32,
}

/// Why a machine's description could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum MachineError {
    /// A file or folder could not be read or written.
    #[error("cannot use {}", path.display())]
    Io {
        /// Which.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// A file does not hold what it should.
    #[error("{}: {problem}", path.display())]
    Invalid {
        /// Which.
        path: PathBuf,
        /// What is wrong, and what to do.
        problem: String,
    },
    /// No built-in model has this name.
    #[error(
        "no built-in CPU model is called '{name}'{}\nthe models are: {}",
        suggestion.as_ref().map(|name| format!("; did you mean '{name}'?")).unwrap_or_default(),
        models.join(", ")
    )]
    UnknownModel {
        /// What was asked for.
        name: String,
        /// The closest model.
        suggestion: Option<String>,
        /// Every model's name.
        models: Vec<&'static str>,
    },
}

impl MachineError {
    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io { path: path.into(), source }
    }

    pub(crate) fn invalid(path: impl Into<PathBuf>, problem: impl ToString) -> Self {
        Self::Invalid { path: path.into(), problem: problem.to_string() }
    }
}

impl Machine {
    fn new(origin: Origin, cpu: CpuId, cpu_name: String, pmus: Vec<Pmu>) -> Self {
        Self {
            origin,
            arch: cpu.arch(),
            cpu,
            cpu_name,
            online: vec![0],
            pmus,
            nmi_watchdog: None,
            paranoid: None,
            guest: false,
            power_hv: false,
            vendor: VendorFiles::default(),
            topology: OnceLock::new(),
            tracefs: OnceLock::new(),
        }
    }

    /// The PMU with exactly this name.
    pub fn pmu(&self, name: &str) -> Option<&Pmu> {
        self.pmus.iter().find(|pmu| pmu.name == name)
    }

    /// The PMU of this name, or else those of this family or pattern. `cpu` is any core PMU.
    pub fn pmus_called(&self, name: &str) -> Vec<&Pmu> {
        if let Some(pmu) = self.pmu(name) {
            return vec![pmu];
        }
        let fits = |pmu: &&Pmu| match is_glob(name) {
            true => [&pmu.name, pmu.name.trim_start_matches("uncore_")]
                .iter()
                .any(|own| glob_matches(name, own)),
            false => in_family(name, &pmu.name) || (name == "cpu" && pmu.core.is_some()),
        };
        self.pmus.iter().filter(fits).collect()
    }

    /// The PMU of each core type: none in most virtual machines, several on hybrid CPUs.
    pub fn core_pmus(&self) -> impl Iterator<Item = &Pmu> + Clone {
        self.pmus.iter().filter(|pmu| pmu.core.is_some())
    }

    /// The identity of one CPU. On big.LITTLE it differs from [`Self::cpu`].
    pub fn id_of(&self, cpu: u32) -> CpuId {
        let own = self.core_pmus().find(|pmu| pmu.cpus().is_some_and(|cpus| cpus.contains(&cpu)));
        own.and_then(|pmu| pmu.core).map_or(self.cpu, |core| core.id)
    }

    /// Whether there are several core types, each with its own PMU.
    pub fn is_hybrid(&self) -> bool {
        self.core_pmus().nth(1).is_some()
    }

    /// The place of each online CPU. Where it is not on record, each CPU is a core of socket 0.
    pub fn topology(&self) -> &[CpuPlace] {
        let own_core = |&cpu| CpuPlace { cpu, package: 0, die: 0, core: cpu };
        self.topology.get_or_init(|| match self.origin {
            Origin::Live => live::topology(&self.online),
            _ => self.online.iter().map(own_core).collect(),
        })
    }

    /// Replaces [`Self::online`] and [`Self::topology`].
    pub fn set_topology(&mut self, places: Vec<CpuPlace>) {
        self.online = places.iter().map(|place| place.cpu).collect();
        self.topology = places.into();
    }
}
