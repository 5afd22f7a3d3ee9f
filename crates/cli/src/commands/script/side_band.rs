//! `--show-mmap-events` and its like: the records that are not samples, as perf prints them.

use std::fmt::{self, Write};

use hwtally_format::read::{Mmap, SideBand};
use hwtally_format::record::{Record, RecordKind, misc};
use hwtally_view::text::printable;

/// `PERF_RECORD_MISC_SWITCH_OUT_PREEMPT`.
const PREEMPTED: u16 = 1 << 14;
/// Where an `MMAP2` record's body has `prot`.
const PROTECTION_OFFSET: usize = 56;

#[derive(clap::Args)]
#[command(next_help_heading = "Other records")]
pub(super) struct Shown {
    /// Also print each mapping of a file or of memory
    #[arg(long)]
    show_mmap_events: bool,

    /// Also print each fork, exec, change of name and exit
    #[arg(long)]
    show_task_events: bool,

    /// Also print each context switch, which `record --switch-events` keeps
    #[arg(long)]
    show_switch_events: bool,

    /// Also print where records were lost
    #[arg(long)]
    show_lost_events: bool,
}

impl Shown {
    pub(super) fn kinds(&self) -> Vec<RecordKind> {
        use RecordKind as Kind;
        let choices: [(bool, &[Kind]); 4] = [
            (self.show_mmap_events, &[Kind::MMAP, Kind::MMAP2]),
            (self.show_task_events, &[Kind::COMM, Kind::FORK, Kind::EXIT]),
            (self.show_switch_events, &[Kind::SWITCH, Kind::SWITCH_CPU_WIDE]),
            (self.show_lost_events, &[Kind::LOST]),
        ];
        choices.iter().filter(|it| it.0).flat_map(|it| it.1).copied().collect()
    }
}

/// The process and thread that a record is about, if it names any.
pub(super) fn subject(record: &Record) -> Option<(u32, u32)> {
    let word = |index: usize| record.order.u32(record.body, 4 * index);
    match record.kind {
        RecordKind::MMAP | RecordKind::MMAP2 | RecordKind::COMM => word(0).zip(word(1)),
        RecordKind::FORK | RecordKind::EXIT => word(0).zip(word(2)),
        _ => None,
    }
}

/// What follows the time. `None` for a record that is too short.
pub(super) fn describe(record: &Record) -> Option<String> {
    let id = |index: usize| record.order.u32(record.body, 4 * index).map(|id| id as i32);
    let details = match (record.kind, SideBand::parse(record)) {
        (RecordKind::FORK | RecordKind::EXIT, _) => {
            format!("({}:{}):({}:{})", id(0)?, id(2)?, id(1)?, id(3)?)
        }
        (RecordKind::SWITCH, _) => format!(" {}", direction(record)),
        (RecordKind::SWITCH_CPU_WIDE, _) => {
            let other = if record.misc & misc::SWITCH_OUT != 0 { "next" } else { "prev" };
            format!(" {}  {other} pid/tid: {:5}/{:<5}", direction(record), id(0)?, id(1)?)
        }
        (_, Some(SideBand::Mmap(mmap))) => mapping(record, &mmap)?,
        (_, Some(SideBand::Comm { name, exec, .. })) => {
            let cause = if exec { " exec" } else { "" };
            format!("{cause}: {}:{}/{}", printable(&name), id(0)?, id(1)?)
        }
        (_, Some(SideBand::LostRecords(count))) => format!(" lost {count}"),
        _ => return None,
    };
    Some(format!("PERF_RECORD_{}{details}", record.kind.name()?))
}

fn direction(record: &Record) -> &'static str {
    match (record.misc & misc::SWITCH_OUT != 0, record.misc & PREEMPTED != 0) {
        (false, _) => "IN         ",
        (true, false) => "OUT        ",
        (true, true) => "OUT preempt",
    }
}

/// C's `%#x`, which gives 0 no prefix.
struct Hex(u64);

impl fmt::Display for Hex {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == 0 { out.write_char('0') } else { write!(out, "{:#x}", self.0) }
    }
}

fn mapping(record: &Record, mmap: &Mmap) -> Option<String> {
    let [start, length, offset] = [mmap.start, mmap.length, mmap.offset].map(Hex);
    let place = format!(" {}/{}: [{start}({length}) @ {offset}", mmap.pid as i32, mmap.tid as i32);
    let path = printable(&mmap.path);
    if record.kind == RecordKind::MMAP {
        return Some(format!("{place}]: {} {path}", if mmap.executable { 'x' } else { 'r' }));
    }
    let identity = match (mmap.build_id, mmap.inode.unwrap_or_default()) {
        (Some(id), _) => format!("<{id}>"),
        (None, (device, inode)) => {
            let generation = mmap.generation.unwrap_or(0);
            format!("{:02x}:{:02x} {inode} {generation}", device >> 32, device as u32)
        }
    };
    let protection = record.order.u32(record.body, PROTECTION_OFFSET)?;
    let rights = (0..).zip(['r', 'w', 'x']);
    let rights: String =
        rights.map(|(bit, right)| if protection >> bit & 1 == 1 { right } else { '-' }).collect();
    let sharing = if mmap.shared == Some(true) { 's' } else { 'p' };
    Some(format!("{place} {identity}]: {rights}{sharing} {path}"))
}
