//! What is sampled, and under which name, when the event that was asked for cannot be.

use hwtally_format::CPU_CLOCK_NOTE;
use hwtally_format::attr::{AttrFlags, kind};

use super::samplers::Sampler;
use crate::{Kernel, Refusal};

/// `PERF_COUNT_SW_CPU_CLOCK`.
const CPU_CLOCK: u64 = 0;

pub(super) fn can_use_cpu_clock(sampler: &Sampler<impl Kernel>, refusal: &Refusal) -> bool {
    // The upper half names a PMU.
    let is_cycles = sampler.attr.kind == kind::HARDWARE && sampler.attr.config as u32 == 0;
    let cannot =
        matches!(refusal, Refusal::NoCorePmu { .. } | Refusal::Unsupported | Refusal::CannotSample);
    // A timer has no branch stack.
    is_cycles
        && cannot
        && sampler.attr.branch_sample_type.is_empty()
        && sampler.instances.is_empty()
}

/// Puts a timer in the place of cycles, and says so.
pub(super) fn use_cpu_clock(sampler: &mut Sampler<impl Kernel>, refusal: &Refusal) -> String {
    let attr = &mut sampler.attr;
    (attr.kind, attr.config) = (kind::SOFTWARE, CPU_CLOCK);
    attr.set_precise_ip(0);
    let levels = [(AttrFlags::EXCLUDE_KERNEL, ":u"), (AttrFlags::EXCLUDE_USER, ":k")];
    let level = levels.iter().find(|(flag, _)| attr.flags.contains(*flag)).map_or("", |l| l.1);
    sampler.name = format!("cpu-clock{level}");
    let unit =
        if attr.flags.contains(AttrFlags::FREQ) { "" } else { ", with the period in nanoseconds" };
    format!("{refusal}, {CPU_CLOCK_NOTE}{unit}")
}

/// As perf renames an event that had to leave the kernel out.
pub(super) fn with_user_modifier(name: &str) -> String {
    let modifiers = name.rsplit_once([':', '/']).map(|(_, last)| last);
    let has_modifiers = modifiers.is_some_and(|last| last.chars().all(|c| "pPSDeWIGH".contains(c)));
    format!("{name}{}u", if has_modifiers { "" } else { ":" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_modifier_joins_those_that_are_there() {
        let names =
            ["cycles", "cycles:P", "cpu/event=0x3c/", "cpu/mem-loads/pp", "sched:sched_switch"];
        let renamed = [
            "cycles:u",
            "cycles:Pu",
            "cpu/event=0x3c/u",
            "cpu/mem-loads/ppu",
            "sched:sched_switch:u",
        ];
        assert_eq!(names.map(with_user_modifier), renamed);
    }
}
