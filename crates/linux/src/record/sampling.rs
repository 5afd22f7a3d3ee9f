//! What each sample holds and how often one is taken, and the attr that says so.

use std::str::FromStr;

use hwtally_events::{Arch, Event, Source};
use hwtally_format::attr::{Attr, AttrFlags, BranchSampleType, ReadFormat, SampleType, kind};

use super::registers::{ARM_LINK, all_registers};

/// perf's default, in Hz.
pub(crate) const DEFAULT_FREQUENCY: u64 = 4000;
/// SPE takes no frequency. This many operations is the longest minimum that a core may have.
const SPE_PERIOD: u64 = 4096;
pub(super) const SPE_PMU: &str = "arm_spe";
const DEFAULT_STACK: u32 = 8192;
/// A record's size has 16 bits.
const LARGEST_STACK: u32 = 65528;

/// How often to sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// So many times in each second that the target runs.
    Frequency(u64),
    /// Once in so many events.
    Period(u64),
}

/// How to find a sample's callers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallGraph {
    /// Not at all.
    #[default]
    None,
    /// The kernel follows frame pointers.
    FramePointers {
        /// The most frames to keep; 0 leaves it to `perf_event_max_stack`.
        depth: u16,
    },
    /// The kernel copies registers and stack, which the report unwinds.
    Dwarf {
        /// How much of the stack to copy.
        bytes: u32,
    },
}

impl FromStr for CallGraph {
    type Err = String;

    /// `fp[,DEPTH]`, `dwarf[,BYTES]` or `no`.
    fn from_str(text: &str) -> Result<Self, String> {
        let (method, number) =
            text.split_once(',').map_or((text, None), |(a, b)| (a, Some(b.trim())));
        match (method, number) {
            ("no" | "none", None) => Ok(Self::None),
            ("fp", None) => Ok(Self::FramePointers { depth: 0 }),
            ("fp", Some(depth)) => (depth.parse().map(|depth| Self::FramePointers { depth }))
                .map_err(|_| format!("'{depth}' is not a number of frames")),
            ("dwarf", None) => Ok(Self::Dwarf { bytes: DEFAULT_STACK }),
            ("dwarf", Some(bytes)) => Self::dwarf(bytes.parse().unwrap_or(0)),
            ("lbr", _) => Err("stacks from the LBR are not supported; use fp or dwarf".to_owned()),
            _ => Err("the methods are fp, fp,DEPTH, dwarf and dwarf,BYTES".to_owned()),
        }
    }
}

impl CallGraph {
    fn dwarf(bytes: u32) -> Result<Self, String> {
        match bytes {
            1..=LARGEST_STACK => Ok(Self::Dwarf { bytes: bytes.next_multiple_of(8) }),
            _ => Err(format!("the stack's size must be from 1 to {LARGEST_STACK} bytes")),
        }
    }
}

/// The settings that all events share. An event's own terms override them.
#[derive(Clone, Debug, Default)]
pub struct Sampling {
    /// `None` for every hit of a tracepoint or a breakpoint, and else `DEFAULT_FREQUENCY`.
    pub rate: Option<Rate>,
    /// Let the rate follow the program and a budget. `rate` is then the usual one.
    pub is_adaptive: bool,
    /// If it is, a timer takes this many samples at a higher rate first, for the sake of short programs.
    pub first_samples: u64,
    /// How to find callers.
    pub call_graph: CallGraph,
    /// Fields besides the instruction, the thread and the time.
    pub fields: SampleType,
    /// The mask of user registers to keep.
    pub user_registers: u64,
    /// The mask of registers to keep as they were at the interrupt.
    pub interrupt_registers: u64,
    /// Bytes of the user stack to keep, if the call graph asks for none.
    pub user_stack: u32,
    /// The branches to keep.
    pub branches: BranchSampleType,
    /// Leave out the threads and processes that the target starts.
    pub no_inherit: bool,
    /// The `CLOCK_*` for times, in place of the kernel's scheduler clock.
    pub clock: Option<i32>,
    /// Record the mappings of data too, and not only those of code.
    pub data_mappings: bool,
    /// Record context switches.
    pub switches: bool,
}

/// An event's part in its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Samples,
    /// Its samples carry the counts of its group, or its own.
    SamplesAndReads {
        group: bool,
    },
    /// Another member's samples carry its count.
    IsRead,
    /// It is there only because the hardware wants it.
    Auxiliary,
}

impl Sampling {
    /// The attr that samples `event`, given the one that selects it.
    pub(super) fn attr(
        &self,
        event: &Event,
        mut attr: Attr,
        role: Role,
        arch: Arch,
    ) -> Result<Attr, String> {
        self.set_common(&mut attr);
        attr.sample_type |= self.fields;
        attr.flags.set(AttrFlags::INHERIT, event.terms.inherit.unwrap_or(!self.no_inherit));
        if event.terms.time == Some(false) {
            attr.sample_type -= SampleType::TIME;
        }
        if attr.kind == kind::TRACEPOINT {
            attr.sample_type |= SampleType::RAW | SampleType::CPU;
        }
        if is_spe(event) {
            // perf's decoder makes samples with just the fields that this attr names.
            attr.sample_type |=
                SampleType::ADDR | SampleType::DATA_SRC | SampleType::WEIGHT | SampleType::CPU;
        }
        if let Role::SamplesAndReads { .. } | Role::IsRead = role {
            // Before Linux 6.12 the kernel refuses to inherit these, and readers of that time
            // would take the threads' separate counts for one.
            attr.flags -= AttrFlags::INHERIT;
            attr.sample_type |= SampleType::READ;
            attr.read_format = ReadFormat::ID;
            attr.read_format.set(ReadFormat::GROUP, role != Role::SamplesAndReads { group: false });
        }
        if let Role::IsRead | Role::Auxiliary = role {
            // x86 refuses a precise level on an event that does not sample.
            attr.set_precise_ip(0);
        }
        set_rate(&mut attr, self.rate_of(event, role));
        if role != Role::Auxiliary {
            self.set_context(&mut attr, self.call_graph_of(event)?, arch);
        }
        Ok(attr)
    }

    /// What every event that writes to the rings must agree on.
    pub(super) fn set_common(&self, attr: &mut Attr) {
        attr.sample_type |= SampleType::IP | SampleType::TID | SampleType::TIME;
        attr.sample_type |= self.fields & SampleType::CPU;
        attr.flags |= AttrFlags::SAMPLE_ID_ALL;
        attr.flags.set(AttrFlags::INHERIT, !self.no_inherit);
        attr.flags.set(AttrFlags::USE_CLOCKID, self.clock.is_some());
        attr.clockid = self.clock.unwrap_or(0);
    }

    fn rate_of(&self, event: &Event, role: Role) -> Rate {
        if let Role::IsRead | Role::Auxiliary = role {
            return Rate::Period(0);
        }
        let counts_hits = matches!(event.source, Source::Breakpoint(_))
            || event.encoding().is_some_and(|encoding| encoding.kind == kind::TRACEPOINT);
        let usual = match event {
            _ if counts_hits => Rate::Period(1),
            _ if is_spe(event) => Rate::Period(SPE_PERIOD),
            _ => Rate::Frequency(DEFAULT_FREQUENCY),
        };
        let own = event.terms.period.map(Rate::Period).or(event.terms.freq.map(Rate::Frequency));
        own.or(self.rate).unwrap_or(usual)
    }

    pub(super) fn call_graph_of(&self, event: &Event) -> Result<CallGraph, String> {
        let terms = &event.terms;
        let method = terms.call_graph.as_deref().map_or(Ok(self.call_graph), str::parse)?;
        match (method, terms.stack_size, terms.max_stack) {
            (CallGraph::Dwarf { .. }, Some(bytes), _) => CallGraph::dwarf(bytes),
            (CallGraph::None | CallGraph::FramePointers { .. }, _, Some(depth)) => {
                Ok(CallGraph::FramePointers { depth })
            }
            _ => Ok(method),
        }
    }

    /// Callers, registers, stack and branches.
    fn set_context(&self, attr: &mut Attr, call_graph: CallGraph, arch: Arch) {
        attr.sample_regs_user = self.user_registers;
        attr.sample_regs_intr = self.interrupt_registers;
        attr.sample_stack_user = self.user_stack;
        match call_graph {
            CallGraph::None => {}
            CallGraph::FramePointers { depth } => {
                attr.sample_max_stack = depth;
                attr.sample_regs_user |= if arch == Arch::Arm { ARM_LINK } else { 0 };
            }
            CallGraph::Dwarf { bytes } => {
                attr.flags |= AttrFlags::EXCLUDE_CALLCHAIN_USER;
                attr.sample_regs_user |= all_registers(arch);
                attr.sample_stack_user = bytes;
            }
        }
        if call_graph != CallGraph::None && attr.flags.contains(AttrFlags::EXCLUDE_KERNEL) {
            // New kernels ask for the same permission for either.
            attr.flags |= AttrFlags::EXCLUDE_CALLCHAIN_KERNEL;
        }
        if attr.branch_sample_type.is_empty() {
            attr.branch_sample_type = self.branches;
        }
        for (field, wanted) in [
            (SampleType::CALLCHAIN, call_graph != CallGraph::None),
            (SampleType::REGS_USER, attr.sample_regs_user != 0),
            (SampleType::REGS_INTR, attr.sample_regs_intr != 0),
            (SampleType::STACK_USER, attr.sample_stack_user != 0),
            (SampleType::BRANCH_STACK, !attr.branch_sample_type.is_empty()),
        ] {
            attr.sample_type.set(field, wanted);
        }
    }
}

/// Whether the event is Arm's Statistical Profiling Extension, which writes to an AUX ring.
pub(super) fn is_spe(event: &Event) -> bool {
    let pmu = event.encoding().and_then(|encoding| encoding.pmu.as_deref());
    pmu.is_some_and(|name| name.starts_with(SPE_PMU))
}

fn set_rate(attr: &mut Attr, rate: Rate) {
    let (Rate::Frequency(value) | Rate::Period(value)) = rate;
    attr.sample_period = value;
    attr.flags.set(AttrFlags::FREQ, matches!(rate, Rate::Frequency(_)));
    // A software event or a tracepoint that has both a fixed period and this field ignores the
    // period, and samples every hit. Readers take a missing field from the attr.
    let is_clock = attr.kind == kind::SOFTWARE && attr.config <= 1;
    let ignores_period = matches!(attr.kind, kind::SOFTWARE | kind::TRACEPOINT | kind::BREAKPOINT);
    match rate {
        Rate::Frequency(_) | Rate::Period(1) => attr.sample_type |= SampleType::PERIOD,
        Rate::Period(_) if ignores_period && !is_clock => attr.sample_type -= SampleType::PERIOD,
        Rate::Period(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use hwtally_events::Machine;

    use super::*;

    fn attr_on(model: &str, event: &str, call_graph: &str) -> Attr {
        let machine = Machine::from_model(model).unwrap();
        let event = &machine.resolve(&[event]).unwrap()[0].events[0];
        let sampling = Sampling { call_graph: call_graph.parse().unwrap(), ..Sampling::default() };
        sampling.attr(event, crate::attr_of(event).unwrap(), Role::Samples, machine.arch).unwrap()
    }

    #[test]
    fn stacks_bring_the_registers_that_each_architecture_needs() {
        assert_eq!(attr_on("skylake", "cycles", "fp").sample_regs_user, 0);
        assert_eq!(attr_on("neoverse-n1", "cycles", "fp").sample_regs_user, ARM_LINK);
        let dwarf = attr_on("power10", "cycles", "dwarf,1001");
        assert_eq!((dwarf.sample_regs_user, dwarf.sample_stack_user), ((1 << 45) - 1, 1008));
    }

    #[test]
    fn leaving_out_the_kernel_leaves_out_its_stacks() {
        let excluded =
            |event| attr_on("skylake", event, "fp").flags & AttrFlags::EXCLUDE_CALLCHAIN_KERNEL;
        assert!(!excluded("cycles:u").is_empty() && excluded("cycles").is_empty());
    }

    #[test]
    fn an_event_s_own_terms_win() {
        let attr = attr_on("skylake", "cycles/period=7,call-graph=no,no-inherit/", "dwarf");
        assert_eq!(attr.sample_period, 7);
        assert!(!attr.flags.intersects(AttrFlags::FREQ | AttrFlags::INHERIT));
        assert!(!attr.sample_type.intersects(SampleType::CALLCHAIN | SampleType::STACK_USER));
    }
}
