//! Thread names and address spaces, looked up by time.
//!
//! Only the side-band records are ever sorted. They are replayed ahead of the samples, which can then
//! be read in any order and still see exec, dlopen, reused pids and replaced JIT code as they were.

mod ancestry;
mod build;
mod locator;
mod objects;
mod prune;
mod space;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use hashbrown::HashMap;
use hwtally_format::read::Mmap;
use hwtally_format::record::CpuMode;
pub use locator::Locator;
pub use objects::{
    Location, MappedObject, ObjectId, ObjectKind, jitdump_pid, may_hold_generated_code,
};
use space::{History, MappingIndex};

type IndexSet<T> = indexmap::IndexSet<T, hashbrown::DefaultHashBuilder>;

/// One process's memory, from its fork or exec until its next exec. Its threads share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(pub u32);

impl SpaceId {
    /// The kernel's.
    pub const KERNEL: Self = Self(0);
    /// That of every process for which nothing was recorded.
    pub const UNKNOWN: Self = Self(1);
}

/// A thread under one of its names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    /// The process, or [`Self::UNKNOWN`].
    pub pid: u32,
    /// The thread, or [`Self::UNKNOWN`].
    pub tid: u32,
    /// 0 for a thread whose name was not recorded.
    name: u32,
}

impl Task {
    /// The id of a thread that is past its exit, or whose event does not record one.
    pub const UNKNOWN: u32 = u32::MAX;
}

/// A range of addresses and what was behind it.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// The addresses.
    pub addresses: Range<u64>,
    /// The [`Location::offset`] of the first.
    pub offset: u64,
    /// What is mapped.
    pub object: ObjectId,
    /// Whether it holds code.
    pub executable: bool,
    /// Whether other processes see its writes; `None` where the recording does not say.
    pub shared: Option<bool>,
    /// The device and inode behind it.
    pub inode: Option<(u64, u64)>,
    /// The kernel's offset for the first address, even in anonymous memory.
    pub page_offset: u64,
    /// Where it was made. A child's inherited mappings keep the parent's.
    pub space: SpaceId,
    /// When it was made.
    pub moment: u64,
}

impl Mapping {
    /// Where `address`, which the mapping must cover, lies in the object.
    #[inline]
    pub fn location(&self, address: u64) -> Location {
        let offset = self.offset.wrapping_add(address.wrapping_sub(self.addresses.start));
        Location { object: self.object, offset }
    }
}

impl Location {
    /// Where `address` lies, given the mapping over it if there is one.
    #[inline]
    pub fn within(mapping: Option<&Mapping>, address: u64) -> Self {
        let unknown = Self { object: ObjectId::UNKNOWN, offset: address };
        mapping.map_or(unknown, |mapping| mapping.location(address))
    }
}

#[derive(Debug, Default)]
struct Space {
    /// In order of arrival.
    mappings: Vec<MappingIndex>,
    history: History,
    /// Its executable file mappings, by address.
    code: Vec<MappingIndex>,
    /// The parent's space and the moment of the fork.
    forked_from: Option<(SpaceId, u64)>,
    /// How many forks lie between it and a space that was not forked.
    depth: u32,
    /// Stands for several of its nearest ancestors.
    shortcut: Option<Box<Space>>,
    /// The space that exec replaced.
    replaced: Option<SpaceId>,
}

impl Space {
    /// Makes its lists of `all` mappings ready for lookups.
    fn index(&mut self, all: &[Mapping]) {
        let arrivals = self.mappings.iter().map(|&index| {
            let mapping = &all[index as usize];
            (mapping.addresses.clone(), (mapping.moment, index))
        });
        self.history = History::new(&Vec::from_iter(arrivals));
        self.code.sort_by_key(|index| all[*index as usize].addresses.start);
    }
}

/// Values that each hold from some moment until the next one's.
#[derive(Debug)]
struct Changes<T>(Vec<(u64, T)>);

impl<T: Copy> Changes<T> {
    /// The value at `moment`, and for how long either side of it that is the answer.
    fn at(&self, moment: u64) -> (Option<T>, Range<u64>) {
        let (before, after) = self.0.split_at(self.0.partition_point(|(from, _)| *from <= moment));
        let end = after.first().map_or(u64::MAX, |(from, _)| *from);
        (before.last().map(|(_, value)| *value), before.last().map_or(0, |(from, _)| *from)..end)
    }
}

/// A span in which a thread's name and address space did not change.
#[derive(Clone, Debug)]
pub(crate) struct ThreadInterval {
    pub(crate) task: Task,
    pub(crate) space: SpaceId,
    pub(crate) during: Range<u64>,
}

/// What was mapped where, and what each thread was called, at every moment of a recording.
#[derive(Debug, Default)]
pub struct Timeline {
    objects: IndexSet<MappedObject>,
    mappings: Vec<Mapping>,
    by_object: Vec<Vec<MappingIndex>>,
    spaces: Vec<Space>,
    names: IndexSet<String>,
    threads: HashMap<u32, Changes<u32>>,
    processes: HashMap<u32, Changes<SpaceId>>,
    kernel_reference: Option<(String, u64)>,
    /// For each space that an exec made, its first executable file mapping: the program's own.
    program_text: HashMap<SpaceId, Option<Mmap>>,
    /// The ids of spaces that were pruned, to be used again.
    free_spaces: Vec<SpaceId>,
    /// The moment of the last record.
    reached: u64,
    /// How many of the header's build ids have been looked at.
    known_build_ids: usize,
}

impl Timeline {
    /// Every object that was ever mapped, in the order of their ids.
    pub fn objects(&self) -> impl ExactSizeIterator<Item = &MappedObject> {
        self.objects.iter()
    }

    /// The object with this id.
    #[inline]
    pub fn object(&self, id: ObjectId) -> &MappedObject {
        &self.objects[id.0 as usize]
    }

    /// Every mapping of an object, in order of arrival.
    pub fn mappings_of(&self, object: ObjectId) -> impl Iterator<Item = &Mapping> {
        self.by_object[object.0 as usize].iter().map(|index| &self.mappings[*index as usize])
    }

    /// The binaries whose code a process has mapped or inherited. Some come more than once.
    pub fn code_in(&self, space: SpaceId) -> impl Iterator<Item = ObjectId> {
        let code = self.lineage(space, u64::MAX).flat_map(|(space, _)| &space.code);
        code.map(|index| self.mappings[*index as usize].object)
    }

    /// The jitdumps that describe an [`ObjectKind::Jit`]: those that its process announced.
    pub fn jitdumps_of(&self, object: ObjectId) -> Vec<ObjectId> {
        if !matches!(self.object(object).kind, ObjectKind::Jit(_)) {
            return Vec::new();
        }
        let spaces = BTreeSet::from_iter(self.mappings_of(object).map(|mapping| mapping.space));
        let code = spaces.iter().flat_map(|space| &self.spaces[space.0 as usize].code);
        let objects = code.map(|index| self.mappings[*index as usize].object);
        objects.filter(|id| self.object(*id).is_generated()).collect()
    }

    /// The thread's name; like perf, `:TID` where none was recorded.
    #[inline]
    pub fn comm(&self, task: Task) -> Cow<'_, str> {
        match task.name.checked_sub(1) {
            Some(index) => Cow::Borrowed(&self.names[index as usize]),
            None => Cow::Owned(format!(":{}", task.tid as i32)),
        }
    }

    /// A kernel symbol's name and recorded address, which tell where the kernel was loaded.
    pub fn kernel_reference(&self) -> Option<(&str, u64)> {
        self.kernel_reference.as_ref().map(|(name, address)| (name.as_str(), *address))
    }

    /// The moment of the first record of process `pid`.
    pub(crate) fn first_seen(&self, pid: u32) -> Option<u64> {
        self.processes.get(&pid)?.0.first().map(|(moment, _)| *moment)
    }

    /// The ids of all threads but the first of each process.
    pub fn later_threads(&self) -> impl Iterator<Item = u32> {
        self.threads.keys().copied().filter(|tid| *tid != 0 && !self.processes.contains_key(tid))
    }

    /// A thread under its last name.
    pub fn last_seen(&self, pid: u32, tid: u32) -> Task {
        let names = self.threads.get(&tid).into_iter().flat_map(|changes| &changes.0);
        Task { pid, tid, name: names.map(|(_, name)| *name).rfind(|name| *name != 0).unwrap_or(0) }
    }

    pub(crate) fn thread_at(&self, pid: u32, tid: u32, moment: u64) -> ThreadInterval {
        let (name, named) = self.threads.get(&tid).map_or((None, 0..u64::MAX), |t| t.at(moment));
        let (space, held) = self.processes.get(&pid).map_or((None, 0..u64::MAX), |p| p.at(moment));
        ThreadInterval {
            task: Task { pid, tid, name: name.unwrap_or(0) },
            space: space.unwrap_or(SpaceId::UNKNOWN),
            during: named.start.max(held.start)..named.end.min(held.end),
        }
    }

    /// `space` at `moment`, then each ancestor as it was when its child was forked.
    #[inline]
    fn lineage(&self, space: SpaceId, moment: u64) -> impl Iterator<Item = (&Space, u64)> {
        let entry = |(id, moment): (SpaceId, u64)| (&self.spaces[id.0 as usize], moment);
        std::iter::successors(Some(entry((space, moment))), move |(space, _)| {
            let shortcut = space.shortcut.as_deref().map(|ancestors| (ancestors, u64::MAX));
            shortcut.or_else(|| space.forked_from.map(entry))
        })
    }

    /// The mapping over `address` at `moment`.
    #[inline]
    pub fn mapping(&self, space: SpaceId, moment: u64, address: u64) -> Option<&Mapping> {
        let mut lineage = self.lineage(space, moment);
        let index = lineage.find_map(|(space, moment)| space.history.at(moment, address))?;
        Some(&self.mappings[index as usize])
    }

    /// The mapping over an instruction that ran in `mode`.
    #[inline]
    pub fn code_mapping(
        &self,
        space: SpaceId,
        moment: u64,
        mode: CpuMode,
        address: u64,
    ) -> Option<&Mapping> {
        match mode {
            CpuMode::User => self.mapping(space, moment, address),
            CpuMode::Kernel => self.mapping(SpaceId::KERNEL, moment, address),
            _ => None,
        }
    }

    /// The place of an instruction that ran in `mode`.
    #[inline]
    pub fn locate(&self, space: SpaceId, moment: u64, mode: CpuMode, address: u64) -> Location {
        Location::within(self.code_mapping(space, moment, mode, address), address)
    }

    /// The moment from which [`Self::locate`] always gives one answer for these arguments.
    pub fn settled(&self, space: SpaceId, mode: CpuMode, address: u64) -> u64 {
        let space = if mode == CpuMode::Kernel { SpaceId::KERNEL } else { space };
        self.spaces[space.0 as usize].history.settled(address)
    }

    /// The program that called exec. Until exec returns, the user registers are still its own.
    pub fn before_exec(&self, space: SpaceId) -> Option<SpaceId> {
        self.spaces[space.0 as usize].replaced
    }

    /// The nearest executable file mapping at or below `address`: the only binary whose `.data` or
    /// `.bss` the address can be in, though those pages may be anonymous or not recorded at all.
    pub fn code_below(&self, space: SpaceId, moment: u64, address: u64) -> Option<&Mapping> {
        let mapping = |index: &MappingIndex| &self.mappings[*index as usize];
        let nearest = self.lineage(space, moment).filter_map(|(space, moment)| {
            let below = space.code.partition_point(|code| mapping(code).addresses.start <= address);
            let mut candidates = space.code[..below].iter().rev().map(mapping);
            candidates.find(|code| code.moment <= moment)
        });
        nearest.max_by_key(|code| (code.addresses.start, code.moment))
    }
}
