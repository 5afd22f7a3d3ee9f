//! The findings that a report opens with, if its recording has what they need.

use hwtally_analysis::findings::{self, Counted, Findings};
use hwtally_analysis::{Symbols, waits};
use hwtally_view::{Block, View};

use super::flags::Flags;
use crate::documents;
use crate::input::command_to_read;

pub(super) struct Opening<'a> {
    findings: Findings,
    flags: &'a Flags,
}

impl<'a> Opening<'a> {
    /// Findings are of the whole run, so a report on a part of it has none. Nor has a recording
    /// without the stacks of blocked threads, in which idle ones cannot be told from slow ones.
    pub(super) fn of<'s>(flags: &'a Flags, symbols: &'s Symbols<'s>) -> Option<Self> {
        let is_whole = !flags.mem_mode
            && !symbols.recording().is_reweighed()
            && flags.selection.given().is_none();
        (is_whole && symbols.recording().has_switches()).then_some(())?;
        let waits = waits::analyse(symbols).ok().filter(|waits| waits.has_stacks)?;
        Some(Self {
            findings: findings::analyse(symbols, &waits, None, &Counted::default())?,
            flags,
        })
    }

    fn command(&self, reader: &str) -> Option<String> {
        command_to_read(reader, self.flags.input.named_path())
    }

    /// Puts the findings before all else in `view`.
    pub(super) fn lead(&self, view: &mut View) {
        let lead = hwtally_view::findings::lead(&self.findings, |reader| self.command(reader));
        view.lead.splice(..0, lead.into_iter().chain([Block::Gap]));
    }

    pub(super) fn document(&self) -> serde_json::Value {
        serde_json::json!({
            "time": documents::findings::time(&self.findings.time),
            "findings": documents::findings::findings(&self.findings, |reader| self.command(reader)),
        })
    }
}
