//! The three ways in which an event string fails: bad syntax, an unknown name, a missing event.

use std::ops::Range;
use std::path::PathBuf;

const MOUNT_TRACEFS: &str = "have root run \
    `mount -t tracefs -o gid=GROUP,mode=750 nodev /sys/kernel/tracing` for a group of yours";
const OPEN_TRACEFS: &str = "run as root, or have root run \
    `mount -o remount,gid=GROUP,mode=750 /sys/kernel/tracing` for a group of yours";

/// An event string that is wrong on any machine, or wrong for the PMU that it names.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}\n{}", underline(text, span))]
pub struct EventError {
    /// The whole string.
    pub text: String,
    /// The bytes at fault.
    pub span: Range<usize>,
    /// What is wrong with them.
    pub problem: Problem,
}

/// What is wrong with an event string.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// It breaks the grammar, or gives a value that cannot be.
    #[error("{0}")]
    Syntax(String),
    /// It names something that no machine we know has.
    #[error("unknown {what} '{}'; {}", shortened(name), match suggestion {
        Some(suggestion) => format!("did you mean '{suggestion}'?"),
        None => advice.to_string(),
    })]
    Unknown {
        /// What sort of thing: an event, a PMU, a term or a tracepoint.
        what: &'static str,
        /// The name.
        name: String,
        /// The closest name that there is.
        suggestion: Option<String>,
        /// Where to find the right names.
        advice: Box<str>,
    },
}

/// Why a real event cannot be had on this machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    /// There is no core PMU at all.
    #[error("this {}machine exposes no core PMU", if *guest { "virtual " } else { "" })]
    NoCorePmu {
        /// Whether it is a virtual machine.
        guest: bool,
    },
    /// The event belongs to a PMU that is absent.
    #[error("this machine has no '{0}' PMU")]
    NoPmu(String),
    /// Other CPUs have an event of this name.
    #[error("this CPU has no such event; it belongs to {0}")]
    OtherCpu(String),
    /// The architecture defines the event, and the PMU reports that it does not count it.
    #[error("the '{0}' PMU does not implement this event")]
    NotImplemented(String),
    /// The event's definition has a term that this kernel's driver does not take.
    #[error("the event needs the term '{term}', which the '{pmu}' PMU does not take here")]
    Unencodable {
        /// The PMU.
        pmu: String,
        /// The term, or the part of it at fault.
        term: String,
    },
    /// Tracepoints belong to a running kernel.
    #[error("tracepoints can be looked up only on the running system")]
    NotLive,
    /// tracefs is mounted nowhere, and we may not mount it.
    #[error("tracefs is not mounted; {MOUNT_TRACEFS}")]
    TracefsUnmounted,
    /// tracefs is there, but not for this user.
    #[error("this user may not read {}; {OPEN_TRACEFS}", .0.display())]
    TracefsDenied(PathBuf),
}

impl Problem {
    /// The name that was probably meant.
    pub fn suggestion(&self) -> Option<&str> {
        match self {
            Self::Unknown { suggestion, .. } => suggestion.as_deref(),
            Self::Syntax(_) => None,
        }
    }
}

impl Missing {
    /// What would help, where the message ends with that, after a semicolon.
    pub fn remedy(&self) -> Option<&'static str> {
        match self {
            Self::TracefsUnmounted => Some(MOUNT_TRACEFS),
            Self::TracefsDenied(_) => Some(OPEN_TRACEFS),
            _ => None,
        }
    }
}

/// A [`Problem`] and its place, before the whole string is attached.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) span: Range<usize>,
    pub(crate) problem: Problem,
}

impl Fault {
    pub(crate) fn syntax(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span, problem: Problem::Syntax(message.into()) }
    }

    pub(crate) fn within(self, text: &str) -> EventError {
        EventError { text: text.to_owned(), span: self.span, problem: self.problem }
    }
}

/// How many characters are shown of a name, and on either side of a fault.
const SHOWN: usize = 60;

fn shortened(text: &str) -> String {
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Two lines: the part of `text` around `span`, and carets under `span`.
pub(crate) fn underline(text: &str, span: &Range<usize>) -> String {
    let (before, rest) = text.split_at_checked(span.start).unwrap_or((text, ""));
    let before = match before.char_indices().rev().nth(SHOWN) {
        Some((start, _)) => format!("...{}", &before[start..]),
        None => before.to_owned(),
    };
    let marked = rest.get(..span.len()).unwrap_or(rest).chars().count().clamp(1, SHOWN);
    let line = format!("{before}{}", shortened(rest)).replace(char::is_control, " ");
    format!("  {line}\n  {}{}", " ".repeat(before.chars().count()), "^".repeat(marked))
}
