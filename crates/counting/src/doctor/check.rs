//! One thing that a machine may be able to do, and the verdict on it.

#![expect(missing_docs, reason = "the names are those of `doctor`'s JSON")]

use hwtally_events::Missing;
use hwtally_linux::Refusal;
use serde::Serialize;

/// Its JSON name is its variant's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ability {
    SoftwareEvents,
    HardwareEvents,
    Topdown,
    Kernel,
    WholeCpus,
    Uncore,
    Tracepoints,
    Breakpoints,
    Sampling,
    PreciseSampling,
    BranchStacks,
    MemorySampling,
    KernelSymbols,
    Buffers,
    OpenFiles,
}

impl Ability {
    pub fn label(self) -> &'static str {
        match self {
            Self::SoftwareEvents => "software events",
            Self::HardwareEvents => "hardware events",
            Self::Topdown => "top-down metrics",
            Self::Kernel => "the kernel's share",
            Self::WholeCpus => "whole CPUs (-a)",
            Self::Uncore => "uncore events",
            Self::Tracepoints => "tracepoints",
            Self::Breakpoints => "breakpoints",
            Self::Sampling => "sampling",
            Self::PreciseSampling => "precise sampling",
            Self::BranchStacks => "branch stacks (-b)",
            Self::MemorySampling => "memory sampling",
            Self::KernelSymbols => "kernel symbols",
            Self::Buffers => "sample buffers",
            Self::OpenFiles => "open files",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It was tried, and worked.
    Works,
    /// The machine's description has it. Nothing was tried.
    Present,
    /// It works, but less well than it could.
    Limited,
    /// The machine has it, and something forbids it.
    Blocked,
    /// The machine lacks it.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    NoPmu,
    Unsupported,
    Permission,
    ContainerFilter,
    SecurityPolicy,
    Lockdown,
    ResourceLimit,
    NotMounted,
}

/// What stands in the way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub cause: Cause,
    pub reason: String,
    pub remedy: Option<String>,
}

#[derive(Debug)]
pub struct Check {
    pub ability: Ability,
    pub status: Status,
    /// What works. It may be empty.
    pub detail: String,
    pub obstacle: Option<Obstacle>,
}

impl Check {
    pub(super) fn of(ability: Ability, outcome: Result<impl ToString, Obstacle>) -> Self {
        let (status, detail, obstacle) = match outcome {
            Ok(detail) => (Status::Works, detail.to_string(), None),
            Err(obstacle) => {
                let lacking = matches!(obstacle.cause, Cause::NoPmu | Cause::Unsupported);
                (
                    if lacking { Status::Absent } else { Status::Blocked },
                    String::new(),
                    Some(obstacle),
                )
            }
        };
        Self { ability, status, detail, obstacle }
    }

    /// Marks a check that works as held back by `obstacle`, if there is one.
    pub(super) fn limited_by(self, obstacle: Option<Obstacle>) -> Self {
        match (self.status, &obstacle) {
            (Status::Works, Some(_)) => Self { status: Status::Limited, obstacle, ..self },
            _ => self,
        }
    }
}

impl Obstacle {
    pub(super) fn unsupported(reason: impl ToString) -> Self {
        Self { cause: Cause::Unsupported, reason: reason.to_string(), remedy: None }
    }
}

impl From<Refusal> for Obstacle {
    fn from(refusal: Refusal) -> Self {
        let cause = match refusal {
            Refusal::NoCorePmu { .. } | Refusal::NoPerfEvents => Cause::NoPmu,
            Refusal::Paranoid { .. } | Refusal::NeedsCapability | Refusal::NotOwner { .. } => {
                Cause::Permission
            }
            Refusal::Seccomp => Cause::ContainerFilter,
            Refusal::SecurityPolicy => Cause::SecurityPolicy,
            Refusal::Lockdown => Cause::Lockdown,
            _ if refusal.is_lack_of_support() => Cause::Unsupported,
            _ => Cause::ResourceLimit,
        };
        // Advice on how to word a command does not mend a machine.
        let remedy = refusal.remedy().filter(|_| cause != Cause::Unsupported);
        Self { cause, reason: refusal.to_string(), remedy }
    }
}

impl From<Missing> for Obstacle {
    fn from(missing: Missing) -> Self {
        let cause = match missing {
            Missing::NoCorePmu { guest } => return Refusal::NoCorePmu { guest }.into(),
            Missing::TracefsDenied(_) => Cause::Permission,
            Missing::TracefsUnmounted => Cause::NotMounted,
            _ => Cause::Unsupported,
        };
        let text = missing.to_string();
        let remedy = missing.remedy();
        let reason = text
            .split_once("; ")
            .filter(|_| remedy.is_some())
            .map_or(text.as_str(), |(reason, _)| reason);
        Self { cause, reason: reason.to_owned(), remedy: remedy.map(str::to_owned) }
    }
}
