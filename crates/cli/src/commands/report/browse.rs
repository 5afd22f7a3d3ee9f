//! Opens the terminal browser.

use hwtally_analysis::profile::SortKey;

use super::Args;
use super::input::Opened;

/// Browses the recording and returns true, if a person is at a terminal and asked for no format.
pub(crate) fn open(_: &Args, _: &[SortKey], _: &Opened) -> anyhow::Result<bool> {
    Ok(false)
}
