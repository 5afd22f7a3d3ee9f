//! Standing in for perf: with `ln -s hwtally perf`, the tools that call perf get what they parse.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

/// The release whose layouts we print. Callers read it to decide which flags to pass.
const PERF_RELEASE: &str = "6.12.0";

/// perf's build options, by its names for them, and whether hwtally can do what each stands for.
const BUILD_OPTIONS: [(&str, bool, &str); 14] = [
    ("aio", true, "record --aio is accepted"),
    ("bpf", false, "BPF counters and filters"),
    ("bpf_skeletons", false, "BPF counters and filters"),
    ("debuginfod", true, "report --debuginfod"),
    ("dwarf", true, "source lines and inlined functions"),
    ("dwarf-unwind", true, "record --call-graph dwarf"),
    ("libelf", true, "symbols"),
    ("libopencsd", false, "CoreSight traces"),
    ("libperl", false, "script -s"),
    ("libpython", false, "script -s"),
    ("libtraceevent", true, "tracepoints"),
    ("lzma", true, "MiniDebugInfo"),
    ("zlib", true, "compressed debug sections"),
    ("zstd", true, "record -z"),
];

/// perf's commands that hwtally lacks, each with what does its job.
#[rustfmt::skip]
const MISSING_COMMANDS: [(&str, &str); 17] = [
    ("bench", "`hwtally compare` measures two commands against each other"),
    ("buildid-cache", "`hwtally record` keeps binaries by itself, and `hwtally archive` bundles them"),
    ("config", "hwtally reads no configuration; give the flags on the command line"),
    ("daemon", "`hwtally record --switch-output` records continuously"),
    ("data", "`hwtally report --format` writes JSON, Parquet and pprof"),
    ("ftrace", "`hwtally record -g` finds the kernel's costly functions; to trace them, use trace-cmd"),
    ("iostat", "`hwtally stat -a -e` counts the I/O PMUs' events, which `hwtally list` names"),
    ("kallsyms", "look the symbol up in /proc/kallsyms"),
    ("kmem", "record the tracepoints with `hwtally record -g -e 'kmem:*'`"),
    ("kvm", "count exits with `hwtally stat -e 'kvm:*'`, or run hwtally inside the guest"),
    ("kwork", "record the tracepoints with `hwtally record -e 'irq:*,workqueue:*'`"),
    ("lock", "`hwtally waits -- COMMAND` shows which locks threads waited for, and who held them"),
    ("probe", "define the probe in tracefs (kprobe_events, uprobe_events), then use it with -e as any tracepoint"),
    ("sched", "`hwtally waits -- COMMAND` shows when threads ran, were runnable and were blocked"),
    ("test", "`hwtally doctor --verify` checks this machine's counters"),
    ("timechart", "`hwtally report --format firefox` gives a timeline of threads"),
    ("trace", "`hwtally waits -- COMMAND` shows the system calls that blocked; for every call, use strace"),
];

/// Whether the program was started by perf's name, as through a link.
pub(crate) fn is_called_as_perf() -> bool {
    std::env::args_os().next().is_some_and(|program| is_perfs_name(&program))
}

/// Distributions add the kernel's release: `perf_6.12`.
fn is_perfs_name(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().and_then(OsStr::to_str);
    name.and_then(|name| name.strip_prefix("perf")).is_some_and(|release| {
        release.chars().all(|letter| letter.is_ascii_digit() || "_-.".contains(letter))
    })
}

/// What follows the program's name in `--version`.
pub(crate) fn version() -> String {
    format!("version {PERF_RELEASE} (hwtally {})", env!("CARGO_PKG_VERSION"))
}

pub(crate) fn write_build_options(out: &mut impl Write) -> io::Result<()> {
    BUILD_OPTIONS.iter().try_for_each(|(name, is_on, meaning)| {
        writeln!(out, "{name:>22}: [ {} ]  # {meaning}", if *is_on { "on " } else { "OFF" })
    })
}

/// What to use in place of one of perf's commands that hwtally lacks.
pub(crate) fn replacement_of(command: &str) -> Option<&'static str> {
    MISSING_COMMANDS.iter().find(|(name, _)| *name == command).map(|(_, instead)| *instead)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_perfs_own_names_count() {
        for name in ["perf", "/usr/local/bin/perf", "./perf_6.12", "perf-6"] {
            assert!(is_perfs_name(name.as_ref()), "{name}");
        }
        for name in ["hwtally", "/opt/perf/hwtally", "perftool", "iperf", ""] {
            assert!(!is_perfs_name(name.as_ref()), "{name}");
        }
    }
}
