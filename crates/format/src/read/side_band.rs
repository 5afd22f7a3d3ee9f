//! The records that say what was mapped where, which thread had which name, and what was lost.

use crate::build_id::BuildId;
use crate::bytes::{self, Cursor};
use crate::record::{CpuMode, Record, RecordKind, misc};

const PROT_EXEC: u32 = 4;
const MAP_SHARED: u32 = 1;
const KSYMBOL_UNREGISTER: u16 = 1;

/// A record that changes how samples are to be read.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are the kernel's")]
pub enum SideBand {
    /// `MMAP` or `MMAP2`.
    Mmap(Mmap),
    /// A thread takes a name, perhaps by running a new program.
    Comm { pid: u32, tid: u32, name: String, exec: bool },
    /// A new thread or process. A `synthesised` one was running already, and inherits no maps.
    Fork { pid: u32, tid: u32, parent_pid: u32, parent_tid: u32, synthesised: bool },
    /// A thread ends. Samples of its last moments in the kernel can follow.
    Exit { tid: u32 },
    /// The kernel generated code, such as a BPF program.
    KernelSymbol { start: u64, length: u64, name: String },
    /// Records that a full ring dropped.
    LostRecords(u64),
    /// Samples that the PMU or a ring dropped.
    LostSamples(u64),
}

/// A new mapping, which replaces whatever it overlaps.
#[derive(Clone, Debug)]
pub struct Mmap {
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// Whose address space it is.
    pub mode: CpuMode,
    /// The first address.
    pub start: u64,
    /// The size in bytes.
    pub length: u64,
    /// The file offset of `start`; for the kernel, the address of the symbol in `path`.
    pub offset: u64,
    /// The file, or a name such as `[heap]` or `//anon`.
    pub path: String,
    /// Whether it holds code.
    pub executable: bool,
    /// Whether writes are seen by other processes; `None` in the older record.
    pub shared: Option<bool>,
    /// The file's device and inode, unless the record has its build id instead.
    pub inode: Option<(u64, u64)>,
    /// The inode's generation, where the kernel gave one.
    pub generation: Option<u32>,
    /// The file's build id.
    pub build_id: Option<BuildId>,
}

impl SideBand {
    /// `None` for other kinds of record, and for one that is too short.
    pub fn parse(record: &Record) -> Option<Self> {
        let mut body = record.cursor();
        Some(match record.kind {
            RecordKind::MMAP | RecordKind::MMAP2 => Self::Mmap(Mmap::parse(record)?),
            RecordKind::COMM => Self::Comm {
                pid: body.u32()?,
                tid: body.u32()?,
                name: last_text(body),
                exec: record.misc & misc::COMM_EXEC != 0,
            },
            RecordKind::FORK => Self::Fork {
                pid: body.u32()?,
                parent_pid: body.u32()?,
                tid: body.u32()?,
                parent_tid: body.u32()?,
                synthesised: record.misc & misc::FORK_EXEC != 0,
            },
            RecordKind::EXIT => Self::Exit { tid: record.order.u32(record.body, 8)? },
            RecordKind::KSYMBOL => {
                let (start, length, _kind) = (body.u64()?, body.u32()?.into(), body.u16()?);
                (body.u16()? & KSYMBOL_UNREGISTER == 0).then_some(())?;
                Self::KernelSymbol { start, length, name: last_text(body) }
            }
            RecordKind::LOST => Self::LostRecords(record.order.u64(record.body, 8)?),
            RecordKind::LOST_SAMPLES => Self::LostSamples(body.u64()?),
            _ => return None,
        })
    }
}

fn last_text(body: Cursor) -> String {
    bytes::text(body.rest()).into_owned()
}

impl Mmap {
    fn parse(record: &Record) -> Option<Self> {
        let mut body = record.cursor();
        let mut mmap = Self {
            pid: body.u32()?,
            tid: body.u32()?,
            mode: record.mode(),
            start: body.u64()?,
            length: body.u64()?,
            offset: body.u64()?,
            path: String::new(),
            executable: record.misc & misc::MMAP_DATA == 0,
            shared: None,
            inode: None,
            generation: None,
            build_id: None,
        };
        if record.kind == RecordKind::MMAP2 {
            if record.misc & misc::MMAP_BUILD_ID != 0 {
                let (length, id) = body.take(24)?.split_at(4);
                mmap.build_id = id.get(..length[0].into()).and_then(BuildId::new);
            } else {
                let device = u64::from(body.u32()?) << 32 | u64::from(body.u32()?);
                let (inode, generation) = (body.u64()?, body.u64()?);
                mmap.inode = (inode != 0).then_some((device, inode));
                mmap.generation = (generation != 0).then_some(generation as u32);
            }
            let (protection, flags) = (body.u32()?, body.u32()?);
            // The first producers of this record left both at zero.
            if flags != 0 {
                mmap.executable = protection & PROT_EXEC != 0;
                mmap.shared = Some(flags & MAP_SHARED != 0);
            }
        }
        mmap.path = last_text(body);
        Some(mmap)
    }
}
