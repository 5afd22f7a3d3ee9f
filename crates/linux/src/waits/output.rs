//! The two events that the recording gains, and their records.

use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::off_cpu::{Fact, WaitEvent};
use hwtally_format::record::{RecordKind, misc};
use hwtally_format::write::{Event, Records, SampleFields};

use super::reading::{Reading, STACK_BYTES};
use super::switches::{Change, Switch};
use crate::diagnosis::USER_ONLY;

/// Far above any that the kernel gives out.
const BLOCKED_ID: u64 = 0x7761_6974_0000_0001;
const SWITCHES_ID: u64 = BLOCKED_ID + 1;

/// perf's numbers for the stack pointer and the program counter.
const REGISTERS: (usize, usize) = if cfg!(target_arch = "aarch64") {
    (31, 32)
} else if cfg!(target_arch = "powerpc64") {
    (1, 32)
} else if cfg!(target_arch = "arm") {
    (13, 15)
} else {
    (7, 8)
};

pub(super) struct Output {
    blocked: Attr,
    switches: Attr,
    records: Records,
}

impl Output {
    pub(super) fn new(clock: i32, has_kernel_stacks: bool) -> Self {
        let attr = |event: WaitEvent, fields, flags| Attr {
            sample_type: SampleType::IDENTIFIER
                | SampleType::TID
                | SampleType::TIME
                | SampleType::RAW
                | fields,
            flags: AttrFlags::SAMPLE_ID_ALL | AttrFlags::USE_CLOCKID | flags,
            sample_period: 1,
            clockid: clock,
            ..event.attr()
        };
        let stack = SampleType::CALLCHAIN | SampleType::REGS_USER | SampleType::STACK_USER;
        let levels = if has_kernel_stacks { AttrFlags::empty() } else { USER_ONLY };
        let blocked = Attr {
            sample_regs_user: 1 << REGISTERS.0 | 1 << REGISTERS.1,
            sample_stack_user: STACK_BYTES as u32,
            ..attr(
                WaitEvent::Blocked,
                SampleType::IP | SampleType::PERIOD | stack,
                AttrFlags::EXCLUDE_CALLCHAIN_USER | levels,
            )
        };
        let switches =
            attr(WaitEvent::Switches, SampleType::empty(), AttrFlags::CONTEXT_SWITCH | USER_ONLY);
        Self { blocked, switches, records: Records::new(&switches, SWITCHES_ID) }
    }

    pub(super) fn events(&self) -> [Event; 2] {
        [
            Event::new("off-cpu", self.blocked, BLOCKED_ID),
            Event::new("switches", self.switches, SWITCHES_ID),
        ]
    }

    pub(super) fn switch(&mut self, switch: &Switch) {
        let misc = match switch.change {
            Change::In => 0,
            Change::Preempted => misc::SWITCH_OUT | misc::SWITCH_OUT_PREEMPT,
            Change::Blocked => misc::SWITCH_OUT,
            _ => return,
        };
        self.records.task(switch.pid, switch.tid).time(switch.time).other(
            RecordKind::SWITCH,
            misc,
            &[],
        );
    }

    pub(super) fn fact(&mut self, (pid, tid): (u32, u32), time: u64, fact: &Fact) {
        let sample = SampleFields { raw: &fact.to_bytes(), ..SampleFields::default() };
        self.records.task(pid, tid).time(time).sample(&sample);
    }

    /// A thread was blocked from `since` until `time`. `kernel` is its call chain there, or empty.
    pub(super) fn blocked(
        &mut self,
        (pid, tid): (u32, u32),
        since: u64,
        time: u64,
        reading: Reading,
        kernel: &[u64],
    ) {
        let mut registers = [0; 33];
        (registers[REGISTERS.0], registers[REGISTERS.1]) = (reading.sp, reading.pc);
        // A call chain starts with the mark of its privilege level.
        let in_kernel = kernel.get(1).map(|ip| (misc::KERNEL, *ip));
        let (misc, ip) = in_kernel.unwrap_or((misc::USER, reading.pc));
        let sample = SampleFields {
            misc,
            ip,
            period: time - since,
            callchain: kernel,
            raw: &Fact::Blocked(reading.blocked).to_bytes(),
            registers: &registers,
            stack: &reading.stack,
            ..SampleFields::default()
        };
        self.records.event(&self.blocked, BLOCKED_ID).task(pid, tid).time(time).sample(&sample);
        self.records.event(&self.switches, SWITCHES_ID);
    }

    /// The records since the last call, if there are any.
    pub(super) fn take(&mut self) -> Option<Records> {
        let new = || Records::new(&self.switches, SWITCHES_ID);
        (!self.records.as_bytes().is_empty())
            .then(new)
            .map(|new| std::mem::replace(&mut self.records, new))
    }
}
