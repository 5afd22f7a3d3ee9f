//! What the browser can change about a profile that is still being taken.

use std::cell::Cell;

use crate::view::{Key, Response, Rows};

const PAUSE: Key =
    Key { keys: "pf", hint: "pause", help: "Hold the profile still, or let it go on" };
const ZERO: Key =
    Key { keys: "z", hint: "", help: "Show only the latest interval, or let earlier ones decay" };

/// The state of `top`, which its keys change.
#[derive(Debug, Default)]
pub struct Live {
    /// Whether new samples are left out, and old ones do not age.
    pub is_paused: Cell<bool>,
    /// Whether each interval starts from nothing.
    pub zeroes: Cell<bool>,
    /// Whether the target has ended.
    pub has_ended: Cell<bool>,
}

impl Live {
    /// A few words for the line above the table.
    pub(super) fn status(&self) -> &'static str {
        match self {
            _ if self.has_ended.get() => "the target has ended",
            _ if self.is_paused.get() => "paused",
            _ if self.zeroes.get() => "the latest interval only",
            _ => "older samples count for less",
        }
    }

    pub(super) fn add_keys<'a, Row: 'a>(&'a self, rows: Rows<'a, Row>) -> Rows<'a, Row> {
        let toggle = |flag: &'a Cell<bool>, on: &'static str, off: &'static str| {
            move || {
                flag.set(!flag.get());
                Response::Say(if flag.get() { on } else { off }.to_owned())
            }
        };
        rows.on_key(PAUSE, toggle(&self.is_paused, "Paused; p goes on", "Running"))
            .on_key(ZERO, toggle(&self.zeroes, "Each interval starts afresh", "Samples decay"))
    }
}
