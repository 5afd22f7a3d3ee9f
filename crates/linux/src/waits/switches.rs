//! The event that reports switches, and its rings.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::os::fd::OwnedFd;

use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_format::record::{Record, RecordKind, misc};
use hwtally_format::write::native_records;
use rustix::param::page_size;

use super::WaitOptions;
use crate::diagnosis::dummy;
use crate::record::{Ring, RingKernel};
use crate::target::online_cpus;
use crate::{
    AttachPoints, Errno, Fallbacks, Kernel, Linux, Refusal, Subject, lockable_bytes, open,
};

/// `PERF_COUNT_SW_CONTEXT_SWITCHES`.
const CONTEXT_SWITCHES: u64 = 3;
/// At the rate where recording backs off, this holds the switches of a quarter of a second.
const RING: usize = 256 << 10;
/// The rings take at most one part in this many of the memory that may be locked.
const SHARE_OF_LOCKED: usize = 16;
const KERNEL_DEPTH: u16 = 32;

/// What a record says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Change {
    In,
    Preempted,
    Blocked,
    /// The call chain with which it is about to go off its CPU.
    KernelStack(Vec<u64>),
    Exited,
    /// A ring was full from this time on.
    Lost(u64),
}

#[derive(Clone, Debug)]
pub(super) struct Switch {
    pub(super) time: u64,
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) change: Change,
}

struct CpuRing {
    ring: <Linux as RingKernel>::Ring,
    /// The index of its event.
    owner: usize,
    last_time: u64,
}

pub(super) struct SwitchRings {
    rings: BTreeMap<u32, CpuRing>,
    events: Vec<OwnedFd>,
    copy: Vec<u8>,
    pub(super) has_kernel_stacks: bool,
}

impl SwitchRings {
    /// The events are off until the exec, or else until [`Self::enable`].
    pub(super) fn open(places: &AttachPoints, options: WaitOptions) -> Result<Self, Refusal> {
        let with_stacks = options.kernel_stacks.then(|| Self::open_with(places, options, true));
        with_stacks.and_then(Result::ok).map_or_else(|| Self::open_with(places, options, false), Ok)
    }

    fn open_with(
        places: &AttachPoints,
        options: WaitOptions,
        has_kernel_stacks: bool,
    ) -> Result<Self, Refusal> {
        let attr = attr(places, options, has_kernel_stacks);
        let cpus = places.cpus.clone().or_else(|| online_cpus().ok()).unwrap_or_default();
        let wanted = if has_kernel_stacks { 4 * RING } else { RING };
        let share = lockable_bytes().map(|all| all as usize / SHARE_OF_LOCKED / cpus.len().max(1));
        let size = 1 << share.unwrap_or(wanted).clamp(page_size(), wanted).ilog2();
        let (rings, events, copy) = Default::default();
        let mut opened = Self { rings, events, copy, has_kernel_stacks };
        let fallbacks = Fallbacks { more_files: true, ..Fallbacks::default() };
        for place in (AttachPoints { cpus: Some(cpus), ..places.clone() }).each() {
            match open(&Linux, &attr, fallbacks, &place, None) {
                Err(Refusal::NoSuchThread { .. }) => {}
                result => {
                    let cpu = place.cpu.unwrap_or_default();
                    opened.add(result?.event, cpu, size).map_err(Refusal::Other)?;
                }
            }
        }
        Ok(opened)
    }

    fn add(&mut self, event: OwnedFd, cpu: u32, size: usize) -> Result<(), Errno> {
        match self.rings.entry(cpu) {
            Entry::Occupied(ring) => Linux.set_output(&event, &self.events[ring.get().owner])?,
            Entry::Vacant(slot) => {
                let ring = Linux.map(&event, size, None)?;
                slot.insert(CpuRing { ring, owner: self.events.len(), last_time: 0 });
            }
        }
        self.events.push(event);
        Ok(())
    }

    // These fail only for an event whose thread is gone.
    pub(super) fn enable(&self) {
        self.events.iter().for_each(|event| _ = Linux.enable(event));
    }

    pub(super) fn disable(&self) {
        self.events.iter().for_each(|event| _ = Linux.disable(event));
    }

    /// Replaces `switches` with what is new in all rings, in order of time.
    pub(super) fn drain(&mut self, switches: &mut Vec<Switch>) {
        switches.clear();
        for CpuRing { ring, last_time, .. } in self.rings.values_mut() {
            self.copy.clear();
            ring.drain(|parts| parts.iter().for_each(|part| self.copy.extend_from_slice(part)));
            for record in native_records(&self.copy) {
                let switch = parse(&record, *last_time);
                *last_time = switch.as_ref().map_or(*last_time, |switch| switch.time);
                switches.extend(switch);
            }
        }
        switches.sort_by_key(|switch| switch.time);
    }
}

fn attr(places: &AttachPoints, options: WaitOptions, kernel_stacks: bool) -> Attr {
    let mut attr = match kernel_stacks {
        true => Attr {
            kind: kind::SOFTWARE,
            config: CONTEXT_SWITCHES,
            sample_period: 1,
            sample_type: SampleType::CALLCHAIN,
            sample_max_stack: KERNEL_DEPTH,
            flags: AttrFlags::EXCLUDE_CALLCHAIN_USER,
            ..Attr::default()
        },
        false => dummy(),
    };
    attr.sample_type |= SampleType::TID | SampleType::TIME;
    attr.flags |= AttrFlags::CONTEXT_SWITCH | AttrFlags::TASK | AttrFlags::SAMPLE_ID_ALL;
    attr.flags |= AttrFlags::USE_CLOCKID | AttrFlags::DISABLED;
    let follows_threads = matches!(places.subjects.first(), Some(Subject::Thread { .. }));
    attr.flags.set(AttrFlags::INHERIT, follows_threads && !options.no_inherit);
    attr.flags.set(AttrFlags::ENABLE_ON_EXEC, places.awaits_exec);
    Attr { clockid: options.clock, ..attr }
}

/// A sample starts with its thread and time, and every other record ends with them.
fn parse(record: &Record, last_time: u64) -> Option<Switch> {
    let Record { body, order, .. } = *record;
    let stamp = if record.kind == RecordKind::SAMPLE { 0 } else { body.len().checked_sub(16)? };
    let (pid, tid) = (order.u32(body, stamp)?, order.u32(body, stamp + 4)?);
    let has = |bit| record.misc & bit != 0;
    let change = match record.kind {
        RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE => {
            match (has(misc::SWITCH_OUT), has(misc::SWITCH_OUT_PREEMPT)) {
                (false, _) => Change::In,
                (true, true) => Change::Preempted,
                (true, false) => Change::Blocked,
            }
        }
        RecordKind::SAMPLE => {
            let words = (24..body.len()).step_by(8).filter_map(|at| order.u64(body, at));
            Change::KernelStack(words.collect())
        }
        RecordKind::EXIT => Change::Exited,
        RecordKind::LOST => Change::Lost(last_time),
        _ => return None,
    };
    // The idle task, and a thread that has lost its id, have no waits.
    let is_thread = tid != 0 && tid != u32::MAX;
    (is_thread || record.kind == RecordKind::LOST).then_some(())?;
    Some(Switch { time: order.u64(body, stamp + 8)?, pid, tid, change })
}
