//! Tells what kind of thing another process's descriptor is, without opening it.

use std::collections::HashMap;
use std::fs;
use std::time::{Duration, Instant};

use hwtally_format::off_cpu::Subject;
use rustix::fs::{AtFlags, CWD, FileType, StatxFlags, statx};

use super::sockets::Sockets;

/// Of a set that is polled, only so many are looked at.
pub(super) const MOST_POLLED: usize = 8;
/// What an epoll instance watches is taken to stay alike for so long.
const EPOLL_AGE: Duration = Duration::from_millis(500);
const MOST_EPOLLS: usize = 4096;
/// Of several descriptors, the kind that comes first here says most about why a thread waits.
const TELLING: [Subject; 8] = [
    Subject::LISTENING_SOCKET,
    Subject::ACCEPTED_SOCKET,
    Subject::SOCKET,
    Subject::CONNECTED_SOCKET,
    Subject::TERMINAL,
    Subject::PIPE,
    Subject::CHILD,
    Subject::EVENT,
];

#[derive(Default)]
pub(super) struct Descriptors {
    sockets: Sockets,
    epolls: HashMap<(u32, u32), (Subject, Instant)>,
}

impl Descriptors {
    /// Of the descriptor `fd` of thread `tid`.
    pub(super) fn kind(&mut self, tid: u32, fd: u32) -> Subject {
        let path = format!("/proc/{tid}/fd/{fd}");
        // A file server that hangs must not hang the recorder.
        let wanted = StatxFlags::TYPE | StatxFlags::INO;
        let Ok(status) = statx(CWD, &path, AtFlags::STATX_DONT_SYNC, wanted) else {
            return Subject::UNKNOWN;
        };
        let target = || fs::read_link(&path).unwrap_or_default().to_string_lossy().into_owned();
        match FileType::from_raw_mode(status.stx_mode.into()) {
            FileType::Fifo => Subject::PIPE,
            FileType::Socket => self.sockets.role(tid, status.stx_ino),
            _ => by_target(&target()),
        }
    }

    pub(super) fn kind_of_several(&mut self, tid: u32, fds: impl Iterator<Item = u32>) -> Subject {
        let kinds: Vec<_> = fds.take(MOST_POLLED).map(|fd| self.kind(tid, fd)).collect();
        let telling = TELLING.into_iter().find(|kind| kinds.contains(kind));
        telling.unwrap_or(if kinds.is_empty() { Subject::TIME } else { Subject::UNKNOWN })
    }

    /// Of what the epoll instance `fd` watches. Listeners are opened early, so the lowest are taken.
    pub(super) fn kind_in_epoll(&mut self, pid: u32, tid: u32, fd: u32) -> Subject {
        if let Some((kind, read)) = self.epolls.get(&(pid, fd))
            && read.elapsed() < EPOLL_AGE
        {
            return *kind;
        }
        let Ok(info) = fs::read_to_string(format!("/proc/{tid}/fdinfo/{fd}")) else {
            return Subject::UNKNOWN;
        };
        let watched =
            |line: &str| line.strip_prefix("tfd:")?.split_whitespace().next()?.parse().ok();
        let mut fds: Vec<u32> = info.lines().filter_map(watched).collect();
        fds.sort_unstable();
        let kind = match fds.is_empty() {
            // Another thread may yet add one.
            true => Subject::UNKNOWN,
            false => self.kind_of_several(tid, fds.into_iter()),
        };
        if self.epolls.len() == MOST_EPOLLS {
            self.epolls.clear();
        }
        // An event loop soon gains sockets, and a socket's role is soon found.
        if matches!(
            kind,
            Subject::LISTENING_SOCKET | Subject::ACCEPTED_SOCKET | Subject::CONNECTED_SOCKET
        ) {
            self.epolls.insert((pid, fd), (kind, Instant::now()));
        }
        kind
    }
}

fn by_target(target: &str) -> Subject {
    let is = |starts: &[&str]| starts.iter().any(|start| target.starts_with(start));
    match target {
        "anon_inode:[timerfd]" => Subject::TIME,
        "anon_inode:[pidfd]" => Subject::CHILD,
        "anon_inode:[signalfd]" => Subject::SIGNAL,
        _ if is(&["anon_inode:"]) => Subject::EVENT,
        _ if is(&["/dev/pts", "/dev/ptmx", "/dev/tty", "/dev/console"]) => Subject::TERMINAL,
        _ if is(&["/proc/", "/sys/", "/dev/fuse", "/dev/input", "/dev/kvm", "/dev/net"]) => {
            Subject::UNKNOWN
        }
        _ if is(&["/"]) => Subject::FILE,
        _ => Subject::UNKNOWN,
    }
}
