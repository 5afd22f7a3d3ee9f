//! perf's `--control`: another program says when to measure, over a pipe, and is answered.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use crate::process::poll::readable;

/// perf sends the string's terminator too, and callers read five bytes.
const ACK: &[u8] = b"ack\n\0";
/// Longer than any command with an event's name.
const LONGEST_COMMAND: usize = 4096;

/// Where commands come from, and where they are acknowledged: the value of `--control`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Channel {
    /// `fd:CTL[,ACK]`: descriptors that this process has inherited.
    Descriptors(RawFd, Option<RawFd>),
    /// `fifo:CTL[,ACK]`.
    Fifos(PathBuf, Option<PathBuf>),
}

impl FromStr for Channel {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str = "give fifo:CTL[,ACK] or fd:CTL[,ACK]";
        let (kind, ends) = text.split_once(':').ok_or(FORMS)?;
        let (commands, acks) = ends.split_once(',').unwrap_or((ends, ""));
        let acks = Some(acks).filter(|acks| !acks.is_empty());
        let number = |text: &str| text.parse().ok().filter(|fd| *fd >= 0).ok_or(FORMS);
        match kind {
            "fd" => Ok(Self::Descriptors(number(commands)?, acks.map(number).transpose()?)),
            "fifo" if !commands.is_empty() => {
                Ok(Self::Fifos(commands.into(), acks.map(Into::into)))
            }
            _ => Err(FORMS),
        }
    }
}

/// A channel that cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    /// The descriptor was not inherited.
    #[error("--control: descriptor {0} is not open; let hwtally inherit it, or use fifo:CTL,ACK")]
    NotOpen(RawFd),
    /// The path is no FIFO that can be opened.
    #[error("--control: cannot open {}: {cause}; make it with mkfifo", path.display())]
    Fifo {
        /// The path.
        path: PathBuf,
        /// The cause.
        cause: io::Error,
    },
}

/// What the other program asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Start all events, or the one with this name.
    Enable(Option<String>),
    /// Stop all events, or the one with this name.
    Disable(Option<String>),
    /// End the measurement.
    Stop,
    /// Print the events' names.
    Evlist,
    /// Do nothing but answer.
    Ping,
    /// Anything else. perf does not acknowledge it.
    Unknown(String),
}

impl Command {
    fn parse(line: &str) -> Self {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        let name = (!rest.is_empty()).then(|| rest.trim().to_owned());
        match verb {
            "enable" => Self::Enable(name),
            "disable" => Self::Disable(name),
            "stop" => Self::Stop,
            "evlist" => Self::Evlist,
            "ping" => Self::Ping,
            _ => Self::Unknown(line.to_owned()),
        }
    }
}

/// An open channel.
#[derive(Debug)]
pub struct Control {
    /// `None` once the other end is closed.
    commands: Option<File>,
    acks: Option<File>,
}

impl Control {
    /// Call this before anything else is opened, which might get a number that `channel` names.
    pub fn open(channel: &Channel) -> Result<Self, ControlError> {
        let (commands, acks) = match channel {
            Channel::Descriptors(commands, acks) => (duplicate(*commands)?, acks.map(duplicate)),
            Channel::Fifos(commands, acks) => {
                (open_fifo(commands)?, acks.as_deref().map(open_fifo))
            }
        };
        Ok(Self { commands: Some(commands), acks: acks.transpose()? })
    }

    /// Readable when a command waits. `None` once no more can come.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.commands.as_ref().map(AsFd::as_fd)
    }

    /// The next command, if one waits. It ends at a newline, at a NUL, or with what has been sent.
    pub fn next_command(&mut self) -> Option<Command> {
        let mut line = Vec::new();
        for _ in 0..LONGEST_COMMAND {
            match self.next_byte() {
                Some(b'\n' | b'\0') if line.is_empty() => {}
                Some(b'\n' | b'\0') | None => break,
                Some(byte) => line.push(byte),
            }
        }
        (!line.is_empty()).then(|| Command::parse(String::from_utf8_lossy(&line).trim()))
    }

    fn next_byte(&mut self) -> Option<u8> {
        // An inherited descriptor's flags are shared with its owner, so it cannot be non-blocking.
        readable(self.fd(), Some(Duration::ZERO)).ok().filter(|is_ready| *is_ready)?;
        let mut byte = [0];
        match self.commands.as_ref()?.read_exact(&mut byte) {
            Ok(()) => return Some(byte[0]),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(_) => self.commands = None,
        }
        None
    }

    /// Says that the last command has taken effect.
    pub fn acknowledge(&mut self) {
        if let Some(acks) = &mut self.acks {
            // The measurement outlives a controller that has gone, or that reads no answers.
            let _ = acks.write(ACK);
        }
    }
}

#[expect(unsafe_code, reason = "fcntl on a number that the user gave")]
fn duplicate(fd: RawFd) -> Result<File, ControlError> {
    /// Above the numbers that shells hand out, so that the copy is not taken for the other end.
    const LOWEST: RawFd = 64;
    // SAFETY: this call takes no pointer, and fails on a number that is not open.
    match unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, LOWEST) } {
        ..0 => Err(ControlError::NotOpen(fd)),
        // SAFETY: the descriptor is new, and nothing else owns it.
        copy => Ok(unsafe { File::from_raw_fd(copy) }),
    }
}

/// For both directions: the open then needs no peer, and writers may come and go.
fn open_fifo(path: &Path) -> Result<File, ControlError> {
    use std::os::unix::fs::OpenOptionsExt;
    let open = || match path.metadata()?.file_type().is_fifo() {
        true => File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path),
        false => Err(io::Error::other("it is not a FIFO")),
    };
    open().map_err(|cause| ControlError::Fifo { path: path.to_owned(), cause })
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn commands_end_at_a_newline_a_nul_or_the_end_of_what_was_sent() {
        let ((commands, mut send), (mut answers, acks)) =
            (io::pipe().unwrap(), io::pipe().unwrap());
        let channel = format!("fd:{},{}", commands.as_raw_fd(), acks.as_raw_fd());
        let mut control = Control::open(&channel.parse().unwrap()).unwrap();
        assert_eq!(control.next_command(), None);
        send.write_all(b"enable\n\0disable cycles\nwhat\0stop").unwrap();
        let expected = [
            Command::Enable(None),
            Command::Disable(Some("cycles".into())),
            Command::Unknown("what".into()),
            Command::Stop,
        ];
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| control.next_command())), expected);
        control.acknowledge();
        let mut answer = [1; 5];
        answers.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"ack\n\0");
        drop(send);
        assert!(control.next_command().is_none() && control.fd().is_none());
    }

    #[test]
    fn a_channel_that_is_not_there_is_refused() {
        for text in ["", "3", "fd:", "fd:-1", "fd:3,x", "fifo:", "pipe:a"] {
            assert!(text.parse::<Channel>().is_err(), "{text}");
        }
        for text in ["fd:999999", "fifo:/dev/null", "fifo:/no/such"] {
            assert!(Control::open(&text.parse().unwrap()).is_err(), "{text}");
        }
    }
}
