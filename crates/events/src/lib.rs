//! Internal to hwtally, with no stable API: machines, event syntax, catalogues and metrics.
//!
//! This crate describes a machine as plain data and turns perf's event strings and metric names
//! into plain values for it. It opens no counter: `hwtally-plan` decides what fits together, and
//! `hwtally-linux` talks to the kernel.
//!
//! ```
//! use hwtally_events::Machine;
//!
//! let machine = Machine::from_model("skylake")?;
//! let groups = machine.resolve(&["{cycles,cpu/event=0xd1,umask=0x20/}:u"])?;
//! let second = &groups[0].events[1];
//! assert_eq!(second.encoding().map(|encoding| encoding.config), Some(0x20d1));
//! assert!(second.modifiers.exclude_kernel);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalogue;
mod cpu;
mod cpu_list;
mod encoding;
mod event;
mod machine;
mod metric;
mod names;
mod placement;
mod pmu;
mod tables;

pub use catalogue::{Category, Listed, pack_tables, search_finds};
pub use cpu::{Arch, Core, Counters, CpuId, Design, IntelCore, Placement, Vendor};
pub use cpu_list::parse_cpu_list;
pub use encoding::Encoding;
pub use event::{
    Address, Breakpoint, Event, EventError, Group, Missing, Modifiers, Problem, Source, Terms, Tool,
};
pub use machine::{CpuPlace, Machine, MachineError, Origin};
pub use metric::{Coverage, Metric, MetricError, TOPDOWN_LEVELS, TopdownNode};
pub use pmu::{Format, NamedEvent, Pmu};
