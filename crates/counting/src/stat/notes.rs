//! Each reason once, with the events and metrics that it applies to.

use std::fmt;

use hwtally_linux::counting::{Reason, Status};

use super::report::{Report, Role};

/// Past this many, a note counts the names instead of listing them.
const MOST_NAMES: usize = 6;

/// A reason, and what it applies to.
#[derive(Clone)]
pub struct Note {
    names: Vec<String>,
    /// Why they have no value, or what to know about the one that they have.
    pub reason: String,
    /// What would help.
    pub remedy: Option<String>,
}

impl Note {
    /// Adds `name` to the note that has this reason, or to a new one.
    pub(crate) fn add(notes: &mut Vec<Self>, name: &str, reason: String, remedy: Option<String>) {
        match notes.iter_mut().find(|note| note.reason == reason) {
            Some(note) if note.names.iter().any(|known| known == name) => {}
            Some(note) => note.names.push(name.to_owned()),
            None => notes.push(Self { names: vec![name.to_owned()], reason, remedy }),
        }
    }

    /// The events and metrics, in a list of limited length.
    pub fn names(&self) -> String {
        match self.names.split_at_checked(MOST_NAMES - 1) {
            Some((first, rest @ [_, _, ..])) => {
                format!("{} and {} more", first.join(", "), rest.len())
            }
            _ => self.names.join(", "),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.names(), self.reason)?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "; {remedy}"))
    }
}

impl Report {
    /// Each distinct reason, in the order of the rows.
    pub fn notes(&self) -> Vec<Note> {
        let mut notes: Vec<Note> = Vec::new();
        let mut add = |name: &str, reason, remedy| Note::add(&mut notes, name, reason, remedy);
        if self.has_uncounted_time {
            let reason =
                format!("some of the program's children are missing: {}", Reason::Detached);
            add("all events", reason, Reason::Detached.remedy());
        }
        for metric in &self.metrics {
            if let Some(reason) = &metric.reason {
                add(&metric.name, reason.clone(), metric.remedy.clone());
            }
        }
        for row in self.rows.iter().filter(|row| row.role != Role::CoreType) {
            // An estimate may have a reason of another kind as well.
            let scaled = (row.stats.status == Status::Scaled).then_some(&Reason::Multiplexed);
            for reason in row.stats.reason.iter().chain(scaled) {
                add(&row.name, reason.to_string(), reason.remedy());
            }
        }
        notes
    }
}
