//! The system calls that can block, by this architecture's numbers.

use hwtally_format::off_cpu::Subject;

/// How to tell what a call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// It is always the same.
    Always(Subject),
    /// By the descriptor in its first argument.
    Reads,
    Writes,
    Futex,
    Poll,
    Select,
    Epoll,
    Fcntl,
}

/// A line of `/proc/PID/task/TID/syscall`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Call {
    /// `None` if the thread is blocked in no system call.
    pub(super) number: Option<i64>,
    pub(super) arguments: [u64; 6],
    pub(super) sp: u64,
    pub(super) pc: u64,
}

impl Call {
    /// `None` if the thread is not blocked, or has no user registers.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace();
        let number = Some(fields.next()?.parse().ok()?).filter(|number| *number >= 0);
        let mut word = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
        let mut arguments = [0; 6];
        for argument in arguments.iter_mut().filter(|_| number.is_some()) {
            *argument = word()?;
        }
        Some(Self { number, arguments, sp: word()?, pc: word()? }).filter(|call| call.pc != 0)
    }

    /// Its name and class. A 32-bit program under a 64-bit kernel has other numbers.
    pub(super) fn identify(&self) -> Option<(&'static str, Class)> {
        let is_native = cfg!(target_pointer_width = "32") || (self.sp | self.pc) >> 32 != 0;
        let mut all = CALLS.iter().chain(OLDER_CALLS).chain(IPC_CALLS).filter(|_| is_native);
        let (_, name, class) = all.find(|(number, ..)| Some(*number) == self.number)?;
        Some((name.trim_start_matches("SYS_"), *class))
    }
}

type Calls = &'static [(i64, &'static str, Class)];

macro_rules! calls {
    ($($class:expr => $($number:ident)+;)*) => {
        &[$($((libc::$number as i64, stringify!($number), $class),)+)*]
    };
}

const CALLS: Calls = calls! {
    Class::Futex => SYS_futex;
    Class::Reads => SYS_read SYS_readv SYS_pread64 SYS_preadv SYS_preadv2 SYS_recvfrom SYS_recvmsg
        SYS_recvmmsg SYS_splice SYS_ioctl;
    Class::Writes => SYS_write SYS_writev SYS_pwrite64 SYS_pwritev SYS_pwritev2 SYS_sendto
        SYS_sendmsg SYS_sendmmsg SYS_vmsplice;
    Class::Poll => SYS_ppoll;
    Class::Select => SYS_pselect6;
    Class::Epoll => SYS_epoll_pwait SYS_epoll_pwait2;
    Class::Fcntl => SYS_fcntl;
    Class::Always(Subject::TIME) => SYS_nanosleep SYS_clock_nanosleep;
    Class::Always(Subject::FILE) => SYS_fsync SYS_fdatasync SYS_sync SYS_syncfs SYS_msync SYS_openat
        SYS_statx SYS_getdents64 SYS_unlinkat SYS_renameat2 SYS_mkdirat SYS_linkat SYS_ftruncate
        SYS_fallocate SYS_readahead SYS_io_getevents SYS_io_submit SYS_copy_file_range;
    Class::Always(Subject::CHILD) => SYS_wait4 SYS_waitid SYS_clone SYS_clone3;
    Class::Always(Subject::SIGNAL) => SYS_rt_sigsuspend SYS_rt_sigtimedwait;
    Class::Always(Subject::LISTENING_SOCKET) => SYS_accept SYS_accept4;
    Class::Always(Subject::CONNECTED_SOCKET) => SYS_connect;
    Class::Always(Subject::FILE_LOCK) => SYS_flock;
    Class::Always(Subject::EVENT) => SYS_io_uring_enter SYS_futex_waitv SYS_mq_timedreceive;
    Class::Always(Subject::UNKNOWN) => SYS_munmap SYS_mprotect SYS_madvise SYS_mremap SYS_brk
        SYS_close SYS_execve SYS_exit SYS_exit_group SYS_restart_syscall;
};

/// Architectures that came later have only the successors of these.
#[cfg(any(target_arch = "x86_64", target_arch = "powerpc64"))]
const OLDER_CALLS: Calls = calls! {
    Class::Poll => SYS_poll;
    Class::Select => SYS_select;
    Class::Epoll => SYS_epoll_wait;
    Class::Writes => SYS_sendfile;
    Class::Always(Subject::FILE) => SYS_open SYS_stat SYS_lstat SYS_newfstatat SYS_rename SYS_unlink
        SYS_mkdir;
    Class::Always(Subject::CHILD) => SYS_vfork;
    Class::Always(Subject::SIGNAL) => SYS_pause;
    Class::Always(Subject::UNKNOWN) => SYS_mmap;
};
#[cfg(not(any(target_arch = "x86_64", target_arch = "powerpc64")))]
const OLDER_CALLS: Calls = &[];

/// POWER reaches these through one call for all of System V IPC.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
const IPC_CALLS: Calls = calls! {
    Class::Always(Subject::SEMAPHORE) => SYS_semop SYS_semtimedop SYS_msgrcv;

};
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const IPC_CALLS: Calls = &[];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_forms_of_the_file_are_told_apart() {
        let line = format!("{} 0x1 0x2 0x3 0x4 0x5 0x6 0x7ffd00000000 0x4010\n", libc::SYS_futex);
        let call = Call::parse(&line).unwrap();
        assert_eq!((call.arguments, call.pc), ([1, 2, 3, 4, 5, 6], 0x4010));
        assert_eq!(call.identify(), Some(("futex", Class::Futex)));
        assert_eq!(Call::parse("-1 0x7ffd00000000 0x4010\n").unwrap().number, None);
        assert_eq!([Call::parse("running\n"), Call::parse("-1 0x0 0x0\n")], [None, None]);
    }
}
