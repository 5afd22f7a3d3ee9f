//! Catches the signals that ask us to stop, so that the results can still be written.

#![expect(unsafe_code, reason = "sigaction")]

use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::event::{EventfdFlags, eventfd};
use rustix::process::Signal;

pub(super) const CAUGHT: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

static WAKE: OnceLock<OwnedFd> = OnceLock::new();
static RECEIVED: AtomicI32 = AtomicI32::new(0);
/// A signal that came from `kill`. One from the terminal has reached the command already.
static UNFORWARDED: AtomicI32 = AtomicI32::new(0);

/// The signal that asked this process to stop, if one has.
pub fn interruption() -> Option<i32> {
    Some(RECEIVED.load(Ordering::SeqCst)).filter(|signal| *signal != 0)
}

/// Readable when a signal has arrived since [`take_unforwarded`].
pub(super) fn fd<'a>() -> Option<BorrowedFd<'a>> {
    WAKE.get().map(AsFd::as_fd)
}

/// A signal that the command has not been sent yet.
pub(super) fn take_unforwarded() -> Option<Signal> {
    // Nothing to read is the usual case.
    let _ = rustix::io::read(fd()?, &mut [0; 8]);
    Signal::from_named_raw(UNFORWARDED.swap(0, Ordering::SeqCst))
}

pub(super) fn catch() -> io::Result<()> {
    if WAKE.get().is_some() {
        return Ok(());
    }
    let wake = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
    WAKE.get_or_init(|| wake);
    for signal in CAUGHT {
        // SAFETY: all zeros is a valid `sigaction`, and the handler is async-signal-safe.
        unsafe {
            let (mut action, mut before): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, &mut before);
            // nohup must keep working.
            if signal == libc::SIGHUP && before.sa_sigaction == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
    // SAFETY: no handler is installed. Were SIGCHLD ignored, the command's status would be lost.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    Ok(())
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    RECEIVED.store(signal, Ordering::SeqCst);
    // SAFETY: under SA_SIGINFO the kernel passes a valid `siginfo_t`.
    if unsafe { (*info).si_code } != libc::SI_KERNEL {
        UNFORWARDED.store(signal, Ordering::SeqCst);
    }
    if let Some(wake) = fd() {
        // This fails only when the counter is full, and so readable anyway.
        let _ = rustix::io::write(wake, &1u64.to_ne_bytes());
    }
}
