//! Benchmarks.

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(Args {}: Args) -> anyhow::Result<()> {
    anyhow::bail!("`bench` is not written yet")
}
