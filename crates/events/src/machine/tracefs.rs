//! Finding tracefs, and the tracepoints in it.

use std::fs;
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

use super::{Machine, Origin};
use crate::Missing;
use crate::names::{glob_matches, is_glob};
use crate::pmu::attribute;

/// A tracepoint, as `system:name`, and the `config` that selects it.
pub(crate) struct Tracepoint {
    pub(crate) name: String,
    pub(crate) id: u64,
}

impl Machine {
    /// The root of tracefs, or why it cannot be read.
    ///
    /// If it is mounted nowhere and we have the right to, we open a read-only instance that is
    /// attached to no folder. The path is then good in this process only.
    pub fn tracefs(&self) -> Result<&Path, Missing> {
        let find = || if self.origin == Origin::Live { find() } else { Err(Missing::NotLive) };
        self.tracefs.get_or_init(find).as_deref().map_err(Clone::clone)
    }

    /// The tracepoints that fit two patterns, in order of name.
    pub(crate) fn tracepoints(&self, system: &str, name: &str) -> Result<Vec<Tracepoint>, Missing> {
        let events = self.tracefs()?.join("events");
        let mut found = Vec::new();
        for system in matching(&events, system) {
            for name in matching(&events.join(&system), name) {
                let path = events.join(&system).join(&name).join("id");
                match attribute(&path).and_then(|id| id.parse().ok()) {
                    Some(id) => found.push(Tracepoint { name: format!("{system}:{name}"), id }),
                    None if path.exists() => return Err(Missing::TracefsDenied(events)),
                    None => {}
                }
            }
        }
        Ok(found)
    }
}

/// The subfolders that fit `pattern`, without listing the folder if the name is exact.
fn matching(folder: &Path, pattern: &str) -> Vec<String> {
    if !is_glob(pattern) && folder.join(pattern).is_dir() {
        return vec![pattern.to_owned()];
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let names = folders.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| glob_matches(pattern, name)).collect();
    names.sort();
    names
}

fn find() -> Result<PathBuf, Missing> {
    let mut denied = None;
    let mounted = std::iter::once_with(mount_points).flatten();
    for root in std::iter::once(PathBuf::from("/sys/kernel/tracing")).chain(mounted) {
        match fs::read_dir(root.join("events")) {
            Ok(_) => return Ok(root),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                denied.get_or_insert(root);
            }
            Err(_) => {}
        }
    }
    match denied {
        Some(root) => Err(Missing::TracefsDenied(root)),
        None => detached().ok_or(Missing::TracefsUnmounted),
    }
}

fn mount_points() -> Vec<PathBuf> {
    let mounts = fs::read_to_string("/proc/mounts").unwrap_or_default();
    let root = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, path, "tracefs", ..] => Some(PathBuf::from(path)),
        [_, path, "debugfs", ..] => Some(Path::new(path).join("tracing")),
        _ => None,
    };
    mounts.lines().filter_map(root).collect()
}

fn detached() -> Option<PathBuf> {
    static MOUNT: OnceLock<Option<OwnedFd>> = OnceLock::new();
    let mount = MOUNT.get_or_init(|| {
        let context = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC).ok()?;
        fsconfig_create(&context).ok()?;
        fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY).ok()
    });
    Some(format!("/proc/self/fd/{}", mount.as_ref()?.as_raw_fd()).into())
}
