//! Event tables.

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(Args {}: Args) -> anyhow::Result<()> {
    anyhow::bail!("`event-tables` is not written yet")
}
