//! Builds records as the kernel and perf would write them.

use std::ops::Range;

use super::ID_ORDER;
use super::put::Put;
use crate::attr::{Attr, AttrFlags, SampleType};
use crate::build_id::BuildId;
use crate::record::{RecordKind, misc};
use crate::spe::TimeConversion;

/// What tells a mapped file from another of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are the kernel's")]
pub enum Backing {
    Inode { major: u32, minor: u32, inode: u64 },
    BuildId(BuildId),
}

/// The subject of an `MMAP2` record.
#[derive(Clone, Debug)]
pub struct Mapping<'a> {
    /// The file, or a name such as `//anon` or `[heap]`.
    pub path: &'a [u8],
    /// Where it is mapped.
    pub addresses: Range<u64>,
    /// The file offset of the first address.
    pub offset: u64,
    /// The file's identity.
    pub backing: Backing,
    /// The sum of [`Self::READ`], [`Self::WRITE`] and [`Self::EXECUTE`].
    pub protection: u32,
    /// `MAP_SHARED` rather than `MAP_PRIVATE`.
    pub shared: bool,
}

impl<'a> Mapping<'a> {
    /// `PROT_READ`.
    pub const READ: u32 = 1;
    /// `PROT_WRITE`.
    pub const WRITE: u32 = 2;
    /// `PROT_EXEC`.
    pub const EXECUTE: u32 = 4;

    /// A private, executable mapping.
    pub fn code(path: &'a str, addresses: Range<u64>, offset: u64) -> Self {
        Self {
            path: path.as_bytes(),
            addresses,
            offset,
            backing: Backing::Inode { major: 0, minor: 0, inode: 0 },
            protection: Self::READ | Self::EXECUTE,
            shared: false,
        }
    }

    /// A private, writable mapping.
    pub fn data(path: &'a str, addresses: Range<u64>, offset: u64) -> Self {
        Self { protection: Self::READ | Self::WRITE, ..Self::code(path, addresses, offset) }
    }
}

/// Where one of an event's ids was opened.
#[derive(Clone, Copy, Debug)]
pub struct IdPlace {
    /// The kernel's id.
    pub id: u64,
    /// The number of the ring that it writes to.
    pub ring: usize,
    /// Its CPU, unless it follows a thread everywhere.
    pub cpu: Option<u32>,
    /// Its thread, unless it watches a whole CPU.
    pub tid: Option<u32>,
}

/// A stretch of an AUX ring.
#[derive(Clone, Copy, Debug, Default)]
pub struct AuxBuffer<'a> {
    /// The bytes, in two parts if they wrap around the ring's end.
    pub parts: [&'a [u8]; 2],
    /// How many bytes the ring had yielded before these.
    pub offset: u64,
    /// The number of the ring.
    pub ring: u32,
    /// Its CPU, unless it follows a thread everywhere.
    pub cpu: Option<u32>,
    /// Its thread, unless it watches a whole CPU.
    pub tid: Option<u32>,
}

/// A run of records. Each is stamped with the current event, task, time and CPU.
///
/// A record that would pass the format's limit of 64 KiB is left out.
#[derive(Clone, Debug)]
pub struct Records {
    pub(super) bytes: Vec<u8>,
    pub(super) attr: Attr,
    pub(super) stamp: Stamp,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stamp {
    pub(super) id: u64,
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) time: u64,
    pub(super) cpu: u32,
}

impl Records {
    /// No records yet, for the event that has `attr` and `id`.
    pub fn new(attr: &Attr, id: u64) -> Self {
        Self { bytes: Vec::new(), attr: *attr, stamp: Stamp { id, ..Stamp::default() } }
    }

    /// The records so far.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Sets the event of the records that follow.
    pub fn event(&mut self, attr: &Attr, id: u64) -> &mut Self {
        (self.attr, self.stamp.id) = (*attr, id);
        self
    }

    /// Sets their process and thread.
    pub fn task(&mut self, pid: u32, tid: u32) -> &mut Self {
        (self.stamp.pid, self.stamp.tid) = (pid, tid);
        self
    }

    /// Sets their time, in nanoseconds.
    pub fn time(&mut self, time: u64) -> &mut Self {
        self.stamp.time = time;
        self
    }

    /// Sets their CPU.
    pub fn cpu(&mut self, cpu: u32) -> &mut Self {
        self.stamp.cpu = cpu;
        self
    }

    /// A record of any kind with this `body`, followed by the stamp if its kind has one.
    pub fn other(&mut self, kind: RecordKind, misc: u16, body: &[u8]) -> &mut Self {
        self.push(kind, misc, |out, _| out.bytes(body))
    }

    fn push(
        &mut self,
        kind: RecordKind,
        misc: u16,
        fill: impl FnOnce(&mut Vec<u8>, Stamp) -> &mut Vec<u8>,
    ) -> &mut Self {
        let Self { bytes, attr, stamp } = self;
        bytes.record(kind, misc, |out| {
            fill(out, *stamp);
            if kind.has_sample_id() && attr.flags.contains(AttrFlags::SAMPLE_ID_ALL) {
                for field in ID_ORDER.into_iter().filter(|field| attr.sample_type.contains(*field))
                {
                    stamp.put(field, out);
                }
            }
        });
        self
    }

    /// The thread takes a name.
    pub fn comm(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        self.named(0, name.as_ref())
    }

    /// The process starts a new program, and so loses its mappings.
    pub fn exec(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        self.named(misc::COMM_EXEC, name.as_ref())
    }

    fn named(&mut self, misc: u16, name: &[u8]) -> &mut Self {
        self.push(RecordKind::COMM, misc, |out, at| out.u32(at.pid).u32(at.tid).terminated(name, 8))
    }

    /// The current task is born of this parent.
    pub fn fork(&mut self, parent_pid: u32, parent_tid: u32) -> &mut Self {
        self.lifetime(RecordKind::FORK, 0, [parent_pid, parent_tid])
    }

    /// The current task was found already running: it does not inherit its parent's mappings.
    pub fn found(&mut self, parent_pid: u32, parent_tid: u32) -> &mut Self {
        self.lifetime(RecordKind::FORK, misc::FORK_EXEC, [parent_pid, parent_tid])
    }

    /// The current task, a child of this parent, ends.
    pub fn exit(&mut self, parent_pid: u32, parent_tid: u32) -> &mut Self {
        self.lifetime(RecordKind::EXIT, 0, [parent_pid, parent_tid])
    }

    fn lifetime(&mut self, kind: RecordKind, misc: u16, [pid, tid]: [u32; 2]) -> &mut Self {
        self.push(kind, misc, |out, at| out.u32(at.pid).u32(pid).u32(at.tid).u32(tid).u64(at.time))
    }

    /// The process maps something.
    pub fn mmap2(&mut self, mapping: &Mapping) -> &mut Self {
        let Mapping { path, ref addresses, offset, backing, protection, shared } = *mapping;
        let data = if protection & Mapping::EXECUTE == 0 { misc::MMAP_DATA } else { 0 };
        let by_id = if matches!(backing, Backing::BuildId(_)) { misc::MMAP_BUILD_ID } else { 0 };
        self.push(RecordKind::MMAP2, misc::USER | data | by_id, |out, at| {
            out.u32(at.pid).u32(at.tid).words(span(addresses)).u64(offset);
            match backing {
                Backing::Inode { major, minor, inode } => {
                    out.u32(major).u32(minor).u64(inode).u64(0)
                }
                Backing::BuildId(id) => {
                    let mut field = [0; 24];
                    field[0] = id.as_bytes().len() as u8;
                    field[4..][..id.as_bytes().len()].copy_from_slice(id.as_bytes());
                    out.bytes(&field)
                }
            };
            let (map_shared, map_private) = (1, 2);
            out.u32(protection).u32(if shared { map_shared } else { map_private });
            out.terminated(path, 8)
        })
    }

    /// The kernel, or a module, lies at `addresses`. For the kernel itself `name` is
    /// `[kernel.kallsyms]` and then a symbol's name, and `offset` is that symbol's address.
    pub fn kernel_mmap(&mut self, name: &str, addresses: Range<u64>, offset: u64) -> &mut Self {
        self.push(RecordKind::MMAP, misc::KERNEL, |out, _| {
            out.u32(u32::MAX).u32(0).words(span(&addresses)).u64(offset);
            out.terminated(name.as_bytes(), 8)
        })
    }

    /// The ring was full, and `count` records were dropped.
    pub fn lost(&mut self, count: u64) -> &mut Self {
        self.push(RecordKind::LOST, 0, |out, at| out.words([at.id, count]))
    }

    /// Says where each id was opened.
    pub fn id_index(&mut self, places: &[IdPlace]) -> &mut Self {
        const MOST_IN_A_RECORD: usize = 2000;
        let or_any = |value: Option<u32>| value.map_or(u64::MAX, u64::from);
        places.chunks(MOST_IN_A_RECORD).fold(self, |records, places| {
            records.push(RecordKind::ID_INDEX, 0, |out, _| {
                places.iter().fold(out.u64(places.len() as u64), |out, place| {
                    out.words([place.id, place.ring as u64, or_any(place.cpu), or_any(place.tid)])
                })
            })
        })
    }

    /// Says how the times in AUX data relate to those of samples.
    pub fn time_conversion(&mut self, conversion: &TimeConversion) -> &mut Self {
        let TimeConversion { shift, multiplier, zero, short } = *conversion;
        self.push(RecordKind::TIME_CONV, 0, |out, _| {
            out.words([shift.into(), multiplier.into(), zero]);
            let (cycles, mask) = short.unwrap_or_default();
            let has_zero = 1;
            out.words([cycles, mask]).bytes(&[has_zero, short.is_some().into()])
        })
    }

    /// Says what the AUX data is: `kind` is perf's `PERF_AUXTRACE_*`, and defines `private`.
    pub fn aux_info(&mut self, kind: u32, private: &[u64]) -> &mut Self {
        self.push(RecordKind::AUXTRACE_INFO, 0, |out, _| {
            out.u32(kind).u32(0).words(private.iter().copied())
        })
    }

    /// AUX data, padded with zeros to a multiple of 8 bytes.
    pub fn aux(&mut self, buffer: &AuxBuffer) -> &mut Self {
        let [first, second] = buffer.parts;
        let size = (first.len() + second.len()).next_multiple_of(8);
        self.push(RecordKind::AUXTRACE, 0, |out, at| {
            out.words([size as u64, buffer.offset, at.time]).u32(buffer.ring);
            out.u32(buffer.tid.unwrap_or(u32::MAX)).u32(buffer.cpu.unwrap_or(u32::MAX))
        });
        let end = self.bytes.len() + size;
        self.bytes.bytes(first).bytes(second).resize(end, 0);
        self
    }
}

impl Stamp {
    /// Appends `field`, which is one of those that `sample_id_all` adds.
    pub(super) fn put(self, field: SampleType, out: &mut Vec<u8>) -> &mut Vec<u8> {
        match field {
            SampleType::TID => out.u32(self.pid).u32(self.tid),
            SampleType::TIME => out.u64(self.time),
            SampleType::CPU => out.u32(self.cpu).u32(0),
            _ => out.u64(self.id),
        }
    }
}

fn span(addresses: &Range<u64>) -> [u64; 2] {
    [addresses.start, addresses.end.saturating_sub(addresses.start)]
}
