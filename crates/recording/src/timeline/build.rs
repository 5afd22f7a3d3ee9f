//! Replays the side-band records in time order.

use hashbrown::HashMap;
use hwtally_format::build_id::BuildId;
use hwtally_format::read::{Features, Mmap, SideBand};
use hwtally_format::record::CpuMode;

use super::objects::reference_symbol;
use super::{Changes, MappedObject, Mapping, ObjectId, ObjectKind, Space, SpaceId, Timeline};

const IDLE_THREAD: u32 = 0;

impl Timeline {
    pub(crate) fn new() -> Self {
        let mut timeline = Self::default();
        timeline.objects.insert(MappedObject::new("[unknown]", ObjectKind::Anonymous));
        timeline.spaces.resize_with(SpaceId::UNKNOWN.0 as usize + 1, Space::default);
        timeline.name_thread(IDLE_THREAD, 0, "swapper".to_owned());
        timeline.index_mappings(0);
        timeline
    }

    /// `records` pairs each with its moment, in file order. One that is earlier than those of an
    /// earlier call takes effect just after them.
    pub(crate) fn extend(&mut self, mut records: Vec<(u64, SideBand)>, features: &Features) {
        // The image goes in first: old recorders stretch it over the modules.
        let is_image = |record: &SideBand| match record {
            SideBand::Mmap(mmap) => {
                mmap.mode == CpuMode::Kernel && reference_symbol(mmap).is_some()
            }
            _ => false,
        };
        records.sort_by_key(|(moment, record)| (!is_image(record), *moment));
        let first_new = self.mappings.len();
        let mut builder = Builder::new(self, features);
        builder.take_late_ids(features.build_ids.len());
        for (moment, record) in records {
            let moment = builder.timeline.reached.max(if is_image(&record) { 0 } else { moment });
            builder.timeline.reached = moment;
            builder.replay(moment, record);
        }
        builder.timeline.index_mappings(first_new);
    }

    fn name_thread(&mut self, tid: u32, moment: u64, name: String) {
        let index = self.names.insert_full(name).0 as u32;
        Changes::push(&mut self.threads, tid, moment, index + 1);
    }

    /// Lists the mappings from `first` on, and rebuilds the spaces that they are in.
    pub(super) fn index_mappings(&mut self, first: usize) {
        let Self { mappings, objects, spaces, by_object, .. } = self;
        by_object.resize(objects.len(), Vec::new());
        let mut has_changed = vec![false; spaces.len()];
        for (index, mapping) in (first as u32..).zip(&mappings[first..]) {
            let space = &mut spaces[mapping.space.0 as usize];
            has_changed[mapping.space.0 as usize] = true;
            by_object[mapping.object.0 as usize].push(index);
            space.mappings.push(index);
            if mapping.executable && objects[mapping.object.0 as usize].kind == ObjectKind::File {
                space.code.push(index);
            }
        }
        for (space, _) in spaces.iter_mut().zip(has_changed).filter(|(_, changed)| *changed) {
            space.index(mappings);
        }
        self.add_shortcuts();
    }
}

struct Builder<'a> {
    timeline: &'a mut Timeline,
    build_ids: HashMap<&'a str, BuildId>,
}

impl<'a> Builder<'a> {
    fn new(timeline: &'a mut Timeline, features: &'a Features) -> Self {
        let of_host = |mode| !matches!(mode, CpuMode::GuestKernel | CpuMode::GuestUser);
        let mut build_ids = HashMap::new();
        for entry in features.build_ids.iter().filter(|entry| of_host(entry.mode)) {
            build_ids.insert(entry.path.as_str(), entry.id);
            // A recorder that found the kernel's image lists the id under its path.
            if entry.mode == CpuMode::Kernel && entry.path.contains("vmlinux") {
                build_ids.insert("[kernel.kallsyms]", entry.id);
            }
        }
        Self { timeline, build_ids }
    }

    /// `perf inject` gives a binary's id ahead of its first sample, which may be in a later batch
    /// than its mapping. The header now has `count` ids.
    fn take_late_ids(&mut self, count: usize) {
        if std::mem::replace(&mut self.timeline.known_build_ids, count) == count {
            return;
        }
        for index in 0..self.timeline.objects.len() {
            let object = &self.timeline.objects[index];
            if object.build_id.is_none() && self.build_ids.contains_key(&*object.path) {
                let identified = self.identified(object.clone());
                // If another object has that identity already, this one goes on by its inode.
                let _ = self.timeline.objects.replace_index(index, identified);
            }
        }
    }

    fn replay(&mut self, moment: u64, record: SideBand) {
        match record {
            SideBand::Mmap(mmap) if mmap.mode == CpuMode::Kernel => self.map_kernel(moment, mmap),
            SideBand::Mmap(mmap) if matches!(mmap.mode, CpuMode::User | CpuMode::Unknown) => {
                let space = self.space_of(mmap.pid);
                let space = space.unwrap_or_else(|| self.start(mmap.pid, moment, Space::default()));
                self.map_user(space, moment, mmap);
            }
            SideBand::Comm { pid, tid, name, exec } => {
                self.timeline.name_thread(tid, moment, name);
                if exec {
                    let replaced = self.space_of(pid);
                    let space = self.start(pid, moment, Space { replaced, ..Space::default() });
                    self.timeline.program_text.insert(space, None);
                }
            }
            SideBand::Fork { pid, tid, parent_pid, parent_tid, synthesised } => {
                let parent = self.timeline.threads.get(&parent_tid).and_then(Changes::latest);
                Changes::push(&mut self.timeline.threads, tid, moment, parent.unwrap_or(0));
                if pid != parent_pid && pid == tid {
                    let parent = self.space_of(parent_pid).filter(|_| !synthesised);
                    let forked_from = parent.map(|parent| (parent, moment));
                    let depth =
                        parent.map_or(0, |id| self.timeline.spaces[id.0 as usize].depth + 1);
                    self.start(pid, moment, Space { forked_from, depth, ..Space::default() });
                }
            }
            // Its number is free for anyone now, so it loses its name. Its process keeps its maps.
            SideBand::Exit { tid } => Changes::push(&mut self.timeline.threads, tid, moment, 0),
            SideBand::KernelSymbol { start, length, name } => {
                let object = self.intern(MappedObject::new(name, ObjectKind::KernelGenerated));
                self.timeline.mappings.push(Mapping {
                    addresses: start..start.saturating_add(length),
                    offset: start,
                    object,
                    executable: true,
                    shared: None,
                    inode: None,
                    page_offset: 0,
                    space: SpaceId::KERNEL,
                    moment,
                });
            }
            SideBand::Mmap(_) | SideBand::LostRecords(_) | SideBand::LostSamples(_) => {}
        }
    }

    fn space_of(&self, pid: u32) -> Option<SpaceId> {
        self.timeline.processes.get(&pid)?.latest()
    }

    fn start(&mut self, pid: u32, moment: u64, space: Space) -> SpaceId {
        let Timeline { spaces, free_spaces, .. } = &mut *self.timeline;
        let id = free_spaces.pop().unwrap_or_else(|| {
            spaces.push(Space::default());
            SpaceId(spaces.len() as u32 - 1)
        });
        spaces[id.0 as usize] = space;
        Changes::push(&mut self.timeline.processes, pid, moment, id);
        id
    }

    fn map_user(&mut self, space: SpaceId, moment: u64, mut mmap: Mmap) {
        let build_id = mmap.build_id.or_else(|| self.build_ids.get(&*mmap.path).copied());
        let mut object = MappedObject::in_process(&mmap, build_id);
        match (self.timeline.program_text.get_mut(&space), object.kind) {
            (Some(text @ None), ObjectKind::File) if mmap.executable => *text = Some(mmap.clone()),
            // Servers copy their text to anonymous memory, for huge pages. The same over a library
            // may be generated code, since no record says that a library was unloaded.
            (Some(Some(text)), ObjectKind::Jit(_))
                if let Some(within) = mmap.start.checked_sub(text.start)
                    && within.saturating_add(mmap.length) <= text.length =>
            {
                mmap.offset = text.offset.wrapping_add(within);
                let id = text.build_id.or_else(|| self.build_ids.get(&*text.path).copied());
                object = MappedObject::in_process(text, id);
            }
            (_, ObjectKind::Jit(pid)) => {
                object.build_id = self.build_ids.get(&*format!("/tmp/perf-{pid}.map")).copied();
            }
            _ => {}
        }
        self.map(space, moment, &mmap, object);
    }

    fn map_kernel(&mut self, moment: u64, mut mmap: Mmap) {
        if let Some(symbol) = reference_symbol(&mmap) {
            self.timeline.kernel_reference =
                (mmap.offset != 0).then(|| (symbol.into(), mmap.offset));
            // A recorder that may not see the kernel's addresses writes an empty range.
            if (mmap.start, mmap.length) == (0, 0) {
                mmap.length = u64::MAX;
            }
        }
        self.map(SpaceId::KERNEL, moment, &mmap, MappedObject::in_kernel(&mmap));
    }

    fn identified(&self, mut object: MappedObject) -> MappedObject {
        object.build_id = object.build_id.or_else(|| self.build_ids.get(&*object.path).copied());
        if object.build_id.is_some() {
            (object.inode, object.generation) = (None, None);
        }
        object
    }

    fn intern(&mut self, object: MappedObject) -> ObjectId {
        let object = self.identified(object);
        ObjectId(self.timeline.objects.insert_full(object).0 as u32)
    }

    fn map(&mut self, space: SpaceId, moment: u64, mmap: &Mmap, object: MappedObject) {
        // The vdso is no file, and old kernels give its address as its offset.
        let offset = match object.kind {
            ObjectKind::File if object.path == "[vdso]" => 0,
            ObjectKind::File => mmap.offset,
            _ => mmap.start,
        };
        let object = self.intern(object);
        self.timeline.mappings.push(Mapping {
            addresses: mmap.start..mmap.start.saturating_add(mmap.length),
            offset,
            object,
            executable: mmap.executable,
            shared: mmap.shared,
            inode: mmap.inode,
            page_offset: mmap.offset,
            space,
            moment,
        });
    }
}

impl<T: Copy> Changes<T> {
    fn push(all: &mut HashMap<u32, Self>, id: u32, moment: u64, value: T) {
        all.entry(id).or_insert_with(|| Self(Vec::new())).0.push((moment, value));
    }

    fn latest(&self) -> Option<T> {
        self.0.last().map(|(_, value)| *value)
    }
}
