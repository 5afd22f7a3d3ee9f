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
mod cpu_list;
mod event;
mod machine;
mod metric;
mod names;
mod native;
mod placement;

pub use catalogue::{Category, Listed, pack_tables, search_finds};
pub use cpu_list::{format_cpu_list, parse_cpu_list};
pub use event::{
    Address, Breakpoint, Encoding, Event, EventError, Group, Missing, Modifiers, Problem, Source,
    Terms, Tool,
};
pub use machine::{
    Arch, Core, Counters, CpuId, CpuPlace, Design, Format, IntelCore, Machine, MachineError,
    NamedEvent, Origin, Pmu, Vendor,
};
pub use metric::{Coverage, Metric, MetricError};
pub use placement::Placement;
