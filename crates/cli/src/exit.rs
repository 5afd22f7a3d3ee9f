//! Turns the way a command ended into a message and an exit status.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use clap::builder::StyledStr;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use hwtally_view::{style, text};

use crate::perf::stand_in;

const WRONG_USAGE: u8 = 2;

/// The status for a `--fail-on-*` condition that held.
pub(crate) const CONDITION_HELD: u8 = 3;

/// A command line that parses but makes no sense. Returning it gives exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

/// The status of a program that we ran, as a shell would report it.
pub(crate) fn of_program(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}

/// Prints the error with its causes. A reader that has gone away, as `head` does, is no failure.
pub(crate) fn failed(error: &anyhow::Error) -> ExitCode {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if io_errors.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let message = text::printable_lines(&format!("{error:#}"));
    let label = style::ERROR;
    // With stderr gone too, the exit status is all that is left to report with.
    let _ = writeln!(anstream::stderr(), "{label}error:{label:#} {message}");
    let is_usage = error.is::<Usage>()
        || matches!(error.downcast_ref(), Some(hwtally_counting::Error::Usage(_)));
    if is_usage { ExitCode::from(WRONG_USAGE) } else { ExitCode::FAILURE }
}

/// Reading a mapped file past an end that has moved raises SIGBUS. This makes that a message.
#[expect(unsafe_code, reason = "system calls")]
pub(crate) fn on_shrinking_file() {
    extern "C" fn report(_: libc::c_int) {
        const MESSAGE: &str = "error: a file shrank or became unreadable while it was being read; \
                               let whatever is writing it finish, and try again\n";
        // SAFETY: both calls are async-signal-safe, and the pointer is to a constant of that length.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler has the signature that `signal` expects, and never returns.
    unsafe { libc::signal(libc::SIGBUS, report as *const () as libc::sighandler_t) };
}

/// Prints clap's message, which is also how `--help` and `--version` end.
pub(crate) fn misused(mut error: clap::Error) -> ExitCode {
    if let Some(ContextValue::String(command)) = error.get(ContextKind::InvalidSubcommand)
        && let Some(instead) = stand_in::replacement_of(command)
    {
        return failed(&Usage(format!("hwtally has no `{command}` command: {instead}")).into());
    }
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(ContextValue::String(flag)) = error.get(ContextKind::InvalidArg)
        && flag.starts_with('-')
    {
        // clap's own tip, to put `--` first, would run the flag as the program.
        let tip = format!("hwtally does not support '{flag}' here, even if perf does");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![StyledStr::from(tip)]));
    }
    let _ = error.print();
    if error.use_stderr() { ExitCode::from(WRONG_USAGE) } else { ExitCode::SUCCESS }
}
