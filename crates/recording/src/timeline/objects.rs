//! The things that get mapped: binaries, the kernel and its modules, JIT code and plain memory.

use std::borrow::Cow;

use hwtally_format::build_id::BuildId;
use hwtally_format::read::Mmap;

const KERNEL_NAME: &str = "[kernel.kallsyms]";

/// An index into [`super::Timeline::objects`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub u32);

impl ObjectId {
    /// Stands for an address that nothing was mapped at.
    pub const UNKNOWN: Self = Self(0);
}

/// A place in an object, which is the same in every process that maps it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The object.
    pub object: ObjectId,
    /// The offset in an [`ObjectKind::File`]; in anything else, the runtime address.
    pub offset: u64,
}

/// Where an object's names come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    /// A file, or the vdso.
    File,
    /// The kernel's image.
    Kernel,
    /// A kernel module.
    Module,
    /// One function that the kernel generated, such as a BPF program. The path is its name.
    KernelGenerated,
    /// Code that this process generated.
    Jit(u32),
    /// Memory with no names.
    Anonymous,
}

/// One build of one file, or its like.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MappedObject {
    /// Its path on the recorded machine, or a name such as `[heap]`.
    pub path: String,
    /// What it is.
    pub kind: ObjectKind,
    /// The build that ran, if the recorder noted it.
    pub build_id: Option<BuildId>,
    /// The inode of a file whose build is not known.
    pub inode: Option<u64>,
    /// That inode's generation.
    pub generation: Option<u32>,
}

impl MappedObject {
    pub(super) fn new(path: impl Into<String>, kind: ObjectKind) -> Self {
        Self { path: path.into(), kind, build_id: None, inode: None, generation: None }
    }

    /// `build_id` is the one that the recording has for the mapping or for its path.
    pub(super) fn in_process(mmap: &Mmap, build_id: Option<BuildId>) -> Self {
        match is_anonymous(&mmap.path) {
            true if mmap.executable => {
                Self::new(format!("/tmp/perf-{}.map", mmap.pid), ObjectKind::Jit(mmap.pid))
            }
            true => Self::new(&mmap.path, ObjectKind::Anonymous),
            // A program that is run from a memfd has an id.
            false
                if mmap.executable && build_id.is_none() && may_hold_generated_code(&mmap.path) =>
            {
                Self::new(&mmap.path, ObjectKind::Jit(mmap.pid))
            }
            false => Self {
                build_id: mmap.build_id,
                inode: mmap.inode.map(|(_device, inode)| inode),
                generation: mmap.generation,
                ..Self::new(&mmap.path, ObjectKind::File)
            },
        }
    }

    pub(super) fn in_kernel(mmap: &Mmap) -> Self {
        let is_module = mmap.path.starts_with(['/', '[']) && reference_symbol(mmap).is_none();
        let (path, kind) = match is_module {
            true => (mmap.path.as_str(), ObjectKind::Module),
            false => (KERNEL_NAME, ObjectKind::Kernel),
        };
        Self { build_id: mmap.build_id, ..Self::new(path, kind) }
    }

    /// The path. A module whose build is not known is, as in perf, only its name.
    pub fn long_name(&self) -> Cow<'_, str> {
        match (self.kind, self.build_id) {
            (ObjectKind::Module, None) => self.name().into(),
            _ => self.path.as_str().into(),
        }
    }

    /// Whether it is generated code, or a jitdump's copy of that.
    pub fn is_generated(&self) -> bool {
        matches!(self.kind, ObjectKind::Jit(_)) || jitdump_pid(&self.path).is_some()
    }

    /// The short name that reports show: `libc.so.6`, `[ext4]`, `[JIT] tid 71`.
    pub fn name(&self) -> String {
        let file = self.path.rsplit('/').next().unwrap_or(&self.path);
        match self.kind {
            ObjectKind::Jit(pid) => format!("[JIT] tid {pid}"),
            ObjectKind::File if let Some(pid) = jitdump_pid(file) => format!("[JIT] tid {pid}"),
            ObjectKind::Module if let Some((module, _)) = file.split_once(".ko") => {
                format!("[{}]", module.replace('-', "_"))
            }
            _ => file.to_owned(),
        }
    }
}

/// If `mmap` is of the kernel's image, the symbol whose address is its offset.
pub(super) fn reference_symbol(mmap: &Mmap) -> Option<&str> {
    let after_name = mmap.path.strip_prefix(KERNEL_NAME.trim_end_matches(']'))?;
    Some(after_name.trim_matches([']', '.']))
}

fn is_anonymous(path: &str) -> bool {
    let names = ["//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[stack", "[heap]", "[anon:"];
    path.is_empty() || names.iter().any(|name| path.starts_with(name))
}

/// Whether an executable mapping of this name is memory rather than a file. Runtimes that keep
/// code unwritable map it twice, through a memfd or unlinked shared memory.
pub fn may_hold_generated_code(path: &str) -> bool {
    let is_shared_memory = path.starts_with("/dev/shm/") && path.ends_with(" (deleted)");
    is_anonymous(path) || path.starts_with("/memfd:") || is_shared_memory
}

/// The process id in the name of a jitdump.
pub fn jitdump_pid(path: &str) -> Option<u32> {
    path.strip_suffix(".dump")?.rsplit('/').next()?.strip_prefix("jit-")?.parse().ok()
}
