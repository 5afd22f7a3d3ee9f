//! Asks the kernel directly, through none of hwtally's code.

#![expect(unsafe_code, reason = "system calls and registers")]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use anyhow::Result;
use perf_event_open_sys::bindings::perf_event_attr;

use super::{Group, Member, Verdict};

pub(super) fn verdict(pmu_type: u32, group: &Group) -> Result<Verdict> {
    let mut opened: Vec<OwnedFd> = Vec::new();
    for member in &group.members {
        match open(pmu_type, member, group.system_wide, opened.first()) {
            Ok(event) => opened.push(event),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                return Ok(Verdict::Refused);
            }
            Err(error) => return Err(error.into()),
        }
    }
    // SAFETY: the descriptor is an open event, and the request takes no pointer.
    if unsafe { perf_event_open_sys::ioctls::ENABLE(opened[0].as_raw_fd(), 0) } != 0 {
        return Err(io::Error::last_os_error().into());
    }
    Ok(Verdict::Opens(programmed_registers()))
}

fn open(
    pmu_type: u32,
    member: &Member,
    system_wide: bool,
    leader: Option<&OwnedFd>,
) -> io::Result<OwnedFd> {
    let mut attr = perf_event_attr {
        size: size_of::<perf_event_attr>() as u32,
        type_: pmu_type,
        config: member.config,
        ..perf_event_attr::default()
    };
    // It is a union's member, reached through Deref.
    attr.config1 = member.config1;
    attr.set_exclude_kernel(member.user_only.into());
    attr.set_exclude_hv(member.user_only.into());
    attr.set_disabled(leader.is_none().into());
    // Arm's driver leaves a disabled leader out of its test of the group, unless this is set.
    attr.set_enable_on_exec(leader.is_none().into());
    let (pid, cpu) = if system_wide { (-1, 0) } else { (0, -1) };
    let leader = leader.map_or(-1, AsRawFd::as_raw_fd);
    // SAFETY: the attribute is whole and states its own size.
    let descriptor =
        unsafe { perf_event_open_sys::perf_event_open(&mut attr, pid, cpu, leader, 0) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the kernel has just given us this descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// MMCR1 and MMCRA, through their unprivileged numbers.
#[cfg(target_arch = "powerpc64")]
fn programmed_registers() -> Option<[u64; 2]> {
    let (mmcr1, mmcra);
    // SAFETY: it only reads.
    unsafe { std::arch::asm!("mfspr {}, 782", "mfspr {}, 770", out(reg) mmcr1, out(reg) mmcra) };
    Some([mmcr1, mmcra])
}

#[cfg(not(target_arch = "powerpc64"))]
fn programmed_registers() -> Option<[u64; 2]> {
    None
}
