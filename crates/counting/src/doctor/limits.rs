//! The settings and resource limits of this process that a recording runs into.

use std::fs::File;
use std::io::{BufRead, BufReader};

use hwtally_events::Machine;
use hwtally_linux::lockable_bytes;
use rustix::process::{Resource, getrlimit};

use super::check::{Ability, Cause, Check, Obstacle};
use hwtally_format::text::{counted, grouped};

/// A ring smaller than this loses samples that have call stacks.
const ROOMY_RING: u64 = 256 << 10;

/// How many events `stat -a -d -d -d` opens on each CPU, at most.
const EVENTS_PER_CPU: u64 = 24;

pub(super) fn checks(machine: &Machine) -> [Check; 3] {
    let cpus = machine.online.len().max(1) as u64;
    [
        Check::of(Ability::KernelSymbols, kernel_symbols()),
        buffers(lockable_bytes(), cpus),
        open_files(getrlimit(Resource::Nofile).maximum, cpus),
    ]
}

fn kernel_symbols() -> Result<&'static str, Obstacle> {
    let file = File::open("/proc/kallsyms")
        .map_err(|error| Obstacle::unsupported(format!("cannot read /proc/kallsyms: {error}")))?;
    // Per-CPU symbols come first, and may really be at 0. Code never is.
    let mut lines = BufReader::new(file).lines().map_while(Result::ok);
    let code = lines.find(|line| line.contains(" T ") || line.contains(" t ")).unwrap_or_default();
    if !code.trim_start_matches('0').starts_with(' ') && !code.is_empty() {
        return Ok("");
    }
    Err(Obstacle {
        cause: Cause::Permission,
        reason: "/proc/kallsyms hides the kernel's addresses from this user".to_owned(),
        remedy: Some(
            "run as root with kernel.kptr_restrict below 2, or allow it with \
             `sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`"
                .to_owned(),
        ),
    })
}

fn buffers(lockable: Option<u64>, cpus: u64) -> Check {
    let Some(each) = lockable.map(|bytes| bytes / cpus) else {
        return Check::of(Ability::Buffers, Ok("no limit on locked memory"));
    };
    let obstacle = Obstacle {
        cause: Cause::ResourceLimit,
        reason: "the limit on locked memory allows only small buffers, which lose samples"
            .to_owned(),
        remedy: Some(
            "raise `ulimit -l`, or run `sysctl kernel.perf_event_mlock_kb=516`".to_owned(),
        ),
    };
    let detail = format!("up to {} KiB for each CPU", grouped(each >> 10));
    Check::of(Ability::Buffers, Ok(detail)).limited_by((each < ROOMY_RING).then_some(obstacle))
}

/// We raise the soft limit ourselves, so the hard one decides.
fn open_files(limit: Option<u64>, cpus: u64) -> Check {
    let Some(limit) = limit else { return Check::of(Ability::OpenFiles, Ok("no limit")) };
    let wanted = cpus * EVENTS_PER_CPU;
    let obstacle = Obstacle {
        cause: Cause::ResourceLimit,
        reason: format!(
            "each event takes a file on each of {}, and {limit} files are allowed",
            counted(cpus, "CPU")
        ),
        remedy: Some(format!("raise the hard limit, `ulimit -Hn`, to {wanted} or more")),
    };
    let detail = format!("up to {}", grouped(limit));
    Check::of(Ability::OpenFiles, Ok(detail)).limited_by((limit < wanted).then_some(obstacle))
}

#[cfg(test)]
mod tests {
    use super::super::check::Status;
    use super::*;

    #[test]
    fn limits_are_judged_for_each_cpu() {
        assert_eq!(buffers(Some(8 << 20), 4).status, Status::Works);
        assert_eq!(buffers(Some(8 << 20), 256).status, Status::Limited);
        assert_eq!(open_files(Some(1024), 4).status, Status::Works);
        assert_eq!(open_files(Some(1024), 256).status, Status::Limited);
    }
}
