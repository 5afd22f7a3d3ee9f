//! What an x86 processor says of itself through CPUID. Elsewhere, nothing is known.

use crate::{Core, Counters, CpuId, Vendor};

/// EAX to EDX of `leaf`, if the processor has it.
#[cfg(target_arch = "x86_64")]
fn cpuid(leaf: u32) -> Option<[u32; 4]> {
    use std::arch::x86_64::__cpuid;
    let highest = __cpuid(leaf & 0x8000_0000).eax;
    (leaf <= highest).then(|| __cpuid(leaf)).map(|all| [all.eax, all.ebx, all.ecx, all.edx])
}

#[cfg(not(target_arch = "x86_64"))]
fn cpuid(_: u32) -> Option<[u32; 4]> {
    None
}

/// The counters of the CPU that we run on, which a hypervisor or SMT being off may change.
pub(super) fn counters(core: &Core) -> Option<Counters> {
    let counters = match core.id {
        CpuId::X86 { vendor: Vendor::Intel, .. } => {
            let [eax, _, _, edx] = cpuid(0xa)?;
            Counters { general: (eax >> 8) as u8, fixed: (edx & 0x1f) as u8 }
        }
        CpuId::X86 { vendor: Vendor::Amd, .. } => {
            const PERFMON_V2: u32 = 1;
            let [_, ebx, ..] = cpuid(0x8000_0022).filter(|[eax, ..]| eax & PERFMON_V2 != 0)?;
            Counters { general: (ebx & 0xf) as u8, fixed: 0 }
        }
        _ => return None,
    };
    (counters.general > 0).then_some(counters)
}

/// The rate of the time-stamp counter, in Hz.
pub(crate) fn tsc_frequency() -> Option<f64> {
    let [divisor, multiplier, crystal, _] = cpuid(0x15)?.map(f64::from);
    Some(crystal * multiplier / divisor).filter(|rate| rate.is_normal())
}
