//! The flags and steps that every command that records shares.

#[cfg(feature = "export")]
pub(crate) mod continuous;
mod flags;
pub(crate) mod live;
pub(crate) mod memory;
pub(crate) mod one_step;
pub(crate) mod overview;
pub(crate) mod parts;
mod pipeline;
mod session;
mod stacks;
mod steering;
mod summary;
pub(crate) mod values;
pub(crate) mod waits;

pub(crate) use flags::Args;
use hwtally_counting::breakpoints;
use hwtally_linux::Linux;
use hwtally_linux::record::Recorder;

pub(crate) use session::{Recorded, Session};

use crate::selection::Selection;

/// The most precise there is, as in perf.
const DEFAULT_EVENT: &str = "cycles:P";

pub(crate) fn record(args: &Args) -> anyhow::Result<Recorded> {
    let machine = args.events_dir.load()?;
    let mut request = args.default_request(&machine)?;
    let workload = session::prepare(args)?;
    if !breakpoints::has_symbols(request.groups.iter().flat_map(|group| &group.events)) {
        let open = |places: &_| Ok(Recorder::open(&Linux, &machine, &request, places)?);
        return Session::start(args, workload, open)?.finish();
    }
    let open = |pid, places: &_| {
        let events = request.groups.iter_mut().flat_map(|group| &mut group.events);
        breakpoints::locate_all(events, pid)?;
        Ok(Recorder::open(&Linux, &machine, &request, places)?)
    };
    Session::start_loaded(args, workload, open)?.finish()
}
