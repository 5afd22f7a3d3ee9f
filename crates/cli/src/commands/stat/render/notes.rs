//! Each reason once, with the events and metrics that it applies to.

use std::fmt;

use hwtally_linux::counting::{Reason, Status};

use super::super::tally::{Role, Tally};

/// Past this many, a note counts the names instead of listing them.
const MOST_NAMES: usize = 6;

#[derive(Clone)]
pub(super) struct Note {
    names: Vec<String>,
    pub(super) reason: String,
    pub(super) remedy: Option<String>,
}

impl Note {
    pub(super) fn names(&self) -> String {
        match self.names.len() {
            count if count > MOST_NAMES => {
                format!(
                    "{} and {} more",
                    self.names[..MOST_NAMES - 1].join(", "),
                    count + 1 - MOST_NAMES
                )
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

pub(super) fn of(tally: &Tally) -> Vec<Note> {
    let mut notes: Vec<Note> = Vec::new();
    let mut add = |name: &String, reason: String, remedy| match notes
        .iter_mut()
        .find(|note| note.reason == reason)
    {
        Some(note) if note.names.contains(name) => {}
        Some(note) => note.names.push(name.clone()),
        None => notes.push(Note { names: vec![name.clone()], reason, remedy }),
    };
    for metric in &tally.metrics {
        if let Some(reason) = &metric.reason {
            add(&metric.name, reason.clone(), metric.remedy.clone());
        }
    }
    for row in tally.rows.iter().filter(|row| row.role != Role::CoreType) {
        // An estimate may have a reason of another kind as well.
        let scaled = (row.figure.status == Status::Scaled).then_some(&Reason::Multiplexed);
        for reason in row.figure.reason.iter().chain(scaled) {
            add(&row.name, reason.to_string(), reason.remedy());
        }
    }
    notes
}
