//! Opens the terminal browser on the contended lines.

use hwtally_analysis::sharing::{Sharing, Source};
use hwtally_browser::Browser;

use super::flags::{Report, View};
use super::people;
use crate::commands::report::browse;
use crate::input::Opened;

/// Whether a person is at a terminal, and asked for no format and no check.
pub(super) fn is_wanted(args: &Report) -> anyhow::Result<bool> {
    let View { stdio, stats, format, output, fail_on_sharing, .. } = &args.view;
    let prints =
        *stdio || *stats || format.is_some() || output.is_some() || fail_on_sharing.is_some();
    browse::is_wanted(args.tui, prints)
}

/// Browses and returns true, unless there are no lines or no way to rank them as `view` asks.
pub(super) fn open(
    view: &View,
    opened: &Opened,
    sharing: &Sharing,
    warnings: &[String],
) -> anyhow::Result<bool> {
    if sharing.lines.is_empty() || (view.display.is_some() && sharing.source != Source::Hardware) {
        return Ok(false);
    }
    let about = browse::about(opened, warnings.to_vec())?;
    browse::run(Browser::sharing(sharing, people::provenance(sharing), about)).map(|()| true)
}
