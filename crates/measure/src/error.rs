//! Why events could not be opened.

use hwtally_events::Missing;
use hwtally_linux::counting::Reason;
use hwtally_linux::{Refusal, Unopenable};

/// The kind of an [`Error`], by what would mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The list is malformed, or names an event that no machine has.
    Syntax,
    /// This machine lacks the event, or has no PMU at all.
    Unsupported,
    /// A setting, a container's filter or a security policy forbids the event.
    PermissionDenied,
    /// The events of a `{group}` cannot be on the counters together.
    DoesNotFit,
    /// Open files or breakpoint registers are used up, or another user has the PMU.
    Exhausted,
    /// Something else, such as an unreadable sysfs.
    Other,
}

/// An event that could not be opened. It displays as the event, the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{}{reason}{}",
    event.as_ref().map(|event| format!("cannot count {event}: ")).unwrap_or_default(),
    remedy.as_ref().map(|remedy| format!("; {remedy}")).unwrap_or_default(),
)]
pub struct Error {
    kind: ErrorKind,
    event: Option<String>,
    reason: String,
    remedy: Option<String>,
}

impl Error {
    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The event at fault, if it is one event.
    pub fn event(&self) -> Option<&str> {
        self.event.as_deref()
    }

    /// The cause, in words.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What would help, where something would.
    pub fn remedy(&self) -> Option<&str> {
        self.remedy.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, reason: impl ToString) -> Self {
        Self { kind, event: None, reason: reason.to_string(), remedy: None }
    }

    pub(crate) fn of_event(event: &str, reason: &Reason) -> Self {
        let kind = match reason {
            _ if reason.is_lack_of_support() => ErrorKind::Unsupported,
            Reason::Unplannable { .. } | Reason::NeedsOwnRun => ErrorKind::DoesNotFit,
            Reason::KernelOnly(_)
            | Reason::Unopenable(Unopenable::Missing(Missing::TracefsDenied(_))) => {
                ErrorKind::PermissionDenied
            }
            Reason::Refused(refusal) => match refusal {
                Refusal::GroupTooLarge => ErrorKind::DoesNotFit,
                Refusal::OpenFiles { .. } | Refusal::NoBreakpointLeft | Refusal::Busy => {
                    ErrorKind::Exhausted
                }
                Refusal::Paranoid { .. }
                | Refusal::Seccomp
                | Refusal::SecurityPolicy
                | Refusal::Lockdown
                | Refusal::NeedsCapability => ErrorKind::PermissionDenied,
                _ => ErrorKind::Other,
            },
            _ => ErrorKind::Other,
        };
        // These remedies are flags of the command.
        let is_for_command = matches!(
            reason,
            Reason::NeedsOwnRun
                | Reason::Refused(Refusal::WholeCpusOnly | Refusal::NoBreakpointLeft)
        );
        let remedy = reason.remedy().filter(|_| !is_for_command);
        Self { event: Some(event.to_owned()), remedy, ..Self::new(kind, reason) }
    }
}
