//! Rebuilds the built-in event tables from a kernel source tree.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

const TABLES: &str = "crates/events/src/tables/tables.bin";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A Linux source tree: its Makefile and tools/perf/pmu-events are enough
    linux_source: PathBuf,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let tables = hwtally_events::pack_tables(&args.linux_source)?;
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(TABLES);
    fs::write(&path, &tables).with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("wrote {} bytes to {TABLES}", tables.len());
    Ok(())
}
